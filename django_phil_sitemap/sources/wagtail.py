"""Reads Wagtail's Sitemap by key, as columns. Only pages with methods of their own are loaded."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.contrib.contenttypes.models import ContentType
from django.db.models import CharField, F, Q, QuerySet, signals
from django.db.models.functions import Cast, Coalesce, Left
from django.db.models.lookups import In
from django.db.models.query_utils import DeferredAttribute
from django.utils import translation
from wagtail.contrib.sitemaps import Sitemap
from wagtail.coreutils import WAGTAIL_APPEND_SLASH, get_supported_content_language_variant
from wagtail.models import Locale, PageViewRestriction
from wagtail.models import Site as WagtailSite

from ..protocol import writer
from ..protocol.addresses import resolve_all
from ..protocol.errors import InvalidSitemap
from ..protocol.limits import MAX_ENTRIES
from ..protocol.pages import Alternate, Url, checked_url
from ..protocol.values import language_code
from ..protocol.writer import Entries
from ..providers.languages import Languages, Links
from ..providers.log import BAD_ROW
from ..providers.lookups import AnyQuerySet
from ..providers.pages import PageMaker
from ..providers.registry import ContribEntry
from ..rows.hooks import LASTMOD, RowRules
from ..rows.querysets import RowBatch, Rows, reads_by_key
from ..rows.routes import compile_route
from ..sites.requests import SiteRequest
from ..sites.site import Site
from .base import Job, Sink, Source
from .contrib import PagedSource, contrib_address
from .hosts import own_sitemap
from .rowwise import RowSource

# From 8.1, Wagtail lists translations itself.
_KNOWS_LOCALES = hasattr(Sitemap, "prefetch_translated_objects")
_MACHINERY = (
    "get_urls", "_urls", "paginator", "_items",
    "get_translations", "prefetch_translated_objects", "translated_iterator",
)  # fmt: skip
# What makes a page's entries, and what makes its address.
_ENTRIES = ("get_sitemap_urls", "last_published_at", "latest_revision_created_at")
_ADDRESS = (
    "get_full_url", "get_url_parts", "_get_relevant_site_root_paths", "_get_site_root_paths",
    "url_path", "__init__", "from_db",
)  # fmt: skip
_DATE = "phil_sitemap_date"
# As text, since making each UUID would cost more than its page.
_COLUMNS = {
    "path": F("url_path"),
    "type": F("content_type_id"),
    "group": Cast("translation_key", CharField(max_length=36)),
}


def wagtail_source(entry: ContribEntry, pages: PageMaker) -> Source:
    given = entry.sitemap
    cls = given if isinstance(given, type) else type(given)
    is_stock = all(
        getattr(cls, x, None) is getattr(Sitemap, x, None)
        and (given is cls or x not in vars(given))
        for x in _MACHINERY
    )
    entry = entry._replace(sitemap=partial(_sitemap, given, pages.site))
    return WagtailSource(entry, pages) if is_stock else PagedSource(entry, pages)


def _sitemap(given: Any, site: Site) -> Any:
    """What Wagtail's own view would make. Without a request it lists the default site."""
    options: dict[str, Any] = {"request": SiteRequest(site)}
    options["request"].user = AnonymousUser()
    if _KNOWS_LOCALES and isinstance(given, type):
        options["alternates"] = _is_translated()
    return own_sitemap(given, (Sitemap, _items), **options)


def _items(stock_items: Any, sitemap: Any) -> Any:
    is_whole = _KNOWS_LOCALES or not _is_translated()
    pages = stock_items(sitemap) if is_whole else _every_locale(sitemap)
    return pages.exclude(_under_private_aliases(pages.model))


def _every_locale(sitemap: Any) -> Any:
    """Each locale has a tree of its own, and the stock class lists only the site's root's."""
    root = sitemap.get_wagtail_site().root_page
    pages = root.get_descendants(inclusive=True)
    for other in root.get_translations():
        pages |= other.get_descendants(inclusive=True)
    return pages.live().public().order_by("path").defer_streamfields().specific()


