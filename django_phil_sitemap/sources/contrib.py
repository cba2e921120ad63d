"""Reads a django.contrib.sitemaps class, unchanged."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.core.paginator import EmptyPage, Paginator
from django.db.models import DateField, Model, QuerySet

from ..protocol.errors import invalid
from ..protocol.limits import MAX_ENTRIES
from ..protocol.pages import Url
from ..protocol.values import language_code, newest, w3c
from ..protocol.writer import write_urls
from ..providers.languages import Languages, LanguageSetting, Links, language_codes
from ..providers.log import BAD_ROW
from ..providers.lookups import AnyQuerySet
from ..providers.models import as_section
from ..providers.pages import PageMaker, page_address
from ..providers.registry import ContribEntry
from ..rows.hooks import RowRules, each
from ..rows.querysets import is_loaded, reads_by_key, yields_instances
from ..sites.site import Site
from .base import SMALL, Job, Sink, Source, Window, Windows, range_jobs
from .hosts import site_row, sitemap_for, stock_base
from .rowwise import RowSource

# A class that changes any of these makes its pages in a way of its own.
_MACHINERY = ("get_urls", "_urls", "paginator", "_items", "_location", "_get", "get_domain")


def contrib_source(entry: ContribEntry, pages: PageMaker) -> Source:
    sitemap = entry.sitemap
    if callable(sitemap) and not isinstance(sitemap, type):
        entry = entry._replace(sitemap=(sitemap := sitemap()))
    if stock_base(sitemap, "wagtail.contrib.sitemaps.sitemap_generator"):
        from .wagtail import wagtail_source

        return wagtail_source(entry, pages)
    cls = sitemap if isinstance(sitemap, type) else type(sitemap)
    own = {} if sitemap is cls else getattr(sitemap, "__dict__", {})
    is_stock = all(
        getattr(cls, x, None) is getattr(Sitemap, x) and x not in own for x in _MACHINERY
    )
    return ItemSource(entry, pages) if is_stock else PagedSource(entry, pages)


class ContribSource(Source):
    def __init__(self, entry: ContribEntry, pages: PageMaker) -> None:
        super().__init__(pages)
        self._entry = entry

    @cached_property
    def section(self) -> str:
        return as_section(self._entry.key)

    @property
    def sections(self) -> Mapping[str, object] | None:
        return {self.section: None}

    @cached_property
    def sitemap(self) -> Any:
        sitemap = sitemap_for(self._entry.sitemap)
        if not hasattr(sitemap, "get_urls") or not hasattr(type(sitemap), "paginator"):
            raise TypeError(f"{self._entry.sitemap!r} is not a django.contrib.sitemaps.Sitemap")
        vars(sitemap).pop("paginator", None)
        return sitemap

    def is_named_for(self, section: str) -> bool:
        return section == self.section


class ItemSource(ContribSource, RowSource):
    """Calls a class's documented hooks itself, so it is read like a model provider."""

    @cached_property
    def source(self) -> AnyQuerySet | Iterable[Any]:
        return self.own_items(self.sitemap.items())  # type: ignore[no-any-return]

    @cached_property
    def length(self) -> int | None:
        items: Any = self.source
        if self.by_key or isinstance(items, Mapping) or not hasattr(items, "__getitem__"):
            return None
        return Paginator(items, 1).count

    @property
    def spares_hooks(self) -> bool:
        return not self.by_key or bool(self.hooks.reasons())

    def newest_lastmod(self, section: str, start: Any, stop: Any) -> str | None:
        lastmod = self.rules.hooks.get("lastmod")
        latest = getattr(self.sitemap.get_latest_lastmod, "__func__", None)
        if lastmod is None or latest is not Sitemap.get_latest_lastmod:
            return None
        if self.by_key:
            if self.rows.count_to(SMALL) >= SMALL:
                return None
            items = list(self.rows.within(self.rows.queryset, start, stop))
        elif isinstance(self.source, list | tuple) or (self.length or SMALL) < SMALL:
            items = list(self.stream(start, stop))
        else:
            return None
        with self.pages.quietly():
            moments = [self.pages.lastmod(value, "") for value in each(lastmod, items)[0]]
        return newest(w3c(moment) for moment in moments if moment)

    @cached_property
    def by_key(self) -> bool:
        # If items() has loaded its rows, it may have left something on them.
        return super().by_key and not is_loaded(self.source)

    @property
    def per_file(self) -> int | None:
        return min(int(self.sitemap.limit), MAX_ENTRIES)

    @cached_property
    def rules(self) -> RowRules:
        # items() comes first, since the hooks may read what it leaves on the object.
        sitemap, source = self.sitemap, self.source
        names = ("location", "lastmod", "changefreq", "priority")
        members = {name: getattr(sitemap, name, None) for name in names}
        hooks = {name: member for name, member in members.items() if callable(member)}
        constants = {name: members[name] for name in names[1:] if name not in hooks}
        location = hooks.setdefault("location", lambda item: members["location"])
        is_stock = getattr(location, "__func__", None) is Sitemap.location
        if not is_stock and not (isinstance(source, QuerySet) and yields_instances(source)):
            hooks["location"] = lambda item: _or_home(location(item), item)
        rules = RowRules(_ContribLanguages(self.pages.site, sitemap), hooks, constants)
        rules.address, rules.chooses_languages = contrib_address, True
        if (
            getattr(hooks.get("lastmod"), "__func__", None) is GenericSitemap.lastmod
            and self.by_key
        ):
            # The database can then date the index and the feeds, whatever the model is like.
            fields = [x.name for x in self.model._meta.concrete_fields if isinstance(x, DateField)]
            if sitemap.date_field in (None, *fields) and yields_instances(self.rows.queryset):
                del hooks["lastmod"]
                rules.lastmod_field = sitemap.date_field
        wanted = sitemap.get_languages_for_item
        if sitemap.i18n and getattr(wanted, "__func__", None) is not Sitemap.get_languages_for_item:
            hooks["languages"], rules.languages_vary = wanted, bool(sitemap.languages)
        return rules

    def stream(self, start: Any = None, stop: Any = None) -> Iterable[Any]:
        items: Any = self.source
        if self.length is None:
            return super().stream()
        first, end = start or 0, self.length if stop is None else min(stop, self.length)
        if isinstance(items, QuerySet) and not is_loaded(items):
            return items[first:end].iterator(1_000) if first < end else ()
        # Contrib only counts and slices its items, and a search result may offer no more.
        return (x for at in range(first, end, 5_000) for x in items[at : min(at + 5_000, end)])


