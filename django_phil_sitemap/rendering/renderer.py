"""Runs one site's sources at one moment."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..protocol.writer import head
from ..providers import registry
from ..providers.log import GaveUp, RowLog, are_too_many
from ..providers.maker import PageMaker
from ..sites.site import Site
from ..sources import source_for
from ..sources.base import Job, Sink, Source
from .shares import Share


class ProviderError(Exception):
    """A provider raised an exception, which is this one's cause."""


class Renderer:
    """Make it and use it inside as_site()."""

    def __init__(self, site: Site, now: datetime | None = None) -> None:
        self.site = site
        self.now = now or datetime.now(UTC)
        self.head = head(conf.stylesheet)
        self._registered = registry.providers(site)
        self.names = list(self._registered)
        self._sources: dict[str, Source] = {}
        self._checked: set[str] = set()

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        """Around all that calls a provider: pins its surroundings, and names it if it fails."""
        with self.blaming(name), self.site.pinned():
            yield

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Names the provider if it fails. This is enough for questions that run no row's hook."""
        try:
            yield
        except ProviderError:
            raise
        except Exception as error:
            raise ProviderError(f"{name} failed. {type(error).__name__}: {error}") from error

    @contextmanager
    def reading(self, job: Job, tolerance: int | None = None) -> Iterator[RowLog]:
        """Around the reading of a job. The log says if it ended early, for its bad rows."""
        log = self.source(job.provider).maker.log = RowLog(job.provider, tolerance)
        with self.running(job.provider), suppress(GaveUp):
            yield log
        if tolerance is None and are_too_many(log.raised, log.rows):
            self._check_raised(job, log)

    def _check_raised(self, job: Job, log: RowLog) -> None:
        """A live file fails where a build would, or a broken hook would unlist all its pages."""
        with self.blaming(job.provider):
            # The limits are for all of a provider's rows, and the job's may be few.
            rows = max(log.rows, self.source(job.provider).count_rows())
        if are_too_many(log.raised, rows):
            reasons = "\n  ".join(log.reasons)
            raise ProviderError(f"{job.provider} has {log.raised:,} bad rows:\n  {reasons}")

    def read(self, job: Job, sink: Sink, tolerance: int | None = None) -> RowLog:
        with self.reading(job, tolerance) as log:
            self.source(job.provider).read(job, sink)
        return log

    def source(self, name: str) -> Source:
        """A provider's source, once its declaration is known to be sound."""
        source = self.declared(name)
        if name not in self._checked:
            with self.running(name):
                for problem in source.problems():
                    if problem.is_serious():
                        raise ImproperlyConfigured(f"{problem.msg} {problem.hint}")
                # These run the provider's code, and the source remembers their answers.
                _ = source.sections, source.by_key, source.length, source.page_count
                _ = source.limits, source.row_shape
            self._checked.add(name)
        return source

    def declared(self, name: str) -> Source:
        """The source, for questions about its declaration alone."""
        if name not in self._sources:
            with self.running(name):
                if name not in self._registered:
                    raise ImproperlyConfigured("It is not registered in this process.")
                maker = PageMaker(self.site, RowLog(name), self.now)
                self._sources[name] = source_for(self._registered[name], maker)
        return self._sources[name]

    def sections(self, name: str) -> Mapping[str, object] | None:
        """The sections that a provider declares, or None if it must be run to tell."""
        return self.source(name).sections

    def could_have(self, name: str, section: str) -> bool:
        """By the provider's declaration alone, so the answer never depends on its data."""
        with self.blaming(name):
            return self.declared(name).could_have(section)

    def may_have(self, name: str, section: str) -> bool:
        if not self.could_have(name, section):
            return False
        sections = self.sections(name)
        return sections is None or section in sections

    def share(self, name: str, section: str) -> Share:
        return Share(self.source(name), section)

    def lanes(self, section: str, names: Iterable[str]) -> dict[str, int]:
        """Each source with windows numbers its own files, and streams count theirs together.

        Lanes come from declarations, so that no provider's data can renumber another's files.
        """
        names = [name for name in names if self.could_have(name, section)]
        if len(names) < 2:
            return dict.fromkeys(names, 0)
        owners = {name: name if self.has_windows(name) else "" for name in names}
        named = {owners[name] for name in names if self.source(name).is_named_for(section)}
        order = sorted(set(owners.values()), key=lambda each: (each not in named, not each, each))
        return {name: order.index(owner) for name, owner in owners.items()}

    def has_windows(self, name: str) -> bool:
        """Whether the source can be read from the middle, as a stream cannot."""
        source = self.source(name)
        return source.by_key or source.length is not None or source.page_count is not None
