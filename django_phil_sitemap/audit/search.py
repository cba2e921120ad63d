"""Looks for an address in the published files and in today's data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import unquote

from ..conf import excluded_paths
from ..protocol.names import section_of_file
from ..protocol.parsing import read_batches
from ..protocol.writer import Entries
from ..providers.log import EVERY_BAD_ROW, RowLog
from ..rendering.renderer import Renderer
from ..rows.querysets import plain_key
from ..serving.files import SiteFiles
from ..sites.site import Site
from ..sources.base import Job, Source
from .likeness import Likeness, path_of
from .reading import READ_ERRORS, xml_of
from .reasons import Fact
from .rows import Row, candidate_rows, last_segment, own_addresses

# A million addresses may differ only in their query, and any of them will do as an example.
_MOST_WEIGHED = 20


@dataclass(frozen=True)
class Occurrence:
    """One entry for the address."""

    section: str
    entry: str  # The entry's XML.
    file_url: str = ""  # Only an entry of the published sitemap has a file.
    provider: str = ""  # Only an entry from today's data has a provider.
    file: str = ""


@dataclass
class Sightings:
    exact: list[Occurrence] = field(default_factory=list)
    nearest: str = ""  # Of the other addresses, the one that is most like it.


class Search:
    """Make it and run it inside as_site()."""

    def __init__(self, site: Site, address: str) -> None:
        self.site = site
        self.address = address
        self.likeness = Likeness(site, address)
        self.is_built = False
        self.published, self.today = Sightings(), Sightings()
        self.rows: list[Row] = []
        self.facts: list[Fact] = []
        self.errors: list[str] = []
        self._renderer = Renderer(site)
        self._sections_today: set[str] = set()

    def run(self) -> Search:
        files = None
        with self._noting_errors():
            files = SiteFiles(self.site)
            if files.published:
                self.is_built = True
                built = [name for name in files.listing() if files.is_built(section_of_file(name))]
                self._read_files(files, built)
        if pattern := self._excluding_pattern():
            self.facts.append(Fact("excluded", other=pattern))
        else:
            self._ask_providers()
        # A live section serves today's data, so only the sections that had a sighting are read.
        for section in sorted(self._sections_today):
            if files and not files.is_built(section):
                with self._noting_errors():
                    self._read_files(files, files.files(section))
        return self

    def _excluding_pattern(self) -> str | None:
        if not self.site.owns(self.address):
            return None
        return excluded_paths().pattern_for(self.address)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except READ_ERRORS as error:
            if str(error) not in self.errors:
                self.errors.append(str(error))

    def _look(self, found: Sightings, section: str, entries: Entries, **where: str) -> bool:
        """Returns whether the entries have the address, or one that is like it."""
        alike = self.likeness.among(entries.locs)
        if self.address in alike:
            entry = entries.entries[entries.locs.index(self.address)].strip()
            if (occurrence := Occurrence(section, entry, **where)) not in found.exact:
                found.exact.append(occurrence)
        if others := [each for each in alike[:_MOST_WEIGHED] if each != self.address]:
            found.nearest = min(filter(None, [found.nearest, *others]), key=self._distance)
        return bool(alike)

    def _distance(self, other: str) -> int:
        return len(self.likeness.differences(other))

    def _read_files(self, files: SiteFiles, names: Iterable[str]) -> None:
        for name in names:
            section, file_url = section_of_file(name), self.site.file_url(name)
            with self._noting_errors():
                for entries in read_batches(xml_of(files, name)):
                    self._look(self.published, section, entries, file=name, file_url=file_url)
            if not files.is_built(section) and self._is_published_in(section):
                return

    def _is_published_in(self, section: str) -> bool:
        return any(each.section == section for each in self.published.exact)

    def _ask_providers(self) -> None:
        """Single rows are tried first. Once it is found, only likely providers are read whole."""
        sources: list[Source] = []
        for name in self._renderer.names:
            with self._noting_errors():
                sources.append(self._renderer.source(name))
        likely: list[str] = []
        others: list[str] = []
        # A row that is missing from a built section matters more than from a live one, like news.
        for source in sorted(sources, key=lambda source: source.live):
            with self._noting_errors(), self._renderer.running(source.name):
                if not self._is_found_by_row(source):
                    (likely if self._is_likely(source) else others).append(source.name)
        for name in likely + others:
            if name in likely or not self.today.exact:
                with self._noting_errors():
                    log, _ = self._read(Job(name, None))
                    self._note_mentions(log)

    def _is_likely(self, source: Source) -> bool:
        sections = (each.section for each in self.published.exact)
        return not self.is_built or any(map(source.could_have, sections))

    def _is_found_by_row(self, source: Source) -> bool:
        if not source.by_key:
            return False
        for instance in candidate_rows(source, self.site, self.address):
            keys = [plain_key(instance.pk)]
            log, pages = RowLog(source.name), list[str]()
            if sections := source.sections_holding(keys):
                log, pages = self._read(Job(source.name, sections, keys=keys))
            self._note_mentions(log)
            if self.address in pages:
                self.rows.append(Row.of(instance))
                self.facts += [Fact("dropped", reason) for reason in log.dropped_reasons]
                return True
            if self._concerns(own_addresses(source, instance, self.site, self.address), log):
                self.rows.append(row := Row.of(instance))
                self.facts.append(_fate_of(row, log, pages))
        return False

    def _concerns(self, own: list[str], log: RowLog) -> bool:
        """Whether what a provider did with a row, whose addresses are `own`, bears on this one."""
        if not own:
            return log.skipped > 0  # The row's fault may be why it has no address.
        # A provider that lacks the row, and would give it another address, is not to blame.
        return self.address in (own if log.rows else own[:1])

    def _read(self, job: Job) -> tuple[RowLog, list[str]]:
        """The job's log, and its pages if it is a job for single rows."""
        pages: list[str] = []

        def look(section: str, entries: Entries) -> None:
            if job.keys:
                pages.extend(entries.locs)
            if self._look(self.today, section, entries, provider=job.provider):
                self._sections_today.add(section)

        return self._renderer.read(job, look, EVERY_BAD_ROW), pages

    def _note_mentions(self, log: RowLog) -> None:
        """A row with a bad address is known by that address, or by what reverse() was given."""
        path = path_of(self.address)
        whole = re.compile(rf"(?:['\"]|//[^/'\"]*){re.escape(path)}['\"?]")
        last = last_segment(path)
        for reason in log.skipped_rows:
            if whole.search(unquote(reason)) or (last and f" {last!r}" in reason):
                self.facts.append(Fact("skipped", reason))


def _fate_of(row: Row, log: RowLog, pages: list[str]) -> Fact:
    if log.skipped_rows:
        return Fact("skipped", log.skipped_rows[0], row)
    if pages:
        return Fact("moved", log.provider, row, pages[0])
    return Fact("no-page" if log.pageless else "not-in-queryset", log.provider, row)
