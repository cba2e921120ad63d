"""The one way to render a unit: a window of one source's share of a section."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from ..protocol.errors import InvalidSitemap
from ..protocol.splitter import Body, Nowhere, OpenFile, Splitter
from ..protocol.writer import Entries
from ..providers.log import RowLog
from ..sources.base import Job, Sink
from .grid import WHOLE, Grid, Window
from .layouts import GridLayout, Layout
from .naming import RenderedFile
from .overflow import Load, by_window, narrower_windows
from .renderer import Renderer
from .shares import Share
from .spool import ROOM, ROOM_FOR_A_WINDOW, Spool


class Unit(NamedTuple):
    section: str
    source: str
    window: Window


@dataclass(frozen=True)
class Selection:
    """The rows of one unit, or of all the units that one run of a stream gives."""

    job: Job
    window: Window = WHOLE
    # The grid into which it spills, unless it has none or cannot overflow.
    grid: Grid | None = None

    @classmethod
    def of(cls, share: Share, layout: Layout, window: Window) -> Selection:
        grid = layout.grid if isinstance(layout, GridLayout) else share.grid
        if window.level == 0 and (grid == share.grid and share.is_bounded):
            grid = None
        if window != WHOLE and not isinstance(layout, GridLayout):
            grid = None
        return cls(share.job(*layout.bounds(window) or ()), window, grid)


class UnitRenderer[B: Body]:
    """Writes each file into a `new_body()`, and passes it to `keep` as soon as it is whole."""

    def __init__(
        self,
        renderer: Renderer,
        selection: Selection,
        new_body: Callable[[], B],
        keep: Callable[[str, RenderedFile, B], object],
    ) -> None:
        self._renderer = renderer
        self._selection = selection
        self._source = renderer.source(selection.job.provider)
        self._new_body = new_body
        self._keep = keep

    def render(self, tolerance: int | None = None, watch: Sink | None = None) -> RowLog:
        """`watch` is shown the pages on their way."""
        job, grid = self._selection.job, self._selection.grid
        room = ROOM_FOR_A_WINDOW if grid else ROOM
        with closing(Spool(room)) as spool, self._renderer.reading(job, tolerance) as log:

            def read(sink: Sink) -> None:
                def watched(section: str, entries: Entries) -> None:
                    if watch:
                        watch(section, entries)
                    if entries.locs:
                        sink(section, entries)

                self._source.read(job, watched)

            if grid:
                self._write_on_grid(read, spool, grid)
            else:
                self._write_in_turn(read, spool)
        return log

    def _write_in_turn(self, read: Callable[[Sink], None], spool: Spool) -> None:
        """The first section streams into its files, and any others wait."""
        streaming: dict[str, Splitter[B]] = {}

        def sink(section: str, entries: Entries) -> None:
            if not streaming:
                streaming[section] = self._files_of(section, self._selection.window)
            if section in streaming:
                streaming[section].add(entries)
            else:
                spool.add(section, entries)

        read(sink)
        for splitter in streaming.values():
            splitter.finish()
        for section in spool.sections:
            self._files_of(section, WHOLE).finish(spool.batches(section))

    def _write_on_grid(self, read: Callable[[Sink], None], spool: Spool, grid: Grid) -> None:
        """The pages stream into one file. They also wait, in case that proves too small."""
        window, limits = self._selection.window, self._source.limits
        load, files = Load(limits), list[OpenFile[B]]()
        splitter = Splitter(self._new_body, self._renderer.head, limits, files.append)

        def sink(section: str, entries: Entries) -> None:
            load.add(entries)
            spool.add(section, entries)
            if load.fits:
                splitter.add(entries)

        read(sink)
        for section in spool.sections:
            if load.fits:
                splitter.finish()
                first, last = (grid.window_at(grid.point(key), 0) for key in load.ends)
                if window == WHOLE and first == last and not grid.has_uuids:
                    window = first  # This is its live name, should it share a split section.
                self._keep(section, _measures(files[0], window, 0), files[0].body)
                continue
            windows = narrower_windows(grid, window, limits, spool.batches(section))
            dealt = by_window(grid, windows, spool.batches(section))
            for narrower, pairs in groupby(dealt, itemgetter(0)):
                self._files_of(section, narrower).finish(batch for _, batch in pairs)

    def _files_of(self, section: str, window: Window) -> Splitter[B]:
        """A stream's files are counted as windows, and a window's files as its spills."""
        numbers = count()

        def keep(file: OpenFile[B]) -> None:
            named, spill = window, next(numbers)
            if window == WHOLE and not self._source.by_key:
                named, spill = Window(0, spill), 0
            elif window == WHOLE:
                named = Window(0, 0)
            if (self._source.by_key or self._selection.grid) and (spill or file.is_full):
                spill += 1  # Spill 0 goes on meaning all of the window.
            self._keep(section, _measures(file, named, spill), file.body)

        too_large = partial(report_too_large, self._source.maker.log)
        return Splitter(self._new_body, self._renderer.head, self._source.limits, keep, too_large)


def measure(renderer: Renderer, selection: Selection) -> list[RenderedFile]:
    files: list[RenderedFile] = []
    UnitRenderer(renderer, selection, Nowhere, lambda _, file, body: files.append(file)).render()
    return files


def _measures(file: OpenFile[Any], window: Window, spill: int) -> RenderedFile:
    return RenderedFile(window, spill, file.count, file.size, file.news, file.lastmod)


def report_too_large(log: RowLog, key: Any, error: InvalidSitemap, is_listed: bool) -> None:
    if is_listed:
        log.drop("", error)
    else:
        log.skip(key, error)
