"""A manifest: the record of one build. Written once, last, under a name of its own."""

import gzip
import json
import re
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..protocol.names import is_file, is_section, section_of_file
from ..protocol.times import instant
from .blobs import Blob, build_of, pack
from .errors import Damaged
from .ids import ID, started
from .store import Store

VERSION = 1
FOLDER = "manifests"
FULL, PARTIAL, UNPUBLISHED, ANNOUNCED = "full", "partial", "unpublished", "announced"
_NAME = re.compile(rf"({ID})\.([a-z]+)\.json\.gzip").fullmatch


@dataclass(frozen=True)
class PublishedFile:
    name: str
    section: str
    providers: list[str]
    key_type: str
    start: Any  # The range runs to the start of the provider's next file in the manifest.
    count: int
    size: int
    lastmod: str | None
    blob: Blob


@dataclass(frozen=True)
class Manifest:
    id: str
    kind: str
    finished: datetime
    # The sections that a partial manifest replaces, with or without files.
    sections: list[str]
    live: list[str]
    files: list[PublishedFile]

    @property
    def name(self) -> str:
        return f"{self.id}.{self.kind}.json.gzip"


def list_manifests(store: Store) -> list[tuple[str, str, str]]:
    """The name, id and kind of each manifest, oldest first."""
    matches = filter(None, map(_NAME, store.list(FOLDER)))
    return [(match[0], match[1], match[2]) for match in matches]


def write_manifest(store: Store, manifest: Manifest) -> None:
    record = {
        "version": VERSION,
        "base_url": store.site.base_url,
        "finished": manifest.finished.isoformat(),
        "sections": manifest.sections,
        "live": manifest.live,
        "files": manifest.files,
    }
    store.write(f"{FOLDER}/{manifest.name}", pack(json.dumps(record, default=vars).encode()))


def delete_manifest(store: Store, name: str) -> None:
    store.delete(f"{FOLDER}/{name}")


def read_manifest(store: Store, name: str) -> Manifest:
    data = store.read(f"{FOLDER}/{name}")
    build_id, kind = name.split(".")[:2]
    try:
        started(build_id)
        # Gzip's checksum is what tells a whole manifest from one that is still being written.
        record = json.loads(gzip.decompress(data))
        if record["version"] != VERSION:
            raise Damaged(
                f"The manifest {name} has format {record['version']!r}, and this version of "
                f"django_phil_sitemap reads format {VERSION}."
            )
        if record["base_url"] != store.site.base_url:
            raise ValueError("it is another site's")
        if not all(map(is_section, record["sections"] + record["live"])):
            raise ValueError("a section name is invalid")
        files = [_read_file(each) for each in record["files"]]
        finished = instant(record["finished"])
        return Manifest(build_id, kind, finished, record["sections"], record["live"], files)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise Damaged(f"The manifest {name} is damaged ({error}).") from error


def _read_file(record: dict[str, Any]) -> PublishedFile:
    file = PublishedFile(**{**record, "blob": Blob(**record["blob"])})
    if not build_of(file.blob.stored):
        raise ValueError(f"{file.blob.stored!r} is not the name of one of our files")
    valid = (
        is_file(file.name)
        and section_of_file(file.name) == file.section
        and type(file.count) is type(file.size) is int
        and type(file.providers) is list
        and re.fullmatch("[0-9a-f]{64}", file.blob.hash)
        and (
            file.lastmod is None
            or (re.fullmatch("[-+:T0-9]+", file.lastmod) and instant(file.lastmod))
        )
    )
    if not valid:
        raise ValueError(f"the entry of {file.name!r} is invalid")
    return file
