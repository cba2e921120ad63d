"""How a build begins and ends in the storage."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ..protocol.values import UTC
from . import cleanup
from .blobs import FOLDER, build_of, is_older, new_id
from .manifest import (
    FULL,
    REFRESHED,
    RUNNING,
    UNPUBLISHED,
    Manifest,
    delete_manifest,
    list_manifests,
    read_manifest,
    write_manifest,
)
from .published import Published, read_published, show_at_once
from .report import BuildError
from .store import Damaged, StorageFault, Store


def survey(store: Store) -> tuple[list[str], Published]:
    """The ids of the running builds, then what is published. A build that ends is in one."""
    return _running(store), read_published(store)


def mark(store: Store, build_id: str, earlier: Published) -> None:
    """Say that a build is running. Clean-up then spares its files, and those it may reuse."""
    files = [file for each in earlier.sections.values() for file in each]
    write_manifest(store, Manifest(build_id, RUNNING, _now(), [], sorted(earlier.live), files))


def marked(store: Store, build_id: str) -> Published:
    """What was published when a running build began."""
    check_running(store, build_id)
    manifest = read_manifest(store, Manifest(build_id, RUNNING, _now()).name)
    return Published([replace(manifest, kind=FULL)])


def check_running(store: Store, build_id: str) -> None:
    if is_older(build_id, cleanup.LONGEST_BUILD):
        raise BuildError("The build took over a day, so its first files may have been deleted.")
    if build_id not in _running(store):
        raise BuildError(
            f"The build's record is no longer listed in {store.describe()}. One of its jobs has "
            "failed, or the folder was emptied, or the storage cannot list it."
        )


def check_stored(store: Store, build_id: str, names: set[str]) -> None:
    """Each file was read back when it was made. This makes sure that all are still there."""
    if missing := names.difference(store.list(FOLDER)):
        raise Damaged(f"The build's file {min(missing)} is missing from {store.describe()}.")
    # A power cut must not keep a manifest and lose a file that it names.
    store.sync(f"{FOLDER}/{name}" for name in names if build_of(name) == build_id)
    check_running(store, build_id)


def is_published(store: Store, build_id: str) -> bool:
    return any(each == build_id for _, each, _ in list_manifests(store))


def publish(store: Store, manifest: Manifest, earlier: Published | None = None) -> Published:
    """Write a manifest and read it back as the views will. Returns what is then published."""
    try:
        write_manifest(store, replace(manifest, finished=_now()))
        published = read_published(store, earlier)
        if manifest.id not in [each.id for each in published.manifests + published.refreshes]:
            _check_overtaken(store, manifest, published)
    except StorageFault as fault:
        # Take back whatever arrived, unless the name was already a twin's of this step.
        if not isinstance(fault.__cause__, FileExistsError):
            with suppress(StorageFault):
                delete_manifest(store, manifest.name)
        raise
    finally:
        show_at_once(store.site)
    return published


def unpublish(store: Store) -> bool:
    """Return a site to live rendering. Returns whether it had a build."""
    running, published = survey(store)
    found = published.exists or bool(published.faults)
    if found:
        # A manifest of its own, so that it is atomic and running builds keep their files.
        publish(store, Manifest(new_id(max([published.newest_id, *running])), UNPUBLISHED, _now()))
    cleanup.clean_up(store)
    return found


def withdraw(store: Store, build_id: str, keep_files: bool) -> None:
    """End a build that failed."""
    if not is_published(store, build_id):
        for name in () if keep_files else store.list(FOLDER):
            if build_of(name) == build_id:
                store.delete(f"{FOLDER}/{name}")
        cleanup.unmark(store, build_id)


def _check_overtaken(store: Store, manifest: Manifest, published: Published) -> None:
    """A manifest that readers do not take must have given way to a newer one."""
    if any(manifest.name in each.absorbs for each in published.refreshes):
        return
    listed = is_published(store, manifest.id)
    if listed:
        read_manifest(store, manifest.name)
    # A refresh that was held up may have been absorbed and cleaned up since.
    if published.newest_id <= manifest.id or not (listed or manifest.kind == REFRESHED):
        raise Damaged(f"The manifest {manifest.name} was written, but the views cannot find it.")


def _running(store: Store) -> list[str]:
    return [build_id for _, build_id, _ in list_manifests(store, RUNNING)]


def _now() -> datetime:
    return datetime.now(UTC)