class _ContribLanguages(Languages):
    def __init__(self, site: Site, sitemap: Any) -> None:
        super().__init__(site, sitemap._languages() if sitemap.i18n else (), False)
        self._has_alternates = sitemap.alternates
        self._default = language_code(settings.LANGUAGE_CODE) if sitemap.x_default else ""

    def among(self, wanted: LanguageSetting) -> list[str]:
        """An item can name a language that its class does not."""
        codes = language_codes(wanted)
        if not set(codes) <= set(self.codes):
            self.declare([*self.codes, *codes])
        return codes

    def links(self, addresses: Mapping[str, Sequence[str]]) -> Links:
        links = super().links(addresses) if self._has_alternates else []
        if links and self._default in addresses:
            prefix = f"/{self._default}/"
            links.append(
                ("x-default", [x.replace(prefix, "/", 1) for x in addresses[self._default]])
            )
        return links


class PagedSource(ContribSource, Windows):
    """Runs a class through its own get_urls(), a page of its own size at a time."""

    @property
    def per_file(self) -> int | None:
        return min(int(self._paginator.per_page), MAX_ENTRIES)

    @property
    def model(self) -> Any:
        return getattr(getattr(self._paginator, "object_list", None), "model", None)

    @property
    def page_count(self) -> int | None:
        return int(self._paginator.num_pages)

    @property
    def windows(self) -> Windows | None:
        return self

    def plan(self, sections: list[str] | None, starts: Mapping[str, Sequence[Any]]) -> list[Job]:
        numbers = range(2, self._paginator.num_pages + 1)
        return range_jobs(self.name, self.section, [None, *numbers, None])

    def may_fit(self, section: str, files: int = 1) -> bool:
        return bool(self._paginator.num_pages <= 2 or self._paginator.count < SMALL)

    def outline(self, section: str, dated: bool) -> list[Window]:
        return [Window(0, number) for number in range(self._paginator.num_pages)]

    def job(self, section: str, window: Window) -> Job | None:
        if window.level or not 0 <= window.number < self._paginator.num_pages:
            return None
        return Job(self.name, [section], window.number + 1, window.number + 2)

    def read(self, job: Job, sink: Sink, as_values: bool = False) -> None:
        self.pages.log.method = "through its own get_urls(), a page at a time"
        end = self._paginator.num_pages + 1
        for number in range(job.start or 1, min(job.stop or end, end)):
            infos = iter(self._page(number))
            while some := list(islice(infos, 500)):
                urls = [url for info in some for url in self._urls_from(info)]
                sink(self.section, write_urls(urls, None, self.pages.zone))

    @cached_property
    def _paginator(self) -> Any:
        sitemap, items = self.sitemap, self.sitemap.items
        vars(sitemap)["items"] = lambda: _totally_ordered(self.own_items(items()))
        sitemap.protocol = self.pages.site.scheme
        # Some classes learn their site in get_urls(), so that runs before the pages are counted.
        self._first = self._get_urls(1)
        return sitemap.paginator

    def _page(self, number: int) -> Any:
        first, self._first = self._first, None
        try:
            return first if number == 1 and first is not None else self._get_urls(number)
        except EmptyPage:  # Its rows were deleted since the pages were counted.
            return []

    def _get_urls(self, number: int) -> Any:
        site = self.pages.site
        return list(self.sitemap.get_urls(page=number, site=site_row(site), protocol=site.scheme))

    def _urls_from(self, info: Mapping[str, Any]) -> list[Url]:
        pages, site, location = self.pages, self.pages.site, info.get("location")
        pages.log.rows += 1
        is_blank = location == site.origin and isinstance(info.get("item"), Model)
        if is_blank or location in (None, "", f"{site.origin}None"):
            pages.log.pageless += 1
            return []
        links = {x.get("lang_code"): x.get("location") for x in info.get("alternates") or ()}
        images = [x.get("loc") if isinstance(x, Mapping) else x for x in info.get("images") or ()]
        priority = None if info.get("priority") == "None" else info.get("priority")
        try:
            address = contrib_address(site, location)
            alternates = {
                code: found
                for code, href in links.items()
                if (found := pages.attempt(lambda x: contrib_address(site, x), href, address))
            }
            values = info.get("lastmod"), info.get("changefreq"), priority, alternates, images
            return pages.admit([pages.url(address, *values)])
        except BAD_ROW as error:
            pages.log.skip(
                getattr(info.get("item"), "pk", None) or str(location).partition("?")[0], error
            )
            return []


