"""Checks a sitemap as the views serve it, for what a search engine would report days later."""

import random
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils.regex_helper import normalize

from ..building.status import sitemap_status
from ..protocol.names import section_of_file
from ..protocol.parsing import read_batches
from ..protocol.values import UTC, instant, newest
from ..protocol.writer import Entries
from ..rendering.renderer import ProviderError
from ..serving import SiteFiles
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site, default_language, in_language
from ..storage.store import Damaged, StorageFault
from .fetching import Page, Robots
from .findings import Audit
from .ledger import Ledger

_CLOCK_SKEW = timedelta(minutes=5)
# These are not worth a fetch, and an export or an old sitemap view may load every row.
_IS_A_DOWNLOAD = re.compile(
    r"[^?]*\.(atom|csv|gif|gz|ics|jpe?g|json|pdf|png|rss|svg|txt|webp|xlsx|xml|zip)(\?|$)", re.I
).match


def audit_sites(
    base_urls: Iterable[str], sample: int | None, max_age: timedelta, missing: int = 0
) -> Audit:
    """`sample` is how many pages of each section to fetch, or None for all.

    `missing` is how many unlisted addresses of each site to fetch, to see if they are pages.
    """
    from django.test import override_settings  # Not above: the admin imports this package.

    audit, read = Audit(), []
    # No request comes from outside, and behind a proxy or in CI the site's host may not be listed.
    with closing(Ledger(audit)) as ledger, override_settings(ALLOWED_HOSTS=["*"]):
        for site in map(site_at, base_urls):
            try:
                site_audit = _SiteAudit(audit, ledger, SiteFiles(site), sample, bool(missing))
                site_audit.run(max_age)
                read.append(site_audit)
            except (StorageFault, ProviderError) as error:
                audit.add("unreadable", f"{site.index_url}: {error}")
        ledger.conclude(tuple(each.site.directory for each in read))
        for each in read:
            if missing and not each.damage:  # A damaged file's pages would seem forgotten.
                find_missing(audit, ledger, each.site, each.robots, missing)
    return audit


class _SiteAudit:
    def __init__(
        self,
        audit: Audit,
        ledger: Ledger,
        files: SiteFiles,
        sample: int | None,
        seeks_missing: bool,
    ) -> None:
        self.audit = audit
        self.ledger = ledger
        self.files = files
        self.site: Site = files.site
        self.sample = sample
        self.now = datetime.now(UTC)
        self.seeks_missing = seeks_missing
        self.damage: list[str] = []
        self.robots = Robots(audit, self.site)

    def run(self, max_age: timedelta) -> None:
        if self.seeks_missing:
            self.ledger.add_candidates(self.site.directory, fixed_addresses(self.site))
        self._check_allowed("robots-sitemap", [self.site.index_url])
        listing = as_site(self.site, self.files.listing)
        for section, _ in groupby(listing, section_of_file):
            self._check_section(section)
        if self.files.published:
            self._check_build(max_age)
        if listing or not self.site.is_one_of_several:  # A new tenant has no index yet.
            Page(self.site, self.site.index_url).check_status(self.audit)

    def _check_build(self, max_age: timedelta) -> None:
        (status,) = sitemap_status(base_url=self.site.base_url, max_age=max_age)
        if status.error:
            self.audit.add("unreadable", f"{self.site.index_url}: {status.error}")
        for fault in dict.fromkeys([*status.damage, *self.damage]):
            self.audit.add("damaged", fault)
        built = {section.name: section.built_at for section in status.sections}
        for section in status.stale:
            self.audit.add("old-build", f"{section} (built {built[section]:%F %T} UTC)")
        for section in status.missing:
            self.audit.add("missing-section", section)

    def _check_section(self, section: str) -> None:
        names = list(as_site(self.site, lambda: self.files.files(section)))
        self._check_allowed("robots-sitemap", map(self.site.file_url, names))
        sample = _Sample(self.sample or 0, section)
        for name in names:
            for entries in read_batches(self._read(name)):
                self._check_pages(name, entries)
                sample.offer(entries.locs)
        for address in sample.chosen:
            self._fetch(address)

    def _fetch(self, address: str) -> None:
        self.audit.fetched += 1
        page = Page(self.site, address)
        page.check(self.audit)
        if self.seeks_missing and page.status == 200:
            self.ledger.add_candidates(self.site.directory, page.links())

    def _check_allowed(self, code: str, addresses: Iterable[str]) -> None:
        for address in filter(self.robots.forbids, addresses):
            self.audit.add(code, address)

    def _read(self, name: str) -> bytes:
        self.audit.files += 1
        try:
            if document := as_site(self.site, lambda: self.files.file(name)):
                return document.plain()
            self.audit.add("empty-file", self.site.file_url(name))
        except Damaged as error:
            self.damage.append(str(error))
        return b""

    def _check_pages(self, file: str, entries: Entries) -> None:
        self.audit.pages += len(entries.locs)
        self.ledger.add(file, entries)
        latest = newest(entries.lastmods)
        if latest and instant(latest) > self.now:
            for loc, lastmod in zip(entries.locs, entries.lastmods, strict=True):
                if lastmod and self._is_future(lastmod):
                    self.audit.add("future-lastmod", f"{loc} ({lastmod})")
        self._check_allowed("robots-forbidden", entries.locs)
        for loc in entries.locs if self.sample is None else ():
            self._fetch(loc)

    def _is_future(self, lastmod: str) -> bool:
        # A bare date is today's somewhere up to 14 hours before it is in UTC.
        slack = _CLOCK_SKEW if "T" in lastmod else timedelta(hours=14)
        return instant(lastmod) > self.now + slack


class _Sample:
    """An even sample of a stream, the same for the same pages."""

    def __init__(self, size: int, seed: str) -> None:
        self.chosen: list[str] = []
        self._size = size
        self._seen = 0
        self._random = random.Random(seed)

    def offer(self, items: Iterable[str]) -> None:
        for item in items if self._size else ():
            self._seen += 1
            if len(self.chosen) < self._size:
                self.chosen.append(item)
            elif (place := int(self._random.random() * self._seen)) < self._size:
                self.chosen[place] = item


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
        if _IS_A_DOWNLOAD(address) or robots.forbids(address):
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
