"""Renders the one file that a live request asks for."""

import io
import logging
from dataclasses import replace
from functools import partial

from ..protocol.limits import MAX_ENTRIES, Limits
from ..protocol.parsing import merge_files
from ..protocol.splitter import OpenFile, Splitter
from ..protocol.writer import Entries, bare_lines
from ..sources.base import Job
from .choosing import edge_layout, live_layout
from .grid import WHOLE, Window
from .keeping import Keeper, LiveFile
from .layouts import GridLayout, Layout, PageLayout
from .naming import RenderedFile, fit_together
from .renderer import Renderer
from .shares import OUTGROWN, Share
from .streams import LiveRuns
from .units import Selection, report_too_large

logger = logging.getLogger("django_phil_sitemap")
# Anyone can ask for a wide window, so it is read no further than this many files' worth of rows.
# That leaves it room to grow, and so does the least number of rows where files are tiny.
_MOST_FILES, _LEAST_ROWS = 3, 25


class LiveFiles:
    """Each method gives None if there is no such file."""

    def __init__(self, renderer: Renderer, keeper: Keeper, runs: LiveRuns) -> None:
        self._renderer = renderer
        self._keeper = keeper
        self._runs = runs

    def whole(self, shares: list[Share]) -> bytes | None:
        """A section as one file."""
        for share in shares:
            with self._renderer.blaming(share.source.name):
                if share.has_long_outgrown_one_file:
                    return None
                if len(shares) == 1 and share.has_keys:
                    return self._whole_by_key(share)
        found: list[tuple[RenderedFile, Limits, bytes]] = []
        for share in shares:
            files = self._runs.stream_files(share.source.name, share.section)
            if len(files) > 1:
                return None
            if files and (xml := self._runs.xml(Selection(share.job()), files, 0)):
                found.append((files[0].measures, share.source.limits, xml))
        if not found:
            return None
        measures, limits, xmls = zip(*found, strict=True)
        return merge_files(xmls) if fit_together(measures, limits) else None

    def stream_part(self, shares: list[Share], index: int) -> bytes | None:
        """One of the files of some streams, which are counted together."""
        for share in shares:
            files = self._runs.stream_files(share.source.name, share.section)
            if 0 <= index < len(files):
                return self._runs.xml(Selection(share.job()), files, index)
            index -= len(files)
        return None

    def window(
        self, share: Share, stored: Layout | None, window: Window, spill: int
    ) -> bytes | None:
        layout = _layout_with(share, stored, window)
        if layout.bounds(window) is None:
            return None
        selection = Selection.of(share, layout, window)
        job = _shortened(share, selection.job) if window.level > 0 else selection.job
        if not spill and share.has_keys:
            file = self._as_one_file(job, may_leave_out=True)
            return file.xml if file else None
        files = self._runs.files(selection := replace(selection, job=job))
        if len(files) == 1 and not spill:
            return files[0].xml
        names = [(file.measures.window, file.measures.spill) for file in files]
        if (window, spill) not in names:
            return None
        return self._runs.xml(selection, files, names.index((window, spill)))

    def _whole_by_key(self, share: Share) -> bytes | None:
        """An index may have listed it as one file, so it is served so even if it has outgrown one.

        But where its lowest part has all that one file can have held, its name leads to that.
        """
        job = share.job()
        if share.count > share.rows_per_file and not share.may_be_whole:
            if share.keys_grow and _lowest_part_is_full(share):
                return None
            job = _shortened(share, job)
        file = self._as_one_file(job, may_leave_out=False)
        if not file or file.measures.count > OUTGROWN * share.source.limits.entries:
            return None
        return file.xml

    def _as_one_file(self, job: Job, may_leave_out: bool) -> LiveFile | None:
        def render() -> list[LiveFile]:
            files = _squeezed(self._renderer, job)
            if not files or (files[1:] and not may_leave_out):
                return []
            if files[1:]:
                logger.error("%s has more than one file can hold. Lower its limit.", job.provider)
            measures = RenderedFile(WHOLE, count=files[0].count)
            return [LiveFile("", measures, files[0].body.getvalue())]

        return next(iter(self._keeper.once((repr(job), "one file", may_leave_out), render)), None)


def _squeezed(renderer: Renderer, job: Job) -> list[OpenFile[io.BytesIO]]:
    """A job's pages in as few files as can be, for a name that was listed when they were fewer.

    To pass `per_file` is better than to lose pages, and so is to list them with only their dates.
    """
    source = renderer.source(job.provider)
    limits = Limits(size=source.limits.size)
    files: list[OpenFile[io.BytesIO]] = []
    bare: list[Entries] = []

    def sink(section: str, entries: Entries) -> None:
        bare.append(Entries(entries.locs, (), entries.lastmods))
        if not files:
            splitter.add(entries)

    with renderer.reading(job) as log:
        too_large = partial(report_too_large, log)
        splitter = Splitter(io.BytesIO, renderer.head, limits, files.append, too_large)
        source.read(job, sink)
        splitter.finish()
    if len(files) > 1:
        files.clear()
        batches = (batch._replace(entries=bare_lines(batch)) for batch in bare)
        Splitter(io.BytesIO, renderer.head, limits, files.append, too_large).finish(batches)
    return files


def _lowest_part_is_full(share: Share) -> bool:
    layout = live_layout(share)
    lowest, *others = layout.windows(share) or [WHOLE]
    return bool(others) and share.keys.count(*layout.bounds(lowest) or ()) >= share.rows_per_file


def _layout_with(share: Share, stored: Layout | None, window: Window) -> Layout:
    """A layout that gives this window its meaning, without asking about the other windows."""
    if not share.has_keys:
        return PageLayout()
    if window == WHOLE:
        return Layout()
    if stored and stored != Layout() and stored.suits(share) and stored.bounds(window):
        return stored
    if share.grid:
        return GridLayout(share.grid)
    return edge_layout(share, share.width, most=min(max(window.number, 0), MAX_ENTRIES) + 1)


def _shortened(share: Share, job: Job) -> Job:
    most = max(_MOST_FILES * share.rows_per_file, _LEAST_ROWS)
    most = min(most, MAX_ENTRIES // share.source.row_shape.pages)
    beyond = share.keys.key_at(most, job.start, job.stop)
    return job if beyond is None else replace(job, stop=beyond)
