"""Reads a provider row by row: a queryset in ranges of keys if it can be, or else as a stream."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from ..protocol.writer import Entries
from ..rows.checking import RowChecker
from ..rows.dates import DateColumn
from ..rows.internals import INSTANCES_AT_ONCE, each_row, reads_by_key, with_hiding_joins
from ..rows.querysets import Rows, plain_key
from ..rows.reader import RowReader
from ..rows.rules import RowRules
from .base import Job, RowShape, Sink, Source, models_of

# Some rows may have no page, so a feed asks for this many times the rows that it needs, in turn.
_FEED_MARGINS = (2, 50)


class RowSource(Source):
    """Subclasses give the `source` of the rows, their `rules` and their `section`."""

    @property
    def items(self) -> Any:
        """A queryset, or any other items."""
        raise NotImplementedError

    @property
    def rules(self) -> RowRules:
        raise NotImplementedError

    @property
    def sections(self) -> Mapping[str, object] | None:
        return {self.section: None}

    @property
    def model(self) -> Any:
        return self.items.model if isinstance(self.items, QuerySet) else None

    @property
    def models(self) -> set[Any]:
        return models_of(self.items)

    @property
    def takes_keys(self) -> bool:
        return True

    @cached_property
    def by_key(self) -> bool:
        return isinstance(self.items, QuerySet) and reads_by_key(self.items)

    @cached_property
    def rows(self) -> Rows:
        return Rows(with_hiding_joins(self.items))

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.rules, self.rows.own_queryset if self.by_key else None)

    @cached_property
    def pages_per_row(self) -> int:
        return list(self.rules.languages.sites.values()).count(self.maker.site) or 1

    @cached_property
    def row_shape(self) -> RowShape:
        rules = self.rules
        languages = len(rules.languages.codes)
        addresses = 1
        if languages:
            addresses += languages + 1  # The last is for x-default.
        if "images" in rules.declared:
            addresses += 1
        fans_out = "urls" in rules.hooks or rules.languages_vary
        if self.by_key and self.rows.repeats_differ:
            fans_out = True
        is_bounded = not fans_out and "images" not in rules.hooks
        return RowShape(self.pages_per_row, addresses, fans_out, is_bounded)

    @property
    def dates(self) -> DateColumn | None:
        return self.reader.dates

    @property
    def dates_are_known(self) -> bool:
        return self.reader.dates_are_known

    @property
    def constant_lastmod(self) -> Any:
        return self.rules.constants.get("lastmod")

    def rows_of(self, section: str) -> Rows:
        return self.section_field.rows_of(section) if self.section_field else self.rows

    def sections_holding(self, keys: Sequence[Any]) -> list[str]:
        if not (field := self.section_field):
            exists = any(each.queryset.exists() for each in self.rows.with_keys(keys))
            return [self.section] if exists else []
        found = (field.within(rows).sections for rows in self.rows.with_keys(keys))
        return sorted({name for names in found for name in names})

    def newest_jobs(self, section: str, count: int) -> Iterator[Job]:
        if self.by_key and self.dates_are_known:
            rows, dates = self.rows_of(section), self.dates
            for margin in _FEED_MARGINS:
                wanted = margin * count
                keys = rows.first_keys(wanted, dates.newest_first(rows.queryset)) if dates else []
                if len(keys) < wanted:
                    keys = list({str(key): key for key in keys + rows.first_keys(wanted)}.values())
                yield Job(self.name, [section], keys=keys)
                if len(keys) < wanted:
                    return
        yield Job(self.name, [section])

    def read_pages(self, job: Job, sink: Sink) -> None:
        if self.model:
            self.note_models([self.model])
        if self.by_key:
            self._read_by_key(job, sink)
        else:
            self._read_stream(job, sink)
        self.maker.log.method = self.reader.method

    def entries(self, rows: Rows, job: Job) -> Iterator[Entries]:
        field, (section,) = self.section_field, job.sections or [""]
        also = field.columns_to_sift(section) if field else {}
        checker = RowChecker(self.reader, self.maker, job.unwanted_languages)
        for batch in self.reader.batches(rows, job.start, job.stop, also):
            if batch := field.sift(batch, section) if field else batch:
                self.reader.prepare(batch)
                yield from checker.entries(batch)

    def stream(self, start: int | None, stop: int | None) -> Iterable[Any]:
        """The rows of a source that cannot be read by key. Only one with a length has a range."""
        items: Iterable[Any] = self.items
        return each_row(items) if isinstance(items, QuerySet) else items

    def sections_of(self, row: Any) -> Iterable[str]:
        return (self.section,)

    def _read_by_key(self, job: Job, sink: Sink) -> None:
        for section in job.sections or self.sections or ():
            rows = self.rows_of(section)
            groups = [rows] if job.keys is None else rows.with_keys(job.keys)
            for group in groups:
                for entries in self.entries(group, replace(job, sections=[section])):
                    sink(section, entries)

    def _read_stream(self, job: Job, sink: Sink) -> None:
        checker = RowChecker(self.reader, self.maker, job.unwanted_languages)
        numbered: Iterator[tuple[int, Any]] = enumerate(
            self.stream(job.start, job.stop), job.start or 0
        )
        if chosen := {str(plain_key(key)) for key in job.keys or ()}:
            numbered = (x for x in numbered if str(plain_key(getattr(x[1], "pk", None))) in chosen)
        while some := dict(islice(numbered, INSTANCES_AT_ONCE)):
            batch = self.reader.stream_batch(list(some), list(some.values()))
            self.note_models(models_of(batch.objects))
            for section, places in self._by_section(batch.objects, job.sections).items():
                for entries in checker.entries(batch.only(places)):
                    has_positions = self.length is not None
                    sink(section, entries if has_positions else entries._replace(keys=None))

    def _by_section(self, rows: Sequence[Any], wanted: list[str] | None) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, row in enumerate(rows):
            for section in self.sections_of(row):
                places.setdefault(section, []).append(place)
        return {name: each for name, each in places.items() if wanted is None or name in wanted}
