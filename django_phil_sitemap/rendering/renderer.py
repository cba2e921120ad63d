"""Runs one site's providers at one moment, and turns their jobs into files and an index."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from datetime import datetime
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.extras import forgiving
from ..protocol.limits import Limits
from ..protocol.names import check_section
from ..protocol.pages import Url
from ..protocol.parsing import read_batches
from ..protocol.splitter import B, Nowhere, OpenFile, Splitter, split
from ..protocol.values import UTC
from ..protocol.writer import FOOT, Entries, head, write_index
from ..providers import registry
from ..providers.log import GaveUp, RowLog
from ..providers.pages import PageMaker
from ..rows.querysets import plain_key
from ..sites.context import as_site
from ..sites.resolver import current_site, site_at
from ..sites.site import Site
from ..sources import source_for
from ..sources.base import Job, RenderedFile, Sink, Source, Windows
from .spool import Spool


class ProviderError(Exception):
    """A provider raised an exception, which is this one's cause."""


class OutputError(Exception):
    """What `keep` raises when it fails, so that the provider is not blamed."""


class _Overfull(Exception):
    """A kept range filled a file before its end, at this key."""


class Renderer:
    """Make it and use it inside as_site()."""

    def __init__(self, site: Site, now: datetime) -> None:
        self.site = site
        self.now = now
        self.head = head(conf.stylesheet)
        self._registered = registry.providers(site)
        self.names = list(self._registered)
        self._readers: dict[str, Source] = {}
        self._checked: set[str] = set()

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        """Around all that calls a provider: pins its surroundings, and names it if it fails."""
        try:
            with self.site.pinned():
                yield
        except (ProviderError, OutputError):
            raise
        except Exception as error:
            raise ProviderError(f"{name} failed. {type(error).__name__}: {error}") from error

    def reader(self, name: str) -> Source:
        """A provider's reader, once its declaration is known to be sound."""
        reader = self._unchecked(name)
        if name not in self._checked:
            with self.running(name):
                for problem in reader.problems():
                    if problem.is_serious():
                        raise ImproperlyConfigured(f"{problem.msg} {problem.hint}")
            self._checked.add(name)
        return reader

    def is_live(self, name: str) -> bool:
        return self._unchecked(name).live

    def sections(self, name: str) -> Mapping[str, object] | None:
        """The sections that a provider declares."""
        with self.running(name):
            return self.reader(name).sections

    def windows(self, name: str) -> Windows | None:
        with self.running(name):
            return self.reader(name).windows

    def could_have(self, name: str, section: str) -> bool:
        """By the provider's declaration alone, so the answer never depends on its data."""
        with self.running(name):
            return self._unchecked(name).could_have(section)

    def may_have(self, name: str, section: str) -> bool:
        if not self.could_have(name, section):
            return False
        sections = self.sections(name)
        return sections is None or section in sections

    def is_family(self, name: str, section: str) -> bool:
        """Whether the provider divides this section by a section_field."""
        with self.running(name):
            return self._unchecked(name).is_family(section)

    def family(self, name: str) -> list[str]:
        """Every section that a provider with a section_field has today."""
        with self.running(name):
            return self.reader(name).family()

    def run(
        self,
        job: Job,
        new_body: Callable[[], B],
        keep: Callable[[RenderedFile, B], object],
        tolerance: int | None = None,
        watch: Sink | None = None,
        as_values: bool = False,
    ) -> RowLog:
        """Render a job, and pass each file to `keep` as soon as it is whole.

        `watch` is shown the pages on their way, and `as_values` says that it wants their Urls.
        """
        reader = self.reader(job.provider)
        log = reader.pages.log = RowLog(job.provider, tolerance)
        with self.running(job.provider), forgiving(self.site.is_localhost), suppress(GaveUp):
            self._render(reader, job, new_body, keep, watch, as_values)
        return log

    def fit_one_file(self, files: Sequence[RenderedFile], fill: float = 1) -> bool:
        frames = (len(files) - 1) * (len(self.head) + len(FOOT))
        return conf.limits(min(file.per_file for file in files)).allow(
            sum(file.count for file in files) / fill,
            (sum(file.size for file in files) - frames) / fill,
            sum(file.news for file in files) / fill,
        )

    def merge(self, xmls: Iterable[bytes], new_body: Callable[[], B]) -> OpenFile[B]:
        """One file from rendered ones that fit one."""
        batches = (batch for xml in xmls for batch in read_batches(xml))
        (file,) = split(batches, new_body, self.head, Limits())
        return file

    def _unchecked(self, name: str) -> Source:
        if name not in self._readers:
            with self.running(name):
                if name not in self._registered:
                    raise ImproperlyConfigured("It is not registered in this process.")
                pages = PageMaker(self.site, RowLog(name), self.now)
                self._readers[name] = source_for(self._registered[name], pages)
        return self._readers[name]

    def _render(
        self,
        reader: Source,
        job: Job,
        new_body: Callable[[], B],
        keep: Callable[[RenderedFile, B], object],
        watch: Sink | None = None,
        as_values: bool = False,
    ) -> None:
        log = reader.pages.log
        before = deepcopy(log) if job.kept else log
        may_halve = job.kept

        def done(section: str, file: OpenFile[B]) -> None:
            nonlocal may_halve
            if may_halve and file.cut_at is not None:
                raise _Overfull(plain_key(file.cut_at))
            may_halve = False
            origin = job.provider, section, plain_key(file.start), reader.key_type
            measures: Any = reader.limits.entries, file.count, file.lastmod, file.size, file.news
            keep(RenderedFile(*origin, *measures), file.body)

        def too_large(key: Any, error: InvalidSitemap, is_listed: bool) -> None:
            return log.drop("", error) if is_listed else log.skip(key, error)

        def splitter(section: str) -> Splitter[B]:
            on_full = partial(done, section)
            return Splitter(new_body, self.head, reader.limits, on_full, job.start, too_large)

        def sink(section: str, entries: Entries) -> None:
            if watch:
                watch(section, entries)
            spool.add(section, entries)

        try:
            with closing(Spool(splitter)) as spool:
                reader.read(job, sink, as_values)
                spool.finish()
            return
        except _Overfull as overfull:
            (cut_at,) = overfull.args
        vars(log).update(vars(before))  # These rows will be read again.
        for half in reader.halve(job, cut_at):
            self._render(reader, half, new_body, keep, watch, as_values)


