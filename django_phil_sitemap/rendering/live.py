"""Renders on request: finds a section's files as cheaply as is safe, and renders one.

Where a reader can outline a section from its keys, nothing else is rendered. Otherwise the
section is scanned, and a large one's plan is remembered. Bodies never are.
"""

import io
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from django.conf import settings

from ..memo import Memo
from ..protocol.names import file_names, number_of_file, section_of_file
from ..protocol.splitter import Nowhere
from ..protocol.times import UTC, newest
from ..readers.jobs import Job, RenderedFile, distinct
from ..sites.site import Site
from .readers import SMALL
from .renderer import Renderer
from .shelf import Shelf, Slot

Layout = dict[str, list[RenderedFile]]

_plans: Memo[list[RenderedFile]] = Memo(seconds=300, size=4_096)
_section_names: Memo[Collection[str]] = Memo(seconds=60, size=1_024)
# Sections whose outline proved wrong. Trusting it again would leave files out of the index.
_distrusted: Memo[bool] = Memo(seconds=86_400, size=4_096)


class _Stale(Exception):
    """A planned range no longer gives the files that were planned."""


class Live:
    """One request's view of a site. Close it afterwards."""

    def __init__(self, site: Site, declared_only: bool = False) -> None:
        self._site = site
        self._declared_only = declared_only
        self._renderer = Renderer(site, datetime.now(UTC))
        self._shelf = Shelf()
        self._slots: dict[int, tuple[RenderedFile, Slot]] = {}
        self._layouts: dict[str, Layout] = {}

    def close(self) -> None:
        self._shelf.close()

    def index(self, keep: bool = False) -> dict[str, str | None]:
        """Every file's name and newest lastmod. `keep` says that the files will be read too."""
        by_section: dict[str, list[RenderedFile]] = {}
        for name in self._renderer.names:
            if self._renderer.reader(name).is_stream:
                pieces = self._scan(name, None, keep)
            else:
                sections = self._renderer.sections(name) or ()
                pieces = [p for each in sections for p in self._pieces(name, each, True, keep)]
            for piece in pieces:
                by_section.setdefault(piece.section, []).append(piece)
        for section in sorted(by_section):
            self._layouts[section] = self._lay_out(section, by_section[section], keep)
        return {
            name: lastmod for s in sorted(by_section) for name, lastmod in self.files(s).items()
        }

    def files(self, section: str, dated: bool = False) -> dict[str, str | None]:
        """A section's file names, with their newest lastmods if `dated`."""
        layout = self._layout(section, dated)
        return {name: newest(piece.lastmod for piece in pieces) for name, pieces in layout.items()}

    def undeclared_sections(self) -> set[str]:
        """The sections of the providers that must be run to tell."""
        names = [name for name in self._renderer.names if self._renderer.sections(name) is None]
        return {piece.section for name in names for piece in self._scan(name, None, keep=False)}

    def read(self, name: str) -> bytes | None:
        try:
            return self._read(name)
        except _Stale:
            # After a scan every body is on the shelf, so this cannot happen twice.
            section = section_of_file(name)
            pieces = [
                p
                for each in self._providers(section)
                for p in self._render_all(each, section, always=True)
            ]
            self._layouts[section] = self._lay_out(section, pieces, keep=True)
            return self._read(name)

    def _read(self, name: str) -> bytes | None:
        layout = self._layout(section_of_file(name))
        if name not in layout:
            # Another process may list the next part of a section that has grown.
            if layout and number_of_file(name) == len(layout):
                self._body(list(layout.values())[-1][-1])
            return None
        bodies = [self._body(piece) for piece in layout[name]]
        if len(bodies) == 1:
            return bodies[0]
        return self._renderer.merge(bodies, io.BytesIO).body.getvalue()

    def _layout(self, section: str, dated: bool = False) -> Layout:
        if section not in self._layouts:
            providers = self._providers(section)
            pieces = [p for name in providers for p in self._pieces(name, section, dated, True)]
            self._layouts[section] = self._lay_out(section, pieces, keep=True)
            if not pieces:
                self._learn_names(providers)
        return self._layouts[section]

    def _lay_out(self, section: str, pieces: list[RenderedFile], keep: bool) -> Layout:
        if len(pieces) > 1 and self._renderer.fit_one_file(pieces):
            # By count they fit one file, so the sizes that an outline lacks now matter.
            pieces = [
                piece
                for name, group in groupby(pieces, attrgetter("provider"))
                for piece in self._measured(name, section, list(group), keep)
            ]
            if pieces and self._renderer.fit_one_file(pieces):
                return {section: pieces}
        names = file_names(section, len(pieces))
        return {name: [piece] for name, piece in zip(names, pieces, strict=True)}

    def _measured(
        self, name: str, section: str, pieces: list[RenderedFile], keep: bool
    ) -> list[RenderedFile]:
        return pieces if pieces[0].size else self._scan(name, section, keep)

    def _providers(self, section: str) -> list[str]:
        def is_ruled_out(name: str) -> bool:
            if self._renderer.sections(name) is not None:
                return False
            known = _section_names.get((self._site, name))
            return self._declared_only or (known is not None and section not in known)

        names = self._renderer.names
        return [n for n in names if self._renderer.may_have(n, section) and not is_ruled_out(n)]

    def _learn_names(self, providers: Iterable[str]) -> None:
        """So that unknown names do not each run a provider that has not declared its own."""
        for name in providers:
            if self._renderer.sections(name) is None and not settings.DEBUG:
                with _section_names.lock((self._site, name)):
                    if _section_names.get((self._site, name)) is None:
                        self._scan(name, None, keep=False)

    def _pieces(self, name: str, section: str, dated: bool, keep: bool) -> list[RenderedFile]:
        if not _distrusted.get((self._site, name, section)):
            reader = self._renderer.reader(name)
            with self._renderer.running(name):
                outline = reader.outline(section, dated)
            if outline is not None:
                return outline
        return self._scan(name, section, keep)

    def _scan(self, name: str, section: str | None, keep: bool) -> list[RenderedFile]:
        key = self._site, name, section
        with _plans.lock(key):
            pieces = _plans.get(key) or self._render_all(name, section, keep)
        if section is None and self._renderer.sections(name) is None and not settings.DEBUG:
            _section_names.set((self._site, name), {piece.section for piece in pieces})
        return pieces

    def _render_all(
        self, name: str, section: str | None, keep: bool = False, always: bool = False
    ) -> list[RenderedFile]:
        reader = self._renderer.reader(name)
        with self._renderer.running(name):
            jobs = reader.plan([section] if section else None, {})
        # Rendering one range again costs less than shelving them all, which may be gigabytes.
        keep = always or (keep and len(jobs) == 1)
        pieces = [piece for job in jobs for piece in self._render(job, keep)]
        if sum(piece.count for piece in pieces) >= SMALL and not settings.DEBUG:
            _plans.set((self._site, name, section), pieces)
        else:
            _plans.forget((self._site, name, section))
        return pieces

    def _render(self, job: Job, keep: bool) -> list[RenderedFile]:
        pieces: list[RenderedFile] = []

        def shelve(piece: RenderedFile, slot: Slot) -> None:
            pieces.append(piece)
            self._slots[id(piece)] = piece, slot

        if keep:
            self._renderer.run(job, self._shelf.new_body, shelve)
        else:
            self._renderer.run(job, Nowhere, lambda piece, _: pieces.append(piece))
        return pieces

    def _body(self, piece: RenderedFile) -> bytes:
        if id(piece) not in self._slots:
            self._render_range(piece)
        return self._shelf.read(self._slots[id(piece)][1])

    def _render_range(self, piece: RenderedFile) -> None:
        layout = self._layouts[piece.section]
        ours = [p for pieces in layout.values() for p in pieces if p.provider == piece.provider]
        planned = [each for each in ours if each.start == piece.start]
        starts = distinct(each.start for each in ours)
        place = starts.index(piece.start)
        edges = [None, *starts[1:], None]  # Open at both ends, for rows added since the plan.
        job = Job(piece.provider, [piece.section], edges[place], edges[place + 1])
        rendered = self._render(job, keep=True)
        shared = len(layout) == 1 and len(layout[piece.section]) > 1
        if len(rendered) != len(planned) or (shared and rendered[0].size != piece.size):
            _distrusted.set((self._site, piece.provider, piece.section), True)
            _plans.forget((self._site, piece.provider, None))
            raise _Stale
        for old, new in zip(planned, rendered, strict=True):
            self._slots[id(old)] = old, self._slots[id(new)][1]