def _under_private_aliases(model: Any) -> Q:
    """Wagtail serves an alias under its source's restrictions, but public() overlooks that."""
    paths: dict[int, set[str]] = {}
    sources = PageViewRestriction.objects.values("page_id")
    seen: set[Any] = set()
    while found := dict(model.objects.filter(alias_of__in=sources).values_list("pk", "path")):
        for path in found.values():
            paths.setdefault(len(path), set()).add(path)
        sources = found.keys() - seen  # An alias can have aliases.
        seen |= sources
    # One condition for each depth, since SQLite refuses a thousand.
    return Q(*(In(Left("path", size), sorted(x)) for size, x in paths.items()), _connector=Q.OR)


def _is_translated() -> bool:
    return getattr(settings, "WAGTAIL_I18N_ENABLED", False)


def _is_stock(model: Any, names: Sequence[str]) -> bool:
    """Whether these members are Wagtail's and Django's own: not overridden, and not patched."""
    members = [inspect.getattr_static(model, name) for name in names]
    functions = [getattr(x, "__func__", x) for x in members if type(x) is not DeferredAttribute]
    modules = [getattr(each, "__globals__", {}).get("__name__", "") for each in functions]
    is_own = all(each.startswith(("wagtail.models", "django.db.")) for each in modules)
    return is_own and not signals.post_init.has_listeners(model)


class _Addresses:
    """What get_full_url() gives, for a column of url_paths."""

    def __init__(self, site: Site, request: Any, root_page: Any) -> None:
        self._site = site
        self._request = request
        self._root_page = root_page
        own = getattr(WagtailSite.find_for_request(request), "pk", None)
        # A page takes the first root that it lies under, and the request's site has first say.
        self._roots = sorted(WagtailSite.get_site_root_paths(), key=lambda x: x.site_id != own)

    def of(self, paths: Sequence[str]) -> list[str]:
        """The addresses, with "" for each that the page itself must give."""
        found, waiting = [""] * len(paths), list(range(len(paths)))
        for root in self._roots:
            start = root.root_path
            places = [place for place in waiting if paths[place].startswith(start)]
            if places:
                with suppress(InvalidSitemap):
                    addresses = self._under(root, [paths[place][len(start) :] for place in places])
                    for place, address in zip(places, addresses, strict=False):
                        found[place] = address
                waiting = [place for place in waiting if not paths[place].startswith(start)]
        return found

    def _under(self, root: Any, tails: list[str]) -> list[str]:
        with self._language(root.language_code):
            route = compile_route("wagtail_serve", 1)
        paths: list[Any] = route.paths({0: tails}) if route else []
        if not WAGTAIL_APPEND_SLASH:
            paths = [path and (path.rstrip("/") or "/") for path in paths]
        first = next((place for place, path in enumerate(paths) if path), None)
        if first is None:
            return []
        # Wagtail itself is asked about one, in case a release makes them in another way.
        page = copy.copy(self._root_page)
        page.url_path = root.root_path + tails[first]
        if (real := page.get_full_url(self._request)) != root.root_url + paths[first]:
            return []
        origin = "/".join(contrib_address(self._site, real).split("/")[:3])
        return resolve_all(origin, paths) or [(resolve_all(origin, [x]) or [""])[0] for x in paths]

    def _language(self, code: str) -> Any:
        """The active language stands in for the locale of which it is a variant."""
        with suppress(LookupError):
            if get_supported_content_language_variant(translation.get_language()) == code:
                return nullcontext()
        return translation.override(code) if _is_translated() else nullcontext()


