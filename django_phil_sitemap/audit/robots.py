"""Reads a site's robots.txt."""

import re
from contextlib import suppress
from http import HTTPStatus
from importlib.util import find_spec
from typing import Any
from urllib.parse import urljoin

from ..protocol.errors import InvalidSitemap
from .crawler import Crawler
from .findings import Audit

_SITEMAP_LINE = re.compile(r"^\s*sitemap\s*:\s*(https?:\S+)", re.IGNORECASE | re.MULTILINE)
_A_RULE = re.compile(r"^\s*disallow\s*:[ \t]*[^\s#]", re.IGNORECASE | re.MULTILINE)
_MOST_REDIRECTS = 5  # RFC 9309, section 2.3.1.2.


class Robots:
    """What a site's robots.txt forbids Google to fetch. Its own faults go to the audit."""

    def __init__(self, audit: Audit, crawler: Crawler) -> None:
        self.is_known = True
        self._rules: Any = None
        site, text = crawler.site, self._fetch(audit, crawler)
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

    def _fetch(self, audit: Audit, crawler: Crawler) -> str:
        root = f"{crawler.site.origin}/"
        address = f"{root}robots.txt"
        for _ in range(_MOST_REDIRECTS + 1):
            answer = crawler.get(address)
            if answer.is_ok:
                return answer.text.removeprefix("\ufeff")
            if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR or answer.error:
                self.is_known = False
                audit.add("robots-error", f"{address} ({answer.outcome})")
            address = urljoin(address, answer.redirect)
            if not answer.redirect or not address.startswith(root):
                break
        return ""
