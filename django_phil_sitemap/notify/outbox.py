"""The pages that changed and that IndexNow has yet to be told, and what it was told last."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..rendering.spool import scratch_database
from ..storage.blobs import pack
from ..storage.ids import ID, is_older, new_id, started
from ..storage.store import Damaged, Store

FOLDER = "indexnow"
_BATCH = re.compile(rf"({ID})\.[0-9]+\.([0-9]+)\.txt\.gzip").fullmatch
_TOLD = re.compile(rf"({ID})\.told\.json").fullmatch
# A batch that still cannot be read after this long is torn, and not being written.
_WRITING = timedelta(hours=1)


@dataclass
class IndexNowStatus:
    at: datetime | None = None
    pages: int = 0  # Those that were accepted then.
    state: str = ""  # "sent", "pending" while the key is being verified, or "failed".
    detail: str = ""
    waiting: int = 0


class Outbox:
    """Batches are deleted as they are delivered, so a failure loses no progress."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def batches(self) -> dict[str, int]:
        """The name and size of each, oldest first."""
        matches = filter(None, map(_BATCH, self._store.list(FOLDER)))
        return {match[0]: int(match[2]) for match in matches}

    def read(self, name: str) -> list[str]:
        """Nothing, if another process has taken the batch or is still writing it."""
        with suppress(Damaged, OSError, EOFError, zlib.error):
            if pages := gzip.decompress(self._store.read(f"{FOLDER}/{name}")).decode().split():
                return pages
        if is_older(name, _WRITING):
            self.delete(name)
        return []

    def add(self, batches: Iterable[list[str]]) -> None:
        batch_id = new_id()
        for number, pages in enumerate(batches):
            name = f"{FOLDER}/{batch_id}.{number:06}.{len(pages)}.txt.gzip"
            self._store.write(name, pack("\n".join(pages).encode()))

    def delete(self, name: str) -> None:
        self._store.delete(f"{FOLDER}/{name}")

    def record(self, pages: int, state: str, detail: str = "") -> None:
        earlier = self._records()
        name = f"{new_id(max(earlier.values(), default=''))}.told.json"
        self._store.write(f"{FOLDER}/{name}", json.dumps([pages, state, detail]).encode())
        for name in earlier:
            self.delete(name)

    def status(self) -> IndexNowStatus:
        waiting = sum(self.batches().values())
        for name, record_id in reversed(self._records().items()):
            with suppress(Damaged, ValueError, TypeError):
                pages, state, detail = json.loads(self._store.read(f"{FOLDER}/{name}"))
                return IndexNowStatus(started(record_id), pages, state, detail, waiting)
        return IndexNowStatus(waiting=waiting)

    def _records(self) -> dict[str, str]:
        return {match[0]: match[1] for match in map(_TOLD, self._store.list(FOLDER)) if match}


class Addresses:
    """Each address once, in the order in which they were first added. Close it afterwards."""

    def __init__(self) -> None:
        self._database = scratch_database("CREATE TABLE address (loc)")

    def close(self) -> None:
        self._database.close()

    def add(self, addresses: Iterable[str]) -> None:
        self._database.executemany("INSERT INTO address VALUES (?)", zip(addresses))

    def batches(self, size: int) -> Iterator[list[str]]:
        cursor = self._database.execute("SELECT loc FROM address GROUP BY loc ORDER BY min(rowid)")
        while found := cursor.fetchmany(size):
            yield [loc for (loc,) in found]