class WagtailSource(RowSource, PagedSource):
    """It is a PagedSource only in how it turns the dictionaries that pages give into Urls."""

    def __init__(self, entry: ContribEntry, pages: PageMaker) -> None:
        super().__init__(entry, pages)
        self.pages_per_row = 1  # Each translation is a row.
        self._loaded_types: set[str] = set()

    @property
    def section(self) -> str:
        return super(RowSource, self).section

    @property
    def page_count(self) -> int | None:
        return None

    @property
    def per_file(self) -> int | None:
        return min(int(self.sitemap.limit), MAX_ENTRIES)

    @cached_property
    def source(self) -> AnyQuerySet:
        items = self.own_items(self.sitemap.items())
        if not isinstance(items, QuerySet) or not reads_by_key(items):
            keys = [page.pk for page in items]
            items = self._base.objects.filter(pk__in=keys).defer_streamfields().specific()
        date = Coalesce("last_published_at", "latest_revision_created_at")
        return items.annotate(**{_DATE: date})  # type: ignore[no-any-return]

    @cached_property
    def rules(self) -> RowRules:
        """These only tell the live index what to expect of a row."""
        languages = Languages(self.pages.site, (), False)
        languages.declare(list(self._locales.values()))
        rules = RowRules(languages, {}, lastmod_field=_DATE)
        if not all(_is_stock(x, _ENTRIES) for x in apps.get_models() if issubclass(x, self._base)):
            rules.hooks["urls"] = self._infos
        return rules

    def read(self, job: Job, sink: Sink, as_values: bool = False) -> None:
        super().read(job, sink, as_values)
        own = ", ".join(sorted(self._loaded_types))
        reason = f", but {own} as whole rows, for methods of their own" if own else ""
        self.pages.log.method = f"by key, as columns{reason}"

    def entries(
        self,
        rows: Rows,
        section: str | None = None,
        start: Any = None,
        stop: Any = None,
        as_values: bool = False,
    ) -> Iterator[Entries]:
        dates: Any = self.hooks.dates
        columns = {**_COLUMNS, LASTMOD: dates.expression()}
        if not self._locales:
            del columns["group"]
        size = 4_000 // max(len(self._locales), 1) + 1  # Each row brings its translations along.
        for batch in rows.columns(columns, size, start, stop):
            locs = self._plain_addresses(batch, _ENTRIES + _ADDRESS)
            links = self._links(rows, batch)
            is_plain = [loc.startswith(self.pages.site.directory) for loc in locs]
            loaded = self._load(batch, links, [n for n, x in enumerate(is_plain) if not x])
            at = 0
            for plain, run in groupby(is_plain):
                some = slice(at, at := at + len(list(run)))
                if plain:
                    yield self._write(batch, locs, links, some, as_values)
                else:
                    found = [(key, url) for key in batch.keys[some] for url in loaded.get(key, ())]
                    urls, keys = [url for _, url in found], [key for key, _ in found]
                    yield writer.write_urls(urls, keys, self.pages.zone)

    def _write(
        self, batch: RowBatch, locs: list[str], links: Links, some: slice, as_values: bool
    ) -> Entries:
        pages = self.pages
        dates: Any = self.hooks.dates
        locs, lastmods = locs[some], batch.columns[LASTMOD][some]
        pages.log.rows += len(locs)
        moments, lastmods = dates.read(lastmods, locs, pages, as_values)
        links = self.rules.languages.links({code: hrefs[some] for code, hrefs in links})
        details = writer.alternate_columns(links) or [""] * len(locs)

        def url(row: int) -> Url:
            local = pages.site.is_localhost
            alternates = tuple(
                Alternate(t, x[row], allow_localhost=True) for t, x in links if x[row]
            )
            return checked_url(locs[row], moments[row], None, None, alternates, (), (), None, local)

        entries = writer.write_columns(locs, lastmods, details, batch.keys[some])
        return entries._replace(urls=lambda: list(map(url, range(len(locs)))))

    def _plain_addresses(self, batch: RowBatch, members: Sequence[str]) -> list[str]:
        """The rows' addresses, with "" where the type of page has any of these members."""
        addresses, types = self._addresses.of(batch.columns["path"]), batch.columns["type"]
        own = {each for each in set(types) if self._overrides(each, members)}
        return (
            ["" if x in own else a for x, a in zip(types, addresses, strict=True)]
            if own
            else addresses
        )

    def _overrides(self, type_id: int, members: Sequence[str]) -> bool:
        model = ContentType.objects.get_for_id(type_id).model_class() or self._base
        if not all(_is_stock(each, members) for each in (model, self.source.model)):
            self._loaded_types.add(model.__name__)
            return True
        return False

    def _links(self, rows: Rows, batch: RowBatch) -> Links:
        """For each language, the address of each row's translation, or "" if it has none."""
        if not self._locales:
            return []
        own = rows.between(batch.keys[0], batch.keys[-1]).order_by()
        versions = Rows(self._public.filter(translation_key__in=own.values("translation_key")))
        by_locale: dict[int, dict[str, str]] = {locale: {} for locale in self._locales}
        for found in versions.columns({**_COLUMNS, "locale": F("locale_id")}, 50_000, None, None):
            hrefs = self._plain_addresses(found, _ADDRESS)
            self._ask_pages(found, hrefs)
            columns = found.columns["locale"], found.columns["group"], hrefs
            for locale, group, href in zip(*columns, strict=True):
                by_locale.get(locale, {})[group] = href
        groups = batch.columns["group"]
        lists = [[known.get(group, "") for group in groups] for known in by_locale.values()]
        for place, row in enumerate(zip(*lists, strict=True)):
            if row.count("") == len(row) - 1:  # A page with no translation lists no alternates.
                for hrefs in lists:
                    hrefs[place] = ""
        return list(zip(self._locales.values(), lists, strict=True))

    def _ask_pages(self, batch: RowBatch, hrefs: list[str]) -> None:
        """Fills in the addresses that only the pages can give. Their own rows report bad ones."""
        places = {batch.keys[place]: place for place, href in enumerate(hrefs) if not href}
        for some in Rows(self._public).with_keys(list(places)):
            for page in some.queryset:
                with suppress(*BAD_ROW):
                    if location := page.get_full_url(self.sitemap.request):
                        hrefs[places[page.pk]] = contrib_address(self.pages.site, location)

    def _load(self, batch: RowBatch, links: Links, places: list[int]) -> Mapping[Any, list[Url]]:
        """The pages that these rows give through their own methods."""
        place_of = {batch.keys[place]: place for place in places}
        urls: dict[Any, list[Url]] = {}
        for some in self.rows.with_keys(list(place_of)):
            pages = list(some.queryset)
            linked = self._link_themselves(pages) if links else set()
            for page in pages:
                hrefs = () if page.pk in linked else ((c, x[place_of[page.pk]]) for c, x in links)
                alternates = [{"lang_code": code, "location": x} for code, x in hrefs if x]
                infos = self._infos(page, alternates)
                urls[page.pk] = [url for info in infos for url in self._urls_from(info)]
        return urls

    def _infos(self, page: Any, alternates: Sequence[Any] = ()) -> list[dict[str, Any]]:
        request, log = self.sitemap.request, self.pages.log
        try:
            infos = [{**info, "item": page} for info in page.get_sitemap_urls(request)]
            address = alternates and page.get_full_url(request)
        except BAD_ROW as error:
            log.rows += 1
            log.skip(page.pk, error)
            return []
        for info in infos:
            if address and info.get("location") == address:
                info.setdefault("alternates", alternates)
        return infos

    def _link_themselves(self, pages: list[Any]) -> set[Any]:
        """Where Wagtail offers it, a get_sitemap_urls() of a page's own decides its alternates."""
        pages = [page for page in pages if _KNOWS_LOCALES and not _is_stock(type(page), _ENTRIES)]
        if pages:
            sitemap = copy.copy(self.sitemap)
            versions = self.sitemap.get_translations(pages).exclude(self._private_aliases)
            # Or each translation would make a query for its locale.
            sitemap.get_translations = lambda _: versions.prefetch_related("locale")
            sitemap.prefetch_translated_objects(pages)
        return {page.pk for page in pages}

    @cached_property
    def _root_page(self) -> Any:
        return self.sitemap.get_wagtail_site().root_page

    @cached_property
    def _base(self) -> Any:
        """Page, or the model that a project has put in its place."""
        return self._root_page.get_translation_model()

    @cached_property
    def _public(self) -> Any:
        pages = self._base.objects.live().public().exclude(self._private_aliases)
        return pages.defer_streamfields().specific()

    @cached_property
    def _private_aliases(self) -> Q:
        return _under_private_aliases(self._base)

    @cached_property
    def _addresses(self) -> _Addresses:
        return _Addresses(self.pages.site, self.sitemap.request, self._root_page)

    @cached_property
    def _locales(self) -> dict[int, str]:
        """The language of each locale, if pages are to link to their translations."""
        wanted = self.sitemap.alternates if _KNOWS_LOCALES else _is_translated()
        locales = Locale.all_objects.order_by("pk") if wanted else ()
        return {x.pk: language_code(x.language_code) for x in locales} if len(locales) > 1 else {}
