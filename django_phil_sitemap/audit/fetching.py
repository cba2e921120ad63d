"""Fetches a site's pages in this process, as an anonymous visitor. It opens no connection."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin

from django.test import Client

from ..protocol.addresses import canonical
from ..protocol.rules import InvalidSitemap
from ..sites.site import Site
from .findings import Audit

_CANONICAL_HEADER = re.compile(r'<([^>]*)>[^,]*;\s*rel="?canonical', re.IGNORECASE)
_ROBOTS = ("robots", "googlebot", "bingbot")
# Directives that take a value. Any other word before a colon is the name of a crawler.
_VALUED = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def get(site: Site, address: str) -> Any:
    path = address.removeprefix(site.origin)
    script = site.prefix[:-1] if path.startswith(site.prefix) else ""
    # A new client each time, so that no page's cookie reaches another.
    return Client(raise_request_exception=False).get(
        path.removeprefix(script),
        secure=site.scheme == "https",
        headers={"host": site.domain},
        SCRIPT_NAME=unquote(script),
    )


def body_of(response: Any) -> str:
    return str(response.getvalue().decode(response.charset, "replace"))


def check_status(audit: Audit, address: str, response: Any) -> bool:
    status = response.status_code
    if 300 <= status < 400:
        audit.add("redirect", f"{address} ({status} to {response.get('Location')})")
    elif status != 200:
        audit.add("status", f"{address} ({status})")
    return bool(status == 200)


def check_page(audit: Audit, site: Site, address: str) -> None:
    audit.fetched += 1
    response = get(site, address)
    text = body_of(response)
    if not check_status(audit, address, response):
        return
    head = _Head()
    if "html" in response.get("Content-Type", ""):
        head.feed(text)
    if any(map(_forbids_indexing, [response.get("X-Robots-Tag", ""), *head.robots])):
        audit.add("noindex", address)
    for href in [*head.canonicals, *_CANONICAL_HEADER.findall(response.get("Link", ""))]:
        target = href
        with suppress(ValueError, InvalidSitemap):
            target = canonical(urljoin(urljoin(address, head.base), href), allow_localhost=True)
        if _comparable(target) != _comparable(address):
            audit.add("canonical", f"{address} (names {target})")
            break


def _comparable(address: str) -> str:
    return unquote(address.partition("#")[0])


def _forbids_indexing(directives: str) -> bool:
    crawler = "robots"
    for directive in directives.lower().split(","):
        name, colon, rest = (part.strip() for part in directive.partition(":"))
        if colon and name not in _VALUED:
            crawler, name = name, rest
        if crawler in _ROBOTS and {"noindex", "none"} & set(name.split()):
            return True
    return False


class _Head(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.robots: list[str] = []
        self.canonicals: list[str] = []
        self.base = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").strip() for name, value in attrs}
        if tag == "meta" and values.get("name", "").lower() in _ROBOTS:
            self.robots.append(values.get("content", ""))
        elif tag == "link" and "canonical" in values.get("rel", "").lower().split():
            self.canonicals.append(values.get("href", ""))
        elif tag == "base":
            self.base = self.base or values.get("href", "")
