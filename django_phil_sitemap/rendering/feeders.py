"""What one provider gives one live section: a stream of files, or windows."""

import io
from collections.abc import Iterator, Mapping
from functools import cached_property

from ..protocol.limits import MAX_NEWS, Limits
from ..protocol.parsing import read_batches
from ..protocol.splitter import split
from ..protocol.writer import bare_lines
from ..sources.base import FILL, Job, RenderedFile, Window, Windows
from .renderer import Renderer
from .sharing import LiveFile, measure, remembered, render


class Feeder:
    """A provider that is read as a stream. `files` are its files for the section, if known."""

    def __init__(
        self, renderer: Renderer, name: str, section: str, files: list[LiveFile] | None = None
    ) -> None:
        self.renderer = renderer
        self.name = name
        self.section = section
        self.reader = renderer.reader(name)
        if files is not None:
            self.files = files

    @cached_property
    def files(self) -> list[LiveFile]:
        """All that it gives the section."""
        site = self.renderer.site
        job, everything = Job(self.name, [self.section]), Job(self.name, None)
        if (known := remembered(site, everything)) is not None:
            return [file for file in known if file.measures.section == self.section]
        files = render(self.renderer, job)
        if remembered(site, job) == [] and self.reader.sections is None:
            render(self.renderer, everything)  # It is slow, so unknown names must not each run it.
        return files

    def may_fit(self, files: int = 1) -> bool:
        return True

    def measures(self) -> list[RenderedFile]:
        """At most what `files` measure."""
        return [file.measures for file in self.files]


class WindowFeeder(Feeder):
    def __init__(self, renderer: Renderer, name: str, section: str, windows: Windows) -> None:
        super().__init__(renderer, name, section)
        self._windows = windows

    def may_fit(self, files: int = 1) -> bool:
        with self.renderer.running(self.name):
            return self._windows.may_fit(self.section, files)

    def measures(self) -> list[RenderedFile]:
        with self.renderer.running(self.name):
            estimate = self._windows.estimate(self.section)
        if estimate is None:
            return measure(self.renderer, Job(self.name, [self.section]))
        return estimate

    def parts(self, dated: bool) -> list[tuple[Window, int, str | None]]:
        """Each file's window, its place among that window's files, and its newest lastmod."""
        with self.renderer.running(self.name):
            outline = self._windows.outline(self.section, dated)
            if isinstance(outline, Mapping):
                return [(window, 0, lastmod) for window, lastmod in outline.items()]
            return [part for window in outline for part in self._measured_parts(window)]

    def read(self, window: Window, spill: int) -> bytes | None:
        with self.renderer.running(self.name):
            job = self._windows.job(self.section, window)
            files = render(self.renderer, job) if job else []
            if job and files[1:] and not spill and not self._windows.spills(job):
                return self._squeezed(files)
        return files[spill].xml(self.renderer) if spill < len(files) else None

    def _squeezed(self, files: list[LiveFile]) -> bytes:
        """One file for a window that has outgrown what the index allowed for.

        Passing `per_file` is better than losing pages, and so is listing them with only dates.
        """
        batches = [each for file in files for each in read_batches(file.xml(self.renderer))]
        limits = Limits(size=self.reader.limits.size)
        if len(merged := split(batches, io.BytesIO, self.renderer.head, limits)) > 1:
            bare = (each._replace(entries=bare_lines(each)) for each in batches)
            merged = split(bare, io.BytesIO, self.renderer.head, limits)
        return merged[0].body.getvalue()

    def _measured_parts(self, window: Window) -> Iterator[tuple[Window, int, str | None]]:
        job, limits = self._windows.job(self.section, window), self.reader.limits
        files = measure(self.renderer, job) if job else []
        load = max(
            sum(file.size for file in files) / limits.size,
            sum(file.news for file in files) / MAX_NEWS,
            sum(file.count for file in files) / limits.entries * self._windows.fans_out,
            len(files) > 1,
        )
        if load > FILL and (narrower := self._windows.narrower(self.section, window, FILL / load)):
            for each in narrower:
                yield from self._measured_parts(each)
        else:
            yield from ((window, spill, file.lastmod) for spill, file in enumerate(files))
