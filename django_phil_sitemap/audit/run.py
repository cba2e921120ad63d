"""Reads every file of every site once, and runs the checks over it."""

import random
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime, timedelta
from itertools import groupby

from django.test import override_settings

from ..protocol.names import section_of_file
from ..protocol.reader import read_batches
from ..protocol.times import UTC, instant, newest
from ..protocol.writer import Entries
from ..publishing.errors import Damaged, StorageFault
from ..publishing.published import Published
from ..rendering.live import Live
from ..rendering.renderer import ProviderError, Renderer
from ..serving.files import SiteFiles
from ..sites.resolver import site_at
from ..sites.site import Site
from .fetching import check_page, check_status, get
from .findings import Audit
from .ledger import Ledger
from .robots import read_robots

_CLOCK_SKEW = timedelta(minutes=5)


def audit_sites(base_urls: Iterable[str], sample: int | None, max_age: timedelta) -> Audit:
    """`sample` is how many pages of each section to fetch, or None for all."""
    audit, directories = Audit(), []
    # No request comes from outside, and behind a proxy or in CI the site's host may not be listed.
    with closing(Ledger(audit)) as ledger, override_settings(ALLOWED_HOSTS=["*"]):
        for site in map(site_at, base_urls):
            try:
                with closing(SiteFiles(site)) as source:
                    _SiteAudit(audit, ledger, source, sample).run(max_age)
                directories.append(site.directory)
            except (StorageFault, ProviderError) as error:
                audit.add("unreadable", f"{site.index_url}: {error}")
        ledger.conclude(tuple(directories))
    return audit


class _SiteAudit:
    def __init__(self, audit: Audit, ledger: Ledger, source: SiteFiles, sample: int | None) -> None:
        self.audit = audit
        self.ledger = ledger
        self.source = source
        self.site: Site = source.site
        self.sample = sample
        self.now = datetime.now(UTC)
        self.allows: Callable[[str], bool] | None = read_robots(audit, self.site)

    def run(self, max_age: timedelta) -> None:
        listing = self.source.listing()
        for section, _ in groupby(listing, section_of_file):
            self._check_section(section)
        if self.source.published:
            self._check_build(self.source.published, max_age)
        check_status(self.audit, self.site.index_url, get(self.site, self.site.index_url))

    def _check_build(self, published: Published, max_age: timedelta) -> None:
        for fault in published.faults:
            self.audit.add("damaged", fault)
        for section in published.sections:
            if self.now - (built := published.sources[section].finished) > max_age:
                self.audit.add("old-build", f"{section} (built {built:%F %T} UTC)")
        renderer = Renderer(self.site, self.now)
        declared = {section for name in renderer.names for section in renderer.sections(name) or ()}
        with closing(Live(self.site)) as live:
            declared.update(live.undeclared_sections())
            for section in sorted(declared - published.sections.keys() - published.live):
                if live.files(section):  # An empty section has no file, rightly.
                    self.audit.add("missing-section", section)

    def _check_section(self, section: str) -> None:
        names = list(self.source.files(section))
        if self.source.published and not self.source.is_built(section) and names != [section]:
            self.audit.add("live-section", f"{section} ({len(names)} files)")
        sample = _Sample(self.sample or 0, section)
        for name in names:
            for batch in read_batches(self._read(name)):
                self._check_pages(name, batch)
                sample.offer(batch.locs)
        for address in sample.chosen:
            check_page(self.audit, self.site, address)

    def _read(self, name: str) -> bytes:
        self.audit.files += 1
        try:
            if document := self.source.file(name):
                return document.plain()
            self.audit.add("empty-file", self.site.file_url(name))
        except Damaged as error:
            self.audit.add("damaged", str(error))
        return b""

    def _check_pages(self, file: str, batch: Entries) -> None:
        self.audit.pages += len(batch.locs)
        self.ledger.add(file, batch)
        latest = newest(batch.lastmods)
        if latest and instant(latest) > self.now:
            for loc, lastmod in zip(batch.locs, batch.lastmods, strict=True):
                if lastmod and self._is_future(lastmod):
                    self.audit.add("future-lastmod", f"{loc} ({lastmod})")
        for loc in batch.locs if self.allows or self.sample is None else ():
            if self.allows and not self.allows(loc):
                self.audit.add("robots-forbidden", loc)
            if self.sample is None:
                check_page(self.audit, self.site, loc)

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
