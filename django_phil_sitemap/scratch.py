"""Room on disk for work that must not grow in memory."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sqlite3


def scratch_database(schema: str) -> "sqlite3.Connection":
    """A private database in a temporary file, which goes when it is closed or the process dies."""
    import sqlite3

    database = sqlite3.connect("")
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return database
