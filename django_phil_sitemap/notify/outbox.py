"""The pages that changed and that IndexNow has yet to be told, and what it was told last."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b

from ..protocol.parsing import read_batches, without_news
from ..rendering.spool import scratch_database
from ..storage.blobs import ID, is_older, new_id, pack, read_xml, started
from ..storage.cleanup import GRACE
from ..storage.manifest import PublishedFile
from ..storage.store import Damaged, Store

FOLDER = "indexnow"
_BATCH = re.compile(rf"({ID})\.[0-9]+\.([0-9]+)\.txt\.gzip").fullmatch
_TOLD = re.compile(rf"({ID})\.told\.json").fullmatch
_BEFORE, _AFTER = 1, 2
_SCHEMA = "CREATE TABLE page (loc, digest, side); CREATE TABLE changed (loc)"
_COMPARE = """
    INSERT INTO changed SELECT loc FROM page GROUP BY loc, digest HAVING min(side) = max(side);
    DELETE FROM page
"""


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
        if is_older(name, GRACE):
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


class Changes:
    """Addresses, each once, in the order in which they were first added. Close it afterwards."""

    def __init__(self) -> None:
        self._database = scratch_database(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def add(self, pages: Iterable[str]) -> None:
        self._database.executemany("INSERT INTO changed VALUES (?)", zip(pages))

    def compare(
        self, store: Store, before: Iterable[PublishedFile], after: Iterable[PublishedFile]
    ) -> list[Damaged]:
        """Add the pages that were added, removed or changed. A page that only moved is none.

        Returns the faults of earlier files, whose pages then count as new.
        """
        old, new = ({file.blob.hash: file.blob for file in files} for files in (before, after))
        faults = []
        for side, blobs, others in ((_BEFORE, old, new), (_AFTER, new, old)):
            for xml_hash in blobs.keys() - others.keys():
                try:
                    xml = read_xml(store, blobs[xml_hash])
                except Damaged as error:
                    if side == _AFTER:
                        raise
                    faults.append(error)
                    continue
                for batch in read_batches(xml):
                    rows = zip(batch.locs, map(_digest, batch.entries), strict=True)
                    self._database.executemany(f"INSERT INTO page VALUES (?, ?, {side})", rows)
        self._database.executescript(_COMPARE)
        return faults

    def batches(self, size: int) -> Iterator[list[str]]:
        cursor = self._database.execute("SELECT loc FROM changed GROUP BY loc ORDER BY min(rowid)")
        while found := cursor.fetchmany(size):
            yield [loc for (loc,) in found]


def _digest(entry: str) -> bytes:
    # A news block that expires is no change to its page.
    return blake2b(without_news(entry).encode(), digest_size=8).digest()
