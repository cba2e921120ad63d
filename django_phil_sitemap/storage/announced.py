"""The files as IndexNow's queue last heard of them. They are kept until they have been compared."""

import re
from collections.abc import Collection, Iterable
from datetime import timedelta

from .blobs import UNREADABLE, Blob, pack_json, unpack_json
from .ids import ID, is_older, new_id
from .manifest import FOLDER
from .store import Damaged, Store

# Each file's section and blob.
Files = list[tuple[str, Blob]]
_NAME = re.compile(rf"{ID}\.announced\.json\.gzip").fullmatch
# For this long, a record that cannot be read is taken to be half written.
_WRITING = timedelta(minutes=1)


def names(store: Store) -> list[str]:
    return list(filter(_NAME, store.list(FOLDER)))


def write(store: Store, files: Files) -> str:
    name = f"{new_id()}.announced.json.gzip"
    record = {"files": [{"section": section, "blob": blob} for section, blob in files]}
    store.write(f"{FOLDER}/{name}", pack_json(record))
    return name


def read_all(store: Store) -> dict[str, Files]:
    """Those that are whole."""
    found: dict[str, Files] = {}
    for name in names(store):
        try:
            record = unpack_json(store.read(f"{FOLDER}/{name}"))
            found[name] = [(file["section"], Blob(**file["blob"])) for file in record["files"]]
        except (Damaged, *UNREADABLE):
            if name not in names(store):
                return read_all(store)  # Another writer has just replaced it.
    return found


def delete_damaged(store: Store, whole: Collection[str]) -> list[str]:
    """Returns a sentence for each."""
    damaged = [name for name in names(store) if name not in whole and is_older(name, _WRITING)]
    delete(store, damaged)
    return [f"IndexNow's record {name} is damaged, so it is dropped." for name in damaged]


def delete(store: Store, records: Iterable[str]) -> None:
    for name in records:
        store.delete(f"{FOLDER}/{name}")
