"""Reads a provider row by row: a queryset in ranges of keys if it can be, or else as a stream."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from ..protocol.writer import Entries
from ..providers.lookups import AnyQuerySet
from ..rows.checking import RowChecker
from ..rows.dates import DateColumn
from ..rows.internals import INSTANCES_AT_ONCE, each_row, reads_by_key, with_hiding_joins
from ..rows.querysets import Rows
from ..rows.reader import RowReader
from ..rows.rules import RowRules
from .base import FILL, Job, RowShape, Sink, Source, Windows, models_of, range_jobs
from .sections import SectionField
from .windows import KeyWindows

# Some rows may have no page, so a feed asks for this many times the rows that it needs, in turn.
_FEED_MARGINS = (2, 50)


class RowSource(Source):
    """Subclasses give the `source` of the rows, their `rules` and their `section`."""

    @property
    def source(self) -> Any:
        """A queryset, or any other items."""
        raise NotImplementedError

    @property
    def rules(self) -> RowRules:
        raise NotImplementedError

    @property
    def section(self) -> str:
        raise NotImplementedError

    @property
    def section_field(self) -> SectionField | None:
        return None

    @property
    def sections(self) -> Mapping[str, object] | None:
        return {self.section: None}

    @property
    def model(self) -> Any:
        return self.source.model if isinstance(self.source, QuerySet) else None

    @property
    def models(self) -> set[Any]:
        return models_of(self.source)

    @property
    def takes_keys(self) -> bool:
        return True

    @cached_property
    def by_key(self) -> bool:
        return isinstance(self.source, QuerySet) and reads_by_key(self.source)

    @cached_property
    def key_type(self) -> str:
        if not self.by_key:
            return ""
        kind = "integer" if self.rows.keys_grow else self.rows.key_field.get_internal_type()
        return f"{self.model._meta.label_lower}:{kind}"

    @cached_property
    def rows(self) -> Rows:
        return Rows(with_hiding_joins(self.source))

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.rules, self.rows.own_queryset if self.by_key else None)

    @property
    def hooks(self) -> RowReader:
        return self.reader

    @cached_property
    def windows(self) -> Windows | None:
        return KeyWindows(self) if self.by_key else None

    @cached_property
    def pages_per_row(self) -> int:
        return list(self.rules.languages.sites.values()).count(self.pages.site) or 1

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

    @cached_property
    def rows_per_file(self) -> int:
        return self.limits.entries // self.pages_per_row or 1

    def rows_of(self, section: str) -> Rows:
        return self.section_field.rows_of(section) if self.section_field else self.rows

    def plan(self, sections: list[str] | None, starts: Mapping[str, Sequence[Any]]) -> list[Job]:
        if not self.by_key:
            return super().plan(sections, starts)
        names = sections or self.sections or ()
        return [job for name in names for job in self._jobs(name, starts.get(name, ()))]

    def jobs_holding(self, section: str, starts: Sequence[Any], keys: Sequence[Any]) -> list[Job]:
        return self._jobs(section, starts, keys)

    def sections_holding(self, keys: Sequence[Any]) -> list[str]:
        if not (field := self.section_field):
            exists = any(each.queryset.exists() for each in self.rows.with_keys(keys))
            return [self.section] if exists else []
        found = (field.within(rows).sections for rows in self.rows.with_keys(keys))
        return sorted({name for names in found for name in names})

    def halve(self, job: Job, cut_at: Any) -> list[Job]:
        (section,) = job.sections or []
        rows = self.rows_of(section)
        total, fitted = rows.count(job.start, job.stop), rows.count(job.start, cut_at) or 1
        step = math.ceil(total / max(2, math.ceil(total / (fitted * FILL))))
        edges = list(rows.edges(max(step, 1), job.start, job.stop))
        if not edges:
            return [replace(job, kept=False)]
        return range_jobs(self.name, section, [job.start, *edges, job.stop], kept=True)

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
        self.pages.log.method = self.reader.method

    def entries(
        self, rows: Rows, section: str | None = None, start: Any = None, stop: Any = None
    ) -> Iterator[Entries]:
        """The pages of a range of rows. `section` is given if they are that section's."""
        field = self.section_field if section else None
        also = field.columns_to_sift(str(section)) if field else {}
        checker = RowChecker(self.reader, self.pages)
        for batch in self.reader.batches(rows, start, stop, also):
            if batch := field.sift(batch, str(section)) if field else batch:
                self.reader.prepare(batch)
                yield from checker.entries(batch)

    def stream(self, start: int | None, stop: int | None) -> Iterable[Any]:
        """The rows of a source that cannot be read by key. Only one with a length has a range."""
        items: Iterable[Any] = self.source
        return each_row(items) if isinstance(items, QuerySet) else items

    def sections_of(self, row: Any) -> Iterable[str]:
        return (self.section,)

    def _read_by_key(self, job: Job, sink: Sink) -> None:
        for section in job.sections or self.sections or ():
            rows = self.rows_of(section)
            groups = [rows] if job.keys is None else rows.with_keys(job.keys)
            for group in groups:
                for entries in self.entries(group, section, job.start, job.stop):
                    sink(section, entries)

    def _read_stream(self, job: Job, sink: Sink) -> None:
        checker = RowChecker(self.reader, self.pages)
        numbered: Iterator[tuple[int, Any]] = enumerate(
            self.stream(job.start, job.stop), job.start or 0
        )
        if chosen := set(job.keys or ()):
            numbered = (pair for pair in numbered if getattr(pair[1], "pk", None) in chosen)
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

    def _jobs(self, section: str, starts: Sequence[Any], keys: Sequence[Any] = ()) -> list[Job]:
        """A section's jobs, in the last build's ranges. Given keys, only those that hold them."""
        kept = [None, *(start for start in starts if start is not None)]
        if len(kept) == 1 or not (rows := self.rows_of(section)).in_order(kept[1:]):
            return range_jobs(self.name, section, [None, *self._fresh_edges(section), None])
        jobs = range_jobs(self.name, section, [*kept, None], kept=True)
        if keys:
            jobs = [jobs[place] for place in sorted(self._places(kept[1:], keys))]
        if rows.keys_grow and jobs[-1].stop is None:
            appended = rows.edges(self.rows_per_file, kept[-1])
            jobs[-1:] = range_jobs(self.name, section, [kept[-1], *appended, None])
        return jobs

    def _fresh_edges(self, section: str) -> list[Any]:
        known = self.section_field.most_rows(section) if self.section_field else None
        if known is not None and known <= self.rows_per_file:
            return []
        rows = self.rows_of(section)
        if rows.keys_grow:
            return list(rows.edges(self.rows_per_file))
        if rows.key_at(self.rows_per_file) is None:
            return []
        return list(rows.edges(round(self.rows_per_file * FILL)))

    def _places(self, edges: Sequence[Any], keys: Sequence[Any]) -> set[int]:
        """Which of the ranges between these edges hold the keys."""
        if self.rows.keys_grow:
            return {bisect_right(edges, self.rows.key(key)) for key in keys}
        # Only the database knows its order, and only of rows: a deleted key lies between two.
        table = Rows(self.model._base_manager.using(self.rows.queryset.db))

        def place(neighbours: AnyQuerySet, otherwise: int) -> int:
            key = neighbours.values_list("pk", flat=True).first()
            if key is None:
                return otherwise
            row = table.queryset.filter(pk=key)
            return bisect_right(
                edges, False, key=lambda edge: table.within(row, None, edge).exists()
            )

        places: set[int] = set()
        for key in map(table.key, keys):
            before = place(table.queryset.filter(pk__lte=key).reverse(), 0)
            places.update(range(before, place(table.queryset.filter(pk__gte=key), len(edges)) + 1))
        return places
