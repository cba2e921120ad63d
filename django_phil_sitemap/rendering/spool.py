"""Keeps memory flat: pages wait on disk until it is known which file they go in."""

import os
import pickle
from array import array
from collections import defaultdict
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
lazy import sqlite3

from ..protocol.writer import Entries

# Each move to disk writes a record for every section, so more sections get more room.
ROOM, _ROOM_A_SECTION, _MOST_ROOM = 2 * 2**20, 8_000, 16 * 2**20
# With this much, a window of plain pages never needs the disk.
ROOM_FOR_A_WINDOW = 8 * 2**20
# The bytes that a waiting page takes, besides the text of its entry.
_PAGE_SIZE = 250


class Spool:
    """Batches of pages by section, in memory while they are few. Close it afterwards."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._waiting: dict[str, list[Entries]] = {}
        self._size = 0
        self._file = SpooledTemporaryFile(1)  # noqa: SIM115
        self._offsets: dict[str, array[int]] = defaultdict(lambda: array("q"))

    @property
    def sections(self) -> list[str]:
        return list(self._waiting)

    def add(self, section: str, entries: Entries) -> None:
        # Files do not need `urls`, which would keep a whole batch of rows alive.
        self._waiting.setdefault(section, []).append(entries._replace(urls=list, languages=()))
        self._size += sum(map(len, entries.entries)) + _PAGE_SIZE * len(entries.entries)
        if self._size > min(self._room + _ROOM_A_SECTION * len(self._waiting), _MOST_ROOM):
            self._move_to_disk()

    def batches(self, section: str) -> Iterator[Entries]:
        for offset in self._offsets[section]:
            self._file.seek(offset)
            yield pickle.load(self._file)
        if waiting := self._waiting.get(section):
            yield _joined(waiting)

    def close(self) -> None:
        self._file.close()

    def _move_to_disk(self) -> None:
        for section, waiting in self._waiting.items():
            if waiting:
                self._offsets[section].append(self._file.seek(0, os.SEEK_END))
                pickle.dump(_joined(waiting), self._file)
                waiting.clear()
        self._size = 0


def scratch_database(schema: str) -> sqlite3.Connection:
    """A private database in a temporary file, which goes when it is closed or the process dies."""
    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return database


def _joined(batches: list[Entries]) -> Entries:
    if len(batches) == 1:
        return batches[0]
    return Entries(
        [*batch.locs for batch in batches],
        [*batch.entries for batch in batches],
        [*batch.lastmods for batch in batches],
        [*(batch.keys or ()) for batch in batches] or None,
        any(batch.may_have_news for batch in batches),
    )
