"""Renders a whole run of a source into memory, for live requests that each want one file of it."""

import io
from collections.abc import Sequence

from ..sources.base import Job
from . import keeping
from .keeping import Keeper, LiveFile
from .naming import RenderedFile
from .renderer import Renderer
from .units import Selection, UnitRenderer


class LiveRuns:
    """One request's runs. A slow run is kept, so that a crawl need not repeat it for each file."""

    def __init__(self, renderer: Renderer, keeper: Keeper) -> None:
        self._renderer = renderer
        self._keeper = keeper
        self._last: dict[str, Sequence[LiveFile]] = {}

    def files(self, selection: Selection) -> Sequence[LiveFile]:
        """Some of them may have no body."""
        if repr(selection) not in self._last:
            self._last = {repr(selection): self._run(selection, 0)}
        return self._last[repr(selection)]

    def stream_files(self, name: str, section: str) -> Sequence[LiveFile]:
        """A stream's files in one section."""
        selection, everything = Selection(Job(name, [section])), Selection(Job(name, None))
        if (known := self._keeper.recall((repr(everything), 0))) is not None:
            return [file for file in known if file.section == section]
        files = self.files(selection)
        is_slow = self._keeper.recall((repr(selection), 0)) is not None
        if is_slow and not files and self._renderer.sections(name) is None:
            self.files(everything)  # So that unknown names do not each run it.
        return files

    def xml(self, selection: Selection, files: Sequence[LiveFile], index: int) -> bytes | None:
        if not files[index].body:
            files = self._run(selection, index)
        return files[index].xml if index < len(files) else None

    def _run(self, selection: Selection, wanted: int) -> Sequence[LiveFile]:
        """The files from the index `wanted` on keep their bodies while there is room."""

        def render() -> list[LiveFile]:
            files: list[LiveFile] = []
            room = keeping.ROOM

            def keep(section: str, measures: RenderedFile, body: io.BytesIO) -> None:
                nonlocal room
                file = LiveFile(section, measures, b"")
                if len(files) == wanted:
                    file = LiveFile(section, measures, body.getvalue())
                elif len(files) > wanted and room > 0:
                    packed = LiveFile(section, measures, body.getvalue()).packed()
                    room -= len(packed.body)
                    file = packed if room > 0 else file
                files.append(file)

            UnitRenderer(self._renderer, selection, io.BytesIO, keep).render()
            return files

        return self._keeper.once((repr(selection), wanted), render)
