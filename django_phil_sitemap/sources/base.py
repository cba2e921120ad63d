"""What every source can do. A source serves one provider, for one site, at one moment."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.core.checks import CheckMessage
from django.db.models import Manager, Model, QuerySet

from ..conf import conf, excluded_paths
from ..protocol.limits import Limits
from ..protocol.writer import Entries
from ..providers.languages import Languages
from ..providers.maker import PageMaker
from ..rows.dates import DateColumn
from ..rows.queries import QueryCounter
from ..rows.querysets import Rows
from ..rows.reversing import quick_reverse
from .hosts import own_rows
from .sections import SectionField

# Takes a section's name, and its next pages.
Sink = Callable[[str, Entries], object]
# A section with fewer rows than this costs little to render whole.
SMALL = 1_000


@dataclass(frozen=True)
class Job:
    """A provider's whole stream, or the range from `start` up to `stop` of one section."""

    provider: str
    sections: list[str] | None
    start: Any = None
    stop: Any = None
    # Only the rows with these keys.
    keys: list[Any] | None = None
    # The source need not make the pages in these languages, which are in other sections.
    unwanted_languages: Sequence[str] = ()


class RowShape(NamedTuple):
    """What a source's declaration says of any one of its rows."""

    pages: int = 1  # On this site, which is one for each of its languages.
    addresses: int = 1  # In each page's entry: its own, its alternates and its image.
    fans_out: bool = False  # Whether a row may give more pages than `pages`.
    is_bounded: bool = True  # Whether a row never gives more than `pages` and `addresses`.


class Origin(NamedTuple):
    """What a section is made of. The language is "" unless there is a section for each."""

    section: str
    language: str = ""


def models_of(items: Any) -> set[Any]:
    """The models of a queryset or of a list. With i18n, contrib pairs items with languages."""
    if isinstance(items, QuerySet | Manager):
        return {items.model}
    if not isinstance(items, list | tuple):
        return set()
    kinds = {type(x[0]) if type(x) is tuple and x else type(x) for x in items}
    return {kind for kind in kinds if issubclass(kind, Model)}


class Source:
    """By default, a provider is one stream that cannot be entered in the middle."""

    def __init__(self, maker: PageMaker) -> None:
        self.maker = maker
        self.name = maker.log.provider
        self.live = False
        self._queries = QueryCounter()

    def read(self, job: Job, sink: Sink) -> None:
        """Pass the job's pages to `sink`, and fill in the log. Every page comes this way."""
        exclusions = excluded_paths()
        try:
            with self.running():
                self.read_pages(job, lambda name, entries: sink(name, exclusions.apply(entries)))
        finally:
            self._queries.report(self.maker.log)

    def read_pages(self, job: Job, sink: Sink) -> None:
        raise NotImplementedError

    @contextmanager
    def running(self) -> Iterator[None]:
        """The surroundings of all the provider's code that works on rows."""
        with quick_reverse(), self.maker.forgiving(), self._queries.counting():
            yield

    def note_models(self, models: Iterable[Any]) -> None:
        self.maker.log.add_models([model._meta.label_lower for model in models])

    def own_items(self, items: Any) -> Any:
        """What get_queryset() or items() gave, once it is known to be this site's."""
        return own_rows(items.all() if isinstance(items, Manager) else items, self.maker.site)

    @property
    def undivided(self) -> Source:
        """Itself, unless section_per_language has put another source in front of it."""
        return self

    def origin(self, section: str) -> Origin:
        return Origin(section)

    def languages_of(self, entries: Entries) -> Sequence[str]:
        """For each page, the language in the Origin of its section."""
        return [""] * len(entries.locs)

    @property
    def section(self) -> str:
        """The one section of a model provider or a contrib class, before it is divided."""
        raise NotImplementedError

    @property
    def languages(self) -> Languages:
        raise NotImplementedError

    @property
    def model(self) -> Any:
        """The model whose rows it lists, if that is known."""
        return None

    @property
    def models(self) -> set[Any]:
        """The models whose rows it lists, as far as can be told without rendering a page."""
        return {self.model} - {None}

    @property
    def by_key(self) -> bool:
        return False

    @property
    def length(self) -> int | None:
        """How many items it has, if they can be counted and sliced but have no keys.

        Their positions from 0 then stand for keys, in a job's range and in what it reads.
        """
        return None

    @property
    def page_count(self) -> int | None:
        """How many pages its own get_urls() has. A job's range then counts those, from 1."""
        return None

    def count_rows(self) -> int:
        """It is 0 for a stream, which would have to be read."""
        return self.rows.count() if self.by_key else self.length or 0

    @property
    def row_shape(self) -> RowShape:
        return RowShape(fans_out=True, is_bounded=False)

    @property
    def spares_hooks(self) -> bool:
        """Whether the live index may run its hooks on no more than a few rows."""
        return False

    @property
    def dates(self) -> DateColumn | None:
        """The rows' dates, if the database can give them without a hook."""
        return None

    @property
    def dates_are_known(self) -> bool:
        """Whether `dates` or `constant_lastmod` tells all the dates that its rows have."""
        return False

    @property
    def constant_lastmod(self) -> Any:
        return None

    def newest_lastmod(self, section: str, start: Any, stop: Any) -> str | None:
        """The newest date of a range as W3C text, where it is cheap to ask only for dates."""
        return None

    @property
    def takes_keys(self) -> bool:
        """Whether a job's `keys` narrow what it reads."""
        return self.by_key

    @property
    def per_file(self) -> int | None:
        return None

    @cached_property
    def limits(self) -> Limits:
        return conf.limits(self.per_file)

    @property
    def sections(self) -> Mapping[str, object] | None:
        """The sections that it declares, or None if it must be run to tell."""
        raise NotImplementedError

    @property
    def declared_section(self) -> str | None:
        """Its section, if that is known without a query."""
        return None

    def declared_problems(self) -> Iterator[CheckMessage]:
        """The mistakes that show without a query."""
        return iter(())

    def problems(self) -> Iterator[CheckMessage]:
        return self.declared_problems()

    def could_have(self, section: str) -> bool:
        """Rules out most names, without running anything."""
        return self.is_named_for(section)

    def is_named_for(self, section: str) -> bool:
        """Whether its declaration alone points to this section."""
        raise NotImplementedError

    def divides(self, section: str) -> bool:
        """Whether it divides this section by a section_field."""
        return False

    def all_sections(self) -> list[str]:
        """Every section that it has today."""
        return list(self.sections or ())

    def newest_jobs(self, section: str, count: int) -> Iterator[Job]:
        """Jobs for ever more of the section. Once one has `count` pages, the newest are there."""
        yield Job(self.name, [section])

    # Only for those that read by key:

    @property
    def rows(self) -> Rows:
        raise NotImplementedError

    def rows_of(self, section: str) -> Rows:
        return self.rows

    def rows_in_language(self, section: str, code: str) -> Rows:
        """The rows of a section that may have a page in this language."""
        return self.rows_of(section)

    @property
    def section_field(self) -> SectionField | None:
        return None

    def read_rows(self, rows: Rows) -> Iterator[Entries]:
        """The pages of some of its rows, whatever their sections are."""
        exclusions = excluded_paths()
        with self.running():
            yield from map(exclusions.apply, self.entries(rows, Job(self.name, None)))

    def entries(self, rows: Rows, job: Job) -> Iterator[Entries]:
        """The pages of those of the rows that are in the job's range, and in its one section."""
        raise NotImplementedError

    def sections_holding(self, keys: Sequence[Any]) -> list[str]:
        """The sections that these rows are in today."""
        raise NotImplementedError
