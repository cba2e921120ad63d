"""Runs a task: renders its selection of rows, and stores the units that have changed."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO

from ..protocol.writer import Entries
from ..providers.log import MOST_BAD_ROWS, RowLog
from ..rendering.naming import RenderedFile
from ..rendering.renderer import Renderer
from ..rendering.units import UnitRenderer
from ..storage.blobs import Packer, content_hash, pack_json, read_packed, save_blob
from ..storage.ids import is_refresh
from ..storage.manifest import StoredFile, StoredUnit
from ..storage.published import Published, read_published
from ..storage.store import Damaged, Store
from . import verdict
from .results import Result, Task

# The bytes of a task's files that wait in memory, and the reasons that a unit keeps.
_IN_MEMORY, _REASONS_KEPT = 4_000_000, 20


@dataclass(frozen=True)
class _Waiting:
    """A file that is packed, and lies at this offset of a temporary file."""

    measures: RenderedFile
    xml_hash: str
    offset: int
    size: int


@dataclass
class TaskRunner:
    """Stores the files of the build `writer` in `output`."""

    renderer: Renderer
    writer: str
    store: Store
    output: Store
    is_strict: bool
    # Whether an unchanged file is read, to be sure that it is whole.
    checks_files: bool
    _published: Published | None = None

    def run(self, task: Task, note_progress: Callable[[], None]) -> Result:
        note_progress()
        began, job = time.perf_counter(), task.selection.job
        source = self.renderer.source(job.provider)
        made: dict[str, list[_Waiting]] = {}
        keys = _KeyNotes(is_wanted=bool(source.section_field and source.rows.keys_grow))
        # The files wait until it is known that they differ, and that an index could list them.
        with SpooledTemporaryFile(_IN_MEMORY) as spool, ThreadPoolExecutor(1) as thread:

            def keep(section: str, measures: RenderedFile, body: Packer) -> None:
                xml_hash, packed = body.finish()
                file = _Waiting(measures, xml_hash, spool.tell(), spool.write(packed))
                made.setdefault(section, []).append(file)

            def watch(section: str, entries: Entries) -> None:
                keys.add(entries)
                note_progress()

            unit = UnitRenderer(self.renderer, task.selection, partial(Packer, thread), keep)
            log = unit.render(0 if self.is_strict else MOST_BAD_ROWS, watch)
            verdict.check_room(made)
            for section in job.sections or source.sections or ():
                made.setdefault(section, [])
            units: dict[str, StoredUnit] = {}
            for section, files in made.items():
                # A stream's bad rows belong to no section, so they are counted under its first.
                described = self._describe(task, section, log, has_bad_rows=not units)
                units[section] = self._store(
                    task, section, described, files, spool, keys.packed, log
                )
        return Result(task.plan, task.selection.window, log, time.perf_counter() - began, units)

    def _describe(self, task: Task, section: str, log: RowLog, has_bad_rows: bool) -> StoredUnit:
        name = task.selection.job.provider
        share = self.renderer.share(name, section)
        return StoredUnit(
            lane=self.renderer.lanes(section, self.renderer.names).get(name, 0),
            limits=share.source.limits,
            has_keys=share.has_keys,
            keys_grow=share.keys_grow,
            skipped=log.skipped if has_bad_rows else 0,
            reasons=log.reasons[:_REASONS_KEPT] if has_bad_rows else [],
            # A list that has just been emptied may be filled again.
            models=log.models or task.earlier.get(section, StoredUnit()).models,
        )

    def _store(
        self,
        task: Task,
        section: str,
        unit: StoredUnit,
        files: list[_Waiting],
        spool: IO[bytes],
        keys: bytes,
        log: RowLog,
    ) -> StoredUnit:
        contents = [(file.measures, file.xml_hash) for file in files]
        digest = content_hash(repr([unit, contents]).encode() + keys)
        earlier = task.earlier.get(section)
        # A refresh always writes, or an older build that is still running could undo it.
        if earlier and earlier.digest == digest and not is_refresh(self.writer):
            if self._is_whole(earlier, log):
                return earlier
        stored = []
        for file in files:
            spool.seek(file.offset)
            packed = spool.read(file.size)
            blob = save_blob(self.output, self.writer, section, file.xml_hash, packed, keys)
            stored.append(StoredFile(**vars(file.measures), blob=blob))
            keys = b""  # The first file has them for all.
        return replace(unit, id=self.writer, files=stored, digest=digest)

    def _is_whole(self, unit: StoredUnit, log: RowLog) -> bool:
        if not self.checks_files:
            return True
        try:
            for file in unit.files:
                read_packed(self.store, file.blob)
        except Damaged as error:
            # Another writer may have replaced it since this build began.
            self._published = read_published(self.store, self._published)
            if unit in self._published.units.values():
                log.notes.append(f"{error} This build writes it again.")
            return False
        return True


class _KeyNotes:
    """The keys of a unit's rows, since the database cannot tell which section a row has left.

    Only integers are noted. They alone are sure to be spelt by every caller as they are stored.
    """

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._keys: list[int] = []

    def add(self, entries: Entries) -> None:
        if self._is_wanted:
            self._keys += entries.keys or ()

    @property
    def packed(self) -> bytes:
        return pack_json(self._keys) if self._keys else b""
