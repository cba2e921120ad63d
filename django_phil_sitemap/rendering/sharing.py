"""Renders a job into memory, and shares what was slow to make between a process's requests."""

import gzip
import io
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from django.conf import settings

from ..conf import conf, under_test
from ..memo import Memo
from ..protocol.splitter import Nowhere
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import Job, RenderedFile
from .renderer import Renderer

T = TypeVar("T")
_SLOW = 0.5  # Seconds.
_ROOM = 16 * 2**20  # For the bodies of one job.


class LiveFile(NamedTuple):
    job: Job
    place: int  # Among the files of its job.
    measures: RenderedFile
    body: bytes  # Plain, gzipped, or empty if there was no room for it.

    def xml(self, renderer: Renderer) -> bytes:
        if not self.body:
            again = render(renderer, self.job, self.place)[self.place :]
            return again[0].xml(renderer) if again else b""
        return self.body if self.body.startswith(b"<") else gzip.decompress(self.body)

    def small(self) -> "LiveFile":
        is_large = len(self.body) > _ROOM // 4 and self.body.startswith(b"<")
        return self._replace(body=gzip.compress(self.body, 1)) if is_large else self


class _Outcome(NamedTuple):
    value: Any
    began: float
    is_slow: bool

    @property
    def size(self) -> int:
        return 500 + sum(300 + len(getattr(each, "body", "")) for each in self.value)


_slow: Memo[_Outcome] = Memo(0, size=_ROOM * 3 // 2, weigh=lambda outcome: outcome.size)


def once(
    site: Site, what: Hashable, make: Callable[[], T], shrink: Callable[[T], T] = lambda x: x
) -> T:
    """A collection, made as the site. If that is slow, it is shrunk and kept for its max-age."""
    if settings.DEBUG or under_test():
        return as_site(site, make)

    def timed() -> _Outcome:
        began = time.monotonic()
        value, is_slow = as_site(site, make), time.monotonic() - began > _SLOW
        return _Outcome(shrink(value) if is_slow else value, began, is_slow)

    asked = time.monotonic()
    outcome = _slow.fetch((site, what), timed, lambda each: conf.max_age * each.is_slow)
    # A quick result that was begun before this request may lack what has just been written.
    is_good = outcome.is_slow or outcome.began >= asked
    return outcome.value if is_good else as_site(site, make)


def render(renderer: Renderer, job: Job, wanted: int = 0) -> list[LiveFile]:
    """The job's files. Those from the place `wanted` on keep their bodies while there is room."""

    def make() -> list[LiveFile]:
        files: list[LiveFile] = []
        room = _ROOM

        def keep(measures: RenderedFile, body: io.BytesIO) -> None:
            nonlocal room
            xml = body.getvalue() if len(files) == wanted else b""
            if len(files) > wanted and room > 0:
                room -= len(packed := gzip.compress(body.getvalue(), 1))
                xml = packed * (room > 0)
            files.append(LiveFile(job, len(files), measures, xml))

        renderer.run(job, io.BytesIO, keep)
        return files

    return once(renderer.site, (repr(job), wanted), make, lambda x: list(map(LiveFile.small, x)))


def measure(renderer: Renderer, job: Job) -> list[RenderedFile]:
    files: list[RenderedFile] = []
    renderer.run(job, Nowhere, lambda measures, _: files.append(measures))
    return files


def remembered(site: Site, job: Job) -> list[LiveFile] | None:
    outcome = _slow.get((site, (repr(job), 0)))
    return outcome.value if outcome else None
