"""Reads an address as people paste it, and finds it and its near misses in rendered files."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from django.conf import settings

from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.parsing import read_batches, read_locs
from ..sites.site import Site

_WRAPPERS = ('""', "''", "<>", "()", "``", "\u201c\u201d")
_ABSOLUTE = re.compile(r"(https?:|(?=//))[/\\]*(?:[^/\\?#]*@)?([^/\\?#]*)(.*)", re.I | re.S).match
_BARE_HOST = re.compile(r"((?:[\w-]+\.)+[\w-]+|localhost)(:[0-9]+)?(?=/|\?|#|$)", re.I).match
_END = r"(?=/|\?|$)"
_NEAR_MISSES = 5


def read_pasted(text: str, sites: list[Site]) -> tuple[Site, str, str]:
    """The site that the text is about, the address on it, and the text's origin if it differs."""
    origin, rest = split_pasted(text, sites)
    if not origin:
        return sites[0], sites[0].address(rest).partition("#")[0], ""

    def closeness(site: Site) -> tuple[bool, bool, bool, int]:
        under = f"{rest}/".startswith(site.prefix)
        same_host = _host(origin) == _host(site.origin)
        return _is_origin(origin, site), same_host, under, len(site.prefix) * (same_host and under)

    site = max(sites, key=closeness)
    address = site.address(site.origin + rest).partition("#")[0]
    return site, address, "" if _is_origin(origin, site) else origin.removeprefix("//")


def split_pasted(text: str, sites: list[Site]) -> tuple[str, str]:
    """The origin, which is empty for a path and starts with // if it has no scheme; the rest."""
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


class Search:
    """Looks through files for one address, and remembers the pages that nearly have it."""

    def __init__(self, site: Site, address: str) -> None:
        self.address = address
        # Each near miss, with what sets it apart.
        self.near: dict[str, list[str]] = {}
        self._origin = site.origin
        languages = "|".join(re.escape(code) for code, _ in settings.LANGUAGES)
        self._folds: dict[str, Callable[[str], str]] = {
            "base path": partial(re.compile(rf"^{re.escape(site.prefix[:-1])}{_END}").sub, ""),
            "query": lambda path: path.partition("?")[0],
            "language prefix": partial(re.compile(rf"(?i)^/(?:{languages}){_END}").sub, ""),
            "trailing slash": partial(re.compile(r"/+(?=\?|$)").sub, ""),
            "percent-encoding": partial(unquote, errors="surrogateescape"),
            "case": str.lower,
        }
        # Folding every page would take several times as long as reading it.
        core = "".join(map(_any_spelling, self._folded(address)))
        path = rf"(?i:(?:/[a-z]{{2,3}}(?:-[a-z0-9]+)*)?{core})/*(?:\?.*)?"
        self._alike = re.compile(rf"\n({re.escape(site.base_url)}{path})(?=\n)")

    def entry_in(self, xml: bytes) -> tuple[str | None, list[str]]:
        """The address's entry if the file has it, and a few of the file's pages."""
        locs = "\n" + read_locs(xml)
        for found in self._alike.finditer(locs):
            if len(self.near) == _NEAR_MISSES:
                break
            if found[1] != self.address and (differences := self._differences(found[1])):
                self.near[found[1]] = differences
        examples = locs.split("\n", 11)[1:-1]
        for entries in read_batches(xml) if f"\n{self.address}\n" in locs else ():
            if self.address in entries.locs:
                return entries.entries[entries.locs.index(self.address)].strip(), examples
        return None, examples

    def _differences(self, other: str) -> list[str]:
        if self._folded(other) != self._folded(self.address):
            return []
        needed = [n for n in self._folds if self._folded(other, n) != self._folded(self.address, n)]
        if "case" in needed:  # The case of an escaped letter shows only once it is unescaped.
            return [name for name in needed if name != "percent-encoding"]
        return needed or ["percent-encoding"]  # Escapes that differ only in case.

    def _folded(self, address: str, but: str = "") -> str:
        path = address.removeprefix(self._origin)
        for name, fold in self._folds.items():
            path = path if name == but else fold(path)
        return path


def _any_spelling(character: str) -> str:
    forms = {character, character.upper()}
    escapes = ("%" + form.encode(errors="surrogateescape").hex("%") for form in forms)
    plain = [re.escape(character)] * character.isascii()
    return f"(?:{'|'.join([*plain, *escapes])})"
