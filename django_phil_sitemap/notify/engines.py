"""Decides which search engines are told of a build or a refresh."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

from django.conf import settings

from ..conf import conf, under_test
from ..report import SiteReport
from ..storage.published import Published
from ..storage.store import Store

# A default build does not even load an HTTP client.
lazy from . import indexnow
lazy from .http import NotDelivered, send


def notify_engines(
    store: Store,
    report: SiteReport,
    before: Published,
    may_send: bool,
    live_pages: Callable[[], list[str]] | None = None,
) -> None:
    """Only a refresh has `live_pages`, which finds its rows' pages in live sections."""
    key = conf.indexnow_key
    if not key and not conf.ping_urls:
        return
    if store.site.is_localhost or settings.DEBUG or under_test():
        report.notes.append("Search engines are not told of a localhost site, DEBUG or tests.")
        return
    if key:
        if before.exists or not live_pages:
            indexnow.queue_changes(store, report, before, is_refresh=bool(live_pages))
        if live_pages:
            store = indexnow.queue_live_pages(store, live_pages())
        if may_send:
            indexnow.deliver(store, key, report)
    if may_send and report.changed and not live_pages:
        _ping(report)


def _ping(report: SiteReport) -> None:
    """The old way: tells each endpoint that the index has changed."""
    for endpoint in conf.ping_urls:
        parts = urlsplit(endpoint)
        query = "&".join(filter(None, [parts.query, urlencode({"sitemap": report.index_url})]))
        try:
            send(parts._replace(query=query).geturl())
        except NotDelivered as error:
            report.warnings.append(f"The ping to {parts.hostname} failed: {error}.")
        else:
            report.notes.append(f"Pinged {parts.hostname}.")
