"""Decides a full build's layouts, and the tasks that make whole sections."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import product

from ..rendering.choosing import built_layout
from ..rendering.grid import WHOLE, Window
from ..rendering.layouts import Layout, layout_to_json
from ..rendering.renderer import Renderer
from ..rendering.shares import Share, are_whole
from ..rendering.units import Selection, Unit
from ..report import BuildError
from ..sources.base import Job
from ..storage.manifest import Manifest, Plan, StoredUnit
from ..storage.published import Published
from .results import Task

# A plan keeps its emptied units, so it is replaced once they outnumber the others by this many.
_MOST_BLANK_UNITS = 100


def choose_plan(renderer: Renderer, manifest: Manifest, repack: bool) -> Plan:
    by_section: dict[str, list[Share]] = defaultdict(list)
    for name in built_sources(renderer):
        if renderer.has_windows(name):
            for section in renderer.sections(name) or ():
                by_section[section].append(renderer.share(name, section))
    plan: Plan = {}
    for section, shares in by_section.items():
        with renderer.blaming(", ".join(share.source.name for share in shares)):
            is_whole = are_whole(shares)
        for share in shares:
            if is_whole and share.has_keys:
                continue
            name = share.source.name
            earlier = (manifest.layout(each, section, name) for each in sorted(manifest.plans))
            with renderer.blaming(name):
                layout = built_layout(share, earlier, repack)
            if layout != Layout():
                plan.setdefault(section, {})[name] = layout_to_json(layout)
    return plan


def reusable_plan(manifest: Manifest, plan: Plan) -> str | None:
    """The id of the newest plan, if a build that wants these layouts can finish that one."""
    newest = max(manifest.plans, default="")
    units = manifest.units.get(newest, {}).values()
    blank = len([stored for stored in units if stored.is_blank])
    if manifest.plans.get(newest) != plan or 2 * blank > len(units) + _MOST_BLANK_UNITS:
        return None
    return newest


def built_sources(renderer: Renderer) -> list[str]:
    return [name for name in renderer.names if not renderer.declared(name).live]


def new_sections(
    manifest: Manifest, plans: Iterable[str], sections: Collection[tuple[str, str]]
) -> Manifest:
    """Says that these sources have these sections, so that a refresh knows to look in them."""
    news = Manifest()
    for plan in plans:
        known = {(unit.source, unit.section) for unit in manifest.units.get(plan, {})}
        for name, section in set(sections) - known:
            news.units.setdefault(plan, {})[Unit(section, name, WHOLE)] = StoredUnit()
    return news


def sections_made_of_rows(
    renderer: Renderer, wanted: Collection[str] | None
) -> list[tuple[str, str]]:
    """Each source whose rows decide its sections, with each of those that it has today."""
    found = []
    for name in built_sources(renderer):
        if wanted is None or any(renderer.could_have(name, section) for section in wanted):
            source = renderer.source(name)
            if source.section_field or source.sections is None:
                with renderer.running(name):
                    sections = source.all_sections()
                found += [(name, x) for x in sections if wanted is None or x in wanted]
    return found


def covered_sections(renderer: Renderer, published: Published, asked: list[str]) -> list[str]:
    """The sections asked for, and all that a section_field makes of them or used to."""
    if not published.exists:
        raise BuildError("--section needs an earlier full build. Run build_sitemaps without it.")
    covered = set(asked)
    for name, section in product(renderer.names, asked):
        with renderer.running(name):
            if renderer.declared(name).divides(section):
                covered.update(renderer.source(name).all_sections())
                covered.update(unit.section for unit in published.units if unit.source == name)
    return sorted(covered)


class Work:
    """What the writer has to do in one plan: its tasks, and the units that need no rendering."""

    def __init__(self, renderer: Renderer, manifest: Manifest, plan: str, writer: str) -> None:
        self._renderer = renderer
        self._manifest = manifest
        self._writer = writer
        self.plan = plan
        self.earlier = manifest.units.get(plan, {})
        self.tasks: list[Task] = []
        # A task's result takes the place of any of these.
        self.settled: dict[Unit, StoredUnit] = {}

    def add_sections(self, wanted: Collection[str] | None) -> None:
        """Makes these sections whole, or all of them."""
        for unit, stored in self.earlier.items():
            if (wanted is None or unit.section in wanted) and not stored.is_blank:
                self.empty(unit)
        for name in self._renderer.names:
            if wanted is None:
                self.add_source(name, None)
            elif sections := sorted(x for x in wanted if self._renderer.may_have(name, x)):
                self.add_source(name, sections)

    def add_source(self, name: str, sections: list[str] | None) -> None:
        renderer = self._renderer
        if renderer.declared(name).live:
            self._add_live(name, sections)
        elif not renderer.has_windows(name):
            earlier = {
                unit.section: stored
                for unit, stored in self.earlier.items()
                if unit.source == name and unit.window == WHOLE
            }
            self.tasks.append(Task(self.plan, Selection(Job(name, sections)), earlier))
        else:
            for section in sections or renderer.sections(name) or ():
                share = renderer.share(name, section)
                with renderer.blaming(name):
                    self.add_windows(share, self.layout(share).windows(share))

    def add_windows(self, share: Share, windows: Iterable[Window]) -> None:
        layout = self.layout(share)
        for window in windows:
            stored = self.earlier.get(Unit(share.section, share.source.name, window))
            earlier = {share.section: stored} if stored else {}
            self.tasks.append(Task(self.plan, Selection.of(share, layout, window), earlier))

    def layout(self, share: Share) -> Layout:
        """Until the next full build, a source whose keys have changed is one window."""
        return self.planned_layout(share) or Layout()

    def planned_layout(self, share: Share) -> Layout | None:
        """None if it no longer suits the source."""
        layout = self._manifest.layout(self.plan, share.section, share.source.name)
        return layout if layout.suits(share) else None

    def empty(self, unit: Unit) -> None:
        self.settled[unit] = StoredUnit(
            self._writer, models=self.earlier.get(unit, StoredUnit()).models
        )

    def _add_live(self, name: str, sections: list[str] | None) -> None:
        declared = self._renderer.sections(name)
        if declared is None:
            raise BuildError(f"{name} is live, so it must declare its sections.")
        for section in sections or declared:
            stored = self.earlier.get(unit := Unit(section, name, WHOLE), StoredUnit())
            self.settled[unit] = (
                stored if stored.is_live else StoredUnit(self._writer, is_live=True)
            )
