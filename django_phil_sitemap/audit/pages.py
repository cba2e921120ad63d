"""What a fetched page tells a crawler: whether to index it, and where else to go."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from ..protocol.addresses import canonical
from ..protocol.errors import InvalidSitemap
from .crawler import Crawler

_CANONICAL_HEADER = re.compile(r'<([^>]*)>[^,]*;\s*rel="?canonical', re.IGNORECASE)
_ROBOTS = ("robots", "googlebot", "bingbot")
# These directives take a value. Any other word before a colon is the name of a crawler.
_VALUED = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


class FetchedPage:
    def __init__(self, crawler: Crawler, address: str) -> None:
        self.address = address
        self.answer = crawler.get(address, "html")
        headers = self.answer.headers
        self.is_html = "html" in headers.get("Content-Type", "")
        self._tags = _Tags()
        self._tags.feed(self.answer.text)
        directives = [headers.get("X-Robots-Tag", ""), *self._tags.robots]
        self.is_noindex = any(map(_forbids_indexing, directives))
        hrefs = [*self._tags.canonicals, *_CANONICAL_HEADER.findall(headers.get("Link", ""))]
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
