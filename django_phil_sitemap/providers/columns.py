"""Turns batches of a model's rows into written pages, a column at a time.

A Url per row would cost more than the rest of a build, so only `get_urls` makes them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, repeat
from typing import Any

from django.db.models import F
from django.urls import reverse
from django.utils import translation

from ..protocol import writer
from ..protocol.addresses import all_start_with, resolve_all
from ..protocol.pages import Image, Url, check_image_count
from ..protocol.times import check_time, w3c
from ..protocol.values import check_changefreq, check_list, check_priority
from ..protocol.writer import Entries
from ..readers.routes import compile_route
from ..sites.site import Site
from .log import BAD_ROW
from .lookups import alias
from .models import ModelProvider
from .rows import Rows
from .stamps import stamp

_STAMP = "phil_sitemap_stamp"
_HOOKS = ("get_location", "get_lastmod", "get_images", "get_languages", "get_urls")


@dataclass
class RowBatch:
    """Some rows. A row that fails stays in place, and is left out at the end."""

    keys: Sequence[Any]
    columns: Mapping[str, Sequence[Any]]
    objects: Sequence[Any] = ()
    errors: dict[int, Exception] = field(default_factory=dict)

    def each(
        self,
        function: Callable[[Any], Any],
        values: Iterable[Any],
        places: Iterable[int] | None = None,
    ) -> list[Any]:
        results = []
        for place, value in zip(places or range(len(self.keys)), values, strict=False):
            try:
                results.append(function(value))
            except BAD_ROW as error:
                self.errors.setdefault(place, error)
                results.append("")
        return results


class ModelPages:
    def __init__(self, provider: ModelProvider, now: datetime) -> None:
        self.provider = provider
        self.now = now
        self.site = provider._site
        self.languages = provider._languages
        self.hints = writer.hints(
            None if provider.changefreq is None else check_changefreq(provider.changefreq),
            None if provider.priority is None else check_priority(provider.priority),
        )

    def batches(
        self, rows: Rows, start: Any, stop: Any, size: int | None = None
    ) -> Iterator[Entries]:
        for chunk in self._chunks(rows, start, stop, size):
            self.provider._log.rows += len(chunk.keys)
            if self.provider._overrides("get_urls"):
                yield from self._from_urls(chunk)
            elif self.languages.codes:
                yield from self._in_languages(chunk)
            else:
                yield self._one_page_a_row(chunk)
            for place, error in sorted(chunk.errors.items()):
                self.provider._log.skip(chunk.keys[place], error)

    def lastmod_text(self, value: Any) -> str | None:
        return None if value is None else w3c(check_time(value, "lastmod"), self.provider._zone)

    def _chunks(self, rows: Rows, start: Any, stop: Any, size: int | None) -> Iterator[RowBatch]:
        provider = self.provider
        expressions = {alias(lookup): F(lookup) for lookup in provider._lookups}
        if provider.lastmod_field and not provider._overrides("get_lastmod", "get_urls"):
            if text := stamp(rows.queryset, provider.lastmod_field):
                expressions[_STAMP] = text
                if provider._lookups.count(provider.lastmod_field) == 1:
                    del expressions[alias(provider.lastmod_field)]
        most = size or 8_000 // max(len(self.languages.codes), 2)
        if provider.url_name and not provider._overrides(*_HOOKS):
            return (RowBatch(*batch) for batch in rows.columns(expressions, most, start, stop))
        # Instances can be large, and a hook's images have no bound.
        most = min(most, 250 if provider._overrides("get_images") else 1_000)
        return (RowBatch(*batch) for batch in rows.objects(expressions, most, start, stop))

    def _one_page_a_row(self, chunk: RowBatch) -> Entries:
        locs = self._addresses(chunk, self.site, range(len(chunk.keys)))
        if not all_start_with(locs, self.site.directory):
            chunk.each(self.site.lists, locs)
        images = self._images(chunk)
        details = [self.hints + each for each in images] if images else [self.hints] * len(locs)
        columns: list[Any] = [locs, self._lastmods(chunk), details, chunk.keys]
        if chunk.errors:
            good = [place for place in range(len(locs)) if place not in chunk.errors]
            columns = [[column[place] for place in good] for column in columns]
        return writer.write_columns(*columns)

    def _in_languages(self, chunk: RowBatch) -> Iterator[Entries]:
        addresses = self._language_columns(chunk)
        listed = self._listed(chunk, addresses)
        lastmods, images = self._lastmods(chunk), self._images(chunk) or [""] * len(listed)
        for place in chunk.errors:
            listed[place] = ()
        links = self.languages.links(addresses)
        # A row's size grows with the square of its languages.
        step = 4_000 // len(addresses) ** 2 + 1
        for at in range(0, len(listed), step):
            some = slice(at, at + step)
            alternates = writer.alternate_columns([(code, hrefs[some]) for code, hrefs in links])
            details = [self.hints + a + b for a, b in zip(alternates, images[some], strict=True)]
            counts = list(map(len, listed[some]))
            columns: list[Any] = [lastmods[some], details, chunk.keys[some]]
            yield writer.write_columns(
                list(chain.from_iterable(listed[some])),
                *(list(chain.from_iterable(map(repeat, column, counts))) for column in columns),
            )

    def _language_columns(self, chunk: RowBatch) -> dict[str, list[str]]:
        """The rows' addresses in each language, and "" where a row lacks that language."""
        columns = {}
        rows = range(len(chunk.keys))
        narrowed = self.provider._overrides("get_languages")
        wanted = chunk.each(self.provider._languages_of, chunk.objects) if narrowed else []
        for code, site in self.languages.sites.items():
            places = [place for place in rows if code in wanted[place]] if narrowed else rows
            with translation.override(code):
                columns[code] = self._addresses(chunk, site, places)
            if narrowed:
                found = dict(zip(places, columns[code], strict=True))
                columns[code] = [found.get(place, "") for place in rows]
        return columns

    def _listed(self, chunk: RowBatch, addresses: dict[str, list[str]]) -> list[Sequence[str]]:
        """The versions of each row that this site lists."""
        groups: list[Sequence[str]] = list(zip(*addresses.values(), strict=True))
        every = list(chain.from_iterable(groups))
        if all_start_with(every, self.site.directory) and len(set(every)) == len(every):
            return groups

        def select(group: Sequence[str]) -> list[str]:
            versions = {code: loc for code, loc in zip(addresses, group, strict=True) if loc}
            return self.languages.listed(versions, self.provider._log)

        return chunk.each(select, groups)

    def _from_urls(self, chunk: RowBatch) -> Iterator[Entries]:
        urls: list[Url] = []
        keys: list[Any] = []
        for place, (key, obj) in enumerate(zip(chunk.keys, chunk.objects, strict=True)):
            if len(urls) >= 500 and key != keys[-1]:
                yield writer.write_urls(urls, keys, self.provider._zone, self.now)
                urls, keys = [], []
            try:
                pages = self.provider._pages_of(obj)
            except BAD_ROW as error:
                chunk.errors[place] = error
            else:
                urls += pages
                keys += [key] * len(pages)
        yield writer.write_urls(urls, keys, self.provider._zone, self.now)

    def _addresses(self, chunk: RowBatch, site: Site, places: Sequence[int]) -> list[str]:
        if not places:
            return []
        if self.provider.url_name and not self.provider._overrides("get_location"):
            locations = self._reversed(chunk, self.provider.url_name, places)
        else:
            locations = chunk.each(self.provider.get_location, _pick(chunk.objects, places), places)
        return resolve_all(site.origin, locations) or chunk.each(site.address, locations, places)

    def _reversed(self, chunk: RowBatch, name: str, places: Sequence[int]) -> list[Any]:
        columns = {
            parameter: _pick(chunk.columns[alias(lookup)], places)
            for parameter, lookup in self.provider._url_fields.items()
        }
        route = compile_route(name, list(columns))
        paths = route.paths(columns) if route else [None] * len(places)
        if None not in paths:
            return paths

        def finish(row: int) -> str:
            return paths[row] or reverse(name, kwargs={k: v[row] for k, v in columns.items()})

        return chunk.each(finish, range(len(paths)), places)

    def _lastmods(self, chunk: RowBatch) -> Sequence[str | None]:
        provider = self.provider
        if _STAMP in chunk.columns:
            return chunk.columns[_STAMP]
        if provider._overrides("get_lastmod"):
            return chunk.each(
                lambda obj: self.lastmod_text(provider.get_lastmod(obj)), chunk.objects
            )
        if provider.lastmod_field:
            return chunk.each(self.lastmod_text, chunk.columns[alias(provider.lastmod_field)])
        return [None] * len(chunk.keys)

    def _images(self, chunk: RowBatch) -> list[str]:
        provider, site = self.provider, self.site

        def from_hook(obj: Any) -> str:
            images = check_image_count(check_list(provider.get_images(obj) or (), "images"))
            return writer.images(
                resolve_all(site.origin, images)
                or [each.loc if isinstance(each, Image) else site.address(each) for each in images]
            )

        def from_field(value: Any) -> str:
            return writer.images([site.address(provider._image_location(value))]) if value else ""

        if provider._overrides("get_images"):
            return chunk.each(from_hook, chunk.objects)
        if provider.image_field:
            return chunk.each(from_field, chunk.columns[alias(provider.image_field)])
        return []


def _pick(values: Sequence[Any], places: Sequence[int]) -> Sequence[Any]:
    return values if len(places) == len(values) else [values[place] for place in places]
