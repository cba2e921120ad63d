"""Looks for public pages that the sitemap does not list."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils.regex_helper import normalize

from ..sites.context import as_site
from ..sites.site import Site, default_language, in_language
from .fetching import Page, Robots
from .findings import Audit
from .ledger import Ledger


def fixed_addresses(site: Site) -> list[str]:
    """The address of each URL pattern without parameters, in each of the project's languages."""

    def paths() -> list[str]:
        others = dict(settings.LANGUAGES) if settings.is_overridden("LANGUAGES") else ()
        found: list[str] = []
        for code in (default_language(), *others):
            with in_language(code):
                found += _fixed_paths(get_resolver(get_urlconf()).url_patterns, "")
        return found

    paths_once = dict.fromkeys(as_site(site, paths))
    return [site.origin + site.prefix + quote(path, "/!$&'()*+,;=:@") for path in paths_once]


def find_missing(audit: Audit, ledger: Ledger, site: Site, robots: Robots, limit: int) -> None:
    """Fetch up to `limit` of the site's candidates that no file lists."""
    for address in ledger.unlisted_candidates(site.directory):
        if robots.forbids(address):
            continue
        if not (limit and robots.is_known):
            audit.add("missing-unchecked", address)
            continue
        limit -= 1
        audit.fetched += 1
        page = Page(site, address)
        if _is_public_page(page):
            audit.add("missing-page", address)
        elif page.location and (target := page.absolute(page.location)):
            ledger.add_candidates(site.directory, [target])


def _is_public_page(page: Page) -> bool:
    if page.status != 200 or not page.is_html or page.is_noindex or page.other_canonical():
        return False
    # Any view answers with any query, so only its own word shows that this one makes a page.
    return "?" not in page.address or bool(page.canonicals)


def _fixed_paths(patterns: Iterable[Any], prefix: str) -> Iterator[str]:
    for each in patterns:
        regex = prefix + each.pattern.regex.pattern.removeprefix("^")
        if not isinstance(each, URLResolver):
            # As reverse() does: guess the paths, and keep those that match.
            with suppress(NotImplementedError, ValueError, re.error):
                guesses = (path for path, names in normalize(regex) if not names)
                yield from filter(re.compile(regex).match, guesses)
        elif each.app_name not in ("admin", "phil_sitemap"):
            yield from _fixed_paths(each.url_patterns, regex)
