"""Which pages differ between builds. The comparison is made on disk."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from ..protocol.reader import read_batches, without_news
from ..publishing.blobs import read_xml
from ..publishing.errors import Damaged
from ..publishing.manifest import PublishedFile
from ..publishing.store import Store
from ..scratch import scratch_database

_BEFORE, _AFTER = 1, 2
_SCHEMA = "CREATE TABLE page (loc, digest, side); CREATE TABLE changed (loc)"
_COMPARE = """
    INSERT INTO changed SELECT loc FROM page GROUP BY loc, digest HAVING min(side) = max(side);
    DELETE FROM page
"""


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
