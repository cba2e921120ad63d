"""Reads Wagtail's pages by key, as columns. Only those with methods of their own are loaded."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.db.models import CharField, F, QuerySet
from django.db.models.functions import Cast, Coalesce
from wagtail.models import Locale

from ...protocol import writer
from ...protocol.batch import Pages
from ...protocol.pages import Url
from ...protocol.values import language_code
from ...providers.languages import Languages, Links
from ...providers.log import BAD_ROW
from ...providers.maker import PageMaker
from ...providers.registry import ContribEntry
from ...rows.batches import RowBatch
from ...rows.dates import DateColumn
from ...rows.expressions import Column
from ...rows.internals import reads_by_key
from ...rows.querysets import Rows
from ...rows.rules import RowRules
from ..base import Job, Sink
from ..paged import ContribSource, contrib_address, urls_from
from ..rowwise import RowSource
from .addresses import MAKE_ADDRESS, MAKE_ENTRIES, Addresses, is_stock
from .trees import in_served_locales, visible

_DATE = "phil_sitemap_date"
_COLUMNS = {"path": F("url_path"), "type": F("content_type_id")}
# The key is read as text, since making each UUID would cost more than its page.
_TRANSLATION_COLUMNS = {
    "group": Cast("translation_key", CharField(max_length=36)),
    "locale": F("locale_id"),
}
_PAGES_AT_ONCE = 4_000
_VERSIONS_AT_ONCE = 50_000


class WagtailSource(ContribSource, RowSource):
    def __init__(self, entry: ContribEntry, maker: PageMaker, *, has_own_items: bool) -> None:
        super().__init__(entry, maker)
        self._has_own_items = has_own_items
        self.pages_per_row = 1  # Each translation is a row.
        self._loaded_types: set[str] = set()

    @cached_property
    def items(self) -> Any:
        with self.running():
            items = self.own_items(self.sitemap.items())
            if not isinstance(items, QuerySet) or not reads_by_key(items):
                listed = self._base.objects.filter(pk__in=[page.pk for page in items])
                items = self.own_items(listed.defer_streamfields().specific())
            if self._has_own_items:
                items = in_served_locales(items, self._root_page)
        return items.annotate(
            **{_DATE: Coalesce("last_published_at", "latest_revision_created_at")}
        )

    @cached_property
    def languages(self) -> Languages:
        languages = Languages(self.maker.site, (), False)
        languages.declare(list(self._locales.values()))
        return languages

    def rows_in_language(self, section: str, code: str) -> Rows:
        locales = [key for key, each in self._locales.items() if each == code]
        return Rows(self.rows.own_queryset.filter(locale__in=locales)) if code else self.rows

    @cached_property
    def rules(self) -> RowRules:
        """These only tell the live index what to expect of a row."""
        rules = RowRules(self.languages, declared={"lastmod": Column(_DATE)})
        types = [model for model in apps.get_models() if issubclass(model, self._base)]
        if not all(is_stock(model, MAKE_ENTRIES) for model in types):
            rules.hooks["urls"] = self._infos
        return rules

    def read_pages(self, job: Job, sink: Sink) -> None:
        super().read_pages(job, sink)
        own = ", ".join(sorted(self._loaded_types))
        reason = f", but {own} as whole rows, for methods of their own" if own else ""
        self.maker.log.method = f"by key, as columns{reason}"

    def entries(self, rows: Rows, job: Job) -> Iterator[writer.Entries]:
        columns = {**_COLUMNS, _DATE: self._dates.expression()}
        if self._locales:
            columns |= _TRANSLATION_COLUMNS
        # Each row brings its translations along.
        size = _PAGES_AT_ONCE // max(len(self._locales), 1) + 1
        for batch in rows.columns(columns, size, job.start, job.stop):
            locs = self._plain_addresses(batch, MAKE_ENTRIES + MAKE_ADDRESS)
            links, versions = self._links(rows, batch) if self._locales else ([], set())
            is_plain = [loc.startswith(self.maker.site.directory) for loc in locs]
            others = [place for place, plain in enumerate(is_plain) if not plain]
            loaded = self._load(batch, others, links, versions)
            at = 0
            for plain, run in groupby(is_plain):
                some = slice(at, at := at + len(list(run)))
                if plain:
                    yield self._from_columns(batch, some, locs, links).entries()
                else:
                    yield self._from_urls(batch, some, loaded)

    def _from_columns(self, batch: RowBatch, some: slice, locs: list[str], links: Links) -> Pages:
        maker, locs = self.maker, locs[some]
        maker.log.rows += len(locs)
        links = self.languages.links({code: hrefs[some] for code, hrefs in links})
        return Pages(
            locs,
            batch.keys[some],
            *self._dates.read(batch.columns[_DATE][some], locs, maker),
            alternates=writer.alternate_columns(links),
            languages=self._languages(batch.columns.get("locale", ())[some]),
            allow_localhost=maker.site.is_localhost,
        )

    def _from_urls(
        self, batch: RowBatch, some: slice, loaded: Mapping[int, list[Url]]
    ) -> writer.Entries:
        places = range(some.start, some.stop)
        urls = [url for place in places for url in loaded.get(place, ())]
        rows = [place for place in places for _ in loaded.get(place, ())]
        entries = writer.write_urls(urls, [batch.keys[row] for row in rows], self.maker.zone)
        if locales := batch.columns.get("locale"):
            return entries._replace(languages=self._languages([locales[row] for row in rows]))
        return entries

    def _languages(self, locales: Sequence[int]) -> list[str]:
        return [self._locales.get(locale, "") for locale in locales]

    def _plain_addresses(self, batch: RowBatch, members: Sequence[str]) -> list[str]:
        """The rows' addresses, with "" where the type of page has any of these members."""
        addresses, types = self._addresses.of(batch.columns["path"]), batch.columns["type"]
        own = {each for each in set(types) if self._overrides(each, members)}
        if not own:
            return addresses
        return ["" if x in own else address for x, address in zip(types, addresses, strict=True)]

    def _overrides(self, type_id: int, members: Sequence[str]) -> bool:
        model = ContentType.objects.get_for_id(type_id).model_class() or self._base
        if all(is_stock(each, members) for each in (model, self.items.model)):
            return False
        self._loaded_types.add(model.__name__)
        return True

    def _links(self, rows: Rows, batch: RowBatch) -> tuple[Links, set[Any]]:
        """For each language, the address of each row's translation, or "" if it has none.

        It also gives the keys of all those translations.
        """
        groups = rows.between(batch.keys[0], batch.keys[-1]).order_by().values("translation_key")
        versions = Rows(self._public.filter(translation_key__in=groups))
        by_locale: dict[int, dict[str, str]] = {locale: {} for locale in self._locales}
        keys = set()
        for found in versions.columns(
            _COLUMNS | _TRANSLATION_COLUMNS, _VERSIONS_AT_ONCE, None, None
        ):
            hrefs = self._listed_addresses(found, groups)
            columns = found.keys, found.columns["locale"], found.columns["group"], hrefs
            for key, locale, group, href in zip(*columns, strict=True):
                if href and locale in by_locale:
                    by_locale[locale][group] = href
                    keys.add(key)
        lists = [[known.get(x, "") for x in batch.columns["group"]] for known in by_locale.values()]
        for place, row in enumerate(zip(*lists, strict=True)):
            if row.count("") == len(row) - 1:  # A page with no translation lists no alternates.
                for hrefs in lists:
                    hrefs[place] = ""
        return list(zip(self._locales.values(), lists, strict=True)), keys

    def _listed_addresses(self, versions: RowBatch, groups: Any) -> list[str]:
        """The address of each version, or "" for one that the sitemap does not list."""
        hrefs = self._plain_addresses(versions, MAKE_ENTRIES + MAKE_ADDRESS)
        places = {versions.keys[place]: place for place, href in enumerate(hrefs) if not href}
        for some in Rows(self._public).with_keys(list(places)):
            for page in some.own_queryset:
                with suppress(*BAD_ROW):  # The page's own row reports it.
                    hrefs[places[page.pk]] = self._listed_address(page)
        if not self._has_own_items:
            return hrefs
        listed = self.rows.queryset.filter(translation_key__in=groups)
        keys, site = set(listed.values_list("pk", flat=True)), self.maker.site
        # A version on another site is for that site's items() to list.
        pairs = zip(versions.keys, hrefs, strict=True)
        return [href if key in keys or not site.owns(href) else "" for key, href in pairs]

    def _listed_address(self, page: Any) -> str:
        request = self.sitemap.request
        location = page.get_full_url(request)
        if not location:
            return ""
        if not is_stock(type(page), MAKE_ENTRIES):
            if not any(x.get("location") == location for x in page.get_sitemap_urls(request)):
                return ""
        return self.maker.without_fragment(contrib_address(self.maker.site, location))

    def _load(
        self, batch: RowBatch, places: list[int], links: Links, versions: set[Any]
    ) -> Mapping[int, list[Url]]:
        """The pages that the rows at these places give through their own methods."""
        place_of = {batch.keys[place]: place for place in places}
        urls: dict[int, list[Url]] = {}
        for some in self.rows.with_keys(list(place_of)):
            loaded = list(some.own_queryset)
            linked = self._link_themselves(loaded, versions) if links else set()
            for page in loaded:
                place = place_of[page.pk]
                alternates = [
                    {"lang_code": code, "location": hrefs[place]}
                    for code, hrefs in links
                    if hrefs[place] and page.pk not in linked
                ]
                infos = self._infos(page, alternates)
                urls[place] = [url for info in infos for url in urls_from(info, self.maker)]
        return urls

    def _infos(self, page: Any, alternates: Sequence[Any] = ()) -> list[dict[str, Any]]:
        request, log = self.sitemap.request, self.maker.log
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

    def _link_themselves(self, loaded: list[Any], versions: set[Any]) -> set[Any]:
        """A get_sitemap_urls() of a page's own decides its alternates."""
        own = [page for page in loaded if not is_stock(type(page), MAKE_ENTRIES)]
        if own:
            sitemap = copy.copy(self.sitemap)
            # Without the prefetch, each translation would make a query for its locale.
            found = self.sitemap.get_translations(own).prefetch_related("locale")
            sitemap.get_translations = lambda _: [page for page in found if page.pk in versions]
            sitemap.prefetch_translated_objects(own)
        return {page.pk for page in own}

    @cached_property
    def _dates(self) -> DateColumn:
        return DateColumn(self.items, _DATE)

    @cached_property
    def _root_page(self) -> Any:
        return self.sitemap.get_wagtail_site().root_page

    @cached_property
    def _base(self) -> Any:
        """Page, or the model that a project has put in its place."""
        return self._root_page.get_translation_model()

    @cached_property
    def _public(self) -> Any:
        live = self._base.objects.using(self.items.db).live().public()
        return visible(live, self._root_page).defer_streamfields().specific()

    @cached_property
    def _addresses(self) -> Addresses:
        return Addresses(self.maker.site, self.sitemap.request, self._root_page)

    @cached_property
    def _locales(self) -> dict[int, str]:
        """The language of each locale, if pages are to link to their translations."""
        if not self.sitemap.alternates:
            return {}
        locales = Locale.all_objects.order_by("pk")
        return {x.pk: language_code(x.language_code) for x in locales} if len(locales) > 1 else {}
