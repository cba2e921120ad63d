"""The one way from rows to pages: checks what a batch's hooks gave, a column at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import chain, islice
from typing import Any

from ..protocol import writer
from ..protocol.addresses import all_start_with, resolve_all
from ..protocol.batch import Pages
from ..protocol.limits import MAX_IMAGES
from ..protocol.signatures import may_be_signed
from ..protocol.values import w3c_all
from ..providers.log import BAD_ROW
from ..providers.maker import PageMaker, as_urls, is_blank
from ..sites.site import Site
from .answers import ANY_LANGUAGE, Answers, BadValue
from .batches import RowBatch, pick
from .reader import RowReader

# A row's size grows with the square of its languages, so pages are written this many links at once.
_LINKS_AT_ONCE = 4_000
_URLS_AT_ONCE = 500
# Given the name of an optional value, gives it for each page, or nothing if no page has it.
_Values = Callable[[str], Sequence[Any]]


class RowChecker:
    """Serves one job, and reports its bad rows and values."""

    def __init__(
        self, reader: RowReader, maker: PageMaker, unwanted_languages: Sequence[str]
    ) -> None:
        self._reader = reader
        self._unwanted = set(unwanted_languages)
        self._rules = reader.rules
        self._maker = maker
        self._site = maker.site
        self._constants = {
            name: getattr(maker, name)(value, "")
            for name, value in self._rules.constants.items()
            if name not in reader.hooks
        }

    def entries(self, batch: RowBatch) -> Iterator[writer.Entries]:
        log = self._maker.log
        log.rows += len(batch)
        if "urls" in self._reader.hooks:
            yield from self._from_urls(batch)
        elif self._rules.languages.codes:
            yield from map(Pages.entries, self._in_languages(batch, Answers(self._reader, batch)))
        else:
            yield self._one_page_a_row(batch, Answers(self._reader, batch)).entries()
        for place, error in sorted(batch.errors.items()):
            log.skip(batch.name_of(place), error)

    def _one_page_a_row(self, batch: RowBatch, answers: Answers) -> Pages:
        locs = self._addresses(batch, self._site, answers.column("location", ANY_LANGUAGE))
        places: Sequence[int] = range(len(batch))
        if batch.errors or not all_start_with(locs, self._site.directory):
            batch.map(lambda loc: loc and self._site.lists(loc), locs)
            places = self._with_pages(batch, locs)

        def values(name: str) -> Sequence[Any]:
            column = answers.column(name, ANY_LANGUAGE)
            return pick(column, places) if column else ()

        return self._pages(pick(locs, places), pick(batch.keys, places), values)

    def _in_languages(self, batch: RowBatch, answers: Answers) -> Iterator[Pages]:
        addresses = {
            code: self._addresses(batch, site, answers.column("location", code))
            for code, site in self._rules.languages.sites.items()
        }
        listed = self._listed(batch, addresses)
        places = self._with_pages(batch, list(map(any, zip(*addresses.values(), strict=True))))
        step = _LINKS_AT_ONCE // len(addresses) ** 2 + 1
        for at in range(0, len(places), step):
            yield self._versions(batch, answers, addresses, places[at : at + step], listed)

    def _versions(
        self,
        batch: RowBatch,
        answers: Answers,
        addresses: Mapping[str, Sequence[str]],
        places: Sequence[int],
        listed: Sequence[Sequence[str]],
    ) -> Pages:
        """The pages of the rows at these places, in the languages that this site lists."""
        languages = self._rules.languages
        rows = [place for place in places for _ in listed[place]]
        codes = [code for place in places for code in listed[place]]

        def values(name: str) -> Sequence[Any]:
            columns = {code: answers.column(name, code) for code in addresses}
            if not any(columns.values()):
                return ()
            return [columns[code][row] for row, code in zip(rows, codes, strict=True)]  # type: ignore[index]

        locs = [addresses[code][row] for row, code in zip(rows, codes, strict=True)]
        pages = self._pages(locs, list(map(batch.keys.__getitem__, rows)), values)
        pages.languages = codes
        if links := languages.links({code: pick(each, places) for code, each in addresses.items()}):
            by_row = dict(zip(places, writer.alternate_columns(links), strict=True))
            linked = set(filter(languages.linked, addresses))
            versions = zip(rows, codes, strict=True)
            pages.alternates = [by_row[row] if code in linked else "" for row, code in versions]
        return pages

    def _listed(self, batch: RowBatch, addresses: Mapping[str, Sequence[str]]) -> list[Any]:
        """For each row, the languages of the versions that this site lists."""
        every = list(chain.from_iterable(addresses.values()))
        if all_start_with(every, self._site.directory) and len(set(every)) == len(every):
            return [[code for code in addresses if code not in self._unwanted]] * len(batch)

        def select(*group: str) -> list[str]:
            versions = {code: loc for code, loc in zip(addresses, group, strict=True) if loc}
            listed = self._rules.languages.listed(versions, self._maker.log)
            return [code for code in listed if code not in self._unwanted]

        return batch.map(select, *addresses.values())

    def _from_urls(self, batch: RowBatch) -> Iterator[writer.Entries]:
        maker, hook = self._maker, self._reader.hooks["urls"]
        urls: list[Any] = []
        keys: list[Any] = []
        for place, (key, row) in enumerate(zip(batch.keys, batch.objects, strict=True)):
            if len(urls) >= _URLS_AT_ONCE and key != keys[-1]:
                yield writer.write_urls(urls, keys, maker.zone)
                urls, keys = [], []
            try:
                given = as_urls(hook(row))
                admitted = maker.admit(given)
            except BAD_ROW as error:
                batch.errors[place] = error
                continue
            if not given:
                maker.log.pageless += 1
            urls += admitted
            keys += [key] * len(admitted)
        yield writer.write_urls(urls, keys, maker.zone)

    def _with_pages(self, batch: RowBatch, addresses: Sequence[object]) -> list[int]:
        sound = [place for place in range(len(batch)) if place not in batch.errors]
        places = [place for place in sound if addresses[place]]
        self._maker.log.pageless += len(sound) - len(places)
        return places

    def _addresses(self, batch: RowBatch, site: Site, locations: Sequence[Any] | None) -> list[str]:
        """The address of each row, and "" for one that is bad or has no page."""
        if locations is None:
            return [""] * len(batch)
        locs = resolve_all(site.origin, locations)
        if locs and locs[0].startswith(f"{site.origin}/") and not may_be_signed("".join(locations)):
            return locs

        def address(location: Any) -> str:
            if is_blank(location):
                return ""
            return self._maker.without_fragment(self._rules.address(site, location))

        return [loc or "" for loc in batch.map(address, locations)]

    def _pages(self, locs: Sequence[str], keys: Sequence[Any], values: _Values) -> Pages:
        lastmods, moments = self._lastmods(values("lastmod"), locs)
        return Pages(
            locs,
            keys,
            lastmods,
            moments,
            self._checked("changefreq", values("changefreq"), locs),
            self._checked("priority", values("priority"), locs),
            images=self._images(values("images"), locs),
            allow_localhost=self._site.is_localhost,
        )

    def _lastmods(
        self, values: Sequence[Any], locs: Sequence[str]
    ) -> tuple[Sequence[str | None], Callable[[], Sequence[date | None]]]:
        if dates := self._reader.lastmod_column:
            return dates.read(values, locs, self._maker)
        moments = self._checked("lastmod", values, locs) or [None] * len(locs)
        return w3c_all(moments), lambda: moments

    def _images(self, values: Sequence[Any], locs: Sequence[str]) -> Sequence[Sequence[str]]:
        if not any(values):
            return ()
        if set(map(type, values)) <= {list, tuple} and max(map(len, values)) <= MAX_IMAGES:
            flat = resolve_all(self._site.origin, list(chain.from_iterable(values)))
            if flat and not may_be_signed("".join(flat)):
                addresses = iter(flat)
                found = [list(islice(addresses, len(images))) for images in values]
                return [x if len(x) < 2 else list(dict.fromkeys(x)) for x in found]
        check = partial(self._check, self._maker.images)
        return [check(x, loc) or () for x, loc in zip(values, locs, strict=True)]

    def _checked(self, name: str, values: Sequence[Any], locs: Sequence[str]) -> Sequence[Any]:
        """The clean values, or nothing if no page has one."""
        check = getattr(self._maker, name)
        if not values:
            same = self._constants.get(name)
        elif values[0] is values[-1] and len(set(map(id, values))) == 1:
            same = self._check(check, values[0], locs[0])
        elif BadValue in set(map(type, values)):
            return list(map(partial(self._check, check), values, locs))
        else:
            return list(map(check, values, locs))
        return () if same is None else [same] * len(locs)

    def _check(self, check: Callable[[Any, str], Any], value: Any, loc: str) -> Any:
        if isinstance(value, BadValue):
            self._maker.log.drop(loc, value.error)
            return None
        return check(value, loc)
