"""Fetches a site's pages and robots.txt in this process, as an anonymous visitor."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urljoin

from django.core.signals import request_finished
from django.db import close_old_connections

from ..protocol.addresses import canonical
from ..protocol.errors import InvalidSitemap
from ..sites.site import Site
from .findings import Audit

_CANONICAL_HEADER = re.compile(r'<([^>]*)>[^,]*;\s*rel="?canonical', re.IGNORECASE)
_SITEMAP_LINE = re.compile(r"^\s*sitemap\s*:\s*(https?:\S+)", re.IGNORECASE | re.MULTILINE)
_A_RULE = re.compile(r"^\s*disallow\s*:[ \t]*[^\s#]", re.IGNORECASE | re.MULTILINE)
_ROBOTS = ("robots", "googlebot", "bingbot")
# Directives that take a value. Any other word before a colon is the name of a crawler.
_VALUED = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


class Page:
    """What an address answers. No connection is opened."""

    def __init__(self, site: Site, address: str, read: str = "html") -> None:
        """The body is read if its type contains `read`: a download or a stream may never end."""
        response = _get(site, address)
        self.address = address
        self.status: int = response.status_code
        self.error = f", {response.exc_info[0].__name__}" if response.exc_info else ""
        self.location: str = response.get("Location", "")
        self.is_html = "html" in response.get("Content-Type", "")
        self.text = _body(response, read in response.get("Content-Type", ""))
        self._tags = _Tags()
        self._tags.feed(self.text if self.is_html else "")
        directives = [response.get("X-Robots-Tag", ""), *self._tags.robots]
        self.is_noindex = any(map(_forbids_indexing, directives))
        hrefs = [*self._tags.canonicals, *_CANONICAL_HEADER.findall(response.get("Link", ""))]
        self.canonicals = [self.absolute(href) or href for href in hrefs]

    def other_canonical(self) -> str | None:
        own = _comparable(self.address)
        return next((each for each in self.canonicals if _comparable(each) != own), None)

    def links(self) -> Iterator[str]:
        return filter(None, map(self.absolute, self._tags.links))

    def absolute(self, href: str) -> str | None:
        with suppress(ValueError, InvalidSitemap):
            address = urljoin(urljoin(self.address, self._tags.base), href)
            return canonical(address, allow_localhost=True).partition("#")[0]
        return None

    def check_status(self, audit: Audit) -> bool:
        if 300 <= self.status < 400:
            audit.add("redirect", f"{self.address} ({self.status} to {self.location})")
        elif self.status != 200:
            audit.add("status", f"{self.address} ({self.status}{self.error})")
        return self.status == 200

    def check(self, audit: Audit) -> None:
        if self.check_status(audit):
            if self.is_noindex:
                audit.add("noindex", self.address)
            if target := self.other_canonical():
                audit.add("canonical", f"{self.address} (names {target})")


class Robots:
    """What a site's robots.txt forbids Google to fetch. Its own faults go to the audit."""

    def __init__(self, audit: Audit, site: Site) -> None:
        self.is_known = True
        self._rules: Any = None
        text = self._fetch(audit, site)
        named = []
        for address in _SITEMAP_LINE.findall(text):
            with suppress(InvalidSitemap):
                named.append(site.address(address).removesuffix(".gz"))
        if site.index_url not in named:
            audit.add("robots-line", f"Sitemap: {site.index_url}")
        if _A_RULE.search(text) and find_spec("protego"):
            from protego import Protego

            self._rules = Protego.parse(text)
        elif _A_RULE.search(text):
            self.is_known = False
            audit.add("robots-unchecked", f"{site.origin}/robots.txt")

    def forbids(self, address: str) -> bool:
        return self._rules is not None and not self._rules.can_fetch(address, "Googlebot")

    def _fetch(self, audit: Audit, site: Site) -> str:
        address = f"{site.origin}/robots.txt"
        for _ in range(6):  # RFC 9309, section 2.3.1.2: five redirects.
            page = Page(site, address, read="")
            if page.status == 200:
                return page.text.removeprefix("\ufeff")
            if page.status >= 500:
                self.is_known = False
                audit.add("robots-error", f"{address} ({page.status})")
            address = urljoin(address, page.location)
            if not page.location or not address.startswith(site.origin + "/"):
                break
        return ""


def _get(site: Site, address: str) -> Any:
    from django.test import Client

    path = address.removeprefix(site.origin)
    script = site.prefix[:-1] if path.startswith(site.prefix) else ""
    # A new client each time, so that no page's cookie reaches another.
    return Client(raise_request_exception=False).get(
        path.removeprefix(script),
        secure=site.scheme == "https",
        headers={"host": site.domain},
        SCRIPT_NAME=unquote(script),
    )


def _body(response: Any, wanted: bool) -> str:
    body: bytes = response.getvalue() if wanted else b""
    if not response.closed:
        # As the test client does: the database connection is ours, and stays open.
        request_finished.disconnect(close_old_connections)
        try:
            response.close()
        finally:
            request_finished.connect(close_old_connections)
    return body.decode(response.charset, "replace")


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


class _Tags(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.robots: list[str] = []
        self.canonicals: list[str] = []
        self.links: list[str] = []
        self.base = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").strip() for name, value in attrs}
        relations = values.get("rel", "").lower().split()
        if tag == "meta" and values.get("name", "").lower() in _ROBOTS:
            self.robots.append(values.get("content", ""))
        elif tag == "link" and "canonical" in relations:
            self.canonicals.append(values.get("href", ""))
        elif tag in ("a", "area") and "href" in values and "nofollow" not in relations:
            self.links.append(values["href"])
        elif tag == "base":
            self.base = self.base or values.get("href", "")
