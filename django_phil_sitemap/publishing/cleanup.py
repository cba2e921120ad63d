"""Deletes what no reader and no running build can still need. Never touches foreign files."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from ..conf import conf
from ..protocol.times import UTC
from . import blobs
from .errors import Damaged
from .ids import id_prefix
from .manifest import (
    ANNOUNCED,
    FULL,
    PARTIAL,
    UNPUBLISHED,
    Manifest,
    delete_manifest,
    list_manifests,
    read_manifest,
)
from .published import Published
from .store import Store

# How long a file stays after it stopped being named.
GRACE = timedelta(hours=1)
# Files that no manifest names may be a running build's, until it is this old.
LONGEST_BUILD = timedelta(hours=24)


def clean_up(store: Store) -> None:
    now = datetime.now(UTC)
    stored = store.list(blobs.FOLDER)  # First, so a file is never judged without its manifest.
    manifests, unreadable = _read_all(store)
    builds = [each for each in manifests if each.kind != ANNOUNCED]
    # What was published a grace period ago, and all that has been since, must stay.
    then = Published([each for each in builds if each.finished <= now - GRACE])
    recent = [each for each in builds if each.finished > now - GRACE]
    if conf.indexnow_key:
        recent += [each for each in manifests if each.kind == ANNOUNCED][-1:]
    kept = {each.name for each in (*then.manifests[:1], *then.sources.values(), *recent)}
    needed = _stored_names(recent) | {file.blob.stored for file in then.files.values()}
    if not then.manifests:
        # Partial manifests with no readable base: leave them until a full build has replaced it.
        kept |= {each.name for each in builds}
        needed |= _stored_names(builds)

    base_id = then.manifests[0].id if then.manifests else ""
    if any(build_id > base_id for build_id in unreadable.values()):
        return  # It may be half written, or a newer version's, and name any file.
    for name in [*unreadable, *(each.name for each in manifests if each.name not in kept)]:
        delete_manifest(store, name)

    once_named = _stored_names(manifests)
    ended = {each.id for each in builds if each.finished <= now - GRACE}
    abandoned = id_prefix(now - LONGEST_BUILD - GRACE)
    for name in stored:
        build_id = blobs.build_of(name)
        if build_id and name not in needed:
            if name in once_named or build_id in ended or build_id < abandoned:
                store.delete(f"{blobs.FOLDER}/{name}")


def discard(store: Store, build_id: str, keep: Collection[str] = ()) -> None:
    """Delete the files that one build wrote and did not publish."""
    for name in store.list(blobs.FOLDER):
        if blobs.build_of(name) == build_id and name not in keep:
            store.delete(f"{blobs.FOLDER}/{name}")


def _read_all(store: Store) -> tuple[list[Manifest], dict[str, str]]:
    manifests, unreadable = [], {}
    for name, build_id, kind in list_manifests(store):
        try:
            if kind in (FULL, PARTIAL, UNPUBLISHED, ANNOUNCED):
                manifests.append(read_manifest(store, name))
        except Damaged:
            unreadable[name] = build_id
    return manifests, unreadable


def _stored_names(manifests: Iterable[Manifest]) -> set[str]:
    return {file.blob.stored for manifest in manifests for file in manifest.files}
