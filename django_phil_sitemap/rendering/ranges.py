"""How the renderer reads a model provider: in ranges of keys."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from ..protocol.rules import MAX_ADDRESS
from ..providers.columns import ModelPages
from ..providers.models import ModelProvider
from ..providers.rows import Rows
from ..readers.jobs import Job, RenderedFile, range_jobs
from .readers import Reader
from .spool import Splitters

# New UUID or text keys land anywhere, so their parts start this full.
_FILL = 0.8
# A page and an image, each the longest address and all of it escaped.
_LARGEST_ENTRY = 2 * 6 * MAX_ADDRESS + 500
_SAMPLE = 20


class RangeReader(Reader):
    provider: ModelProvider
    is_stream = False

    @cached_property
    def key_type(self) -> str:  # type: ignore[override]
        return Rows(self.provider._queryset).key_type

    def plan(self, sections: list[str] | None, starts: Mapping[str, Sequence[Any]]) -> list[Job]:
        jobs = []
        for section in sections or self.sections or ():
            rows = self._rows(section)
            kept = [None, *(start for start in starts.get(section, ()) if start is not None)]
            if len(kept) == 1:
                jobs += range_jobs(self.name, section, self._fresh_edges(rows))
            elif rows.keys_grow:
                appended = rows.edges(self._rows_per_file, kept[-1])
                jobs += range_jobs(self.name, section, kept, kept=True)
                jobs += range_jobs(self.name, section, [kept[-1], *appended, None])
            else:
                jobs += range_jobs(self.name, section, [*kept, None], kept=True)
        return jobs

    def outline(self, section: str, dated: bool) -> list[RenderedFile] | None:
        provider, rows = self.provider, self._rows(section)
        if provider._overrides("get_urls", "get_images") or (
            dated and provider._overrides("get_lastmod")
        ):
            return None
        if provider._languages.codes or rows.repeats_differ:
            return None
        edges = self._fresh_edges(rows)
        last = rows.count(edges[-2])
        counts = [self._step(rows)] * (len(edges) - 2) + [last]
        if not self._surely_fits(rows, max(counts)):
            return None
        return [
            self.piece(section, start, count, self._newest(rows, start, stop) if dated else None)
            for (start, stop), count in zip(pairwise(edges), counts, strict=True)
            if count
        ]

    def read(self, job: Job, splitter: Splitters) -> None:
        for section in job.sections or ():
            splitter(section).finish(self._pages.batches(self._rows(section), job.start, job.stop))

    def halve(self, job: Job, cut_at: Any) -> list[Job]:
        """Equal ranges for an overfull one, of which the rows before `cut_at` filled a file."""
        (section,) = job.sections or []
        rows = self._rows(section)
        total, fitted = rows.count(job.start, job.stop), rows.count(job.start, cut_at) or 1
        step = math.ceil(total / max(2, math.ceil(total / (fitted * _FILL))))
        edges = list(rows.edges(max(step, 1), job.start, job.stop))
        if not edges:
            return [replace(job, kept=False)]
        return range_jobs(self.name, section, [job.start, *edges, job.stop], kept=True)

    @cached_property
    def _pages(self) -> ModelPages:
        return ModelPages(self.provider, self.now)

    @cached_property
    def _rows_per_file(self) -> int:
        sites = self.provider._languages.sites.values()
        return self.limits.entries // max(list(sites).count(self.provider._site), 1) or 1

    def _rows(self, section: str) -> Rows:
        return Rows(self.provider._rows_of(section))

    def _step(self, rows: Rows) -> int:
        return self._rows_per_file if rows.keys_grow else round(self._rows_per_file * _FILL)

    def _fresh_edges(self, rows: Rows) -> list[Any]:
        if not rows.keys_grow and next(rows.edges(self._rows_per_file), None) is None:
            return [None, None]
        return [None, *rows.edges(self._step(rows)), None]

    def _newest(self, rows: Rows, start: Any, stop: Any) -> str | None:
        lookup = self.provider.lastmod_field
        return self._pages.lastmod_text(rows.newest(lookup, start, stop)) if lookup else None

    def _surely_fits(self, rows: Rows, count: int) -> bool:
        """Whether a range of this many rows is safe from the byte limit, by a sample if need be."""
        room = self.limits.size // (count + 1)
        if room >= _LARGEST_ENTRY or room < 1_000:
            return room >= _LARGEST_ENTRY
        sample = next(self._pages.batches(rows, None, None, _SAMPLE), None)
        return bool(sample and sample.entries and max(map(len, sample.entries)) * 2 <= room)
