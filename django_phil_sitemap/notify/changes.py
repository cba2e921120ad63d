"""Which pages differ between two builds. The comparison is made on disk."""

from collections.abc import Generator, Iterable
from contextlib import closing
from hashlib import blake2b

from ..protocol.reader import read_batches, without_news
from ..publishing.blobs import read_xml
from ..publishing.errors import Damaged
from ..publishing.manifest import PublishedFile
from ..publishing.store import Store
from ..scratch import scratch_database

_BEFORE, _AFTER = 1, 2
_CHANGED = """
    SELECT DISTINCT loc FROM (
        SELECT loc FROM page GROUP BY loc, digest HAVING min(side) = max(side)
    )
"""


def changed_pages(
    store: Store,
    before: Iterable[PublishedFile],
    after: Iterable[PublishedFile],
    size: int,
    warnings: list[str],
) -> Generator[list[str], None, None]:
    """The addresses added, removed or changed, in batches. A page that only moved is none."""
    old, new = ({file.blob.hash: file.blob for file in files} for files in (before, after))
    with closing(scratch_database("CREATE TABLE page (loc, digest, side)")) as database:
        for side, blobs, others in ((_BEFORE, old, new), (_AFTER, new, old)):
            for xml_hash in blobs.keys() - others.keys():
                try:
                    xml = read_xml(store, blobs[xml_hash])
                except Damaged as error:
                    if side == _AFTER:
                        raise
                    warnings.append(f"{error} IndexNow is sent its pages as if they were new.")
                    continue
                for batch in read_batches(xml):
                    rows = zip(batch.locs, map(_digest, batch.entries), strict=True)
                    database.executemany(f"INSERT INTO page VALUES (?, ?, {side})", rows)
        cursor = database.execute(_CHANGED)
        while found := cursor.fetchmany(size):
            yield [loc for (loc,) in found]


def _digest(entry: str) -> bytes:
    # A news block that expires is no change to its page.
    return blake2b(without_news(entry).encode(), digest_size=8).digest()
