"""What is published: the newest whole full manifest, with all that is newer laid over it.

Wherever two builds or refreshes overlap, the one with the higher id wins. That loses no change:
each marks itself as running before it reads the database, with an id above all that it can see.
"""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any

from ..memo import Memo
from ..protocol.names import number_of_file
from ..sites.site import Site
from ..sources.base import distinct
from .blobs import Blob, is_older, read_packed
from .manifest import (
    FULL,
    PARTIAL,
    REFRESHED,
    UNPUBLISHED,
    Manifest,
    Patch,
    PublishedFile,
    Skipped,
    list_manifests,
    read_manifest,
)
from .store import Damaged, StorageFault, Store

logger = logging.getLogger("django_phil_sitemap")
# Storage is listed at most this often, so a new build shows elsewhere within seconds.
_recent: Memo["Published"] = Memo(seconds=2, size=1_024)
_last_read: Memo["Published"] = Memo(seconds=float("inf"), size=1_024)
# For this long, a manifest named when it was written is taken to be half written, not damaged.
WRITING = timedelta(minutes=1)


class Published:
    def __init__(self, manifests: Sequence[Manifest], faults: Sequence[str] = ()) -> None:
        """`manifests` are oldest first. `faults` are those that could not be read."""
        builds = [each for each in manifests if each.kind != REFRESHED]
        bases = [place for place, each in enumerate(builds) if each.kind != PARTIAL]
        self.manifests = builds[bases[-1] :] if bases else []
        self.refreshes = [each for each in manifests if each.kind == REFRESHED]
        self.faults = faults
        self.newest_id = max((each.id for each in manifests), default="")
        self.exists = bool(self.manifests) and self.manifests[0].kind == FULL
        # Each section's files, in key order, and the build that last made all of them.
        self.sections: dict[str, list[PublishedFile]] = {}
        self.sources: dict[str, Manifest] = {}
        self.skipped: dict[str, list[Skipped]] = {}
        self.live: set[str] = set()
        for manifest in self.manifests if self.exists else ():
            self._lay(manifest)
        patches = [patch for each in self.refreshes for patch in each.patches]
        self.patches = latest(each for each in patches if each.id > self._built(each.section))
        # Patches of ranges that a section no longer has. Whoever publishes next renders them again.
        self.misfits: list[Patch] = []
        for patch in self.patches if self.exists else ():
            if patch.section not in self.live and not self._patch(patch):
                self.misfits.append(patch)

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

    @cached_property
    def by_provider(self) -> dict[str, dict[str, list[PublishedFile]]]:
        """The files that each provider has pages in, by section."""
        found: dict[str, dict[str, list[PublishedFile]]] = {}
        for section, files in self.sections.items():
            for file in files:
                for provider in file.providers:
                    found.setdefault(provider, {}).setdefault(section, []).append(file)
        return found

    @cached_property
    def refreshed(self) -> dict[str, str]:
        """The id of each provider's last refresh."""
        return dict(sorted(pair for each in self.refreshes for pair in each.refreshed.items()))

    def overlooked(self) -> list[tuple[str, str]]:
        """Providers and their sections that were published while a refresh was going on."""
        patched = {patch.section: patch.id for patch in self.patches}
        return [
            (provider, section)
            for provider, refresh in self.refreshed.items()
            for section in self.by_provider.get(provider, ())
            if refresh > (patched.get(section) or self._built(section))
        ]

    def starts(self, section: str, provider: str, key_type: str) -> list[Any] | None:
        """Where a provider's ranges start. None unless the section is split, on such keys."""
        files = self.sections.get(section, ())
        own = [file for file in files if provider in file.providers]
        if len(files) < 2 or any(file.key_type != key_type for file in own):
            return None
        return distinct(file.start for file in own)

    def listing(self, live_files: Iterable[str] | None = None) -> dict[str, str | None]:
        """The index's file names and lastmods. Live sections come last, and have no date."""
        built = {name: file.lastmod for name, file in self.files.items()}
        return built | dict.fromkeys(sorted(self.live) if live_files is None else live_files)

    def plus(self, manifest: Manifest) -> "Published":
        return Published([*self.manifests, *self.refreshes, manifest])

    def _built(self, section: str) -> str:
        return self.sources.get(section, self.manifests[0]).id if self.manifests else ""

    def _lay(self, manifest: Manifest) -> None:
        for section in manifest.sections:
            self.sections.pop(section, None)
            self.skipped.pop(section, None)
            self.live.discard(section)
            self.sources[section] = manifest
        self.live.update(manifest.live)
        for file in manifest.files:
            self.sections.setdefault(file.section, []).append(file)
            self.sources[file.section] = manifest
        for each in manifest.skipped:
            self.skipped.setdefault(each.section, []).append(each)

    def _patch(self, patch: Patch) -> bool:
        """Lay a patch over its section, if it fits."""
        section, files, skipped = patch.section, patch.files, patch.skipped
        if files is None:
            return False
        if patch.provider:
            starts = self.starts(section, patch.provider, patch.key_type)
            edges = [None, *(start for start in starts or () if start is not None)]
            if starts is None or patch.start not in edges or patch.stop not in edges:
                return False
            first = edges.index(patch.start)
            before, gone = edges[:first], edges[first : edges.index(patch.stop) or None]
            ahead: list[PublishedFile] = []
            behind: list[PublishedFile] = []
            for file in self.sections[section]:
                if patch.provider not in file.providers or file.start in before:
                    ahead.append(file)
                elif file.start not in gone:
                    behind.append(file)
            files = [*ahead, *files, *behind]
            if len({file.name for file in files}) < len(files):
                return False  # Another range has taken one of its numbers.
            earlier = self.skipped.get(section, ())
            kept = [s for s in earlier if s.provider != patch.provider or s.start not in gone]
            skipped = kept + skipped
        self.sections[section], self.skipped[section] = files, skipped
        self.sources.setdefault(section, self.manifests[0])
        if not files:
            del self.sections[section]
        return True


