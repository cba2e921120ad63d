"""Renders on request. A file's name says which rows it holds, so every process agrees on it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from ..protocol.names import PartNumber, number_of_file, section_of_file
from ..protocol.parsing import Newest
from ..protocol.values import newest
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import Job
from .grid import Window
from .index import Listing
from .keeping import Keeper
from .layouts import Layout
from .live_files import LiveFiles
from .naming import RenderedFile, ShareFiles, name_files
from .outline import Outliner
from .renderer import Renderer
from .shares import Share, are_whole
from .streams import LiveRuns
from .units import Selection


class Live:
    """One request's view of a site.

    A built site gives the sources that its build `left_live`. Only those, and any that have
    become live since, are then asked.
    """

    def __init__(self, site: Site, left_live: tuple[str, ...] | None = None) -> None:
        self._site = site
        self._left_live = left_live
        self._outliners: dict[str, Outliner] = {}
        # The measures of the streams that have been run whole, by source and section.
        self._streamed: dict[str, dict[str, list[RenderedFile]]] = {}
        self._undated: dict[str, Listing] = {}
        self.keeper = Keeper(site)

    def index(self) -> Listing:
        def listing() -> list[tuple[str, str | None]]:
            sections = self._survey(self._renderer.names)
            return [pair for name in sorted(sections) for pair in self._listing(name, True)]

        return dict(self.keeper.once("index", listing))

    def files(self, section: str) -> Listing:
        """A section's file names. They may have no dates."""
        if section not in self._undated:
            what = section, self._left_live
            listing = self.keeper.once(what, lambda: self._listing(section, False))
            self._undated[section] = dict(listing)
        return self._undated[section]

    def sections(self) -> set[str]:
        """Every section that may have pages."""

        def find() -> set[str]:
            renderer = self._renderer
            found = {each for name in renderer.names for each in renderer.sections(name) or ()}
            return found | self._survey(x for x in renderer.names if renderer.sections(x) is None)

        return as_site(self._site, find)

    def read(self, name: str, stored: Mapping[str, Layout] | None = None) -> bytes | None:
        """A file, or None if no file has this name today.

        `stored` has the layouts that a build gave the section's sources.
        """
        section, number = section_of_file(name), number_of_file(name)

        def render() -> bytes | None:
            if number is None:
                return self._files.whole(self._shares(section)) or self._lone_part(section)
            xml = self._part(section, number, stored or {})
            if number == 0 and xml and not stored and self._is_one_file(section):
                return None
            return xml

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
    def _files(self) -> LiveFiles:
        return LiveFiles(self._renderer, self.keeper, self._runs)

    @cached_property
    def _names(self) -> list[str]:
        renderer = self._renderer
        if self._left_live is None:
            return list(renderer.names)
        return [x for x in renderer.names if x in self._left_live or renderer.declared(x).live]

    def _shares(self, section: str) -> list[Share]:
        renderer = self._renderer
        names = [name for name in self._names if renderer.may_have(name, section)]
        return [renderer.share(name, section) for name in names]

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
        # Only a lone share on a grid spills into files that a request can find again by name.
        if is_whole and len(named) > 1 and (len(shares) > 1 or not shares[0].grid):
            pairs = zip(shares, outlines, strict=True)
            outlines = [outline(share, False) if share.has_keys else x for share, x in pairs]
            named = name_files(section, outlines)
        return [(name, newest(file.lastmod for file in files)) for name, files in named.items()]

    def _stream_measures(self, name: str, section: str) -> list[RenderedFile]:
        if name in self._streamed:
            return self._streamed[name].get(section, [])
        return [file.measures for file in self._runs.stream_files(name, section)]

    def _part(self, section: str, number: int, stored: Mapping[str, Layout]) -> bytes | None:
        part, lanes = PartNumber.of(number), self._renderer.lanes(section, self._names)
        shares = [x for x in self._shares(section) if part and lanes[x.source.name] == part.lane]
        if not part or not shares:
            return None
        name, window = shares[0].source.name, Window(part.level, part.window)
        if not self._renderer.has_windows(name):
            return (
                None if part.level or part.spill else self._files.stream_part(shares, part.window)
            )
        with self._renderer.blaming(name):
            return self._files.window(shares[0], stored.get(name), window, part.spill)

    def _lone_part(self, section: str) -> bytes | None:
        """However many rows a section has, it has its own name if only part 0 has pages."""
        return self._part(section, 0, {}) if list(self.files(section)) == [section] else None

    def _is_one_file(self, section: str) -> bool:
        """Whether the index lists the section by its own name, and that is what part 0 holds."""
        for share in self._shares(section):
            with self._renderer.blaming(share.source.name):
                if not share.is_all_in_part_0:
                    return False
        return list(self.files(section)) == [section]