def contrib_address(site: Site, location: Any) -> str:
    """The base URL decides the scheme and port, which Wagtail takes from its own table."""
    if isinstance(location, str) and location.startswith(site.origin):
        # What contrib makes of a location that is absolute already.
        rest = location.removeprefix(site.origin)
        location = rest if rest.startswith(("http://", "https://", f"//{site.host}/")) else location
    host = str(location).partition("://")[2].partition("/")[0].partition(":")[0]
    if host.lower() == "localhost" and not site.is_localhost:
        rule = f"its host is not {site.host}. In Wagtail, correct the site's hostname"
        raise invalid("page", location, rule)
    address = page_address(site, location)
    authority, slash, path = address.partition("://")[2].partition("/")
    if authority.partition(":")[0] != site.host or address.startswith(site.all_base_urls):
        return address
    return site.origin + slash + path


def _or_home(location: Any, item: Any) -> Any:
    """Contrib puts the domain before a location, so "" is the home page, unless a row gave it."""
    return "/" if location == "" and not isinstance(item, Model) else location


def _totally_ordered(items: Any) -> Any:
    """Pages are read by OFFSET, which loses rows unless no two of them tie."""
    if not isinstance(items, QuerySet) or is_loaded(items):
        return items
    if items.query.extra_order_by or not reads_by_key(items):
        return items
    default = items.model._meta.ordering if items.ordered else ()
    return items.order_by(*(items.query.order_by or default), "pk")