def list_urls(section: str | None = None, *, base_url: str | None = None) -> list[Url]:
    """The Urls of the site or of one section, from today's data, in the order of its files.

    A bad row or a bad optional value is an error.
    """
    site = site_at(base_url) if base_url else current_site()
    wanted = None if section is None else [check_section(section)]
    found: dict[str, dict[str, Url]] = {}

    def collect(name: str, entries: Entries) -> None:
        pages = found.setdefault(name, {})
        for url in entries.urls():
            pages.setdefault(url.loc, url)

    def read() -> None:
        renderer = Renderer(site, datetime.now(UTC))
        for name in renderer.names:
            if section is None or renderer.may_have(name, section):
                log = renderer.run(Job(name, wanted), Nowhere, lambda *_: None, 0, collect, True)
                if log.skipped or log.dropped:
                    raise InvalidSitemap([*log.reasons, *log.dropped_reasons][0])

    as_site(site, read)
    return [url for name in sorted(found) for url in found[name].values()]


def site_index(site: Site, lastmods: Mapping[str, str | None]) -> bytes | None:
    """The index for these file names, or None if there is nothing to list."""
    entries = {site.file_url(name): lastmod for name, lastmod in lastmods.items()}
    for address in extra_sitemaps(site):
        entries.setdefault(address, None)
    return write_index(list(entries.items()), conf.stylesheet) if entries else None


def extra_sitemaps(site: Site) -> list[str]:
    """A path is listed by every site, and an absolute address by its own."""
    try:
        addresses = [site.address(location) for location in conf.extra_sitemaps]
        for address in addresses:
            if address == site.index_url:
                raise invalid("sitemap", address, "an index cannot list an index")
            if not (
                site.owns(address) or address.startswith(site.all_base_urls) or site.is_localhost
            ):
                raise invalid("sitemap", address, f"it must lie under {site.directory}")
    except InvalidSitemap as error:
        raise ImproperlyConfigured(f"PHIL_SITEMAP_EXTRA_SITEMAPS is wrong. {error}") from None
    return list(filter(site.owns, addresses))
