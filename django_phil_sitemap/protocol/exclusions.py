"""Leaves out the addresses that match some patterns, as robots.txt's rules match (RFC 9309)."""

import re
import string
from collections.abc import Iterable

from .addresses import encode_after_host
from .pages import Url, changed_url
from .parsing import read_alternates, without_alternates
from .writer import Entries

_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
# These mean the same whether they are escaped or not. A pattern escapes the last two to name them.
_PLAIN = frozenset(string.ascii_letters + string.digits + "-._~'*$")


class Exclusions:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = {pattern: re.compile(_regex(pattern)) for pattern in patterns if pattern}
        any_of_them = "|".join(regex.pattern for regex in self._patterns.values())
        self._any = re.compile(any_of_them or "(?!)")

    def pattern_for(self, address: str) -> str | None:
        """The first pattern that excludes a canonical address."""
        path = _path(address)
        return next((text for text, regex in self._patterns.items() if regex.match(path)), None)

    def apply(self, entries: Entries) -> Entries:
        """The pages that are not excluded, less their alternates that are."""
        if not self._patterns:
            return entries
        kept = entries.only([n for n, loc in enumerate(entries.locs) if not self._excludes(loc)])
        hrefs = {href for _, href in read_alternates("".join(kept.entries))}
        excluded = set(filter(self._excludes, hrefs))
        if not excluded:
            return kept

        def relinked(url: Url) -> Url:
            links = tuple(each for each in url.alternates if each.href not in excluded)
            return changed_url(url, alternates=links)

        return kept._replace(
            entries=[without_alternates(entry, excluded) for entry in kept.entries],
            urls=lambda: list(map(relinked, kept.urls())),
        )

    def _excludes(self, address: str) -> bool:
        return bool(self._any.match(_path(address)))


def _regex(pattern: str) -> str:
    if not pattern.startswith(("/", "*")):
        pattern = f"/{pattern}"
    parts = _normal_parts(encode_after_host(pattern.removesuffix("$")))
    return ".*".join(map(re.escape, parts)) + (r"\Z" if pattern.endswith("$") else "")


def _normal_parts(pattern: str) -> list[str]:
    return [_normal(part) for part in re.split(r"\*+", pattern)]


def _path(address: str) -> str:
    """The path and the query."""
    return _normal(address[address.index("/", len("https://")) :])


def _normal(text: str) -> str:
    return _ESCAPE.sub(_normal_escape, text) if "%" in text else text


def _normal_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    return character if character in _PLAIN else match[0].upper()
