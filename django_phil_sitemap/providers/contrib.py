"""Runs a django.contrib.sitemaps class, unchanged, as a provider."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from django.db.models import QuerySet
from django.utils.functional import cached_property

from ..conf import conf
from ..protocol.memory import UrlContainer
from ..protocol.pages import Url
from ..protocol.rules import MAX_ENTRIES, invalid
from .base import UrlProvider
from .contrib_hosts import adapted_bases, site_row, wagtail_options
from .log import BAD_ROW
from .lookups import AnyQuerySet
from .rows import reads_by_key
from .sections import as_section


class ContribProvider(UrlProvider):
    """One entry of a `sitemaps` mapping. Its pages are numbered from 1, as contrib's are."""

    section: str
    pages_per_file = 1

    def __init__(self, key: object, entry: Any) -> None:
        self.section = as_section(key)
        self._entry = entry
        self._first: Any = ()
        self._is_paged = False

    def provide(self, container: UrlContainer, section: str | None) -> None:
        for number in range(1, self.paginator.num_pages + 1):
            for url in self.page(number):
                container.add(url, self.section)

    @cached_property
    def paginator(self) -> Any:
        # Some classes learn their site in get_urls(), so that runs first, on pages of one item.
        self._first = self._get_urls(1)
        paginator = self._sitemap.paginator
        paginator.per_page = paginator.own_per_page
        # Only a class that asked its paginator for the page can have its pages resized.
        self._is_paged = vars(paginator).pop("num_pages", None) is not None
        if self._is_paged:
            per_file = conf.limits(paginator.per_page).entries
            # A class holds a whole page of items in memory, so a full file is read as two.
            self.pages_per_file = 2 if per_file == MAX_ENTRIES else 1
            paginator.per_page = per_file // self.pages_per_file
        return paginator

    def sample(self) -> Iterator[Url]:
        """The pages of the first item, once the paginator has been read."""
        for info in self._first if self._is_paged else ():
            with suppress(*BAD_ROW):
                yield self._url_from(info)

    def page(self, number: int) -> Iterator[Url]:
        """Call it with a number from the paginator."""
        for info in self._get_urls(number) if self._is_paged or number > 1 else self._first:
            self._log.rows += 1
            try:
                yield from self._site.select([self._url_from(info)])
            except BAD_ROW as error:
                item = info.get("item")
                self._log.skip(getattr(item, "pk", None) or info.get("location"), error)

    def _get_urls(self, number: int) -> Any:
        return list(self._sitemap.get_urls(page=number, site=self._row, protocol=self._site.scheme))

    def _url_from(self, info: Mapping[str, Any]) -> Url:
        alternates = info.get("alternates") or ()
        images = info.get("images") or ()
        return self.url(
            self._rebased(info["location"]),
            lastmod=info.get("lastmod") or None,
            changefreq=info.get("changefreq") or None,
            priority=_rounded(info.get("priority")),
            alternates={each["lang_code"]: self._rebased(each["location"]) for each in alternates},
            images=[each["loc"] if isinstance(each, Mapping) else each for each in images],
        )

    def _rebased(self, location: Any) -> Any:
        """The base URL decides the scheme and port, which Wagtail takes from its own table."""
        site = self._site
        if not isinstance(location, str):
            return location
        if location.startswith(site.origin + "/"):
            return location
        if location in (site.origin, f"{site.origin}None"):
            raise invalid("address", location.removeprefix(site.origin), "the item has no location")
        authority, slash, path = location.partition("://")[2].partition("/")
        host = authority.partition(":")[0].lower()
        if host == "localhost" and not site.is_localhost:
            rule = f"its host is not {site.host}. In Wagtail, correct the site's hostname"
            raise invalid("page", location, rule)
        if host != site.host or location.startswith(site.family):
            return location
        return site.origin + slash + path

    @cached_property
    def _row(self) -> Any:
        return site_row(self._site)

    @cached_property
    def _sitemap(self) -> Any:
        entry = self._entry
        if isinstance(entry, type):
            sitemap = entry(**wagtail_options(entry, self._site))
        else:
            sitemap = copy.copy(entry() if callable(entry) else entry)
        if not hasattr(sitemap, "get_urls") or not hasattr(type(sitemap), "paginator"):
            raise TypeError(f"{entry!r} is not a django.contrib.sitemaps.Sitemap")
        if not isinstance(entry, type):
            vars(sitemap).update(wagtail_options(type(sitemap), self._site, sitemap))
        vars(sitemap).pop("paginator", None)
        cls: type = type(sitemap)
        sitemap.__class__ = _adapted(cls)
        sitemap._phil_sitemap_row = self._row
        sitemap.protocol = self._site.scheme
        return sitemap


@cache
def _adapted(cls: type) -> Any:
    def paginator(self: Any) -> Any:
        made = super(adapted, self).paginator
        made.own_per_page, made.per_page = made.per_page, 1
        vars(made).pop("num_pages", None)
        return made

    def items(self: Any) -> Any:
        found = super(adapted, self).items()
        return _totally_ordered(found) if isinstance(found, QuerySet) else found

    # Contrib's paginator would run items() again on every access.
    members = {"paginator": cached_property(paginator), "items": items}
    adapted: Any = type(cls.__name__, adapted_bases(cls), {**members, "__module__": cls.__module__})
    return adapted


def _totally_ordered(queryset: AnyQuerySet) -> AnyQuerySet:
    """Pages are read by OFFSET, which loses rows unless no two of them tie."""
    query = queryset.query
    if query.extra_order_by or not reads_by_key(queryset):
        return queryset
    default = queryset.model._meta.ordering if queryset.ordered else ()
    return queryset.order_by(*(query.order_by or default), "pk")


def _rounded(priority: Any) -> float | None:
    """Contrib gives a priority as "", "0.67" or a number."""
    if priority in (None, "", "None"):
        return None
    try:
        return math.floor(float(priority) * 10 + 0.5) / 10
    except (TypeError, ValueError, OverflowError):
        raise invalid("priority", priority, "use a number from 0 to 1") from None
