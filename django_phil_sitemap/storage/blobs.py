"""Stored files: gzipped, immutable, named after their writer, and checked at every read."""

import gzip
import hashlib
import json
import re
import secrets
import zlib
from collections.abc import Set
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .ids import ID
from .store import Damaged, Store

FOLDER = "files"
# The suffix is not .gz, which django-storages would label and unpack as a transfer encoding.
_NAME = re.compile(rf"[a-z0-9_-]+\.({ID})\.[0-9a-f]{{8}}\.xml\.gzip").fullmatch
# Level 3 takes half the time of level 6, for files 5% larger.
_LEVEL = 3
_GZIP_FORMAT = 16 + zlib.MAX_WBITS
# The bytes that are handed to the packing thread when it is idle, and at the latest.
_CHUNK, _BACKLOG = 200_000, 3_000_000
# What reading gzipped JSON can raise, if it is torn or is not ours.
UNREADABLE = (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Blob:
    stored: str
    hash: str  # Of the XML.
    stored_size: int
    crc32: int  # Of the stored bytes, so that they can be checked without being unpacked.
    # Of a second gzip member, which is never served: the keys of the rows of the file's unit.
    keys_size: int = 0

    def __post_init__(self) -> None:
        if not writer_of(self.stored):
            raise ValueError(f"{self.stored!r} is not the name of one of our files")
        if not re.fullmatch("[0-9a-f]{64}", self.hash) or type(self.keys_size) is not int:
            raise ValueError(f"the entry of {self.stored!r} is invalid")


class Packer:
    """A body that hashes what is written, and gzips it on a thread. Both free the GIL."""

    def __init__(self, thread: Executor | None = None) -> None:
        self._thread = thread
        self._busy: Future[None] | None = None
        self._waiting: list[bytes] = []
        self._hash = hashlib.sha256()
        self._gzip = zlib.compressobj(_LEVEL, wbits=_GZIP_FORMAT)
        self._packed: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._waiting.append(data)
        # A small file is not worth a thread. The thread waits for the GIL around each call, so
        # while it is busy its work piles up.
        idle = self._busy is None or self._busy.done()
        if self._thread and sum(map(len, self._waiting)) > (_CHUNK if idle else _BACKLOG):
            self._busy = self._thread.submit(self._pack, self._take())
        # This comes last, so that the thread gets the GIL and starts at once.
        self._hash.update(data)

    def finish(self) -> tuple[str, bytes]:
        """The hash of the XML, and its gzip."""
        self._pack(self._take())
        return self._hash.hexdigest(), b"".join([*self._packed, self._gzip.flush()])

    def _take(self) -> bytes:
        if self._busy:
            self._busy.result()
        data, self._waiting = b"".join(self._waiting), []
        return data

    def _pack(self, data: bytes) -> None:
        self._packed.append(self._gzip.compress(data))


def save_blob(
    store: Store, writer: str, section: str, xml_hash: str, packed: bytes, keys: bytes = b""
) -> Blob:
    """Writes a file and reads it back."""
    # The token keeps a task that runs twice from writing one name twice.
    name = f"{section}.{writer}.{secrets.token_hex(4)}.xml.gzip"
    packed += keys
    blob = Blob(name, xml_hash, len(packed), zlib.crc32(packed), len(keys))
    store.write(f"{FOLDER}/{name}", packed, sync=False)
    read_packed(store, blob)
    return blob


def writer_of(stored: str) -> str | None:
    """The id of the build or refresh that wrote a file, or None if the name is not one of ours."""
    match = _NAME(stored)
    return match[1] if match else None


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack(data: bytes) -> bytes:
    packer = zlib.compressobj(_LEVEL, wbits=_GZIP_FORMAT)
    return packer.compress(data) + packer.flush()


def pack_json(value: object) -> bytes:
    """Dataclasses are written as their fields."""
    return pack(json.dumps(value, default=vars, separators=(",", ":")).encode())


def unpack_json(data: bytes) -> Any:
    # Gzip's checksum is what tells a whole record from one that is still being written.
    return json.loads(gzip.decompress(data))


def may_hold(store: Store, blob: Blob, keys: Set[int]) -> bool:
    """False only if the file says that it has none of these rows."""
    with suppress(Damaged):
        if blob.keys_size:
            return not keys.isdisjoint(unpack_json(_read(store, blob)[1]))
    return True


def read_packed(store: Store, blob: Blob) -> bytes:
    return _read(store, blob)[0]


def read_xml(store: Store, blob: Blob) -> bytes:
    return gzip.decompress(read_packed(store, blob))


def _read(store: Store, blob: Blob) -> tuple[bytes, bytes]:
    """The gzip of the XML, and that of the keys."""
    stored = store.read(f"{FOLDER}/{blob.stored}")
    if len(stored) != blob.stored_size or zlib.crc32(stored) != blob.crc32:
        raise Damaged(f"The stored file {store.folder}/{FOLDER}/{blob.stored} is damaged.")
    end = len(stored) - blob.keys_size
    return stored[:end], stored[end:]
