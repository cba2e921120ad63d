"""A page's versions in several languages, and how they point at each other."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.conf import settings

from ..conf import conf
from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.values import check_hreflang, check_list, language_code
from ..sites.site import Site, default_language
from .log import RowLog

LanguageSetting = bool | Iterable[Any] | Mapping[str, str]
Links = list[tuple[str, Sequence[str]]]
_SUBTAGS = re.compile("[-@]")


def language_codes(languages: LanguageSetting) -> list[str]:
    """Django's codes for a list of codes or (code, name) pairs, typed in any usual way."""
    if isinstance(languages, bool) or not languages:
        languages = settings.LANGUAGES if languages else ()
    items = check_list(
        list(languages) if isinstance(languages, Mapping) else languages, "languages"
    )
    codes = (item[0] if isinstance(item, (tuple, list)) else item for item in items)
    return list(dict.fromkeys(map(language_code, codes)))


def hreflangs_of(codes: Iterable[Any], chosen: Mapping[str, str]) -> dict[Any, str]:
    """The hreflang of each code that can have one. ca-valencia gets ca, if no other has it."""
    tags, unfit = {}, []
    for code in codes:
        try:
            tags[code] = chosen.get(language_code(code)) or check_hreflang(code)
        except InvalidSitemap:
            unfit.append(code)
    for code in unfit:
        subtags = _SUBTAGS.split(str(code).replace("_", "-"))
        for length in range(len(subtags) - 1, 0, -1):
            with suppress(InvalidSitemap):
                if (tag := check_hreflang("-".join(subtags[:length]))) not in tags.values():
                    tags[code] = tag
                break
    return tags


class Languages:
    def __init__(self, site: Site, languages: LanguageSetting, x_default: bool | str) -> None:
        self._site = site
        self.declare(languages)
        for code in self.codes:
            if not self.linked(code) and code not in language_codes(True):
                check_hreflang(conf.hreflangs.get(code) or _SUBTAGS.split(code)[0])
        # A mapping gives each language the base URL of its own domain.
        if isinstance(languages, Mapping):
            self.sites.update(zip(self.codes, map(Site.parse, languages.values()), strict=True))
        self._x_default = self._choose_default(x_default) if self.codes and x_default else ""

    def declare(self, languages: LanguageSetting) -> None:
        self.codes = language_codes(languages)
        self.sites = dict.fromkeys(self.codes, self._site)
        self.hreflangs: dict[str, str] = {}
        for code, tag in hreflangs_of(self.codes, conf.hreflangs).items():
            if tag not in self.hreflangs.values():
                self.hreflangs[code] = tag

    def _choose_default(self, x_default: bool | str) -> str:
        code = language_code(default_language() if x_default is True else x_default)
        for candidate in (code, code.partition("-")[0]):
            if candidate in self.codes:
                return candidate
        raise invalid("x_default", code, f"name one of the languages, {', '.join(self.codes)}")

    def among(self, wanted: LanguageSetting) -> list[str]:
        codes = language_codes(wanted)
        return [code for code in self.codes if code in codes]

    def linked(self, code: str) -> bool:
        """A version with no hreflang cannot be linked back to, so it lists no alternates."""
        return code in self.hreflangs

    def links(self, addresses: Mapping[str, Sequence[str]]) -> Links:
        """The alternates of some rows, from each language's column of addresses."""
        links = [(self.hreflangs[c], each) for c, each in addresses.items() if self.linked(c)]
        if self._x_default in addresses:
            links.append(("x-default", addresses[self._x_default]))
        return links

    def listed(self, addresses: Mapping[str, str], log: RowLog) -> list[str]:
        """The languages whose version of a page the site lists."""
        versions = list(addresses.values())
        first = {address: code for code, address in reversed(list(addresses.items()))}
        if len(first) < len(versions):
            codes = [code for code, address in addresses.items() if versions.count(address) > 1]
            log.note(
                f"the languages {', '.join(codes)} share one address, which is listed once. "
                "Is its URL pattern inside i18n_patterns?"
            )
        return [
            code
            for code, address in addresses.items()
            if first[address] == code and self._site.lists(address, versions)
        ]
