"""Checks a sitemap as the views serve it, for what a search engine would report days later."""

import random
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ..building.status import sitemap_status
from ..protocol.names import section_of_file
from ..protocol.parsing import read_batches
from ..protocol.values import instant, newest
from ..protocol.writer import Entries
from ..serving.files import SiteFiles
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site
from ..storage.store import Damaged
from .compare import compare_site
from .crawler import Crawler
from .delivery import check_file, check_index
from .findings import Audit
from .ledger import Ledger
from .missing import find_missing, fixed_addresses
from .pages import FetchedPage
from .reading import READ_ERRORS, xml_of
from .robots import Robots

_CLOCK_SKEW = timedelta(minutes=5)
# A bare date is today's somewhere on Earth this long before it is in UTC.
_EARLIEST_ZONE = timedelta(hours=14)


@dataclass(frozen=True)
class AuditOptions:
    max_age: timedelta
    sample: int  # How many pages of each section to fetch, unless `fetch_all` is set.
    fetch_all: bool
    missing: int  # How many unlisted addresses of each site to fetch, to see if they are pages.
    compare: bool


def audit_sites(base_urls: Iterable[str], options: AuditOptions) -> Audit:
    audit, read = Audit(), []
    with closing(Ledger(audit)) as ledger:
        for site in map(site_at, base_urls):
            try:
                auditor = _SiteAuditor(audit, ledger, site, options)
                auditor.run()
                read.append(auditor)
            except READ_ERRORS as error:
                audit.add("unreadable", f"{site.index_url}: {error}")
        ledger.conclude(tuple(each.site.directory for each in read))
        for each in read:
            # A damaged file's pages would seem forgotten.
            if options.missing and not each.has_damage:
                find_missing(audit, ledger, each.crawler, each.robots, options.missing)
    return audit


class _SiteAuditor:
    def __init__(self, audit: Audit, ledger: Ledger, site: Site, options: AuditOptions) -> None:
        self.audit = audit
        self.ledger = ledger
        self.site = site
        self.options = options
        self.files = SiteFiles(site)
        self.crawler = Crawler(site)
        self.robots = Robots(audit, self.crawler)
        self.has_damage = False

    def run(self) -> None:
        site = self.site
        if self.options.missing:
            self.ledger.add_candidates(site.directory, fixed_addresses(site))
        sections: dict[str, list[str]] = {}
        for name in as_site(site, self.files.listing):
            sections.setdefault(section_of_file(name), []).append(name)
        own_files = [site.file_url(name) for names in sections.values() for name in names]
        self._check_allowed("robots-sitemap", [site.index_url, *own_files])
        if own_files or not site.is_one_of_several:  # A new tenant has no index yet.
            extras = check_index(self.audit, self.crawler, set(own_files))
            self._check_allowed("robots-sitemap", extras)
        for section, names in sections.items():
            self._check_section(section, names)
        if self.files.published:
            self._check_build()
        if self.options.compare:
            compare_site(self.audit, site)

    def _check_build(self) -> None:
        (status,) = sitemap_status(base_url=self.site.base_url, max_age=self.options.max_age)
        if status.error:
            self.audit.add("unreadable", f"{self.site.index_url}: {status.error}")
        for fault in status.damage:
            self.audit.add("damaged", fault)
        built = {section.name: section.built_at for section in status.sections}
        for section in status.stale:
            self.audit.add("old-build", f"{section} (built {built[section]:%F %T} UTC)")
        for section in status.missing:
            self.audit.add("missing-section", section)

    def _check_section(self, section: str, names: list[str]) -> None:
        sample = _Sample(self.options.sample, section)
        for name in names:
            for entries in read_batches(self._read(name)):
                self._check_entries(name, entries)
                if self.options.fetch_all:
                    self._check_pages(entries.locs)
                else:
                    sample.offer(entries.locs)
        self._check_pages(sample.chosen)

    def _read(self, name: str) -> bytes:
        """A file's XML. It is read directly, so that it is checked even if its address fails."""
        self.audit.files += 1
        try:
            xml = as_site(self.site, lambda: xml_of(self.files, name))
        except Damaged:  # The status of the build names it.
            self.has_damage = True
            return b""
        if xml:
            check_file(self.audit, self.crawler, self.site.file_url(name))
        else:
            self.audit.add("empty-file", self.site.file_url(name))
        return xml

    def _check_entries(self, file: str, entries: Entries) -> None:
        self.audit.pages += len(entries.locs)
        self.ledger.add(file, entries)
        self._check_allowed("robots-forbidden", entries.locs)
        latest, now = newest(entries.lastmods), datetime.now(UTC)
        if latest and instant(latest) > now:
            for loc, lastmod in zip(entries.locs, entries.lastmods, strict=True):
                if lastmod and _is_after(lastmod, now):
                    self.audit.add("future-lastmod", f"{loc} ({lastmod})")

    def _check_pages(self, addresses: Iterable[str]) -> None:
        for address in addresses:
            self.audit.fetched += 1
            page = FetchedPage(self.crawler, address)
            if not page.answer.is_ok:
                code = "redirect" if page.answer.redirect else "status"
                self.audit.add(code, f"{address} ({page.answer.outcome})")
                continue
            if page.is_noindex:
                self.audit.add("noindex", address)
            if target := page.other_canonical():
                self.audit.add("canonical", f"{address} (names {target})")
            if self.options.missing:
                self.ledger.add_candidates(self.site.directory, page.links())

    def _check_allowed(self, code: str, addresses: Iterable[str]) -> None:
        for address in filter(self.robots.forbids, addresses):
            self.audit.add(code, address)


def _is_after(lastmod: str, now: datetime) -> bool:
    return instant(lastmod) > now + (_CLOCK_SKEW if "T" in lastmod else _EARLIEST_ZONE)


class _Sample:
    """An even sample of a stream, which is the same for the same pages."""

    def __init__(self, size: int, seed: str) -> None:
        self.chosen: list[str] = []
        self._size = size
        self._seen = 0
        self._random = random.Random(seed)

    def offer(self, items: Iterable[str]) -> None:
        for item in items:
            self._seen += 1
            if len(self.chosen) < self._size:
                self.chosen.append(item)
            elif (position := int(self._random.random() * self._seen)) < self._size:
                self.chosen[position] = item
