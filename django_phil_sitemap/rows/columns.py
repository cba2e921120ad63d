"""The one way from rows to pages. It works a column at a time.

A Url for each row would cost more than the rest of a build, so only `get_urls` makes them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, compress, islice, repeat
from typing import Any, NamedTuple

from ..protocol import writer
from ..protocol.addresses import all_start_with, resolve_all
from ..protocol.limits import MAX_IMAGES
from ..protocol.pages import Alternate, Url, checked_url
from ..protocol.values import w3c
from ..protocol.writer import Entries
from ..providers.languages import Links
from ..providers.lookups import read, switch_language
from ..providers.models import reverse_row
from ..providers.pages import PageMaker, as_images, is_blank
from ..sites.site import Site, in_language
from .hooks import LASTMOD, Hooks, each
from .querysets import RowBatch, pick
from .routes import Results, compile_route


class _Values(NamedTuple):
    """The optional values of some rows, in columns."""

    moments: Sequence[date | None]  # Empty if only their texts were read.
    lastmods: Sequence[str | None]
    hints: Sequence[tuple[Any, Any]]
    images: Sequence[Sequence[str]]  # Empty if no row can have any.
    written: Sequence[str]  # The hints as XML.

    def urls(
        self, rows: Iterable[int], locs: Iterable[str], alternates: Iterable[Any], local: bool
    ) -> list[Url]:
        moments, hints = self.moments, self.hints
        images = list(map(as_images, self.images)) or [()] * len(hints)
        return [
            checked_url(
                loc, moments[n], hints[n][0], hints[n][1], links, images[n], (), None, local
            )
            for n, loc, links in zip(rows, locs, alternates, strict=False)
        ]


class RowPages:
    """Writes the batches of one job. `as_values` says that their Urls will be asked for."""

    def __init__(self, hooks: Hooks, pages: PageMaker, as_values: bool) -> None:
        self._hooks = hooks
        self._rules = hooks.rules
        self._pages = pages
        self._site = pages.site
        self._as_values = True
        self._constants = {
            name: getattr(pages, name)(value, "") for name, value in self._rules.constants.items()
        }

    def write(self, batch: RowBatch) -> Iterator[Entries]:
        if self._hooks.share_state and len(batch.keys) > 1:
            for place in range(len(batch.keys)):
                yield from self.write(batch.only([place]))
            return
        self._pages.log.rows += len(batch.keys)
        if "urls" in self._rules.hooks:
            yield from self._from_urls(batch)
        elif self._rules.languages.codes:
            yield from self._in_languages(batch)
        else:
            yield self._one_page_a_row(batch)
        for place, error in sorted(batch.errors.items()):
            self._pages.log.skip(batch.keys[place], error)

    def _one_page_a_row(self, batch: RowBatch) -> Entries:
        locs = self._addresses(batch, self._site, range(len(batch.keys)))
        if not all_start_with(locs, self._site.directory):
            batch.errors.update(each(lambda loc: loc and self._site.lists(loc), locs)[1])
            places = self._with_pages(batch, locs)
            batch, locs = batch.only(places), list(pick(locs, places))
        values = self._values(batch, locs)
        details = values.written
        if values.images:
            details = [a + writer.images(b) for a, b in zip(details, values.images, strict=True)]
        local = self._site.is_localhost
        return writer.write_columns(locs, values.lastmods, details, batch.keys)._replace(
            urls=lambda: values.urls(range(len(locs)), locs, repeat(()), local)
        )

    def _in_languages(self, batch: RowBatch) -> Iterator[Entries]:
        addresses = self._language_columns(batch)
        listed = self._listed(batch, addresses)
        places = self._with_pages(batch, list(map(any, zip(*addresses.values(), strict=True))))
        places = [place for place in places if listed[place]]
        # A row's size grows with the square of its languages.
        step = 4_000 // len(addresses) ** 2 + 1
        for at in range(0, len(places), step):
            some = places[at : at + step]
            columns = {code: pick(column, some) for code, column in addresses.items()}
            yield self._versions(batch.only(some), columns, pick(listed, some))

    def _versions(
        self, batch: RowBatch, addresses: Mapping[str, Sequence[str]], listed: Sequence[list[str]]
    ) -> Entries:
        languages = self._rules.languages
        values = self._values(batch, [addresses[codes[0]][n] for n, codes in enumerate(listed)])
        links = languages.links(addresses)
        blank = [""] * len(listed)
        images = list(map(writer.images, values.images)) or blank
        alternates = writer.alternate_columns(links) or blank
        linked = list(map("".join, zip(values.written, alternates, images, strict=True)))
        unlinked = {code for code in addresses if not languages.linked(code)}
        versions = [(row, code) for row, codes in enumerate(listed) for code in codes]
        entries = writer.write_columns(
            [addresses[code][row] for row, code in versions],
            [values.lastmods[row] for row, _ in versions],
            [values.written[r] + images[r] if c in unlinked else linked[r] for r, c in versions],
            [batch.keys[row] for row, _ in versions],
        )

        def urls() -> list[Url]:
            groups = [_alternates(links, row) for row in range(len(listed))]
            linked = (groups[row] * (code not in unlinked) for row, code in versions)
            rows = (row for row, _ in versions)
            return values.urls(rows, entries.locs, linked, self._site.is_localhost)

        return entries._replace(urls=urls)

    def _language_columns(self, batch: RowBatch) -> dict[str, Sequence[str]]:
        """The rows' addresses in each language, and "" where a row lacks that language."""
        languages, rows = self._rules.languages, range(len(batch.keys))
        wanted = None
        if "languages" in self._rules.hooks:
            codes, errors = self._hooks.run("languages", batch)
            wanted, invalid = each(lambda found: languages.among(found or ()), codes)
            batch.errors.update(invalid | errors)
        columns: dict[str, Sequence[str]] = {}
        for code, site in languages.sites.items():
            with in_language(code):
                exists = switch_language(batch.objects, code, self._rules.chooses_languages)
                places: Sequence[int] = rows if all(exists) else list(compress(rows, exists))
                if wanted:
                    places = [place for place in places if code in (wanted[place] or ())]
                columns[code] = self._addresses(batch, site, places)
            if len(places) < len(rows):
                found = dict(zip(places, columns[code], strict=True))
                columns[code] = [found.get(place, "") for place in rows]
        return columns

    def _listed(self, batch: RowBatch, addresses: Mapping[str, Sequence[str]]) -> list[Any]:
        """For each row, the languages of the versions that this site lists."""
        every = list(chain.from_iterable(addresses.values()))
        if all_start_with(every, self._site.directory) and len(set(every)) == len(every):
            return [list(addresses)] * len(batch.keys)

        def select(group: Sequence[str]) -> list[str]:
            versions = {code: loc for code, loc in zip(addresses, group, strict=True) if loc}
            return self._rules.languages.listed(versions, self._pages.log)

        listed, errors = each(select, list(zip(*addresses.values(), strict=True)))
        batch.errors.update(errors)
        return listed

    def _from_urls(self, batch: RowBatch) -> Iterator[Entries]:
        def pages_of(row: Any) -> list[Url]:
            found = self._rules.hooks["urls"](row)
            found = [found] if isinstance(found, Url) else list(found or ())
            self._pages.log.pageless += not found
            return self._pages.admit(found)

        urls: list[Url] = []
        keys: list[Any] = []
        for place, (key, row) in enumerate(zip(batch.keys, batch.objects, strict=True)):
            if len(urls) >= 500 and key != keys[-1]:
                yield writer.write_urls(urls, keys, self._pages.zone)
                urls, keys = [], []
            (found,), errors = each(pages_of, [row])
            batch.errors.update((place, error) for error in errors.values())
            urls += found or ()
            keys += [key] * len(found or ())
        yield writer.write_urls(urls, keys, self._pages.zone)

    def _with_pages(self, batch: RowBatch, addresses: Sequence[object]) -> list[int]:
        sound = [place for place in range(len(addresses)) if place not in batch.errors]
        places = [place for place in sound if addresses[place]]
        self._pages.log.pageless += len(sound) - len(places)
        return places

    def _addresses(self, batch: RowBatch, site: Site, places: Sequence[int]) -> list[str]:
        """The address of each of these rows, and "" for one that is bad or has no page."""
        if not places:
            return []
        some = batch.only(places)
        by_hook = "location" in self._rules.hooks
        locations, errors = self._hooks.run("location", some) if by_hook else self._reversed(some)
        locs = resolve_all(site.origin, locations)
        if not locs or not locs[0].startswith(f"{site.origin}/") or "?" in "".join(locations):
            address = self._rules.address
            locs, invalid = each(lambda x: "" if is_blank(x) else address(site, x), locations)
            locs, errors = [loc or "" for loc in locs], invalid | errors
        for place, error in errors.items():
            batch.errors.setdefault(places[place], error)
        return locs

    def _reversed(self, batch: RowBatch) -> Results:
        name = str(self._rules.url_name)
        columns = {k: self._column(batch, lookup) for k, lookup in self._rules.url_fields.items()}
        route = compile_route(name, list(columns))
        paths = route.paths(columns) if route else [None] * len(batch.keys)
        if None not in paths and not any(None in column for column in columns.values()):
            return paths, {}

        def finish(row: int) -> str:
            values = {parameter: column[row] for parameter, column in columns.items()}
            return (None not in values.values() and paths[row]) or reverse_row(name, values)

        return each(finish, range(len(paths)))

    def _column(self, batch: RowBatch, lookup: str) -> Sequence[Any]:
        if lookup in batch.columns:
            return batch.columns[lookup]
        return [read(row, lookup) for row in batch.objects]

    def _values(self, batch: RowBatch, locs: Sequence[str]) -> _Values:
        moments, lastmods = self._lastmods(batch, locs)
        if self._rules.hooks.keys() & {"changefreq", "priority"}:
            columns = (self._checked(name, batch, locs) for name in ("changefreq", "priority"))
            hints = list(zip(*columns, strict=True))
            written = [writer.hints(*pair) for pair in hints]
        else:
            pair = self._constants.get("changefreq"), self._constants.get("priority")
            hints, written = [pair] * len(locs), [writer.hints(*pair)] * len(locs)
        return _Values(moments, lastmods, hints, self._images(batch, locs), written)

    def _lastmods(
        self, batch: RowBatch, locs: Sequence[str]
    ) -> tuple[Sequence[date | None], Sequence[str | None]]:
        pages, dates = self._pages, self._hooks.dates
        if dates:
            return dates.read(batch.columns[LASTMOD], locs, pages, self._as_values)
        if lookup := self._rules.lastmod_field:
            moments = list(map(pages.lastmod, self._column(batch, lookup), locs))
        else:
            moments = self._checked("lastmod", batch, locs)
        return moments, [w3c(moment) if moment else None for moment in moments]

    def _images(self, batch: RowBatch, locs: Sequence[str]) -> Sequence[Sequence[str]]:
        if "images" in self._rules.hooks:
            found = self._optional("images", batch, locs)
        elif lookup := self._rules.image_field:
            locate = self._rules.locate
            found = [[locate(value)] if value else () for value in self._column(batch, lookup)]
        else:
            return ()
        if set(map(type, found)) <= {list, tuple} and max(map(len, found), default=0) <= MAX_IMAGES:
            flat = resolve_all(self._site.origin, list(chain.from_iterable(found)))
            if flat and "?" not in "".join(flat):
                addresses = iter(flat)
                return [list(islice(addresses, len(images))) for images in found]
        return [self._pages.images(x, loc) if x else () for x, loc in zip(found, locs, strict=True)]

    def _checked(self, name: str, batch: RowBatch, locs: Sequence[str]) -> list[Any]:
        if name not in self._rules.hooks:
            return [self._constants.get(name)] * len(locs)
        check: Callable[[Any, str], Any] = getattr(self._pages, name)
        return list(map(check, self._optional(name, batch, locs), locs))

    def _optional(self, name: str, batch: RowBatch, locs: Sequence[str]) -> list[Any]:
        results, errors = self._hooks.run(name, batch) if locs else ([], {})
        for place, error in errors.items():
            results[place] = None
            self._pages.log.drop(locs[place], error)
        return results


def _alternates(links: Links, row: int) -> tuple[Alternate, ...]:
    return tuple(Alternate(tag, x[row], allow_localhost=True) for tag, x in links if x[row])
