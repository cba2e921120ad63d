"""Renders on request. A file's name says which rows it holds, so every process agrees on it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from ..protocol.limits import MAX_ENTRIES, Limits
from ..protocol.names import PartNumber, number_of_file, section_of_file
from ..protocol.parsing import Newest, merge_files
from ..protocol.values import newest
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import Job
from .choosing import edge_layout, live_layout
from .grid import WHOLE, Window
from .index import Listing
from .keeping import Keeper, LiveFile
from .layouts import GridLayout, Layout, PageLayout
from .naming import RenderedFile, ShareFiles, fit_together, name_files
from .outline import Outliner
from .renderer import Renderer
from .shares import Share, are_whole
from .streams import LiveRuns
from .units import Selection, render_as_one_file

logger = logging.getLogger("django_phil_sitemap")
# Anyone can ask for a wide window, so it is read no further than this many files' worth of rows.
# That leaves room to grow, and so does the least number of rows where files are tiny.
_MOST_FILES, _LEAST_ROWS = 3, 25


class Live:
    """One request's view of a site. In a built site, `only_live` leaves other providers unasked."""

    def __init__(self, site: Site, only_live: bool = False) -> None:
        self._site = site
        self._only_live = only_live
        self._outliners: dict[str, Outliner] = {}
        # The measures of the streams that have been run whole, by source and section.
        self._streamed: dict[str, dict[str, list[RenderedFile]]] = {}
        self.keeper = Keeper(site)

    def index(self) -> Listing:
        def listing() -> list[tuple[str, str | None]]:
            sections = self._survey(self._renderer.names)
            return [pair for name in sorted(sections) for pair in self._listing(name, True)]

        return dict(self.keeper.once("index", listing))

    def files(self, section: str) -> Listing:
        """A section's file names. They may have no dates."""
        what = section, self._only_live
        return dict(self.keeper.once(what, lambda: self._listing(section, False)))

    def sections(self) -> set[str]:
        """Every section that may have pages."""

        def find() -> set[str]:
            renderer = self._renderer
            found = {each for name in renderer.names for each in renderer.sections(name) or ()}
            return found | self._survey(x for x in renderer.names if renderer.sections(x) is None)

        return as_site(self._site, find)

    def read(self, name: str, stored: Mapping[str, Layout] | None = None) -> bytes | None:
        """A file. None if it has no page, or if another name leads to its pages.

        `stored` has the layouts that a build gave the section's sources.
        """
        section, number = section_of_file(name), number_of_file(name)

        def render() -> bytes | None:
            if number is None:
                return self._whole(self._shares(section))
            return self._part(section, number, stored or {})

        return as_site(self._site, render)

    def recent(self, section: str, count: int) -> Sequence[tuple[datetime, str]]:
        """The section's most recently changed pages."""

        def newest_of(job: Job) -> Newest:
            found = Newest(count)
            self._renderer.read(job, lambda _, entries: found.add(entries))
            return found

        def pages() -> list[tuple[datetime, str]]:
            best = Newest(count)
            for share in self._shares(section):
                with self._renderer.running(share.source.name):
                    for found in map(newest_of, share.source.newest_jobs(section, count)):
                        if found.floor:
                            break
                best.merge(found.pages)
            return best.pages

        return self.keeper.once(("recent", section, count), pages)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self._site)

    @cached_property
    def _runs(self) -> LiveRuns:
        return LiveRuns(self._renderer, self.keeper)

    @cached_property
    def _names(self) -> list[str]:
        renderer = self._renderer
        return [x for x in renderer.names if not self._only_live or renderer.declared(x).live]

    def _shares(self, section: str) -> list[Share]:
        renderer = self._renderer
        names = [name for name in self._names if renderer.may_have(name, section)]
        return [self._outliner(name).share(section) for name in names]

    def _outliner(self, name: str) -> Outliner:
        if name not in self._outliners:
            self._outliners[name] = Outliner(self._renderer, name)
        return self._outliners[name]

    def _survey(self, names: Iterable[str]) -> set[str]:
        """Asks each of these sources about all its sections at once, and returns them."""
        sections: set[str] = set()
        for name in names:
            if self._renderer.has_windows(name):
                with self._renderer.running(name):
                    self._outliner(name).survey()
                sections.update(self._renderer.sections(name) or ())
            else:
                streamed = self._streamed[name] = {}
                for file in self._runs.files(Selection(Job(name, None))):
                    streamed.setdefault(file.section, []).append(file.measures)
                sections.update(streamed)
        return sections

    def _listing(self, section: str, dated: bool) -> list[tuple[str, str | None]]:
        shares, lanes = self._shares(section), self._renderer.lanes(section, self._names)

        def outline(share: Share, is_whole: bool) -> ShareFiles[RenderedFile]:
            name = share.source.name
            if not self._renderer.has_windows(name):
                is_whole, files = True, self._stream_measures(name, section)
            elif is_whole := is_whole and share.has_keys:
                with self._renderer.blaming(name):
                    files = self._outliner(name).whole(share)
            else:
                with self._renderer.running(name):
                    files = self._outliner(name).parts(share, dated)
            return ShareFiles(lanes[name], share.source.limits, share.has_keys, is_whole, files)

        with self._renderer.blaming(", ".join(lanes)):
            is_whole = are_whole(shares)
        outlines = [outline(share, is_whole) for share in shares]
        named = name_files(section, outlines)
        if is_whole and len(shares) > 1 and len(named) > 1:
            pairs = zip(shares, outlines, strict=True)
            outlines = [outline(share, False) if share.has_keys else x for share, x in pairs]
            named = name_files(section, outlines)
        return [(name, newest(file.lastmod for file in files)) for name, files in named.items()]

    def _stream_measures(self, name: str, section: str) -> list[RenderedFile]:
        if name in self._streamed:
            return self._streamed[name].get(section, [])
        return [file.measures for file in self._runs.stream_files(name, section)]

    def _whole(self, shares: list[Share]) -> bytes | None:
        for share in shares:
            with self._renderer.blaming(share.source.name):
                if share.count > share.outgrown_at or (share.source.page_count or 0) > 2:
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

    def _whole_by_key(self, share: Share) -> bytes | None:
        """An index may have listed it as one file, so it is served so even if it has outgrown one.

        But where its lowest part has all that one file can have held, its name leads to that.
        """
        if share.keys_grow and share.count > share.rows_per_file and not share.may_be_whole:
            layout = live_layout(share)
            lowest, *others = layout.windows(share) or [WHOLE]
            if others and share.keys.count(*layout.bounds(lowest) or ()) >= share.rows_per_file:
                return None
        file = self._as_one_file(share, share.job(), is_wide=share.count > share.rows_per_file)
        if not file or file.measures.spill or file.measures.count > 2 * share.source.limits.entries:
            return None
        return file.xml

    def _part(self, section: str, number: int, stored: Mapping[str, Layout]) -> bytes | None:
        part, lanes = PartNumber.of(number), self._renderer.lanes(section, self._names)
        everyone = self._shares(section)
        shares = [share for share in everyone if part and lanes[share.source.name] == part.lane]
        if not part or not shares:
            return None
        name, window = shares[0].source.name, Window(part.level, part.window)
        if not self._renderer.has_windows(name):
            xml = None if part.level or part.spill else self._stream_part(shares, part.window)
        else:
            with self._renderer.blaming(name):
                xml = self._window(shares[0], stored.get(name), window, part.spill)
        if number == 0 and xml and not stored and self._is_one_file(everyone):
            return None
        return xml

    def _is_one_file(self, shares: list[Share]) -> bool:
        """Whether the index lists the section by its own name, and that is what part 0 holds."""
        for share in shares:
            with self._renderer.blaming(share.source.name):
                if share.count > share.rows_per_file or (share.source.page_count or 0) > 1:
                    return False
                if (
                    share.grid
                    and share.keys.count(*share.grid.bounds(Window(0, 0)) or ()) < share.count
                ):
                    return False
        return list(self.files(shares[0].section)) == [shares[0].section]

    def _stream_part(self, shares: list[Share], index: int) -> bytes | None:
        for share in shares:
            files = self._runs.stream_files(share.source.name, share.section)
            if 0 <= index < len(files):
                return self._runs.xml(Selection(share.job()), files, index)
            index -= len(files)
        return None

    def _window(
        self, share: Share, stored: Layout | None, window: Window, spill: int
    ) -> bytes | None:
        layout = _layout_with(share, stored, window)
        if layout.bounds(window) is None:
            return None
        selection = Selection.of(share, layout, window)
        job = selection.job
        if not spill and share.has_keys and share.keys.key_at(1, job.start, job.stop) is not None:
            file = self._as_one_file(share, job, is_wide=window.level > 0)
            if file and file.measures.spill:
                logger.error("%s has more than one file can hold. Lower its limit.", job.provider)
            return file.xml if file else None
        if window.level > 0:
            selection = replace(selection, job=_shortened(share, job))
        files = self._runs.files(selection)
        names = [(file.measures.window, file.measures.spill) for file in files]
        if len(files) == 1 and not spill:
            return files[0].xml
        if (window, spill) not in names:
            return None
        return self._runs.xml(selection, files, names.index((window, spill)))

    def _as_one_file(self, share: Share, job: Job, is_wide: bool) -> LiveFile | None:
        """A `spill` in its measures says that some pages did not fit."""

        def render() -> list[LiveFile]:
            file = render_as_one_file(self._renderer, _shortened(share, job) if is_wide else job)
            if file is None:
                return []
            measures = RenderedFile(WHOLE, 1 if file.is_full else 0, file.count)
            return [LiveFile(share.section, measures, file.body.getvalue())]

        return next(iter(self.keeper.once(repr(job), render)), None)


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
    wanted = min(max(window.number, 0), MAX_ENTRIES) + 1
    return edge_layout(share, share.width, most=wanted)


def _shortened(share: Share, job: Job) -> Job:
    most = max(_MOST_FILES * share.rows_per_file, _LEAST_ROWS)
    if share.source.row_shape.fans_out and job.start is None and job.stop is None:
        most = max(most, share.outgrown_at)
    most = min(most, MAX_ENTRIES // share.source.row_shape.pages)
    beyond = share.keys.key_at(most, job.start, job.stop)
    return job if beyond is None else replace(job, stop=beyond)
