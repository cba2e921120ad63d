"""Tells search engines what a build changed."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

from django.conf import settings

from ..conf import conf, under_test
from ..storage.published import Published
from ..storage.report import SiteReport
from ..storage.store import Store

# Of a refresh: what was published before it, and how to find its pages in live sections.
Refreshed = tuple[Published, Callable[[], list[str]]]


def notify_engines(
    store: Store, report: SiteReport, send: bool, refreshed: Refreshed | None = None
) -> None:
    key = conf.indexnow_key
    if not key and not conf.ping_urls:
        return
    if store.site.is_localhost or settings.DEBUG or under_test():
        report.notes.append("Search engines are not told of a localhost site, DEBUG or tests.")
        return
    # Imported here, so that a default build does not even load an HTTP client.
    from . import indexnow

    if key:
        if refreshed:
            before, live_pages = refreshed
            store = indexnow.queue_refresh(store, report, before, live_pages())
        else:
            indexnow.queue_build(store, report)
        if send:
            indexnow.deliver(store, key, report)
    if send and report.changed and not refreshed:
        _ping(report)


def _ping(report: SiteReport) -> None:
    """The old way: tells each endpoint that the index has changed."""
    from .http import NotDelivered, send

    for endpoint in conf.ping_urls:
        parts = urlsplit(endpoint)
        query = "&".join(filter(None, [parts.query, urlencode({"sitemap": report.index_url})]))
        try:
            send(parts._replace(query=query).geturl())
        except NotDelivered as error:
            report.warnings.append(f"The ping to {parts.hostname} failed: {error}.")
        else:
            report.notes.append(f"Pinged {parts.hostname}.")
