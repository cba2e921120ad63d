"""Reads an address as people paste it."""

import re
from contextlib import suppress

from ..protocol.errors import InvalidSitemap, invalid
from ..sites.site import Site

_WRAPPERS = ('""', "''", "<>", "()", "``", "\u201c\u201d")
_ABSOLUTE = re.compile(r"(https?:|(?=//))[/\\]*(?:[^/\\?#]*@)?([^/\\?#]*)(.*)", re.I | re.S).match
_BARE_HOST = re.compile(r"((?:[\w-]+\.)+[\w-]+|localhost)(:[0-9]+)?(?=/|\?|#|$)", re.I).match


def read_pasted(text: str, sites: list[Site]) -> tuple[Site, str]:
    """The site that is nearest to the text, and the address, which may be on another host."""
    origin, rest = split_pasted(text, sites)
    if not origin:
        return sites[0], sites[0].address(rest).partition("#")[0]

    def closeness(site: Site) -> tuple[bool, bool, bool, int]:
        is_under = f"{rest}/".startswith(site.prefix)
        same_host = _host(origin) == _host(site.origin)
        depth = len(site.prefix) if same_host and is_under else 0
        return _is_origin(origin, site), same_host, is_under, depth

    site = max(sites, key=closeness)
    address = site.address(site.origin + rest).partition("#")[0]
    if _is_origin(origin, site):
        return site, address
    return site, origin.removeprefix("//") + address.removeprefix(site.origin)


def split_pasted(text: str, sites: list[Site]) -> tuple[str, str]:
    """The origin and the rest. A path has no origin, and one with no scheme starts with //."""
    pasted, text = text, text.strip().strip("\ufeff\u200b")
    text = text.removeprefix("<loc>").removesuffix("</loc>").replace("&amp;", "&")
    while len(text) > 1 and text[0] + text[-1] in _WRAPPERS:
        text = text[1:-1].strip()
    if not text:
        raise invalid("address", pasted, "it is empty")
    # Without a scheme, "example.org/a" has a host and "about.html" has none.
    if (bare := _BARE_HOST(text)) and (
        "/" in text or bare[2] or _host(f"//{bare[1]}") in [_host(site.origin) for site in sites]
    ):
        text = f"//{text}"
    found = _ABSOLUTE(text)
    return (f"{found[1].lower()}//{found[2]}", found[3]) if found else ("", text)


def _is_origin(origin: str, site: Site) -> bool:
    with suppress(InvalidSitemap):
        return site.address(origin) == site.origin + "/"
    return False


def _host(origin: str) -> str:
    return origin.partition("//")[2].partition(":")[0].lower().removeprefix("www.")
