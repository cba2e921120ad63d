"""How the renderer reads a provider: as one stream, or a page of a contrib class at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from ..conf import conf
from ..protocol.names import check_section
from ..protocol.pages import Url
from ..protocol.rules import Limits
from ..protocol.values import check_list
from ..protocol.writer import Entries, write_urls
from ..providers.base import UrlProvider
from ..providers.contrib import ContribProvider
from ..readers.jobs import Job, RenderedFile, range_jobs
from .spool import Splitters, Spool

# A section with fewer pages than this costs little to render whole, so nothing is assumed of it.
SMALL = 1_000


class Reader:
    """Reads a provider as one stream."""

    key_type = ""
    is_stream = True

    def __init__(self, name: str, provider: UrlProvider, now: datetime) -> None:
        self.name = name
        self.provider = provider
        self.now = now
        self.live = provider.live
        self.model: Any = None  # Whose rows it lists, if any.

    @cached_property
    def limits(self) -> Limits:
        return conf.limits(self.provider.per_file)

    @cached_property
    def sections(self) -> dict[str, None] | None:
        """The declared sections, as an ordered set."""
        names = self.provider.get_sections()
        if names is None:
            return None
        return dict.fromkeys(map(check_section, check_list(names, "sections")))

    def plan(self, sections: list[str] | None, starts: Mapping[str, Sequence[Any]]) -> list[Job]:
        """The jobs for these sections, or for all. `starts` has the last build's ranges."""
        return [Job(self.name, sections)]

    def outline(self, section: str, dated: bool) -> list[RenderedFile] | None:
        """The section's pieces, if they can be told without rendering them."""
        return None

    def read(self, job: Job, splitter: Splitters) -> None:
        only = job.sections[0] if job.sections and len(job.sections) == 1 else None
        site = self.provider._site
        with closing(Spool(site, self.sections, job.sections, self.write, splitter)) as spool:
            result = self.provider.provide(spool, only)  # type: ignore[func-returns-value]
            if isinstance(result, Iterable):
                raise TypeError("provide() must call container.add(), not return or yield pages")
            spool.finish()

    def halve(self, job: Job, cut_at: Any) -> list[Job]:
        raise NotImplementedError

    def write(self, urls: Sequence[Url]) -> Entries:
        return write_urls(urls, None, self.provider._zone, self.now)

    def piece(self, section: str, start: Any, count: int, *measures: Any) -> RenderedFile:
        return RenderedFile(
            self.name, section, start, self.key_type, self.limits.entries, count, *measures
        )


class ContribReader(Reader):
    """Reads a contrib class. Its ranges are of page numbers."""

    provider: ContribProvider
    is_stream = False

    @cached_property
    def limits(self) -> Limits:
        return conf.limits(self.provider.paginator.per_page * self.provider.pages_per_file)

    def plan(self, sections: list[str] | None, starts: Mapping[str, Sequence[Any]]) -> list[Job]:
        return range_jobs(self.name, self.provider.section, [*self._starts(), None])

    def outline(self, section: str, dated: bool) -> list[RenderedFile] | None:
        # These carry no lastmod, which only rendering every item could give.
        paginator = self.provider.paginator
        count = min(paginator.count, self.limits.entries)
        # One item shows whether a page of them is likely to be one file.
        entries = self.write(list(self.provider.sample())).entries
        likely = count * len(entries), count * len("".join(entries)) * 2, 0
        if paginator.count < SMALL or not entries or not self.limits.allow(*likely):
            return None
        return [self.piece(section, start, count) for start in self._starts()]

    def read(self, job: Job, splitter: Splitters) -> None:
        splitter(self.provider.section).finish(self._batches(job))

    def _starts(self) -> list[int | None]:
        pages, step = self.provider.paginator.num_pages, self.provider.pages_per_file
        return [None, *range(1 + step, pages + 1, step)]

    def _batches(self, job: Job) -> Iterator[Entries]:
        pages = self.provider.paginator.num_pages
        for number in range(job.start or 1, min(job.stop or pages + 1, pages + 1)):
            urls = self.provider.page(number)
            while batch := list(islice(urls, 500)):
                yield self.write(batch)
