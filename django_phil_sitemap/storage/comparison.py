"""Finds the pages in which two sets of stored files differ. It works on disk, in flat memory."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from hashlib import blake2b

from ..protocol.parsing import read_batches, without_news
from ..rendering.spool import scratch_database
from .blobs import Blob
from .store import Damaged, StorageFault

ADDED, REMOVED, CHANGED = "+", "-", "~"
_SCHEMA = """
    CREATE TABLE page (loc, digest, side);
    CREATE TABLE difference (sign, loc PRIMARY KEY) WITHOUT ROWID;
"""
_DIFFERENCES = f"""
    SELECT CASE WHEN min(first) = max(last) THEN min(first) ELSE '{CHANGED}' END, loc
    FROM (SELECT loc, min(side) AS first, max(side) AS last FROM page GROUP BY loc, digest)
    GROUP BY loc HAVING max(first = last)
"""
_ADDED_OR_REMOVED = f"SELECT loc FROM difference WHERE sign != '{CHANGED}'"


def differences(
    before: Iterable[Blob],
    after: Iterable[Blob],
    read: Callable[[Blob], bytes],
    on_damage: Callable[[Damaged], object],
    is_exact: bool = False,
) -> Iterator[tuple[str, str]]:
    """A sign and an address for each page that differs. One that only moved does not differ.

    The pages of an earlier file that is damaged count as new. Unless it `is_exact`, it reads only
    the files that differ, so a page may seem to come or go though another file has it.
    """
    old, new = ({blob.hash: blob for blob in blobs} for blobs in (before, after))
    try:
        with closing(scratch_database(_SCHEMA)) as database:
            for xml_hash in old.keys() - new.keys():
                try:
                    _insert(database, read(old[xml_hash]), REMOVED)
                except Damaged as error:
                    on_damage(error)
            for xml_hash in new.keys() - old.keys():
                _insert(database, read(new[xml_hash]), ADDED)
            database.execute(f"INSERT INTO difference {_DIFFERENCES}")
            if is_exact and database.execute(_ADDED_OR_REMOVED).fetchone():
                for xml_hash in old.keys() & new.keys():
                    with suppress(Damaged):
                        _forget_those_in(database, read(new[xml_hash]))
            yield from database.execute("SELECT sign, loc FROM difference ORDER BY loc")
    except sqlite3.Error as error:
        raise StorageFault(f"There is no room to compare the builds: {error}.") from error


def _insert(database: sqlite3.Connection, xml: bytes, side: str) -> None:
    for batch in read_batches(xml):
        rows = zip(batch.locs, map(_digest, batch.entries), strict=True)
        database.executemany(f"INSERT INTO page VALUES (?, ?, '{side}')", rows)


def _forget_those_in(database: sqlite3.Connection, xml: bytes) -> None:
    """A page that an unchanged file has was neither added nor removed."""
    statement = f"DELETE FROM difference WHERE loc = ? AND sign != '{CHANGED}'"
    for batch in read_batches(xml):
        database.executemany(statement, zip(batch.locs, strict=True))


def _digest(entry: str) -> bytes:
    # A news block that expires is no change to its page.
    return blake2b(without_news(entry).encode(), digest_size=8).digest()
