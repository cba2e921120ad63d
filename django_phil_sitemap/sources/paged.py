"""Reads a django.contrib.sitemaps class through its own get_urls()."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from django.conf import settings
from django.core.paginator import EmptyPage
from django.db.models import Model, QuerySet

from ..protocol.errors import invalid
from ..protocol.limits import MAX_ENTRIES
from ..protocol.pages import Url
from ..protocol.signatures import without_secrets
from ..protocol.values import language_code
from ..protocol.writer import write_urls
from ..providers.languages import Languages, LanguageSetting, Links, language_codes
from ..providers.log import BAD_ROW
from ..providers.maker import PageMaker, page_address
from ..providers.models import as_section
from ..providers.registry import ContribEntry
from ..rows.internals import is_loaded, reads_by_key
from ..sites.site import Site
from .base import Job, Sink, Source, models_of
from .hosts import site_row, sitemap_for

_URLS_AT_ONCE = 500
_ERROR = "phil_sitemap_error"


def keeps_stock(sitemap: Any, stock: type, names: Iterable[str]) -> bool:
    """Whether a class, or an object, has these members from the stock class."""
    cls = sitemap if isinstance(sitemap, type) else type(sitemap)
    own = {} if sitemap is cls else getattr(sitemap, "__dict__", {})
    return all(getattr(cls, x, None) is getattr(stock, x, None) and x not in own for x in names)


class _ContribLanguages(Languages):
    def __init__(self, site: Site, sitemap: Any) -> None:
        super().__init__(
            site, sitemap._languages() if getattr(sitemap, "i18n", False) else (), False
        )
        self._has_alternates = getattr(sitemap, "alternates", False)
        self._default = (
            language_code(settings.LANGUAGE_CODE) if getattr(sitemap, "x_default", False) else ""
        )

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


class ContribSource(Source):
    """What the sources of all contrib classes share."""

    def __init__(self, entry: ContribEntry, maker: PageMaker) -> None:
        super().__init__(maker)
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

    @cached_property
    def languages(self) -> Languages:
        return _ContribLanguages(self.maker.site, self.sitemap)

    @property
    def per_file(self) -> int | None:
        return min(int(self.sitemap.limit), MAX_ENTRIES)

    def is_named_for(self, section: str) -> bool:
        return section == self.section


class PagedSource(ContribSource):
    """Runs a class a page of its own size at a time."""

    def __init__(self, entry: ContribEntry, maker: PageMaker) -> None:
        super().__init__(entry, maker)
        # By name, the items that could not tell their languages, and so are on no page.
        self._unpaged: dict[str, Exception] = {}

    @property
    def per_file(self) -> int | None:
        return min(int(self._paginator.per_page), MAX_ENTRIES)

    @property
    def model(self) -> Any:
        return getattr(self._items, "model", None)

    @property
    def models(self) -> set[Any]:
        return models_of(self._items)

    @property
    def page_count(self) -> int | None:
        return int(self._paginator.num_pages)

    def count_rows(self) -> int:
        return int(self._paginator.count)

    def read_pages(self, job: Job, sink: Sink) -> None:
        maker, paginator = self.maker, self._paginator
        maker.log.method = "through its own get_urls(), a page at a time"
        self.note_models(models_of(getattr(paginator, "object_list", None)))
        end = paginator.num_pages + 1
        for number in range(job.start or 1, min(job.stop or end, end)):
            infos = self._page(number)
            if number == 1:
                self._report_unpaged()
            self.note_models(models_of([info.get("item") for info in infos]))
            for at in range(0, len(infos), _URLS_AT_ONCE):
                some = infos[at : at + _URLS_AT_ONCE]
                found = [(url, info) for info in some for url in urls_from(info, maker)]
                entries = write_urls([url for url, _ in found], None, maker.zone)
                if getattr(self.sitemap, "i18n", False):
                    entries = entries._replace(languages=[_language(info) for _, info in found])
                sink(self.section, entries)

    @cached_property
    def _items(self) -> Any:
        """What items() gives, or None for a class whose items() only works within get_urls()."""
        with suppress(*BAD_ROW), self.running():
            return self.sitemap.items()
        return None

    @cached_property
    def _paginator(self) -> Any:
        sitemap, items = self.sitemap, self.sitemap.items
        vars(sitemap)["items"] = lambda: _totally_ordered(self.own_items(items()))
        if ask := getattr(sitemap, "get_languages_for_item", None):
            vars(sitemap)["get_languages_for_item"] = partial(self._languages_of_item, ask)
        sitemap.protocol = self.maker.site.scheme
        with self.running():
            # Some classes learn their site in get_urls(), so that runs before pages are counted.
            self._unread_pages = {1: self._get_urls(1)}
            return sitemap.paginator

    def _languages_of_item(self, ask: Any, item: Any) -> Any:
        try:
            return ask(item)
        except BAD_ROW as error:
            self._unpaged[str(getattr(item, "pk", item))] = error
            return []

    def _report_unpaged(self) -> None:
        """They are found as all the items are paged, so they are counted once, with page 1."""
        for name, error in self._unpaged.items():
            self.maker.log.rows += 1
            self.maker.log.skip(name, error)

    def _page(self, number: int) -> list[Any]:
        unread, self._unread_pages = self._unread_pages, {}
        try:
            return unread[number] if number in unread else self._get_urls(number)
        except EmptyPage:  # Its rows were deleted since the pages were counted.
            return []

    def _get_urls(self, number: int) -> list[Any]:
        site = self.maker.site
        return forgiving_get_urls(
            self.sitemap, page=number, site=site_row(site), protocol=site.scheme
        )


def forgiving_get_urls(sitemap: Any, **options: Any) -> list[Any]:
    """If get_urls() fails, it runs again, and an item whose hook raises gives only its error."""
    with suppress(*BAD_ROW):
        return list(sitemap.get_urls(**options))
    failed: dict[int, dict[str, Any]] = {}

    def get(name: str, item: Any, default: Any = None) -> Any:
        try:
            return type(sitemap)._get(sitemap, name, item, default)
        except BAD_ROW as error:
            failed.setdefault(id(item), {"item": item, _ERROR: error})
            return None

    vars(sitemap)["_get"] = get
    try:
        infos = [x for x in list(sitemap.get_urls(**options)) if id(x.get("item")) not in failed]
    finally:
        del vars(sitemap)["_get"]
    return [*infos, *failed.values()]


def urls_from(info: Mapping[str, Any], maker: PageMaker) -> list[Url]:
    """The page that one of get_urls()'s dictionaries describes, unless it is blank or bad."""
    site, location = maker.site, info.get("location")
    maker.log.rows += 1
    if _ERROR in info:
        maker.log.skip(getattr(info["item"], "pk", info["item"]), info[_ERROR])
        return []
    is_blank = location == site.origin and isinstance(info.get("item"), Model)
    if is_blank or location in (None, "", f"{site.origin}None"):
        maker.log.pageless += 1
        return []
    links = {x.get("lang_code"): x.get("location") for x in info.get("alternates") or ()}
    images = [x.get("loc") if isinstance(x, Mapping) else x for x in info.get("images") or ()]
    priority = None if info.get("priority") == "None" else info.get("priority")
    try:
        address = contrib_address(site, location)
        alternates = {
            code: found
            for code, href in links.items()
            if (found := maker.attempt(partial(contrib_address, site), href, address))
        }
        values = info.get("lastmod"), info.get("changefreq"), priority, alternates, images
        return maker.admit([maker.url(address, *values)])
    except BAD_ROW as error:
        key = getattr(info.get("item"), "pk", None)
        maker.log.skip(key or without_secrets(str(location)), error)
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


def _language(info: Mapping[str, Any]) -> str:
    """With i18n, contrib pairs each item with its language. It is "" where a class does not."""
    match info.get("item"):
        case (_, str(code)):
            return language_code(code)
    return ""


def _totally_ordered(items: Any) -> Any:
    """Pages are read by OFFSET, which loses rows unless no two of them tie."""
    if not isinstance(items, QuerySet) or is_loaded(items):
        return items
    if items.query.extra_order_by or not reads_by_key(items):
        return items
    default = items.model._meta.ordering if items.ordered else ()
    return items.order_by(*(items.query.order_by or default), "pk")
