"""IndexNow: puts the pages that changed in the outbox, and sends what is there.

A new record of what was announced is written before the comparison, and the old ones are deleted
after it. So whatever overlaps or fails, no change is missed.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from itertools import chain

from django.core.files.storage import InMemoryStorage

from ..conf import conf
from ..report import SiteReport
from ..sites.site import Site
from ..storage import announced
from ..storage.blobs import read_xml
from ..storage.comparison import differences
from ..storage.published import Published, read_published
from ..storage.store import Damaged, StorageFault, Store
from .http import NotDelivered, send
from .outbox import Addresses, Outbox

BATCH = 10_000
_HINTS = {
    "HTTP 403": " The key is not verified: check that the site serves its key file.",
    "HTTP 422": " The pages are not on the host that serves the key file.",
}


class _Overtaken(Exception):
    """Another process has replaced what was being compared."""


def queue_changes(store: Store, report: SiteReport, before: Published, is_refresh: bool) -> None:
    """`before` is what was published when the build or the refresh was about to publish."""
    while True:
        with suppress(_Overtaken):
            return _queue_changes(store, report, before, is_refresh)


def queue_live_pages(store: Store, pages: Sequence[str]) -> Store:
    """Returns the store that has the outbox."""
    try:
        _fill_outbox(store, pages)
    except StorageFault:
        # A live site need not be able to write, but then nothing is kept for a second try.
        store = Store(store.site, InMemoryStorage())
        _fill_outbox(store, pages)
    return store


def deliver(store: Store, key: str, report: SiteReport) -> None:
    outbox, sent, state, detail = Outbox(store), 0, "sent", ""
    try:
        for name in outbox.batches():
            if pages := outbox.read(name):
                status = send(conf.indexnow_endpoint, _body(store.site, key, pages))
                if status == HTTPStatus.ACCEPTED:
                    state = "pending"
                sent += len(pages)
                outbox.delete(name)
    except NotDelivered as error:
        state, detail = "failed", f"{error}.{_HINTS.get(str(error), '')}"
        left = sum(outbox.batches().values())
        report.warnings.append(f"IndexNow failed: {detail} {left:,} left for the next build.")
    if sent:
        pages_sent = "1 changed page" if sent == 1 else f"{sent:,} changed pages"
        pending = ", pending until it has verified the key" if state == "pending" else ""
        report.notes.append(f"IndexNow: sent {pages_sent}{pending}.")
    if sent or detail:
        outbox.record(sent, state, detail)


def _queue_changes(store: Store, report: SiteReport, before: Published, is_refresh: bool) -> None:
    earlier = announced.read_all(store)
    report.warnings += announced.delete_damaged(store, earlier)
    published = read_published(store, before)
    files = published.blobs()
    if not published.exists or list(earlier.values()) == [files]:
        return
    states = list(earlier.values())
    if not states and is_refresh:
        states = [before.blobs()]
    elif not states:
        report.notes.append("IndexNow: nothing is sent for a first build. Changes will be.")
    lost: list[Damaged] = []

    def changed_pages() -> Iterator[str]:
        for state in states:
            # A section that has become live has not lost its pages.
            old = [blob for section, blob in state if section not in published.live]
            new = [blob for _, blob in files]
            for _, address in differences(old, new, partial(read_xml, store), lost.append):
                yield address
        if lost and not earlier.keys() <= set(announced.names(store)):
            raise _Overtaken

    record = announced.write(store, files)
    try:
        _fill_outbox(store, changed_pages(), merges_all=not is_refresh)
    except (StorageFault, _Overtaken) as error:
        announced.delete(store, [record])
        if isinstance(error, Damaged) and read_published(store).files != published.files:
            raise _Overtaken from error
        raise
    report.warnings += [
        f"{fault} IndexNow is sent its pages as if they were new." for fault in lost
    ]
    announced.delete(store, earlier)


def _fill_outbox(store: Store, pages: Iterable[str], merges_all: bool = False) -> None:
    """Merges what is new with what waits, so that an endpoint that is down fills no disk."""
    pages = iter(pages)
    if (first := next(pages, None)) is None:
        return
    outbox, merged = Outbox(store), []
    try:
        with closing(Addresses()) as addresses:
            for name, size in outbox.batches().items():
                if (merges_all or size < BATCH) and (waiting := outbox.read(name)):
                    addresses.add(waiting)
                    merged.append(name)
            addresses.add(chain([first], pages))
            outbox.add(addresses.batches(BATCH))
    except sqlite3.Error as error:
        raise StorageFault(f"There is no room to queue the changes: {error}.") from error
    for name in merged:
        outbox.delete(name)


def _body(site: Site, key: str, urls: list[str]) -> bytes:
    body = {"host": site.host, "key": key, "urlList": urls}
    if site.directory != f"{site.scheme}://{site.host}/":
        body["keyLocation"] = f"{site.directory}{key}.txt"
    return json.dumps(body).encode()
