"""The first step of a build: which sections it covers, and its jobs."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from typing import Any

from ..protocol.names import number_of_file
from ..readers.jobs import Job, distinct
from ..rendering.renderer import Renderer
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


def plan_build(
    renderer: Renderer, published: Published, options: Options
) -> tuple[Build, list[Job]]:
    if options.sections and not published.exists:
        raise BuildError("--section needs an earlier full build. Run build_sitemaps without it.")
    wanted = _covered(renderer, published, options.sections) if options.sections else None
    live: list[str] = []
    jobs: list[Job] = []
    for name in renderer.names:
        sections = None if wanted is None else [s for s in wanted if renderer.may_have(name, s)]
        if sections == []:
            continue
        reader = renderer.reader(name)
        if reader.live:
            live += sections or _live_sections(renderer, name)
            continue
        with renderer.running(name):
            starts = {} if options.repack else _starts(published, name, reader.key_type)
            jobs += reader.plan(sections, starts)
    build_id = new_id(renderer.now, after=published.newest_id)
    now = renderer.now.isoformat()
    return Build(renderer.site.base_url, build_id, now, options, wanted, sorted({*live})), jobs


def _live_sections(renderer: Renderer, name: str) -> list[str]:
    sections = renderer.sections(name)
    if sections is None:
        raise BuildError(f"{name} is live, so it must declare its sections.")
    return list(sections)


def _covered(renderer: Renderer, published: Published, asked: list[str]) -> list[str]:
    """The sections asked for, and all that a section_field makes of them or used to."""
    covered = set(asked)
    for name, section in product(renderer.names, asked):
        if renderer.is_family(name, section):
            covered.update(renderer.family(name))
            covered.update(f.section for f in published.files.values() if name in f.providers)
            if renderer.reader(name).live:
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
