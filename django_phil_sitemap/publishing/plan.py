"""The first step of a build: which sections it covers, and its jobs."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from typing import Any

from ..protocol.names import number_of_file
from ..rendering.engine import Engine
from ..rendering.jobs import Job, distinct
from .errors import BuildError
from .ids import new_id
from .published import Published


@dataclass(frozen=True)
class Options:
    sections: list[str] = field(default_factory=list)
    repack: bool = False
    strict: bool = False
    force: bool = False
    dry_run: bool = False
    export: str | None = None
    notify: bool = True


@dataclass(frozen=True)
class Build:
    """All that the jobs and the last step need to know. It goes through JSON."""

    base_url: str
    id: str
    now: str
    options: Options
    # What a partial build replaces, or None for a full one.
    sections: list[str] | None
    live: list[str]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Build":
        return cls(**{**data, "options": Options(**data["options"])})

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.now)


def plan_build(engine: Engine, published: Published, options: Options) -> tuple[Build, list[Job]]:
    if options.sections and not published.exists:
        raise BuildError("--section needs an earlier full build. Run build_sitemaps without it.")
    wanted = _covered(engine, published, options.sections) if options.sections else None
    live: list[str] = []
    jobs: list[Job] = []
    for name in engine.names:
        sections = None if wanted is None else [s for s in wanted if engine.may_have(name, s)]
        if sections == []:
            continue
        reader = engine.reader(name)
        if reader.provider.live:
            live += sections or _live_sections(engine, name)
            continue
        with engine.running(name):
            starts = {} if options.repack else _starts(published, name, reader.key_type)
            jobs += reader.plan(sections, starts)
    build_id = new_id(engine.now, after=published.newest_id)
    now = engine.now.isoformat()
    return Build(engine.site.base_url, build_id, now, options, wanted, sorted({*live})), jobs


def _live_sections(engine: Engine, name: str) -> list[str]:
    sections = engine.sections(name)
    if sections is None:
        raise BuildError(f"{name} is live, so it must declare its sections.")
    return list(sections)


def _covered(engine: Engine, published: Published, asked: list[str]) -> list[str]:
    """The sections asked for, and all that a section_field makes of them or used to."""
    covered = set(asked)
    for name, section in product(engine.names, asked):
        if engine.is_family(name, section):
            provider: Any = engine.provider(name)
            with engine.running(name):
                covered.update(engine.sections(name) or provider._section_names())
            covered.update(f.section for f in published.files.values() if name in f.providers)
            if provider.live:
                covered.update(each for each in published.live if each.startswith(f"{section}-"))
    return sorted(covered)


def _starts(published: Published, provider: str, key_type: str) -> dict[str, list[Any]]:
    """Where the provider's ranges start in each section that was split."""
    return {
        section: distinct(
            file.start
            for file in files
            if file.providers == [provider]
            and file.key_type == key_type
            and number_of_file(file.name) is not None
        )
        for section, files in published.sections.items()
        if len(files) > 1
    }
