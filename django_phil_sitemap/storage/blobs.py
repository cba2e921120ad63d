"""Stored files: gzipped, immutable, named after their build, and checked whenever they are read."""

import gzip
import hashlib
import json
import re
import secrets
import zlib
from collections.abc import Mapping, Set
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..protocol.values import UTC
from .store import Damaged, Store

FOLDER = "files"
# A build's id. Ids sort by start time, and a refresh's has an r after its hyphen.
ID = r"[0-9]{8}t[0-9]{12}-[0-9a-fr][0-9a-f]{5}"
_TIME = "%Y%m%dt%H%M%S%f"
# The suffix is not .gz, which django-storages would label and unpack as a transfer encoding.
_NAME = re.compile(rf"[a-z0-9_-]+\.({ID})\.[0-9a-f]{{8}}\.xml\.gzip").fullmatch
# Level 3 takes half the time of level 6, for files 5% larger.
_LEVEL = 3


@dataclass(frozen=True)
class Blob:
    stored: str
    hash: str  # Of the XML.
    stored_size: int
    crc32: int  # Of the stored bytes, so that they can be checked without being unpacked.
    # Of a second gzip member, which is never served: the keys of the rows that the file may hold.
    keys_size: int = 0


class Packer:
    """A body that hashes and gzips what is written. On a thread, since both free the GIL."""

    def __init__(self, thread: Executor | None = None) -> None:
        self._thread = thread
        self._busy: Future[None] | None = None
        self._waiting: list[bytes] = []
        self._hash = hashlib.sha256()
        self._gzip = zlib.compressobj(_LEVEL, wbits=31)
        self._packed: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._waiting.append(data)
        # A small file is not worth a thread. The thread waits for the GIL around each call, so
        # while it is busy its work piles up.
        idle = self._busy is None or self._busy.done()
        if self._thread and sum(map(len, self._waiting)) > (200_000 if idle else 3_000_000):
            self._busy = self._thread.submit(self._pack, self._take())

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
        self._hash.update(data)
        self._packed.append(self._gzip.compress(data))


class BlobWriter:
    """Stores one build's files in `output`, unless `store` has them among the `reusable`."""

    def __init__(
        self, build_id: str, output: Store, store: Store, reusable: Mapping[str, Blob]
    ) -> None:
        self._id = build_id
        self._output = output
        self._store = store
        self._reusable = reusable

    def save(
        self, section: str, xml_hash: str, packed: bytes, repairs: list[str], keys: bytes = b""
    ) -> Blob:
        """A file that has been read back, whether it is new or reused."""
        blob = self._reusable.get(xml_hash)
        # A refresh's file goes soon after it is replaced, which may be before this build ends.
        if blob and not is_refresh(build_of(blob.stored) or ""):
            try:
                if _read(self._store, blob)[1] == keys:
                    return blob
            except Damaged as error:
                repairs.append(f"{error} This build writes it again.")
        # The token keeps a job that runs twice from writing one name twice.
        name = f"{section}.{self._id}.{secrets.token_hex(4)}.xml.gzip"
        packed += keys
        blob = Blob(name, xml_hash, len(packed), zlib.crc32(packed), len(keys))
        self._output.write(f"{FOLDER}/{name}", packed, sync=False)
        read_packed(self._output, blob)
        return blob

    def read(self, blob: Blob) -> bytes:
        return read_xml(self._output if build_of(blob.stored) == self._id else self._store, blob)


def new_id(after: str = "", refresh: bool = False) -> str:
    moment = datetime.now(UTC)
    if after:  # A machine whose clock is behind must still get its build seen.
        moment = max(moment, started(after) + timedelta(microseconds=1))
    token = secrets.token_hex(3)
    return f"{moment:{_TIME}}-{'r' + token[1:] if refresh else token}"


def started(build_id: str) -> datetime:
    return datetime.strptime(build_id.partition("-")[0], _TIME).replace(tzinfo=UTC)


def is_older(build_id: str, age: timedelta) -> bool:
    return build_id < f"{datetime.now(UTC) - age:{_TIME}}"


def is_refresh(build_id: str) -> bool:
    return "-r" in build_id


def build_of(stored: str) -> str | None:
    """The id of the build that wrote a file, or None if the name is not one of ours."""
    match = _NAME(stored)
    return match[1] if match else None


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack(data: bytes) -> bytes:
    packer = zlib.compressobj(_LEVEL, wbits=31)
    return packer.compress(data) + packer.flush()


def pack_keys(keys: list[int]) -> bytes:
    return pack(json.dumps(keys, separators=(",", ":")).encode())


def may_hold(store: Store, blob: Blob, keys: Set[int]) -> bool:
    """False only if the file says that it has none of these rows."""
    with suppress(Damaged):
        if blob.keys_size:
            return not keys.isdisjoint(json.loads(gzip.decompress(_read(store, blob)[1])))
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
