"""A provider's pages as Django alone gives them, to check the quick ways of reading against.

The rows are the queryset's own instances, and contrib's get_urls() or the provider's own makes
their pages. Of this app, only the rules for what is a valid page take part.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Manager, QuerySet

from ..protocol.pages import Url
from ..providers.base import overrides
from ..providers.log import BAD_ROW, BAD_VALUE
from ..providers.maker import PageMaker, as_urls
from ..providers.models import ModelProvider
from ..providers.translations import switch_language
from ..rows.internals import is_loaded, yields_instances
from ..sources.contrib import ItemSource
from ..sources.hosts import site_row
from ..sources.paged import ContribSource, PagedSource, forgiving_get_urls, urls_from

_BATCH = 2_000


def has_plain_reading(source: Any) -> bool:
    """A provider that writes its own provide(), or has no instances, can be read only one way."""
    if isinstance(source.undivided, ContribSource):
        return True
    provider = source.provider
    return (
        isinstance(provider, ModelProvider)
        and not overrides(provider, ModelProvider, "provide")
        and yields_instances(provider.get_queryset().all())
    )


def plain_pages(source: Any) -> Iterator[Url]:
    if isinstance(source.undivided, ContribSource):
        return _contrib_pages(source.undivided)
    return _provider_pages(source.provider, source.maker)


def _provider_pages(provider: ModelProvider, maker: PageMaker) -> Iterator[Url]:
    _forgive_bad_images(provider)
    rows = _each(provider.get_queryset())
    while batch := list(islice(rows, _BATCH)):
        provider.prepare(batch)
        for row in batch:
            with suppress(*BAD_ROW):
                yield from maker.admit(as_urls(provider.get_urls(row)))


def _forgive_bad_images(provider: Any) -> None:
    """An image whose address fails costs only itself, and not the page."""
    hook = provider.get_images

    def get_images(row: Any) -> list[Any]:
        with suppress(*BAD_VALUE):
            return list(hook(row) or ())
        return []

    provider.get_images = get_images


def _contrib_pages(source: ContribSource) -> Iterator[Url]:
    sitemap, maker = source.sitemap, source.maker
    sitemap.protocol = maker.site.scheme
    options = {"site": site_row(maker.site), "protocol": maker.site.scheme}
    match source:
        case PagedSource():
            read = _by_page
        case ItemSource():
            read = _by_item
        case _:
            read = _by_wagtail_page
    for info in read(sitemap, options):
        yield from urls_from(info, maker)


def _by_page(sitemap: Any, options: dict[str, Any]) -> Iterator[Mapping[str, Any]]:
    # Some classes learn their site in get_urls(), so that runs before the pages are counted.
    yield from forgiving_get_urls(sitemap, page=1, **options)
    for number in range(2, sitemap.paginator.num_pages + 1):
        yield from forgiving_get_urls(sitemap, page=number, **options)


def _by_wagtail_page(sitemap: Any, options: dict[str, Any]) -> Iterator[Mapping[str, Any]]:
    """This is all that Wagtail's get_urls() does, but there one bad page fails all."""
    for page in _each(sitemap.items()):
        with suppress(*BAD_ROW):
            yield from page.get_sitemap_urls(sitemap.request)


def _by_item(sitemap: Any, options: dict[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Contrib is given an item at a time. Its own pages hold 50,000, and one bad item fails all."""
    current: list[Any] = []
    sitemap._items = lambda: current
    for item in _each(sitemap.items()):
        with suppress(*BAD_ROW):
            if sitemap.i18n:
                versions = [(item, code) for code in sitemap.get_languages_for_item(item)]
            else:
                versions = [item]
            for version in versions:
                current[:] = [version]
                if sitemap.i18n:
                    switch_language(item, version[1], wanted=True)
                with suppress(*BAD_ROW):
                    yield from sitemap.get_urls(**options)


def _each(items: Any) -> Iterator[Any]:
    """Every item, with few of them in memory at once."""
    if isinstance(items, Manager):
        items = items.all()
    is_unread = isinstance(items, QuerySet) and not is_loaded(items)
    # iterator() would bypass what a subclass does as it loads its rows.
    if is_unread and not overrides(items, QuerySet, "_fetch_all", "__iter__"):
        yield from items.iterator(_BATCH)
    elif isinstance(items, Mapping) or not hasattr(items, "__getitem__"):
        yield from items
    else:
        if is_unread and not items.ordered and not items.query.is_sliced:
            items = items.order_by("pk")
        for page in Paginator(items, _BATCH):
            yield from page.object_list
