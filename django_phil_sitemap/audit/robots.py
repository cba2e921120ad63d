"""What the site's robots.txt says of the sitemap and its pages."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import urljoin

from ..protocol.rules import InvalidSitemap
from ..sites.site import Site
from .fetching import body_of, get
from .findings import Audit

_SITEMAP_LINE = re.compile(r"^\s*sitemap\s*:\s*(https?:\S+)", re.IGNORECASE | re.MULTILINE)
_A_RULE = re.compile(r"^\s*disallow\s*:[ \t]*[^\s#]", re.IGNORECASE | re.MULTILINE)


def read_robots(audit: Audit, site: Site) -> Callable[[str], bool] | None:
    """Check robots.txt. Returns what tells whether Google may fetch a page, if it has any rule."""
    text = _fetch(audit, site)
    named = []
    for address in _SITEMAP_LINE.findall(text):
        with suppress(InvalidSitemap):
            named.append(site.address(address).removesuffix(".gz"))
    if site.index_url not in named:
        audit.add("robots-line", f"Sitemap: {site.index_url}")
    if not _A_RULE.search(text):
        return None
    if not find_spec("protego"):
        audit.add("robots-unchecked", f"{site.origin}/robots.txt")
        return None
    from protego import Protego

    rules = Protego.parse(text)
    return lambda address: bool(rules.can_fetch(address, "Googlebot"))


def _fetch(audit: Audit, site: Site) -> str:
    address = f"{site.origin}/robots.txt"
    for _ in range(6):  # RFC 9309, section 2.3.1.2: five redirects.
        response = get(site, address)
        text = body_of(response)
        if response.status_code == 200:
            return text.removeprefix("\ufeff")
        if response.status_code >= 500:
            audit.add("robots-error", f"{address} ({response.status_code})")
        address = urljoin(address, response.get("Location", ""))
        if not response.has_header("Location") or not address.startswith(site.origin + "/"):
            break
    return ""
