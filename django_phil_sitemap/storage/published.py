"""What is published: the served plan of all the whole manifests, merged."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import groupby
from typing import Any

from ..protocol.parsing import merge_files
from ..protocol.values import newest
from ..rendering.grid import WHOLE
from ..rendering.index import Listing
from ..rendering.naming import ShareFiles, name_files
from ..rendering.units import Unit
from . import legacy
from .blobs import UNREADABLE, Blob, content_hash, pack, read_packed, read_xml, unpack_json
from .ids import ID, is_older
from .manifest import FOLDER, VERSION, Manifest, StoredFile, StoredUnit, merge
from .store import Damaged, Store

# A manifest is named after its writer, which may write several.
_NAME = re.compile(rf"{ID}\.[0-9a-f]{{8}}\.json\.gzip").fullmatch
# For this long, a crawler may still ask for a name that has left the index.
CRAWL_TIME = timedelta(hours=1)


@dataclass(frozen=True)
class PublishedFile:
    """A name in the index. A small section that several sources share has a stored file of each."""

    name: str
    section: str
    stored: list[StoredFile]

    @property
    def count(self) -> int:
        return sum(file.count for file in self.stored)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.stored)

    @property
    def lastmod(self) -> str | None:
        return newest(x.lastmod for x in self.stored) if self.stored[1:] else self.stored[0].lastmod

    @property
    def tag(self) -> str:
        """It changes when the XML does."""
        hashes = [file.blob.hash for file in self.stored]
        return content_hash(" ".join(hashes).encode()) if hashes[1:] else hashes[0]

    def packed(self, store: Store) -> bytes:
        if self.stored[1:]:
            return pack(merge_files([read_xml(store, file.blob) for file in self.stored]))
        return read_packed(store, self.stored[0].blob)


class Published:
    """`read` has the whole manifests by name, and `faults` says why the others are not."""

    def __init__(
        self, read: Mapping[str, Manifest] | None = None, faults: Mapping[str, str] | None = None
    ) -> None:
        self.read = read or {}
        self.faults = faults or {}
        self.manifest = merge(self.read.values())
        self.exists = self.manifest.served in self.manifest.plans
        self.units: Mapping[Unit, StoredUnit] = self.manifest.units.get(self.manifest.served, {})

    def plus(self, manifest: Manifest) -> Published:
        return Published({**self.read, "": manifest})

    @cached_property
    def live(self) -> set[str]:
        return {unit.section for unit, stored in self.units.items() if stored.is_live}

    @cached_property
    def live_sources(self) -> tuple[str, ...]:
        return tuple(sorted({unit.source for unit, stored in self.units.items() if stored.is_live}))

    @cached_property
    def shares(self) -> dict[str, list[ShareFiles[StoredFile]]]:
        """Those that have files, by section."""
        found = defaultdict(list)
        units = sorted(unit for unit, stored in self.units.items() if stored.files)
        for _, group in groupby(units, lambda unit: (*unit[:2], self.units[unit].lane)):
            first, *others = group
            files = [file for unit in (first, *others) for file in self.units[unit].files]
            stored, is_whole = self.units[first], first.window == WHOLE and not others
            share = ShareFiles(stored.lane, stored.limits, stored.has_keys, is_whole, files)
            if first.section not in self.live:
                found[first.section].append(share)
        return dict(found)

    @cached_property
    def sections(self) -> dict[str, list[PublishedFile]]:
        """Each built section's files, in the order of the index."""
        return {
            section: [
                PublishedFile(name, section, stored)
                for name, stored in name_files(section, shares).items()
            ]
            for section, shares in self.shares.items()
        }

    @cached_property
    def files(self) -> dict[str, PublishedFile]:
        return {file.name: file for files in self.sections.values() for file in files}

    def blobs(self) -> list[tuple[str, Blob]]:
        """Each stored file that is served, with its section."""
        return [(file.section, x.blob) for file in self.files.values() for x in file.stored]

    def listing(self, live_files: Iterable[str] | None = None) -> Listing:
        """Live sections come last, and have no date."""
        built = {name: file.lastmod for name, file in self.files.items()}
        return built | dict.fromkeys(sorted(self.live) if live_files is None else live_files)

    def was_just_renamed(self, section: str) -> bool:
        return not is_older(self.manifest.renamed.get(section, ""), CRAWL_TIME)


def read_published(store: Store, earlier: Published | None = None) -> Published:
    """Manifests never change, so those that `earlier` has are not read again."""
    names = _list(store)
    if earlier and not earlier.faults and names == list(earlier.read):
        return earlier
    while True:
        published = _read_all(store, names, earlier.read if earlier else {})
        # A writer may have just deleted one, in favour of its own that was not yet listed.
        if not published.faults or published.faults.keys() <= set(names := _list(store)):
            return published


def _list(store: Store) -> list[str]:
    return [name for name in store.list(FOLDER) if _NAME(name) or legacy.NAME(name)]


def _read_all(store: Store, names: list[str], known: Mapping[str, Manifest]) -> Published:
    read: dict[str, Manifest] = {}
    faults: dict[str, str] = {}

    def record_of(name: str, versions: tuple[int, ...] = legacy.VERSIONS) -> Any:
        try:
            return _read_record(store, name, versions)
        except Damaged as error:
            faults[name] = str(error)
        return None

    older = [name for name in names if legacy.NAME(name)]
    for name in names:
        try:
            if name in older:
                # Those of older formats make one manifest between them, kept under the last name.
                is_last = name == older[-1]
                read[name] = legacy.read_legacy(older, record_of) if is_last else Manifest()
            elif name in known:
                read[name] = known[name]
            elif record := record_of(name, (VERSION,)):
                read[name] = Manifest.from_json(record)
        except UNREADABLE as error:
            faults[name] = f"The manifest {name} is damaged ({error})."
    return Published(read, faults)


def _read_record(store: Store, name: str, versions: tuple[int, ...]) -> Any:
    data = store.read(f"{FOLDER}/{name}")
    try:
        record = unpack_json(data)
        if record["version"] not in versions:
            raise Damaged(
                f"The manifest {name} has format {record['version']!r}, and this version of "
                f"django_phil_sitemap reads formats 1 to {VERSION}."
            )
        if record["base_url"] != store.site.base_url:
            raise ValueError("it is another site's")
    except UNREADABLE as error:
        raise Damaged(f"The manifest {name} is damaged ({error}).") from error
    return record
