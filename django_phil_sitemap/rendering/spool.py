"""Keeps memory flat by waiting on disk: a job's pages, until they are sorted into sections."""

import marshal
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..protocol.splitter import Splitter
from ..protocol.writer import Entries

if TYPE_CHECKING:
    import sqlite3


_SCHEMA = "CREATE TABLE batch (section, data); CREATE INDEX by_section ON batch (section)"
# Each spill writes a record for every section, so more sections get more room.
_ROOM, _ROOM_A_SECTION, _MOST_ROOM = 2**20, 8_000, 16 * 2**20
_PAGE = 250  # The bytes that a waiting page takes, besides the text of its entry.


class Spool:
    """The first section streams into its files. The others wait, on disk once they are large."""

    def __init__(self, splitter: Callable[[str], Splitter[Any]]) -> None:
        self._splitter = splitter
        self._streaming: dict[str, Splitter[Any]] = {}
        self._waiting: dict[str, list[Any]] = {}
        self._size = 0
        self._database: Any = None

    def add(self, section: str, entries: Entries) -> None:
        if not self._streaming:
            self._streaming[section] = self._splitter(section)
        if section in self._streaming:
            self._streaming[section].add(entries)
            return
        self._waiting.setdefault(section, []).append(entries[:3])
        self._size += sum(map(len, entries.entries)) + _PAGE * len(entries.entries)
        if self._size > min(_ROOM + _ROOM_A_SECTION * len(self._waiting), _MOST_ROOM):
            self._spill()

    def finish(self) -> None:
        for splitter in self._streaming.values():
            splitter.finish()
        for section in self._waiting:
            self._splitter(section).finish(self._stored(section))

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _spill(self) -> None:
        self._database = self._database or scratch_database(_SCHEMA)
        for section in filter(self._waiting.get, self._waiting):
            data = marshal.dumps(self._take(section))
            self._database.execute("INSERT INTO batch VALUES (?, ?)", [str(section), data])
        self._size = 0

    def _take(self, section: str) -> list[Any]:
        batches, self._waiting[section] = self._waiting[section], []
        return [list(chain.from_iterable(batch[n] for batch in batches)) for n in range(3)]

    def _stored(self, section: str) -> Iterator[Entries]:
        if self._database:
            query = "SELECT data FROM batch WHERE section = ? ORDER BY rowid"
            for (data,) in self._database.execute(query, [str(section)]):
                yield Entries(*marshal.loads(data))
        yield Entries(*self._take(section))


def scratch_database(schema: str) -> "sqlite3.Connection":
    """A private database in a temporary file, which goes when it is closed or the process dies."""
    import sqlite3

    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return database
