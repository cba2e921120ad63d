"""Runs one site's providers at one moment."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..protocol.reader import read_batches
from ..protocol.rules import Limits
from ..protocol.splitter import B, OpenFile, Splitter, split
from ..protocol.writer import FOOT, head
from ..providers import registry
from ..providers.base import UrlProvider
from ..providers.contrib import ContribProvider
from ..providers.log import GaveUp, RowLog
from ..providers.models import ModelProvider
from ..providers.problems import class_problems, queryset_problems
from ..providers.rows import plain_key, reads_by_key
from ..readers.jobs import Job, RenderedFile
from ..sites.site import Site
from .ranges import RangeReader
from .readers import ContribReader, Reader


class ProviderError(Exception):
    """A provider raised an exception, which is this one's cause."""


class OutputError(Exception):
    """What `keep` raises when it fails, so that the provider is not blamed."""


class _Overfull(Exception):
    """A kept range filled a file before its end, at this key."""


class Renderer:
    def __init__(self, site: Site, now: datetime) -> None:
        self.site = site
        self.now = now
        self.head = head(conf.stylesheet)
        self._makers = registry.providers(site)
        self.names = list(self._makers)
        self._providers: dict[str, UrlProvider] = {}
        self._readers: dict[str, Reader] = {}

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

    def provider(self, name: str) -> UrlProvider:
        if name not in self._providers:
            with self.running(name):
                if name not in self._makers:
                    raise ImproperlyConfigured("It is not registered in this process.")
                made = self._makers[name]
                provider = ContribProvider(*made) if isinstance(made, tuple) else made()
                self._providers[name] = provider
                provider._site = self.site
        return self._providers[name]

    def reader(self, name: str) -> Reader:
        if name not in self._readers:
            with self.running(name):
                self._readers[name] = self._make_reader(name, self.provider(name))
        return self._readers[name]

    def sections(self, name: str) -> dict[str, None] | None:
        """The sections that a provider declares."""
        with self.running(name):
            return self.reader(name).sections

    def may_have(self, name: str, section: str) -> bool:
        provider = self.provider(name)
        if isinstance(provider, ModelProvider):
            with self.running(name):
                if not provider._may_have(section):
                    return False
        sections = self.sections(name)
        return sections is None or section in sections

    def is_family(self, name: str, section: str) -> bool:
        """Whether the provider divides this section by a section_field."""
        provider = self.provider(name)
        if not isinstance(provider, ModelProvider) or not provider.section_field:
            return False
        with self.running(name):
            return provider._section == section

    def family(self, name: str) -> list[str]:
        """Every section that a provider with a section_field has today."""
        provider: Any = self.provider(name)
        with self.running(name):
            return list(self.sections(name) or provider._section_names())

    def run(
        self,
        job: Job,
        new_body: Callable[[], B],
        keep: Callable[[RenderedFile, B], object],
        tolerance: int | None = None,
    ) -> RowLog:
        """Render a job, and pass each piece to `keep` as soon as it is whole."""
        reader = self.reader(job.provider)
        log = reader.provider._log = RowLog(job.provider, tolerance)
        with self.running(job.provider), suppress(GaveUp):
            self._render(reader, job, new_body, keep)
        return log

    def fit_one_file(self, pieces: list[RenderedFile]) -> bool:
        frames = (len(pieces) - 1) * (len(self.head) + len(FOOT))
        return conf.limits(min(piece.per_file for piece in pieces)).allow(
            sum(piece.count for piece in pieces),
            sum(piece.size for piece in pieces) - frames,
            sum(piece.news for piece in pieces),
        )

    def merge(self, xmls: Iterable[bytes], new_body: Callable[[], B]) -> OpenFile[B]:
        """One file from rendered pieces that fit one."""
        batches = (batch for xml in xmls for batch in read_batches(xml))
        (part,) = split(batches, new_body, self.head, Limits())
        return part

    def _render(
        self,
        reader: Reader,
        job: Job,
        new_body: Callable[[], B],
        keep: Callable[[RenderedFile, B], object],
    ) -> None:
        log = reader.provider._log
        before = replace(log, reasons=log.reasons[:])
        skip = log.skip if isinstance(reader.provider, (ModelProvider, ContribProvider)) else None
        may_halve = job.kept

        def done(section: str, part: OpenFile[B]) -> None:
            nonlocal may_halve
            if may_halve and part.cut_at is not None:
                raise _Overfull(plain_key(part.cut_at))
            may_halve = False
            measures = part.count, part.lastmod, part.size, part.news
            keep(reader.piece(section, plain_key(part.start), *measures), part.body)

        def splitter(section: str) -> Splitter[B]:
            on_full = partial(done, section)
            return Splitter(new_body, self.head, reader.limits, on_full, job.start, skip)

        try:
            reader.read(job, splitter)
            return
        except _Overfull as overfull:
            (cut_at,) = overfull.args
        vars(log).update(vars(before))  # These rows will be read again.
        for half in reader.halve(job, cut_at):
            self._render(reader, half, new_body, keep)

    def _make_reader(self, name: str, provider: UrlProvider) -> Reader:
        problems = list(class_problems(provider))
        if not problems and isinstance(provider, ModelProvider):
            problems += queryset_problems(provider, provider._queryset)
        if problems:
            raise ImproperlyConfigured(f"{problems[0].msg} {problems[0].hint}")
        if isinstance(provider, ContribProvider):
            return ContribReader(name, provider, self.now)
        if isinstance(provider, ModelProvider) and not provider._overrides("provide"):
            if reads_by_key(provider._queryset):
                return RangeReader(name, provider, self.now)
        return Reader(name, provider, self.now)