def latest(patches: Iterable[Patch]) -> list[Patch]:
    """Oldest first, without those whose range or section a later one has made again."""
    found: dict[tuple[str, ...], Patch] = {}
    for patch in sorted(patches, key=attrgetter("id"), reverse=True):
        if (patch.section, "", "[null, null]") not in found:
            span = json.dumps([patch.start, patch.stop])
            found.setdefault((patch.section, patch.provider, span), patch)
    return list(found.values())[::-1]


def read_published(store: Store, earlier: Published | None = None) -> Published:
    """Read the manifests that count. Those in `earlier` are immutable, so are not read again."""
    known = {each.name: each for each in earlier.manifests + earlier.refreshes} if earlier else {}
    listed = list_manifests(store)
    manifests, unread = _read_listed(store, listed, known)
    # Clean-up may have just deleted a manifest, in favour of one that was not yet listed.
    while unread and not unread.keys() <= set(listed := list_manifests(store)):
        manifests, unread = _read_listed(store, listed, known)
    faults = [
        fault
        for (_, build_id, kind), fault in unread.items()
        if kind != REFRESHED or is_older(build_id, WRITING)
    ]
    if earlier and {each.name for each in manifests} == known.keys() and faults == earlier.faults:
        return earlier
    return Published(manifests, faults)


def _read_listed(
    store: Store, listed: list[tuple[str, str, str]], known: Mapping[str, Manifest]
) -> tuple[list[Manifest], dict[tuple[str, str, str], str]]:
    manifests: list[Manifest] = []
    absorbed: set[str] = set()
    unread = {}
    for name, build_id, kind in reversed(listed):
        if kind not in (FULL, PARTIAL, REFRESHED, UNPUBLISHED) or name in absorbed:
            continue
        try:
            manifests.insert(0, known.get(name) or read_manifest(store, name))
        except Damaged as error:
            unread[name, build_id, kind] = str(error)
        else:
            absorbed.update(manifests[0].absorbs)
            if kind in (FULL, UNPUBLISHED):
                break
    return manifests, unread


def read_file(store: Store, file: PublishedFile) -> bytes:
    """A file's gzip. If refreshes have just replaced it, that of the file with its name now."""
    while True:
        try:
            return read_packed(store, file.blob)
        except Damaged:
            successor = read_published(store, _last_read.get(store.site)).files.get(file.name, file)
            if successor.blob == file.blob:
                raise
            file = successor


def recently_published(store: Store) -> Published:
    """What the views serve. While the storage is down, that is what they last read."""

    def read() -> Published:
        last = _last_read.get(store.site)
        try:
            published = read_published(store, last)
        except StorageFault as error:
            if last is None:
                raise
            logger.warning("Serving the index that was last read. %s", error)
            return last
        _last_read.set(store.site, published)
        return published

    return _recent.fetch(store.site, read)


def show_at_once(site: Site) -> None:
    _recent.forget(site)
