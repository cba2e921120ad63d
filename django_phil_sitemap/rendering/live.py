"""Renders on request. A file's name says which rows it holds, so every process agrees on it."""

import io
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from ..protocol.names import Place, file_name, number_of_file, section_of_file
from ..protocol.parsing import Newest
from ..protocol.splitter import Nowhere
from ..protocol.values import UTC, newest
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import FILL, Job, Window
from .feeders import Feeder, WindowFeeder
from .renderer import Renderer
from .sharing import LiveFile, once, render

Listing = dict[str, str | None]


class Live:
    """One request's view of a site. In a built site, `only_live` leaves other providers unasked."""

    def __init__(self, site: Site, only_live: bool = False) -> None:
        self._site = site
        self._only_live = only_live
        self._last: dict[str, list[Feeder]] = {}  # A request may ask twice about its section.

    def index(self) -> Listing:
        """Every file's name and newest lastmod."""

        def listing() -> Listing:
            sections: dict[str, list[Feeder]] = {}
            for feeder in (x for name in self._renderer.names for x in self._all_feeders(name)):
                sections.setdefault(feeder.section, []).append(feeder)
            listings = (self._listing(sections.pop(name), True) for name in sorted(sections))
            return {name: lastmod for each in listings for name, lastmod in each.items()}

        return once(self._site, "index", listing)

    def files(self, section: str, dated: bool = False) -> Listing:
        """A section's file names, with their newest lastmods if `dated`."""
        what = section, dated, self._only_live
        return once(self._site, what, lambda: self._listing(self._feeders(section), dated))

    def undeclared_sections(self) -> set[str]:
        """The sections of the providers that must be run to tell."""

        def sections() -> set[str]:
            names = [name for name in self._renderer.names if self._renderer.sections(name) is None]
            return {feeder.section for name in names for feeder in self._all_feeders(name)}

        return as_site(self._site, sections)

    def read(self, name: str) -> bytes | None:
        """A file. None if it has no page, or if another name leads to its pages."""

        def body() -> bytes | None:
            feeders = self._feeders(section_of_file(name))
            if (number := number_of_file(name)) is None:
                return self._whole(feeders) or self._outgrown(feeders)
            xml = self._part(feeders, number)
            is_all = (
                number == 0 and all(x.may_fit() for x in feeders) and xml == self._whole(feeders)
            )
            return None if is_all else xml

        return as_site(self._site, body)

    def recent(self, section: str, count: int) -> list[tuple[datetime, str]]:
        """The section's most recently changed pages."""

        def newest_of(job: Job) -> Newest:
            found = Newest(count)
            self._renderer.run(job, Nowhere, lambda *_: None, watch=lambda _, x: found.add(x))
            return found

        def pages() -> list[tuple[datetime, str]]:
            best = Newest(count)
            for feeder in self._feeders(section):
                with self._renderer.running(feeder.name):
                    for found in map(newest_of, feeder.reader.newest_jobs(section, count)):
                        if found.floor:
                            break
                best.merge(found.pages)
            return best.pages

        return once(self._site, ("recent", section, count), pages)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self._site, datetime.now(UTC))

    def _candidates(self, section: str) -> list[str]:
        renderer = self._renderer
        names = [name for name in renderer.names if not self._only_live or renderer.is_live(name)]
        return [name for name in names if renderer.could_have(name, section)]

    def _feeders(self, section: str) -> list[Feeder]:
        if section not in self._last:
            names = [x for x in self._candidates(section) if self._renderer.may_have(x, section)]
            self._last = {section: [self._feeder(name, section) for name in names]}
        return self._last[section]

    def _lanes(self, feeders: list[Feeder]) -> dict[int, list[Feeder]]:
        """Each provider with windows numbers its own files, and streams count theirs together.

        Lanes come from declarations, so that no provider's data can renumber another's files.
        """
        if not feeders:
            return {}
        renderer, section = self._renderer, feeders[0].section
        lane_of = {x: x if renderer.windows(x) else "" for x in self._candidates(section)}
        named = {lane for x, lane in lane_of.items() if renderer.reader(x).is_named_for(section)}
        order = sorted(set(lane_of.values()), key=lambda lane: (lane not in named, not lane, lane))
        lanes: dict[int, list[Feeder]] = {}
        for feeder in feeders:
            lanes.setdefault(order.index(lane_of[feeder.name]), []).append(feeder)
        return lanes

    def _feeder(self, name: str, section: str) -> Feeder:
        if windows := self._renderer.windows(name):
            return WindowFeeder(self._renderer, name, section, windows)
        return Feeder(self._renderer, name, section)

    def _all_feeders(self, name: str) -> Iterator[Feeder]:
        renderer = self._renderer
        if windows := renderer.windows(name):
            with renderer.running(name):
                windows.survey()
            return (WindowFeeder(renderer, name, x, windows) for x in renderer.sections(name) or ())
        files: dict[str, list[LiveFile]] = {}
        for file in render(renderer, Job(name, None)):
            files.setdefault(file.measures.section, []).append(file._replace(body=b""))
        return (Feeder(renderer, name, *each) for each in files.items())

    def _listing(self, feeders: list[Feeder], dated: bool) -> Listing:
        if not all(feeder.may_fit() for feeder in feeders):
            return self._parts(feeders, dated)
        if not (files := [file for feeder in feeders for file in feeder.measures()]):
            return {}
        section, lastmod = feeders[0].section, newest(file.lastmod for file in files)
        # New rows must not push it over a limit before it is fetched. If they do, its name
        # leads to its lowest part, so it needs no room if that is its only one.
        if self._renderer.fit_one_file(files, FILL if any(x.reader.by_key for x in feeders) else 1):
            return {section: lastmod}
        parts = self._parts(feeders, dated)
        return {section: lastmod} if list(parts) == [file_name(section, 0)] else parts

    def _parts(self, feeders: list[Feeder], dated: bool) -> Listing:
        parts: dict[Place, str | None] = {}
        for lane, (first, *others) in self._lanes(feeders).items():
            if isinstance(first, WindowFeeder):
                parts |= {Place(lane, *window, spill): x for window, spill, x in first.parts(dated)}
            else:
                files = (file for feeder in (first, *others) for file in feeder.measures())
                parts |= {Place(lane, 0, n, 0): file.lastmod for n, file in enumerate(files)}
        return {file_name(feeders[0].section, place.number): x for place, x in parts.items()}

    def _part(self, feeders: list[Feeder], number: int) -> bytes | None:
        place, lanes = Place.of(number), self._lanes(feeders)
        if place is None or place.lane not in lanes:
            return None
        if isinstance(first := lanes[place.lane][0], WindowFeeder):
            return first.read(Window(place.level, place.window), place.spill)
        files = [file for feeder in lanes[place.lane] for file in feeder.files]
        exists = not place.level and not place.spill and 0 <= place.window < len(files)
        return files[place.window].xml(self._renderer) if exists else None

    def _whole(self, feeders: list[Feeder]) -> bytes | None:
        if not all(feeder.may_fit(2) for feeder in feeders):
            return None
        files = [file for feeder in feeders for file in feeder.files]
        if not files or not self._renderer.fit_one_file([file.measures for file in files]):
            return None
        xmls = [file.xml(self._renderer) for file in files]
        return self._renderer.merge(xmls, io.BytesIO).body.getvalue() if xmls[1:] else xmls[0]

    def _outgrown(self, feeders: list[Feeder]) -> bytes | None:
        """The first rows of a section that an index may still list as one file.

        They are those that it had then. None if it has several parts and the lowest has the same.
        """
        if len(feeders) != 1 or not feeders[0].reader.by_key or not feeders[0].may_fit(2):
            return None
        head = feeders[0].files[0].xml(self._renderer) if feeders[0].files else None
        parts = [number_of_file(name) or 0 for name in self._parts(feeders, False)]
        lowest = self._part(feeders, parts[0]) if parts else None
        if len(parts) < 2:
            return lowest
        return None if head == lowest else head
