"""A provider's pages as Django alone gives them, to check the quick ways of reading against.

The rows are the queryset's own instances, and contrib's get_urls() or the provider's own makes
their pages. Of this app, only the rules for a valid address and date take part.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from django.contrib.sitemaps import Sitemap
from django.core.paginator import Paginator
from django.db.models import Manager, Model, QuerySet

from ..protocol.errors import InvalidSitemap
from ..providers.base import overrides
from ..providers.log import BAD_ROW
from ..providers.models import ModelProvider
from ..sites.site import Site
from ..sources.hosts import site_row
from ..sources.paged import contrib_address

# An address, and the lastmod that came with it.
PlainPage = tuple[str, Any]
_BATCH = 2_000
_PAGING = ("get_urls", "_urls", "paginator", "_items")


def provider_pages(provider: ModelProvider) -> Iterator[PlainPage]:
    rows = _each(provider.get_queryset())
    while batch := list(islice(rows, _BATCH)):
        provider.prepare(batch)
        for row in batch:
            with suppress(*BAD_ROW):
                yield from [(url.loc, url.lastmod) for url in provider.get_urls(row)]


def contrib_pages(sitemap: Any, site: Site) -> Iterator[PlainPage]:
    sitemap.protocol = site.scheme
    options = {"site": site_row(site), "protocol": site.scheme}
    pages_itself = not isinstance(sitemap, Sitemap) or overrides(sitemap, Sitemap, *_PAGING)
    read = _by_page if pages_itself else _by_item
    for info in read(sitemap, options):
        # Contrib makes the home page of a row whose address is "", which means that it has none.
        if info.get("location") == site.origin and isinstance(info.get("item"), Model):
            continue
        with suppress(InvalidSitemap):
            address = contrib_address(site, info.get("location"))
            yield address.partition("#")[0], info.get("lastmod")


def _by_page(sitemap: Any, options: dict[str, Any]) -> Iterator[Mapping[str, Any]]:
    # Some classes learn their site in get_urls(), so that runs before the pages are counted.
    yield from sitemap.get_urls(page=1, **options)
    for number in range(2, sitemap.paginator.num_pages + 1):
        yield from sitemap.get_urls(page=number, **options)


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
                with suppress(*BAD_ROW):
                    yield from sitemap.get_urls(**options)


def _each(items: Any) -> Iterator[Any]:
    """Every item, with few of them in memory at once."""
    if isinstance(items, Manager):
        items = items.all()
    is_unread = isinstance(items, QuerySet) and items._result_cache is None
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
