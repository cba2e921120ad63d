"""What a build is to do, and what its steps pass to each other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.db import connections

from ..conf import under_test
from ..protocol.errors import InvalidSitemap
from ..providers.log import RowLog
from ..rendering.renderer import ProviderError, Renderer
from ..sources.base import Job, RenderedFile
from ..storage.blobs import Blob
from ..storage.published import Published
from ..storage.report import BuildError, SiteReport
from ..storage.store import StorageFault

StoredFile = tuple[RenderedFile, Blob]


@dataclass(frozen=True)
class Options:
    sections: list[str] = field(default_factory=list)
    repack: bool = False
    strict: bool = False
    force: bool = False
    dry_run: bool = False
    export: str | None = None
    notify: bool = True


@dataclass
class Ticket:
    """All that another process needs to carry on with a build. Planning fills it in."""

    base_url: str
    options: Options
    id: str = ""
    now: str = ""
    # The sections that are made whole, or None for all.
    sections: list[str] | None = None
    live: list[str] = field(default_factory=list)
    # The folder that a dry run writes to.
    scratch: str = ""
    is_first: bool = False  # The site has no build.
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Ticket":
        return cls(**{**data, "options": Options(**data["options"])})


@dataclass
class Result:
    job: Job
    log: RowLog
    seconds: float
    files: list[StoredFile]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        files = [(RenderedFile(**file), Blob(**blob)) for file, blob in data["files"]]
        return cls(Job(**data["job"]), RowLog(**data["log"]), data["seconds"], files)

    @property
    def pages(self) -> int:
        return sum(file.count for file, _ in self.files)

    @property
    def section(self) -> str:
        """The section that its bad rows are counted under, if it has any section."""
        return next(iter(self.job.sections or [file.section for file, _ in self.files]), "")


@dataclass
class Outcome:
    """What is kept of a build once the next site's has begun."""

    report: SiteReport
    failure: BuildError | None = None
    awaits_commit: bool = False


@contextmanager
def one_error() -> Iterator[None]:
    """Turns whatever stops a build into a BuildError."""
    try:
        yield
    except (ProviderError, StorageFault, ImproperlyConfigured, InvalidSitemap) as error:
        raise BuildError(str(error)) from error
    except (DatabaseError, OSError) as error:
        raise BuildError(f"{type(error).__name__}: {error}") from error


def after_commit(work: Callable[[], object], robust: bool = False) -> bool:
    """Put work off until every open transaction has committed. False if there is none.

    A test's transaction does not count, since it never commits.
    """
    waiting = [each for each in connections.all(initialized_only=True) if each.in_atomic_block]
    if under_test() or not waiting:
        return False

    def committed() -> None:
        waiting.pop()
        if not waiting:
            work()

    for connection in waiting:
        connection.on_commit(committed, robust)
    return True


def covered_sections(renderer: Renderer, published: Published, asked: list[str]) -> list[str]:
    """The sections asked for, and all that a section_field makes of them or used to."""
    if not published.exists:
        raise BuildError("--section needs an earlier full build. Run build_sitemaps without it.")
    covered = set(asked)
    for name, section in product(renderer.names, asked):
        if renderer.is_family(name, section):
            covered.update(renderer.family(name), published.by_provider.get(name, ()))
            if renderer.reader(name).live:
                covered.update(each for each in published.live if each.startswith(f"{section}-"))
    return sorted(covered)


def plan_sections(
    renderer: Renderer, earlier: Published, wanted: list[str] | None
) -> tuple[list[Job], list[str]]:
    """The jobs that make these sections, or all, in their earlier ranges. And the live sections."""
    live: set[str] = set()
    jobs: list[Job] = []
    for name in renderer.names:
        sections = None if wanted is None else [s for s in wanted if renderer.may_have(name, s)]
        if sections == []:
            continue
        reader = renderer.reader(name)
        if reader.live:
            live.update(sections or _live_sections(renderer, name))
            continue
        with renderer.running(name):
            split = earlier.by_provider.get(name, ())
            starts = {s: kept for s in split if (kept := earlier.starts(s, name, reader.key_type))}
            jobs += reader.plan(sections, starts)
    return jobs, sorted(live)


def _live_sections(renderer: Renderer, name: str) -> list[str]:
    sections = renderer.sections(name)
    if sections is None:
        raise BuildError(f"{name} is live, so it must declare its sections.")
    return list(sections)
