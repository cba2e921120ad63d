"""The old way: tells each endpoint that the index has changed."""

from urllib.parse import urlencode, urlsplit

from ..conf import conf
from ..publishing.report import SiteReport
from .http import NotDelivered, send


def ping(report: SiteReport) -> None:
    for endpoint in conf.ping_urls:
        parts = urlsplit(endpoint)
        query = "&".join(filter(None, [parts.query, urlencode({"sitemap": report.index_url})]))
        try:
            send(parts._replace(query=query).geturl())
        except NotDelivered as error:
            report.warnings.append(f"The ping to {parts.hostname} failed: {error}.")
        else:
            report.notes.append(f"Pinged {parts.hostname}.")
