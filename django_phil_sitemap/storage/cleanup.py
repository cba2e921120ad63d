"""Deletes what no reader and no running build can still need. Never touches foreign files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from ..conf import conf
from ..protocol.values import UTC
from .blobs import FOLDER, ID, build_of, is_older, is_refresh
from .manifest import (
    ANNOUNCED,
    FULL,
    PARTIAL,
    REFRESHED,
    RUNNING,
    UNPUBLISHED,
    Manifest,
    delete_manifest,
    list_manifests,
    read_manifest,
)
from .published import Published, read_published
from .store import Damaged, Store

# How long a build's file stays after it stopped being named.
GRACE = timedelta(hours=1)
# A build that has not ended may still be running, until it is this old.
LONGEST_BUILD = timedelta(hours=24)
# Refreshes come too fast for a grace period, so only the files of the last few stay.
REFRESHES_KEPT = 16
_OWNER = re.compile(rf"({ID})\.").match


def clean_up(store: Store) -> None:
    # In the order in which a build leaves them, so a file is never judged without its manifest.
    stored = store.list(FOLDER)
    running = _running(store)
    listed = list_manifests(store)
    manifests, unreadable = _read_all(store, listed)
    builds = [each for each in manifests if each.kind != ANNOUNCED]
    # What was published a grace period ago, and all that has been since, must stay.
    horizon = datetime.now(UTC) - GRACE
    then = Published([each for each in builds if each.finished <= horizon])
    # Partial manifests with no readable base stay until a full build has replaced it.
    recent = [each for each in builds if each.finished > horizon or not then.manifests]
    recent += [each for each in manifests if each.kind == ANNOUNCED and conf.indexnow_key]
    refreshes, spent = _refreshes(store, listed, Published(builds))
    kept = {each.name for each in (*then.manifests[:1], *then.sources.values(), *recent)}
    needed = _stored_names([*recent, *refreshes, *filter(None, running.values())])
    needed.update(file.blob.stored for file in then.files.values())

    base_id = then.manifests[0].id if then.manifests else ""
    # Such a manifest may be half written, or a newer version's, and name any build's file.
    unsure = any(build_id > base_id for build_id in unreadable.values())
    if not unsure:
        spent += [*unreadable, *(each.name for each in manifests if each.name not in kept)]
    for name in spent:
        delete_manifest(store, name)

    once_named = _stored_names(manifests)
    ended = {each.id for each in builds if each.finished <= horizon}
    for name in stored:
        owner = build_of(name)
        if owner and owner not in running and name not in needed:
            # A build of the first release left no mark while it ran.
            over = name in once_named or owner in ended or owner < base_id or _abandoned(owner)
            if is_refresh(owner) or (over and not unsure):
                store.delete(f"{FOLDER}/{name}")


def refreshes_pile_up(published: Published) -> bool:
    return any(len(each.absorbs) >= 2 * REFRESHES_KEPT for each in published.refreshes)


def unmark(store: Store, build_id: str) -> None:
    """Delete all that says that a build is running."""
    for name in store.list(RUNNING):
        if name.startswith(build_id):
            store.delete(f"{RUNNING}/{name}")


def _abandoned(build_id: str) -> bool:
    return is_older(build_id, LONGEST_BUILD + GRACE)


def _running(store: Store) -> dict[str, Manifest | None]:
    """Each running build's id, and its mark, which names the files that it may reuse."""
    running: dict[str, Manifest | None] = {}
    for name in store.list(RUNNING):
        if (owner := _OWNER(name)) and _abandoned(owner[1]):
            store.delete(f"{RUNNING}/{name}")
        elif owner and name.endswith(f".{RUNNING}.json.gzip"):
            running[owner[1]] = None
            with suppress(Damaged):
                running[owner[1]] = read_manifest(store, name)
    return running


def _read_all(
    store: Store, listed: list[tuple[str, str, str]]
) -> tuple[list[Manifest], dict[str, str]]:
    manifests, unreadable = [], {}
    for name, build_id, kind in listed:
        try:
            if kind in (FULL, PARTIAL, UNPUBLISHED, ANNOUNCED):
                manifests.append(read_manifest(store, name))
        except Damaged:
            if kind != ANNOUNCED or is_older(build_id, GRACE):
                unreadable[name] = build_id
    return manifests, unreadable


def _refreshes(
    store: Store, listed: list[tuple[str, str, str]], built: Published
) -> tuple[list[Manifest], list[str]]:
    """The refresh manifests whose files stay, and the names of those that can go."""
    names = {name: build_id for name, build_id, kind in listed if kind == REFRESHED}
    if not names:
        return [], []
    published = read_published(store, built)
    kept = {each.name: each for each in published.refreshes}
    absorbed = {name for each in published.refreshes for name in each.absorbs}
    base_id = published.manifests[0].id if published.manifests else ""
    spent = []
    for place, name in enumerate(reversed(names)):
        old = is_older(names[name], GRACE)
        if name in kept:
            continue
        if place < REFRESHES_KEPT and not old:
            with suppress(Damaged):
                kept[name] = read_manifest(store, name)
        # One that is neither absorbed nor overtaken is damaged, or is being written.
        elif name in absorbed or names[name] < base_id or old:
            spent.append(name)
    return list(kept.values()), spent


def _stored_names(manifests: Iterable[Manifest]) -> set[str]:
    return {name for manifest in manifests for name in manifest.stored_names}
