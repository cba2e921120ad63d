"""IndexNow: sends the pages that changed since the last build that was announced.

That build is kept as a manifest of its own kind, which also keeps its files from clean-up.
"""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

from ..conf import conf
from ..protocol.times import UTC
from ..publishing.errors import Damaged
from ..publishing.ids import new_id
from ..publishing.manifest import ANNOUNCED, Manifest, list_manifests, read_manifest, write_manifest
from ..publishing.published import read_published
from ..publishing.report import SiteReport
from ..publishing.store import Store
from ..sites.site import Site
from .changes import changed_pages
from .http import NotDelivered, send

BATCH = 10_000
_HINTS = {
    "HTTP 403": " The key is not verified: check that the site serves its key file.",
    "HTTP 422": " The pages are not on the host that serves the key file.",
}


def announce(store: Store, key: str, report: SiteReport, deliver: bool) -> None:
    last = _last_announced(store, report)
    published = read_published(store)
    files = list(published.files.values())
    if last is None:
        report.notes.append("IndexNow: nothing is sent for a first build. Changes will be.")
    elif not deliver or [file.blob for file in files] == [file.blob for file in last.files]:
        return
    else:
        before = [file for file in last.files if file.section not in published.live]
        sent = 0
        try:
            with closing(changed_pages(store, before, files, BATCH, report.warnings)) as batches:
                for urls in batches:
                    send(conf.indexnow_endpoint, _body(store.site, key, urls))
                    sent += len(urls)
        except (NotDelivered, sqlite3.Error) as error:
            hint = _HINTS.get(str(error), "")
            report.warnings.append(f"IndexNow failed: {error}.{hint} The next build sends again.")
            return
        report.notes.append(f"IndexNow: sent {sent:,} changed page{'s' * (sent != 1)}.")
    now = datetime.now(UTC)
    record_id = new_id(now, after=last.id if last else None)
    write_manifest(store, Manifest(record_id, ANNOUNCED, now, [], [], files))


def _last_announced(store: Store, report: SiteReport) -> Manifest | None:
    for name, _, kind in reversed(list_manifests(store)):
        try:
            if kind == ANNOUNCED:
                return read_manifest(store, name)
        except Damaged as error:
            report.warnings.append(str(error))
    return None


def _body(site: Site, key: str, urls: list[str]) -> bytes:
    body = {"host": site.host, "key": key, "urlList": urls}
    if site.directory != f"{site.scheme}://{site.host}/":
        body["keyLocation"] = f"{site.directory}{key}.txt"
    return json.dumps(body).encode()
