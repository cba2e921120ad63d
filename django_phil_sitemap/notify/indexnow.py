"""IndexNow: puts the pages that changed in the outbox, and sends what is there.

An `announced` manifest has the files as the outbox last heard of them, and keeps them from
clean-up. A new one is written before the comparison and the old ones are deleted after it, so
whatever overlaps or fails, no change is missed.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime

from django.core.files.storage import InMemoryStorage

from ..conf import conf
from ..protocol.values import UTC
from ..sites.site import Site
from ..storage.blobs import is_older, new_id
from ..storage.manifest import (
    ANNOUNCED,
    Manifest,
    PublishedFile,
    delete_manifest,
    list_manifests,
    read_manifest,
    write_manifest,
)
from ..storage.published import WRITING, Published, read_published
from ..storage.report import SiteReport
from ..storage.store import Damaged, StorageFault, Store
from .http import NotDelivered, send
from .outbox import Changes, Outbox

BATCH = 10_000
_HINTS = {
    "HTTP 403": " The key is not verified: check that the site serves its key file.",
    "HTTP 422": " The pages are not on the host that serves the key file.",
}


class _Overtaken(Exception):
    """Another process has replaced what was being compared."""


def queue_build(store: Store, report: SiteReport) -> None:
    _queue(store, report, None)


def queue_refresh(
    store: Store, report: SiteReport, before: Published, live_pages: Sequence[str]
) -> Store:
    """Returns the store that has the outbox."""
    if before.exists:
        _queue(store, report, before, live_pages)
    elif live_pages:
        try:
            _fill_outbox(store, live_pages)
        except StorageFault:
            # A live site need not be able to write, but then nothing is kept for a second try.
            store = Store(store.site, InMemoryStorage())
            _fill_outbox(store, live_pages)
    return store


def deliver(store: Store, key: str, report: SiteReport) -> None:
    outbox, sent, state, detail = Outbox(store), 0, "sent", ""
    try:
        for name in outbox.batches():
            if pages := outbox.read(name):
                if send(conf.indexnow_endpoint, _body(store.site, key, pages)) == 202:
                    state = "pending"
                sent += len(pages)
                outbox.delete(name)
    except NotDelivered as error:
        state, detail = "failed", f"{error}.{_HINTS.get(str(error), '')}"
        left = sum(outbox.batches().values())
        report.warnings.append(f"IndexNow failed: {detail} {left:,} left for the next build.")
    if sent:
        pending = ", pending until it has verified the key" * (state == "pending")
        report.notes.append(f"IndexNow: sent {sent:,} changed page{'s' * (sent != 1)}{pending}.")
    if sent or detail:
        outbox.record(sent, state, detail)


def _queue(
    store: Store, report: SiteReport, before: Published | None, live_pages: Sequence[str] = ()
) -> None:
    """`before` is what was published before a refresh, and None for a build."""
    while True:
        with suppress(_Overtaken):
            return _queue_changes(store, report, before, live_pages)


def _queue_changes(
    store: Store, report: SiteReport, before: Published | None, live_pages: Sequence[str]
) -> None:
    earlier, faults = _announced(store)
    published = read_published(store, before)
    files = list(published.files.values())
    states = [each.files for each in earlier] or ([list(before.files.values())] if before else [])
    if not states:
        report.notes.append("IndexNow: nothing is sent for a first build. Changes will be.")
    record = Manifest(new_id(), ANNOUNCED, datetime.now(UTC), files=files)
    is_new = published.exists and [each.files for each in earlier] != [files]
    if is_new:
        write_manifest(store, record)
    try:
        # A section that has become live has not lost its pages.
        built = [[file for file in each if file.section not in published.live] for each in states]
        pairs = [(each, files) for each in built] if is_new else []
        lost = _fill_outbox(store, live_pages, pairs, earlier, merge_all=before is None)
    except (StorageFault, _Overtaken) as error:
        if is_new:
            delete_manifest(store, record.name)
        if isinstance(error, Damaged) and read_published(store).files != published.files:
            raise _Overtaken from error
        raise
    faults += [f"{fault} IndexNow is sent its pages as if they were new." for fault in lost]
    report.warnings += faults
    for each in earlier if is_new else ():
        delete_manifest(store, each.name)


def _fill_outbox(
    store: Store,
    pages: Sequence[str],
    pairs: Sequence[tuple[list[PublishedFile], list[PublishedFile]]] = (),
    earlier: Sequence[Manifest] = (),
    merge_all: bool = False,
) -> list[Damaged]:
    """Merges what is new with what waits, so that an endpoint that is down fills no disk."""
    if not pages and not pairs:
        return []
    outbox = Outbox(store)
    merged = []
    try:
        with closing(Changes()) as changes:
            for name, size in outbox.batches().items():
                if (merge_all or size < BATCH) and (waiting := outbox.read(name)):
                    changes.add(waiting)
                    merged.append(name)
            changes.add(pages)
            lost = [fault for pair in pairs for fault in changes.compare(store, *pair)]
            if lost and not {each.name for each in earlier} <= set(_names(store)):
                raise _Overtaken
            outbox.add(changes.batches(BATCH))
    except sqlite3.Error as error:
        raise StorageFault(f"There is no room to compare the builds: {error}.") from error
    for name in merged:
        outbox.delete(name)
    return lost


def _announced(store: Store) -> tuple[list[Manifest], list[str]]:
    manifests, faults = [], []
    for name in _names(store):
        try:
            manifests.append(read_manifest(store, name))
        except Damaged as error:
            if name not in _names(store):
                raise _Overtaken from error
            if is_older(name, WRITING):
                faults.append(str(error))
    return manifests, faults


def _names(store: Store) -> list[str]:
    return [name for name, _, kind in list_manifests(store) if kind == ANNOUNCED]


def _body(site: Site, key: str, urls: list[str]) -> bytes:
    body = {"host": site.host, "key": key, "urlList": urls}
    if site.directory != f"{site.scheme}://{site.host}/":
        body["keyLocation"] = f"{site.directory}{key}.txt"
    return json.dumps(body).encode()
