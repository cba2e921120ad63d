"""Reads a provider through its own provide(), as one stream."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from django.core.checks import CheckMessage

from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.names import check_section
from ..protocol.pages import Url, check_url
from ..protocol.signatures import may_be_signed, without_secrets
from ..protocol.values import check_list
from ..protocol.writer import write_urls
from ..providers.base import UrlProvider, overrides
from ..providers.log import BAD_VALUE
from ..providers.maker import BadPage, PageMaker
from .base import Job, Sink, Source
from .problems import class_problems, plain_problems

# How many addresses of pages, alternates and images a container holds before it passes them on.
_FEWEST_HELD, _HELD_FOR_A_SECTION, _MOST_HELD = 1_000, 20, 30_000
_SECTIONS_NAMED = 20
_LONGEST_NAME = 120


class PlainSource(Source):
    def __init__(self, provider: UrlProvider, maker: PageMaker) -> None:
        super().__init__(maker)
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

    def read_pages(self, job: Job, sink: Sink) -> None:
        maker = self.maker
        maker.log.method = "through provide(), as one stream"
        only = job.sections[0] if job.sections and len(job.sections) == 1 else None
        container = Container(maker, self.sections, job.sections, sink)
        maker.takes_bad_pages = True
        try:
            result = self.provider.provide(container, only)  # type: ignore[func-returns-value]
        finally:
            maker.takes_bad_pages = False
        if isinstance(result, Iterable):
            raise TypeError("provide() must call container.add(), not return or yield pages")
        container.flush()


class Container:
    """Checks what a provider adds, and passes on the pages of the wanted sections in batches."""

    def __init__(
        self,
        maker: PageMaker,
        declared: Mapping[str, object] | None,
        wanted: list[str] | None,
        sink: Sink,
    ) -> None:
        self._maker = maker
        self._declared = declared
        self._wanted = None if wanted is None else set(wanted)
        self._sink = sink
        self._held: dict[str | None, list[Url] | None] = {}
        self._default = next(iter(declared)) if declared and len(declared) == 1 else None
        self._directory = maker.site.directory
        self._room = _FEWEST_HELD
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
        is_usual = type(url) is Url and url.loc.startswith(self._directory)
        if (is_usual and not may_be_signed(url.loc)) or self._is_listed(url):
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
                urls, self._held[section] = self._maker.vetted(self._held[section] or ()), []
                self._maker.log.rows += len(urls)
                self._sink(str(section), write_urls(urls, None, self._maker.zone))
        except Exception as error:
            # This is inside the provider's add(). If it catches the error, pages must not be lost.
            self._failure = error
            raise
        self._room = min(max(_FEWEST_HELD, _HELD_FOR_A_SECTION * len(sections)), _MOST_HELD)

    def _is_listed(self, url: Url) -> bool:
        """A bad address is reported, and costs only its page."""
        if not isinstance(url, BadPage):
            check_url(url)
        try:
            return bool(self._maker.select([url]))
        except BAD_VALUE as error:
            self._maker.log.rows += 1
            self._maker.log.skip(
                without_secrets(url.loc)[:_LONGEST_NAME] or "with no address", error
            )
            return False

    def _open(self, section: str | None) -> list[Url] | None:
        if section is None:
            raise InvalidSitemap(
                "A page needs a section: use add(url, section), or set section on the class."
            )
        check_section(section)
        if self._declared is not None and section not in self._declared:
            rule = (
                f"the provider declares only {', '.join(sorted(self._declared)[:_SECTIONS_NAMED])}"
            )
            raise invalid("section", section, rule)
        return [] if self._wanted is None or section in self._wanted else None
