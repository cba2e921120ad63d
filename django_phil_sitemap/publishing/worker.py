"""The second step of a build: runs a job and stores its files, in any process."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..providers.log import RowLog
from ..readers.jobs import Job, RenderedFile
from ..rendering.renderer import Renderer
from .blobs import Blob, Packer, build_of, new_blob, read_packed, read_xml, write_blob
from .errors import BuildError, Damaged
from .plan import Build
from .published import Published
from .store import Store

MOST_BAD_ROWS = 1_000


@dataclass
class Result:
    job: Job
    log: RowLog
    seconds: float
    pieces: list[tuple[RenderedFile, Blob]] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        pieces = [(RenderedFile(**piece), Blob(**blob)) for piece, blob in data["pieces"]]
        return cls(Job(**data["job"]), RowLog(**data["log"]), data["seconds"], pieces)


class Worker:
    """Reuses files from `store` and writes new ones to `output`, which a dry run sets elsewhere."""

    def __init__(
        self,
        build: Build,
        renderer: Renderer,
        store: Store,
        published: Published,
        output: Store | None = None,
    ) -> None:
        self.build = build
        self.renderer = renderer
        self.store = store
        self.output = output or store
        self.published = published
        self.repairs: list[str] = []

    def run(self, job: Job) -> Result:
        began = time.perf_counter()
        pieces: list[tuple[RenderedFile, Blob]] = []

        def keep(piece: RenderedFile, body: Packer) -> None:
            pieces.append((piece, self.save(piece.section, *body.finish())))

        with ThreadPoolExecutor(1) as thread:
            tolerance = 0 if self.build.options.strict else MOST_BAD_ROWS
            log = self.renderer.run(job, partial(Packer, thread), keep, tolerance)
        log.notes += self.repairs
        self.repairs = []
        return Result(job, log, time.perf_counter() - began, pieces)

    def save(self, section: str, xml_hash: str, packed: bytes, reuse: bool = True) -> Blob:
        if reuse and (blob := self.published.blobs.get(xml_hash)):
            try:
                read_packed(self.store, blob)
                return blob
            except Damaged as error:
                self.repairs.append(f"{error} This build writes it again.")
        blob = new_blob(self.build.id, section, xml_hash, packed)
        write_blob(self.output, blob, packed)
        return blob

    def wrote(self, blob: Blob) -> bool:
        return build_of(blob.stored) == self.build.id

    def read(self, blob: Blob) -> bytes:
        return read_xml(self.output if self.wrote(blob) else self.store, blob)


def accept(results: Iterable[Result], strict: bool) -> list[Result]:
    """Gather a build's results, and fail it as soon as a provider has lost too many rows."""
    accepted = []
    totals: dict[str, RowLog] = {}
    for result in results:
        accepted.append(result)
        total = totals.setdefault(result.log.provider, RowLog(result.log.provider))
        total.rows += result.log.rows
        total.skipped += result.log.skipped
        total.reasons += result.log.reasons[: 5 - len(total.reasons)]
        if strict and total.skipped:
            raise _failure(total, "has a bad row, and --strict allows none")
        if total.skipped > MOST_BAD_ROWS:
            raise _failure(total, f"has more than {MOST_BAD_ROWS:,} bad rows")
    for total in totals.values():
        if total.skipped >= total.rows >= 2 or total.skipped > max(10, total.rows / 100):
            raise _failure(total, f"has {total.skipped:,} bad rows out of {total.rows:,}")
    return accepted


def _failure(total: RowLog, what: str) -> BuildError:
    return BuildError("\n  ".join([f"{total.provider} {what}:", *total.reasons]))
