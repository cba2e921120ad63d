"""Reads a provider row by row: a queryset in ranges of keys if it can be, or else as a stream."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models import Model, QuerySet

from ..protocol.writer import Entries
from ..providers.lookups import AnyQuerySet
from ..rows.columns import RowPages
from ..rows.dates import DateColumn
from ..rows.hooks import Hooks, RowRules
from ..rows.querysets import RowBatch, Rows, reads_by_key
from .base import FILL, Job, RowShape, Sink, Source, Windows, range_jobs
from .sections import SectionField
from .windows import KeyWindows


class RowSource(Source):
    """Subclasses give the `source` of the rows, their `rules` and their `section`."""

    @property
    def source(self) -> AnyQuerySet | Iterable[Any]:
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
        if isinstance(self.source, list | tuple):
            # An empty list may have just lost its last row, of any model.
            return (
                {type(x) for x in self.source if isinstance(x, Model)} if self.source else {Model}
            )
        return super().models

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
        return Rows(self.source)  # type: ignore[arg-type]

    @cached_property
    def hooks(self) -> Hooks:
        return Hooks(self.rules, self.rows.queryset if self.by_key else None)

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
        if rules.image_field:
            addresses += 1
        fans_out = "urls" in rules.hooks or rules.languages_vary
        if self.by_key and self.rows.repeats_differ:
            fans_out = True
        is_bounded = not fans_out and "images" not in rules.hooks
        return RowShape(self.pages_per_row, addresses, fans_out, is_bounded)

    @property
    def dates(self) -> DateColumn | None:
        return self.hooks.dates

    @property
    def dates_are_known(self) -> bool:
        return self.hooks.dates_are_known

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
            return [self.section] * any(
                each.queryset.exists() for each in self.rows.with_keys(keys)
            )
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
        if self.by_key and self.hooks.dates_are_known:
            rows, dates = self.rows_of(section), self.hooks.dates
            for wanted in (2 * count, 50 * count):  # Some rows may have no page.
                keys = rows.first_keys(wanted, dates.newest_first(rows.queryset)) if dates else []
                keys += rows.first_keys(wanted) if len(keys) < wanted else ()
                yield Job(self.name, [section], keys=keys)
                if len(keys) < wanted:
                    return
        yield Job(self.name, [section])

    def read(self, job: Job, sink: Sink, as_values: bool = False) -> None:
        if not self.by_key:
            self._read_stream(job, sink, as_values)
        for section in (job.sections or self.sections or ()) if self.by_key else ():
            rows = self.rows_of(section)
            for some in [rows] if job.keys is None else rows.with_keys(job.keys):
                for entries in self.entries(some, section, job.start, job.stop, as_values):
                    sink(section, entries)
        self.pages.log.method = self.hooks.method

    def entries(
        self,
        rows: Rows,
        section: str | None = None,
        start: Any = None,
        stop: Any = None,
        as_values: bool = False,
    ) -> Iterator[Entries]:
        """The pages of a range of rows. `section` is given if they are that section's."""
        field = self.section_field if section else None
        also = field.columns_to_sift(str(section)) if field else {}
        pages = RowPages(self.hooks, self.pages, as_values)
        for batch in self.hooks.batches(rows, start, stop, also):
            if (batch := field.sift(batch, str(section)) if field else batch).keys:
                self.hooks.prepare(batch)
                yield from pages.write(batch)

    def stream(self, start: Any = None, stop: Any = None) -> Iterable[Any]:
        """The rows of a source that cannot be read by key, in its own order."""
        source = self.source
        return source.iterator(chunk_size=1_000) if isinstance(source, QuerySet) else source

    def sections_of(self, row: Any) -> Iterable[str]:
        return (self.section,)

    def _read_stream(self, job: Job, sink: Sink, as_values: bool) -> None:
        pages = RowPages(self.hooks, self.pages, as_values)
        stream, seen = iter(self.stream(job.start, job.stop)), job.start or 0
        wanted, chosen = job.sections, set(job.keys or ())
        if chosen:
            stream = (row for row in stream if getattr(row, "pk", None) in chosen)
        while objects := list(islice(stream, 1_000)):
            keys = [getattr(row, "pk", f"number {n}") for n, row in enumerate(objects, seen + 1)]
            position = {key: n for n, key in enumerate(keys, seen)}
            batch, seen = RowBatch(keys, {}, objects), seen + len(objects)
            self.hooks.prepare(batch)
            places: dict[str, list[int]] = {}
            for place, row in enumerate(objects):
                for section in self.sections_of(row):
                    places.setdefault(section, []).append(place)
            for section in places.keys() if wanted is None else places.keys() & set(wanted):
                for entries in pages.write(replace(batch.only(places[section]), errors={})):
                    positions = [position[key] for key in entries.keys or ()]
                    sink(section, entries._replace(keys=None if self.length is None else positions))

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
