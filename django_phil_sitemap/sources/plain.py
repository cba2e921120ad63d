"""Reads a provider through its own provide(), as one stream."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from django.core.checks import CheckMessage

from ..protocol.addresses import is_signed
from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.names import check_section
from ..protocol.pages import Url, check_url
from ..protocol.values import check_list
from ..protocol.writer import write_urls
from ..providers.base import UrlProvider, overrides
from ..providers.pages import PageMaker
from .base import Job, Sink, Source
from .problems import class_problems, plain_problems


class PlainSource(Source):
    def __init__(self, provider: UrlProvider, pages: PageMaker) -> None:
        super().__init__(pages)
        self.provider = provider
        self.live = provider.live

    @property
    def per_file(self) -> int | None:
        return self.provider.per_file

    @cached_property
    def sections(self) -> Mapping[str, object] | None:
        names = self.provider.get_sections()
        if names is None:
            return None
        return dict.fromkeys(map(check_section, check_list(names, "sections")))

    @property
    def declared_section(self) -> str | None:
        return self.provider.section

    def declared_problems(self) -> Iterator[CheckMessage]:
        yield from class_problems(self.provider)
        yield from plain_problems(self.provider)

    def could_have(self, section: str) -> bool:
        is_open = not self.provider.section or overrides(self.provider, UrlProvider, "get_sections")
        return is_open or self.is_named_for(section)

    def is_named_for(self, section: str) -> bool:
        return section == self.provider.section

    def read(self, job: Job, sink: Sink, as_values: bool = False) -> None:
        self.pages.log.method = "through provide(), as one stream"
        only = job.sections[0] if job.sections and len(job.sections) == 1 else None
        container = Container(self.pages, self.sections, job.sections, sink)
        result = self.provider.provide(container, only)  # type: ignore[func-returns-value]
        if isinstance(result, Iterable):
            raise TypeError("provide() must call container.add(), not return or yield pages")
        container.flush()


class Container:
    """Checks what a provider adds, and passes on the pages of the wanted sections in batches."""

    def __init__(
        self,
        pages: PageMaker,
        declared: Mapping[str, object] | None,
        wanted: list[str] | None,
        sink: Sink,
    ) -> None:
        self._pages = pages
        self._declared = declared
        self._wanted = None if wanted is None else set(wanted)
        self._sink = sink
        self._held: dict[str | None, list[Url] | None] = {}
        self._default = next(iter(declared)) if declared and len(declared) == 1 else None
        self._directory = pages.site.directory
        self._room = 500  # For addresses: pages, alternates and images.
        self._failure: Exception | None = None

    def add(self, url: Url, section: str | None = None) -> None:
        if section is None:
            section = self._default
        try:
            held = self._held[section]
        except KeyError:
            held = self._held[section] = self._open(section)
        if held is None:
            return
        if type(url) is not Url:
            check_url(url)
        if "?" in url.loc and is_signed(url.loc):
            self._skip(url)
        elif url.loc.startswith(self._directory) or self._pages.site.select([url]):
            held.append(url)
            self._room -= 1 + len(url.alternates) + len(url.images)
            if self._room <= 0:
                self.flush()

    def flush(self) -> None:
        if self._failure:
            raise self._failure
        sections = [section for section, urls in self._held.items() if urls]
        try:
            for section in sections:
                urls, self._held[section] = self._pages.vetted(self._held[section] or ()), []
                self._pages.log.rows += len(urls)
                self._sink(str(section), write_urls(urls, None, self._pages.zone))
        except Exception as error:
            # This is inside the provider's add(). If it catches the error, pages must not be lost.
            self._failure = error
            raise
        self._room = min(max(1_000, 20 * len(sections)), 30_000)

    def _skip(self, url: Url) -> None:
        self._pages.log.rows += 1
        try:
            self._pages.admit([url])
        except InvalidSitemap as error:
            self._pages.log.skip(url.loc.partition("?")[0], error)

    def _open(self, section: str | None) -> list[Url] | None:
        if section is None:
            raise InvalidSitemap(
                "A page needs a section: use add(url, section), or set section on the class."
            )
        check_section(section)
        if self._declared is not None and section not in self._declared:
            rule = f"the provider declares only {', '.join(sorted(self._declared)[:20])}"
            raise invalid("section", section, rule)
        return [] if self._wanted is None or section in self._wanted else None
