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
from .crawler import Crawler
from .findings import Audit
from .ledger import Ledger
from .pages import FetchedPage
from .robots import Robots

# These are not worth a fetch, and an export or an old sitemap view may load every row.
_IS_A_DOWNLOAD = re.compile(
    r"[^?]*\.(atom|csv|gif|gz|ics|jpe?g|json|pdf|png|rss|svg|txt|webp|xlsx|xml|zip)(\?|$)", re.I
).match
_SAFE_IN_A_PATH = "/!$&'()*+,;=:@"


def fixed_addresses(site: Site) -> list[str]:
    """The address of each URL pattern without parameters, in each of the project's languages."""

    def paths() -> list[str]:
        codes = [default_language()]
        if settings.is_overridden("LANGUAGES"):
            codes += dict(settings.LANGUAGES)
        found: list[str] = []
        for code in codes:
            with in_language(code):
                found += _fixed_paths(get_resolver(get_urlconf()).url_patterns, "")
        return found

    paths_once = dict.fromkeys(as_site(site, paths))
    return [site.origin + site.prefix + quote(path, _SAFE_IN_A_PATH) for path in paths_once]


def find_missing(
    audit: Audit, ledger: Ledger, crawler: Crawler, robots: Robots, limit: int
) -> None:
    """Fetch up to `limit` of the site's candidates that no file lists."""
    directory = crawler.site.directory
    for address in ledger.unlisted_candidates(directory):
        if _IS_A_DOWNLOAD(address) or robots.forbids(address):
            continue
        if not (limit and robots.is_known):
            audit.add("missing-unchecked", address)
            continue
        limit -= 1
        audit.fetched += 1
        page = FetchedPage(crawler, address)
        if _is_public(page):
            audit.add("missing-page", address)
        elif page.answer.redirect and (target := page.absolute(page.answer.redirect)):
            ledger.add_candidates(directory, [target])


def _is_public(page: FetchedPage) -> bool:
    if not page.answer.is_ok or not page.is_html or page.is_noindex or page.other_canonical():
        return False
    # Any view answers with any query, so only a canonical link shows that this one makes a page.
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
