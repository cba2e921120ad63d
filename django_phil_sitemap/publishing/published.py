"""What is published: the newest whole full manifest, with newer partial ones laid over it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from ..memo import Memo
from ..protocol.names import number_of_file
from ..sites.site import Site
from .blobs import Blob
from .errors import Damaged
from .manifest import (
    FULL,
    PARTIAL,
    UNPUBLISHED,
    Manifest,
    PublishedFile,
    list_manifests,
    read_manifest,
)
from .store import Store

# Storage is listed at most this often, so a new build shows elsewhere within seconds.
_recent: Memo["Published"] = Memo(seconds=2, size=1_024)
_last_read: Memo["Published"] = Memo(seconds=3_600, size=1_024)


class Published:
    def __init__(self, manifests: Sequence[Manifest], faults: Sequence[str] = ()) -> None:
        """`manifests` are oldest first. `faults` are those that could not be read."""
        bases = [place for place, each in enumerate(manifests) if each.kind != PARTIAL]
        self.manifests = list(manifests[bases[-1] :] if bases else ())
        self.faults = faults
        self.newest_id = manifests[-1].id if manifests else None
        self.exists = bool(self.manifests) and self.manifests[0].kind == FULL
        # Each section's files, in key order, and the manifest that they come from.
        self.sections: dict[str, list[PublishedFile]] = {}
        self.sources: dict[str, Manifest] = {}
        self.live: set[str] = set()
        for manifest in self.manifests if self.exists else ():
            self._lay(manifest)

    def _lay(self, manifest: Manifest) -> None:
        for section in manifest.sections:
            self.sections.pop(section, None)
            self.live.discard(section)
            self.sources[section] = manifest
        self.live.update(manifest.live)
        for file in manifest.files:
            self.sections.setdefault(file.section, []).append(file)
            self.sources[file.section] = manifest

    @cached_property
    def files(self) -> dict[str, PublishedFile]:
        """By name, in the order of the index."""
        files = (file for each in self.sections.values() for file in each)
        ordered = sorted(files, key=lambda file: (file.section, number_of_file(file.name) or 0))
        return {file.name: file for file in ordered}

    @cached_property
    def blobs(self) -> dict[str, Blob]:
        """By the hash of their XML."""
        return {file.blob.hash: file.blob for file in self.files.values()}

    def listing(self, live_files: Iterable[str] | None = None) -> dict[str, str | None]:
        """The index's file names and lastmods. Live sections come last, and have no date."""
        built = {name: file.lastmod for name, file in self.files.items()}
        return built | dict.fromkeys(sorted(self.live) if live_files is None else live_files)


def read_published(store: Store, earlier: Published | None = None) -> Published:
    """Read the manifests that count. Those in `earlier` are immutable, so are not read again."""
    known = {each.name: each for each in earlier.manifests} if earlier else {}
    manifests: list[Manifest] = []
    faults = []
    for name, _, kind in reversed(list_manifests(store)):
        if kind not in (FULL, PARTIAL, UNPUBLISHED):
            continue
        try:
            manifests.insert(0, known.get(name) or read_manifest(store, name))
        except Damaged as error:
            faults.append(str(error))
        else:
            if kind != PARTIAL:
                break
    if earlier and [each.name for each in manifests] == list(known) and faults == earlier.faults:
        return earlier
    return Published(manifests, faults)


def recently_published(store: Store) -> Published:
    """What the views serve."""

    def refresh() -> Published:
        published = read_published(store, _last_read.get(store.site))
        _last_read.set(store.site, published)
        return published

    return _recent.fetch(store.site, refresh)


def show_at_once(site: Site) -> None:
    with _recent.lock(site):
        _recent.forget(site)
        _last_read.forget(site)
