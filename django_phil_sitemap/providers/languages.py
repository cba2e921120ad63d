"""A page's versions in several languages, and how they point at each other."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings

from ..protocol.rules import invalid
from ..protocol.values import T, check_hreflang, check_list
from ..sites.site import Site, default_language
from .log import RowLog

LanguageSetting = bool | Iterable[Any] | Mapping[str, str]


def language_codes(languages: LanguageSetting) -> list[str]:
    """Django's codes for a list of codes or (code, name) pairs, typed in any usual way."""
    if isinstance(languages, bool) or not languages:
        languages = settings.LANGUAGES if languages else ()
    items = check_list(
        list(languages) if isinstance(languages, Mapping) else languages, "languages"
    )
    codes = (item[0] if isinstance(item, (tuple, list)) else item for item in items)
    return list(dict.fromkeys(check_hreflang(code).lower() for code in codes))


class Languages:
    def __init__(self, site: Site, languages: LanguageSetting, x_default: bool | str) -> None:
        self._site = site
        self.codes = language_codes(languages)
        self._hreflangs = {code: check_hreflang(code) for code in self.codes}
        # A mapping gives each language the base URL of its own domain.
        self.sites = dict.fromkeys(self.codes, site)
        if isinstance(languages, Mapping):
            self.sites.update(zip(self.codes, map(Site.parse, languages.values()), strict=True))
        self._x_default = self._choose_default(x_default) if self.codes and x_default else ""

    def _choose_default(self, x_default: bool | str) -> str:
        code = language_codes([default_language() if x_default is True else x_default])[0]
        for candidate in (code, code.partition("-")[0]):
            if candidate in self.codes:
                return candidate
        raise invalid("x_default", code, f"name one of the languages, {', '.join(self.codes)}")

    def links(self, addresses: Mapping[str, T]) -> list[tuple[str, T]]:
        """The alternates that every version lists, from each language's address or addresses."""
        links = [(self._hreflangs[code], address) for code, address in addresses.items()]
        if self._x_default in addresses:
            links.append(("x-default", addresses[self._x_default]))
        return links

    def listed(self, addresses: Mapping[str, str], log: RowLog) -> list[str]:
        """The versions of a page that the site lists."""
        versions = list(addresses.values())
        if len(set(versions)) < len(versions):
            codes = [code for code, address in addresses.items() if versions.count(address) > 1]
            log.note(
                f"the languages {', '.join(codes)} share one address, which is listed once. "
                "Is its URL pattern inside i18n_patterns?"
            )
        return [each for each in dict.fromkeys(versions) if self._site.lists(each, versions)]
