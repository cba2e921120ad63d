"""Tells which listed addresses are nearly the one that was asked about, and how they differ."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from urllib.parse import unquote

from django.conf import settings
from django.utils.translation import gettext_noop

from ..sites.site import Site

_END = r"(?=/|\?|$)"
_ORIGIN = re.compile(r"^(?:https?://)?[^/]*")
_ENCODING, _CASE = gettext_noop("percent-encoding"), gettext_noop("letter case")


def path_of(address: str) -> str:
    return unquote(_ORIGIN.sub("", address).partition("?")[0])


class Likeness:
    def __init__(self, site: Site, address: str) -> None:
        self._address = address
        prefixes = [f"/{code}" for code, _ in settings.LANGUAGES]
        # Each of these removes one way in which two addresses can differ.
        self._folds: dict[str, Callable[[str], str]] = {
            gettext_noop("base path"): _remover(f"^{re.escape(site.prefix[:-1])}{_END}"),
            gettext_noop("query string"): _remover(r"\?.*"),
            gettext_noop("language prefix"): _remover(f"(?i)^({'|'.join(prefixes)}){_END}"),
            gettext_noop("trailing slash"): _remover(r"/+(?=\?|$)"),
            _ENCODING: partial(unquote, errors="surrogateescape"),
            _CASE: str.lower,
        }
        self._core = self._folded(address)
        start = unquote(site.base_url)
        self._spellings = {(start + each + self._core).lower() for each in ("", *prefixes)}

    def among(self, addresses: Iterable[str]) -> list[str]:
        """Those that are alike. Folding each would take several times as long as reading it."""
        return [
            each
            for each in addresses
            if unquote(each.partition("?")[0]).rstrip("/").lower() in self._spellings
            and self._folded(each) == self._core
        ]

    def differences(self, other: str) -> list[str]:
        """The names of the ways in which an address that is alike differs."""
        found = [n for n in self._folds if self._folded(other, n) != self._folded(self._address, n)]
        if _CASE in found and _ENCODING in found:
            found.remove(_ENCODING)  # An escaped letter shows its case only once it is unescaped.
        if _ORIGIN.findall(other) != _ORIGIN.findall(self._address):
            found.insert(0, gettext_noop("scheme or host"))
        return found or [_ENCODING]  # The escapes themselves differ in case.

    def _folded(self, address: str, but: str = "") -> str:
        path = _ORIGIN.sub("", address)
        for name, fold in self._folds.items():
            if name != but:
                path = fold(path)
        return path


def _remover(pattern: str) -> Callable[[str], str]:
    return partial(re.compile(pattern).sub, "")
