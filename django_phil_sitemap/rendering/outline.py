"""Finds a share's files and their dates for the live index, and renders as little as it can."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db import connections
from django.db.models import CharField, Min, UUIDField
from django.db.models.functions import Cast

from ..protocol.values import later
from ..protocol.writer import NEWS_TAG
from ..providers.log import EVERY_BAD_ROW, RowLog
from ..rows.querysets import Rows, plain_key
from ..sources.base import SMALL, Job, Origin
from ..sources.sections import SectionField
from .choosing import live_layout
from .grid import WHOLE, Bounds
from .layouts import Layout
from .naming import RenderedFile, fit_together
from .newest import NewestDates
from .renderer import Renderer
from .shares import FILL, FRAME_SIZE, Share
from .units import Selection, measure

# How many rows the index renders of a class whose hooks it is to spare.
_A_FEW_ROWS = 10
# While it finds no page, each look takes this many times the rows of the last.
_GROWTH = 10


@dataclass
class _Total:
    count: int = 0
    size: int = FRAME_SIZE
    news: int = 0
    lastmod: str | None = None


class Outliner:
    """Serves one source for one request."""

    def __init__(self, renderer: Renderer, name: str) -> None:
        self._renderer = renderer
        self._source = renderer.source(name)
        self._dates = NewestDates(self._source)
        # A row has one date for all its languages, so these go by the undivided section.
        self._lastmods: dict[str, str | None] = {}
        self._with_pages: set[Origin] = set()
        self._measured: dict[Origin, RenderedFile] | None = None

    def survey(self) -> None:
        """Learns of all the sections of a section_field at once, before each is asked about."""
        field = self._source.section_field
        if not field or not field.sections:
            return
        can_estimate = Share(self._source, "").is_bounded and self._source.dates_are_known
        if can_estimate and field.can_group and not self._source.rows.is_composite:
            self._survey_by_query(field)
        elif field.has_small_sections:
            self._survey_by_rendering(field)

    def whole(self, share: Share) -> list[RenderedFile]:
        """The files of a share that is one window. Their measures may be too high."""
        origin = share.origin
        if self._measured is not None:
            if (file := self._measured.get(origin)) is None:
                return []
            if fit_together([file], [self._source.limits], FILL):
                return [file]
        if not self._can_estimate(share):
            return measure(self._renderer, Selection.of(share, Layout(), WHOLE))
        if origin not in self._with_pages and not self._has_page(share, (None, None)):
            return []
        if origin.section not in self._lastmods:
            self._lastmods[origin.section] = self._dates.within(share, (None, None))
        pages, size = share.count * self._source.row_shape.pages, share.count * share.row_size
        return [RenderedFile(WHOLE, 0, pages, size, 0, self._lastmods[origin.section])]

    def parts(self, share: Share, dated: bool) -> list[RenderedFile]:
        """The files of a share that is cut into windows. They may have no measures."""
        layout = live_layout(share)
        windows = layout.windows(share)
        needs_hooks = dated and not self._source.dates_are_known
        if not share.has_keys or not share.is_bounded or (needs_hooks and self._is_cheap(share)):
            selections = (Selection.of(share, layout, window) for window in windows)
            return [file for each in selections for file in measure(self._renderer, each)]
        sure = self._keys_with_pages(share, list(windows.values()))
        listed = [
            window
            for window, first in windows.items()
            if str(first) in sure or self._has_page(share, layout.bounds(window) or (None, None))
        ]
        lastmods = self._dates.by_window(share, layout, listed) if dated else {}
        return [RenderedFile(window, lastmod=lastmods.get(window)) for window in listed]

    def _is_cheap(self, share: Share) -> bool:
        most = _A_FEW_ROWS if self._source.spares_hooks else SMALL
        return share.keys.count_to(most + 1) <= most

    def _can_estimate(self, share: Share) -> bool:
        if not share.surely_fits_one_file:
            return False
        if self._source.spares_hooks:
            return share.count > _A_FEW_ROWS
        is_worth_it = share.count >= SMALL or share.origin.section in self._lastmods
        return is_worth_it and self._source.dates_are_known

    def _has_page(self, share: Share, bounds: Bounds) -> bool:
        """Renders a row, and then ever more of them until one has a page."""
        has_raised = False
        for job in _growing_jobs(share, bounds):
            keys, log = self._read_keys(job)
            if keys:
                return True
            has_raised = has_raised or log.raised > 0
        if has_raised:
            # A broken hook must not pass for a lack of pages, so the index fails if the file would.
            self._renderer.read(share.job(*bounds), lambda *_: None)
        return False

    def _keys_with_pages(self, share: Share, keys: list[Any]) -> set[str]:
        keys = [key for key in keys if key is not None]
        if not self._source.by_key or not keys:
            return set()
        with_pages, _ = self._read_keys(Job(self._source.name, [share.section], keys=keys))
        return with_pages

    def _read_keys(self, job: Job) -> tuple[set[str], RowLog]:
        """The keys of the job's rows that have pages. Its bad rows are only counted."""
        keys: list[Any] = []
        log = self._renderer.read(job, lambda _, x: keys.extend(x.keys or ()), EVERY_BAD_ROW)
        return {str(plain_key(key)) for key in keys}, log

    def _survey_by_query(self, field: SectionField) -> None:
        """Finds the date of every section, and a page of it, in two queries."""
        rows = self._source.rows
        first: Any = Min("pk")
        if isinstance(rows.key_field, UUIDField):
            if connections[rows.queryset.db].vendor == "postgresql":  # It has no min() for those.
                first = Cast(Min(Cast("pk", CharField(max_length=36))), UUIDField())
        firsts = field.grouped(first=first).order_by().values(field.name_of("first"))
        languages = defaultdict(set)
        with self._renderer.reading(Job(self._source.name, None), EVERY_BAD_ROW):
            for batch in self._source.read_rows(Rows(rows.queryset.filter(pk__in=firsts))):
                codes = self._source.languages_of(batch)
                for key, code in zip(batch.keys or (), codes, strict=True):
                    languages[str(plain_key(key))].add(code)
        undated = set()
        for value, key, latest in field.grouped(first=first, latest=self._dates.latest or first):
            section = field.name_for(value)
            self._with_pages.update(Origin(section, x) for x in languages[str(plain_key(key))])
            lastmod = self._dates.text(latest)
            self._lastmods[section] = later(self._lastmods.get(section), lastmod)
            if self._dates.is_doubtful(latest):
                undated.add(section)
        for section in undated:
            del self._lastmods[section]

    def _survey_by_rendering(self, field: SectionField) -> None:
        """Renders the rows once, and adds up what each section gets."""
        totals: dict[Origin, _Total] = defaultdict(_Total)
        with self._renderer.reading(Job(self._source.name, None)):
            for batch in self._source.read_rows(self._source.rows):
                keys = batch.keys or ()
                sections = field.names_between(keys[0], keys[-1]) if keys else {}
                columns = keys, self._source.languages_of(batch), batch.entries, batch.lastmods
                for key, code, line, lastmod in zip(*columns, strict=True):
                    for section in sections[key]:
                        total = totals[Origin(section, code)]
                        total.count += 1
                        total.size += len(line.encode())
                        total.news += line.count(NEWS_TAG)
                        total.lastmod = later(total.lastmod, lastmod)
        self._measured = {name: RenderedFile(WHOLE, **vars(each)) for name, each in totals.items()}


def _growing_jobs(share: Share, bounds: Bounds) -> Iterator[Job]:
    """Jobs that cover a range. The first is of one row, unless there are only a few."""
    (start, stop), step = bounds, 1
    while share.count > _A_FEW_ROWS and (edge := share.keys.key_at(step, start, stop)) is not None:
        yield share.job(start, edge)
        start, step = edge, min(step * _GROWTH, SMALL)
    yield share.job(start, stop)
