"""A manifest: the record of one build. Written once, last, under a name of its own."""

import gzip
import json
import re
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ..protocol.names import is_file, is_section, section_of_file
from ..protocol.values import instant
from .blobs import ID, Blob, build_of, pack, started
from .store import Damaged, Store

VERSION = 2
FOLDER = "manifests"
FULL, PARTIAL, REFRESHED, UNPUBLISHED = "full", "partial", "refreshed", "unpublished"
ANNOUNCED = "announced"
# The kind and the folder of what a build writes first, and deletes when it ends.
RUNNING = "running"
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
    # The pages of each provider, if there are several. Format 1 does not say.
    shares: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Skipped:
    """The bad rows of one job."""

    provider: str
    section: str
    start: Any
    count: int
    reasons: list[str]


@dataclass(frozen=True)
class Patch:
    """What the refresh `id` made of a provider's range of keys, or with no provider of a section.

    `files` is None where there was no build to patch, but one was running.
    """

    id: str
    section: str
    provider: str = ""
    key_type: str = ""
    start: Any = None
    stop: Any = None
    files: list[PublishedFile] | None = None
    skipped: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    id: str
    kind: str
    finished: datetime
    # The sections that a partial manifest replaces, with or without files.
    sections: list[str] = field(default_factory=list)
    live: list[str] = field(default_factory=list)
    files: list[PublishedFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    # A refresh carries every patch that still counts, and the id of each provider's last
    # refresh. So the earlier refresh manifests that it `absorbs` need not be read.
    patches: list[Patch] = field(default_factory=list)
    refreshed: dict[str, str] = field(default_factory=dict)
    absorbs: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.id}.{self.kind}.json.gzip"

    @property
    def all_files(self) -> list[PublishedFile]:
        return self.files + [file for patch in self.patches for file in patch.files or ()]

    @property
    def stored_names(self) -> set[str]:
        return {file.blob.stored for file in self.all_files}


def list_manifests(store: Store, folder: str = FOLDER) -> list[tuple[str, str, str]]:
    """The name, id and kind of each manifest, oldest first."""
    matches = filter(None, map(_NAME, store.list(folder)))
    return [(match[0], match[1], match[2]) for match in matches]


def write_manifest(store: Store, manifest: Manifest) -> None:
    record = {"version": VERSION, "base_url": store.site.base_url, **vars(manifest)}
    del record["id"], record["kind"]
    record["finished"] = manifest.finished.isoformat()
    store.write(_path(manifest.name), pack(json.dumps(record, default=vars).encode()))


def delete_manifest(store: Store, name: str) -> None:
    store.delete(_path(name))


def read_manifest(store: Store, name: str) -> Manifest:
    data = store.read(_path(name))
    build_id, kind = name.split(".")[:2]
    try:
        started(build_id)
        # Gzip's checksum is what tells a whole manifest from one that is still being written.
        record = json.loads(gzip.decompress(data))
        if record["version"] not in (1, VERSION):
            raise Damaged(
                f"The manifest {name} has format {record['version']!r}, and this version of "
                f"django_phil_sitemap reads formats 1 and {VERSION}."
            )
        if record["base_url"] != store.site.base_url:
            raise ValueError("it is another site's")
        return _manifest(build_id, kind, record)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        raise Damaged(f"The manifest {name} is damaged ({error}).") from error


def _path(name: str) -> str:
    return f"{RUNNING if name.split('.')[1] == RUNNING else FOLDER}/{name}"


def _manifest(build_id: str, kind: str, record: dict[str, Any]) -> Manifest:
    if not all(map(is_section, record["sections"] + record["live"])):
        raise ValueError("a section name is invalid")
    return Manifest(
        build_id,
        kind,
        instant(record["finished"]),
        record["sections"],
        record["live"],
        [_file(each) for each in record["files"]],
        [Skipped(**each) for each in record.get("skipped", ())],
        [_patch(each) for each in record.get("patches", ())],
        dict(record.get("refreshed", {})),
        list(record.get("absorbs", ())),
    )


def _patch(record: dict[str, Any]) -> Patch:
    files = record["files"] and [_file(each) for each in record["files"]]
    skipped = [Skipped(**each) for each in record["skipped"]]
    patch = Patch(**{**record, "files": files, "skipped": skipped})
    if not (re.fullmatch(ID, patch.id) and is_section(patch.section)):
        raise ValueError("a patch is invalid")
    return patch


def _file(record: dict[str, Any]) -> PublishedFile:
    file = PublishedFile(**{**record, "blob": Blob(**record["blob"])})
    if not build_of(file.blob.stored):
        raise ValueError(f"{file.blob.stored!r} is not the name of one of our files")
    valid = (
        is_file(file.name)
        and section_of_file(file.name) == file.section
        and type(file.count) is type(file.size) is type(file.blob.keys_size) is int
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
