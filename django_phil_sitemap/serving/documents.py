"""Something to serve. Its tag is known before its bytes are read, so a 304 reads nothing."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass

from ..publishing.blobs import content_hash, pack


@dataclass(frozen=True)
class Document:
    tag: str
    load: Callable[[], bytes]
    is_packed: bool = False

    @classmethod
    def of(cls, content: bytes) -> "Document":
        return cls(content_hash(content), lambda: content)

    def plain(self) -> bytes:
        return gzip.decompress(self.load()) if self.is_packed else self.load()

    def packed(self) -> bytes:
        return self.load() if self.is_packed else pack(self.load())
