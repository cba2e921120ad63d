"""Tells search engines what a build changed."""

from django.conf import settings

from ..conf import conf, under_test
from ..publishing.report import SiteReport
from ..publishing.store import Store


def notify_engines(store: Store, report: SiteReport, send: bool) -> None:
    key = conf.indexnow_key
    if not key and not conf.ping_urls:
        return
    if store.site.is_localhost or settings.DEBUG or under_test():
        report.notes.append("Search engines are not told of a localhost site, DEBUG or tests.")
        return
    # Imported here, so that a default build does not even load an HTTP client.
    from .indexnow import announce
    from .ping import ping

    if key:
        announce(store, key, report, send)
    if send and report.changed:
        ping(report)
