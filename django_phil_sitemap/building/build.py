"""One build of one site. This process, a pool and Celery differ only in where its tasks run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

from django.core.files.storage import FileSystemStorage, InMemoryStorage, Storage

from ..conf import conf, hide_password
from ..notify.engines import notify_engines
from ..rendering.renderer import Renderer
from ..rendering.units import Unit
from ..report import BuildError, SiteReport
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site
from ..storage import marks, stamps
from ..storage.blobs import Blob, read_xml, writer_of
from ..storage.cleanup import clean_up
from ..storage.comparison import differences
from ..storage.export import export, export_warning
from ..storage.manifest import Manifest, merge
from ..storage.published import Published, read_published
from ..storage.store import Damaged, StorageFault, Store, storage_options
from ..storage.updating import Outset, publish
from . import planning, reporting, verdict
from .options import BuildOptions, one_error
from .results import Result, Task
from .runner import TaskRunner

# Called with "+", "-" or "~", and the address of a page that differs from what is published.
Diff = Callable[[str, str], object]
LONGEST_BUILD = timedelta(days=1)


@dataclass
class BuildState:
    """All that another process needs to carry on with a build. Planning fills it in."""

    base_url: str
    options: BuildOptions
    id: str = ""
    now: str = ""
    # The plan that the report is about, and what is to be published besides the tasks' results.
    plan: str = ""
    settled: Manifest = field(default_factory=Manifest)
    # The sections that are made whole. A full build lists none.
    sections: list[str] = field(default_factory=list)
    # The folder that a dry run writes to.
    scratch: str = ""
    checks_files: bool = True
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "settled": self.settled.to_json()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> BuildState:
        options, settled = BuildOptions(**data["options"]), Manifest.from_json(data["settled"])
        return cls(**{**data, "options": options, "settled": settled})


class Build:
    """Call plan(), run() each task in any process, judge() their results, and then publish().

    Call each within step(). If any of them fails, call abandon().
    """

    def __init__(self, state: BuildState, storage: Storage | None = None) -> None:
        self.state = state
        self.options = state.options
        self.report = SiteReport(hide_password(state.base_url), warnings=list(state.warnings))
        # As it was last read. Whoever has read it earlier can set this, to spare the reading.
        self.published = Published()
        self._storage = storage

    def step[T](self, work: Callable[[], T]) -> T:
        """Runs work as a request to the site would. It raises only BuildError."""
        with self.recording():
            return as_site(self.site, work)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Makes whatever goes wrong the build's failure."""
        try:
            with one_error():
                yield
        except BuildError as error:
            self.report.error = str(error)
            raise

    def plan(self) -> list[Task]:
        state = self.state
        if self.options.dry_run:
            state.scratch = mkdtemp(prefix="phil-sitemap-")
        elif state.checks_files:
            with self._optional("Clean-up"):  # First too, or a full disk would stay full.
                clean_up(self.store, self.published)
        outset = self._begin()
        state.id = outset.next_id(after=stamps.newest_id(self.store))
        marks.mark(self._output, state.id, LONGEST_BUILD)
        if not self.options.sections:
            plans = [self._choose_plan()]
        elif self._may_stay_live:
            return []
        else:
            asked = self.options.sections
            state.sections = planning.covered_sections(self.renderer, self.published, asked)
            plans = sorted(self.published.manifest.plans)
        state.plan, wanted = plans[0], set(state.sections) or None
        sections = planning.sections_made_of_rows(self.renderer, wanted)
        verdict.check_room({section for _, section in sections})
        self._announce(planning.new_sections(self.published.manifest, plans, sections))
        return self._tasks(plans, lambda work: work.add_sections(wanted))

    def run(self, task: Task) -> Result:
        return self._runner.run(task, self._note_progress)

    def judge(self, results: Iterable[Result], diff: Diff | None = None) -> Manifest:
        """All that the build has made, once that is known to be fit to publish."""
        state, report = self.state, self.report
        report.base_url, report.index_url = self.site.base_url, self.site.index_url
        report.location = self.store.describe()
        accepted = verdict.accept(results, self.options.strict)
        if accepted:  # If the folder was emptied, say that, and not that the build has no pages.
            marks.check_marked(self._output, state.id)
        made = self._made(accepted)
        before = self.published = read_published(self.store, self.published)
        after = before.plus(made)
        own = [result for result in accepted if result.plan == state.plan]
        reporting.fill_in(report, self.renderer, own, before, after)
        if diff:
            self._diff(before, after, diff)
        self._check(own, made, before, after)
        return made

    def publish(self, made: Manifest) -> None:
        state, report, before = self.state, self.report, self.published
        sections = state.sections or [stamps.EVERY_SECTION]
        # A later build wrote nothing where it found no change, so this one must not either.
        is_overtaken = before.exists and stamps.is_overtaken(self.store, state.id, sections)
        if not is_overtaken:
            self.published = publish(self.store, state.id, made, before)
            with self._optional("Recording the build's time"):
                stamps.stamp(self.store, state.id, sections)
        report.published = True
        if is_overtaken or self.published.manifest.served > state.plan:
            report.warnings.append("A build that started later is already published, and stays so.")
        if not conf.serve_built:
            report.notes.append(
                "The views render live, not from this build, since PHIL_SITEMAP_SERVE_BUILT is "
                "off. It defaults to not DEBUG."
            )
        self._unmark()
        self.follow_up(before)

    def follow_up(
        self, before: Published, live_pages: Callable[[], list[str]] | None = None
    ) -> None:
        """The export, the search engines and the clean-up."""
        is_exported = False
        try:
            self._export()
            is_exported = True
        finally:
            may_send = self.options.notify and is_exported
            with self._optional("Telling search engines"):
                notify_engines(self.store, self.report, before, may_send, live_pages)
            if self.state.id:  # The refresh of a live site has none, and has stored nothing.
                with self._optional("Clean-up"):
                    clean_up(self.store, self.published)

    def abandon(self) -> None:
        """Deletes what the build has written, unless it is published. It is not for a step."""

        def withdraw() -> None:
            marks.unmark(self.store, self.state.id)
            clean_up(self.store, self.published)

        if self.state.scratch:
            rmtree(self.state.scratch, ignore_errors=True)
        elif self.state.id and not self.report.published:
            with suppress(BuildError), one_error():
                as_site(self.site, withdraw)

    @cached_property
    def site(self) -> Site:
        return site_at(self.state.base_url)

    @cached_property
    def store(self) -> Store:
        if storage_options() or self._needs_a_storage:
            return Store(self.site, self._storage)
        return Store(self.site, InMemoryStorage())  # It is empty, as the site is live.

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.site, datetime.fromisoformat(self.state.now))

    @property
    def _needs_a_storage(self) -> bool:
        return not self.options.dry_run

    @cached_property
    def _output(self) -> Store:
        scratch = self.state.scratch
        return Store(self.site, FileSystemStorage(scratch)) if scratch else self.store

    @cached_property
    def _runner(self) -> TaskRunner:
        state, stores = self.state, (self.store, self._output)
        return TaskRunner(self.renderer, state.id, *stores, self.options.strict, state.checks_files)

    @property
    def _may_stay_live(self) -> bool:
        """A new tenant must not fail the command for all the others."""
        is_new = not self.published.exists and self.site.is_one_of_several
        return is_new and bool(self.renderer.names)

    def _note_progress(self) -> None:
        """Called for each task and batch of pages. A build's mark is long, and needs no renewal."""

    def _begin(self) -> Outset:
        outset = Outset.of(self.store, self.published)
        self.published = outset.published
        self.report.warnings += [f"{fault} It is ignored." for fault in outset.faults]
        self.state.warnings = list(self.report.warnings)
        self.state.now = datetime.now(UTC).isoformat()
        return outset

    def _choose_plan(self) -> str:
        manifest = self.published.manifest
        layouts = planning.choose_plan(self.renderer, manifest, self.options.repack)
        plan = planning.reusable_plan(manifest, layouts) or self.state.id
        self.state.settled = Manifest({plan: layouts}, served=plan)
        if plan == self.state.id:
            self._announce(Manifest({plan: layouts}))
            outset = Outset.of(self.store, self.published)
            if max([outset.published.manifest.newest_id, *outset.running]) > plan:
                # A refresh may have missed the plan, so whatever was read must be read again.
                del self.renderer
        return plan

    def _announce(self, news: Manifest) -> None:
        """Lets refreshes know of a plan or of sections, before any of their rows are read."""
        if news != Manifest() and not self.options.dry_run:
            self.published = publish(self.store, self.state.id, news, self.published)

    def _tasks(self, plans: list[str], add: Callable[[planning.Work], None]) -> list[Task]:
        tasks = []
        for plan in plans:
            add(work := planning.Work(self.renderer, self.published.manifest, plan, self.state.id))
            self.state.settled.units[plan] = work.settled
            tasks += work.tasks
        return tasks

    def _made(self, results: list[Result]) -> Manifest:
        made = merge([self.state.settled])
        for result in results:
            units = made.units.setdefault(result.plan, {})
            for section, stored in result.units.items():
                units[Unit(section, result.log.provider, result.window)] = stored
        return made

    def _check(
        self, own: list[Result], made: Manifest, before: Published, after: Published
    ) -> None:
        state, report = self.state, self.report
        is_empty = not (after.files or after.live)
        report.left_live = self._may_stay_live and is_empty
        if report.left_live and self.options.sections:
            return
        if after.manifest.served > state.plan:
            return  # It has been overtaken, and none of it will be served.
        units = made.units.get(state.plan, {})
        live = sorted({unit.section for unit, stored in units.items() if stored.is_live})
        verdict.check_live(live, own)
        verdict.check_rows(own, after)
        verdict.check_index(self.site, after)
        if not (self.options.force or report.left_live):
            verdict.check_losses(self.renderer, before, after, state.sections)
        if live:
            report.notes.append(f"Live, so rendered on request: {', '.join(live)}.")

    def _diff(self, before: Published, after: Published, diff: Diff) -> None:
        def read(blob: Blob) -> bytes:
            is_new = writer_of(blob.stored) == self.state.id
            return read_xml(self._output if is_new else self.store, blob)

        def warn(fault: Damaged) -> None:
            self.report.warnings.append(f"{fault} Its pages are shown as if they were new.")

        # A section that becomes live, or stops being so, has not lost or gained its pages.
        old = [blob for section, blob in before.blobs() if section not in after.live]
        new = [blob for section, blob in after.blobs() if section not in before.live]
        for sign, address in differences(old, new, read, warn, is_exact=True):
            diff(sign, address)

    def _unmark(self) -> None:
        with self._optional("Clean-up"):
            marks.unmark(self.store, self.state.id)

    def _export(self) -> None:
        if not self.options.export:
            with self._optional("Looking for an export"):
                if self.report.published and (
                    warning := export_warning(self.store, self.published)
                ):
                    self.report.warnings.append(warning)
            return
        try:
            folder = export(self.store, self.published, self.options.export)
        except (OSError, StorageFault) as error:
            raise BuildError(f"The build is published, but the export failed. {error}") from error
        self.report.exported_to = str(folder or "")
        if not folder:
            self.report.warnings.append("Nothing was exported, since the site is unpublished.")

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        try:
            yield
        except (StorageFault, BuildError) as error:
            self.report.warnings.append(f"{what} failed, and is left to the next build. {error}")
