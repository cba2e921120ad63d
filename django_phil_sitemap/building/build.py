"""One build of one site. This process, a pool and Celery differ only in how they map its jobs."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from shutil import rmtree
from tempfile import SpooledTemporaryFile, mkdtemp
from typing import TypeVar

from django.core.files.storage import FileSystemStorage, InMemoryStorage, Storage

from ..conf import conf
from ..notify import notify_engines
from ..protocol.values import UTC
from ..rendering.renderer import Renderer
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site
from ..sources.base import Job, RenderedFile
from ..storage import blobs, cleanup, publish
from ..storage.export import export, export_warning
from ..storage.manifest import FULL, PARTIAL, Manifest, PublishedFile
from ..storage.published import Published
from ..storage.report import BuildError, SiteReport
from ..storage.store import StorageFault, Store, storage_options
from . import verdict
from .numbering import whole_section
from .plan import (
    Options,
    Outcome,
    Result,
    StoredFile,
    Ticket,
    after_commit,
    covered_sections,
    one_error,
    plan_sections,
)
from .refresh import KeyNotes, Refresh, left_undone

T = TypeVar("T")
_REASONS_KEPT = 200
_CATCH_UPS = 10


class Build:
    """Call plan(), run() each job in any process, and finish() with their results in order.

    Each step runs as a request to the site would, and raises only BuildError. With `refresh`,
    the build makes only the files that hold some rows.
    """

    def __init__(
        self, ticket: Ticket, refresh: Refresh | None = None, storage: Storage | None = None
    ) -> None:
        self.ticket = ticket
        self.options = ticket.options
        self.report = SiteReport(ticket.base_url, warnings=list(ticket.warnings))
        self.outcome = Outcome(self.report)
        self._refresh = refresh
        self._storage = storage
        self._made: set[str] = set()
        # Once a refresh has tried to publish, another may carry its patches on.
        self._may_be_carried = False

    def plan(self) -> list[Job]:
        return self._or_abandon(self._plan)

    def run(self, job: Job) -> Result:
        return self.step(partial(self._run, job))

    def finish(self, results: Iterable[Result]) -> None:
        """Publish, and do all that follows. Inside a transaction, that waits for its commit."""
        manifest = self._or_abandon(partial(self._prepare, results))
        if self.options.dry_run or self.report.left_live:
            self.abandon()
        elif after_commit(partial(self._at_commit, manifest)):
            self.outcome.awaits_commit = True
        else:
            self._or_abandon(partial(self._conclude, manifest))

    def abandon(self) -> None:
        """Delete what the build has written, unless it is published."""
        if self.ticket.scratch:
            rmtree(self.ticket.scratch, ignore_errors=True)
        elif self.ticket.id and not self.report.published:
            with suppress(BuildError), one_error():
                what = self.ticket.id, self._may_be_carried
                as_site(self.site, lambda: publish.withdraw(self.store, *what))

    def step(self, work: Callable[[], T]) -> T:
        """Run work as a request to the site would."""
        with self.recording():
            return as_site(self.site, work)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Makes whatever goes wrong the build's failure."""
        try:
            with one_error():
                yield
        except BuildError as error:
            self.outcome.failure, self.report.error = error, str(error)
            raise

    @cached_property
    def site(self) -> Site:
        return site_at(self.ticket.base_url)

    @cached_property
    def store(self) -> Store:
        if storage_options() or not (self.ticket.scratch or self._refresh):
            return Store(self.site, self._storage)
        # With nowhere to store a build the site is live, which is all that these need to know.
        return self._output if self.ticket.scratch else Store(self.site, InMemoryStorage())

    @cached_property
    def _output(self) -> Store:
        scratch = self.ticket.scratch
        return Store(self.site, FileSystemStorage(scratch)) if scratch else self.store

    @cached_property
    def _before(self) -> Published:
        """What was published when the build began."""
        return publish.marked(self._output, self.ticket.id)

    @cached_property
    def _earlier(self) -> Published:
        """Where ranges and numbers are kept from."""
        return Published([]) if self.options.repack else self._before

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.site, datetime.fromisoformat(self.ticket.now))

    @cached_property
    def _writer(self) -> blobs.BlobWriter:
        return blobs.BlobWriter(self.ticket.id, self._output, self.store, self._before.blobs)

    @property
    def _may_stay_live(self) -> bool:
        """A new tenant must not fail the command for all the others."""
        return self.ticket.is_first and self.site.is_one_of_several and bool(self._renderer.names)

    def _or_abandon(self, work: Callable[[], T]) -> T:
        try:
            return self.step(work)
        except BaseException:
            self.abandon()
            raise

    def _plan(self) -> list[Job]:
        ticket, refresh = self.ticket, self._refresh
        if self.options.dry_run:
            ticket.scratch = mkdtemp(prefix="phil-sitemap-")
        elif not refresh:
            with self._optional("Clean-up"):  # First too, or a full disk would stay full.
                cleanup.clean_up(self.store)
        running, before = publish.survey(self.store)
        self._before = before
        # A running build may be halfway through writing its manifest.
        faults = [fault for fault in before.faults if not any(each in fault for each in running)]
        self.report.warnings += [f"{fault} It is ignored." for fault in faults]
        ticket.warnings = list(self.report.warnings)
        ticket.now = datetime.now(UTC).isoformat()
        ticket.id = blobs.new_id(max([before.newest_id, *running]), refresh=bool(refresh))
        if refresh:
            if before.exists:
                publish.mark(self.store, ticket.id, Published([]))
            return refresh.plan(ticket, self._renderer, self.store, before, running)
        publish.mark(self._output, ticket.id, before)
        ticket.is_first = not before.exists
        if self.options.sections and self._may_stay_live:
            return []
        if self.options.sections:
            ticket.sections = covered_sections(self._renderer, before, self.options.sections)
        jobs, ticket.live = plan_sections(self._renderer, self._earlier, ticket.sections)
        ranged = (job for job in jobs if self._renderer.reader(job.provider).key_type)
        verdict.check_room({*ticket.live, *(s for job in ranged for s in job.sections or ())})
        return jobs

    def _run(self, job: Job) -> Result:
        began, writer = time.perf_counter(), self._writer
        # The files wait here until it is known that an index could list them.
        with SpooledTemporaryFile(4_000_000) as waiting, ThreadPoolExecutor(1) as thread:
            made: list[tuple[RenderedFile, str, int]] = []

            def keep(file: RenderedFile, body: blobs.Packer) -> None:
                xml_hash, packed = body.finish()
                made.append((file, xml_hash, waiting.write(packed)))

            noted = KeyNotes(self._renderer, job)
            tolerance = 0 if self.options.strict else verdict.MOST_BAD_ROWS
            log = self._renderer.run(job, partial(blobs.Packer, thread), keep, tolerance, noted.add)
            verdict.check_room({file.section for file, _, _ in made})
            waiting.seek(0)
            save = partial(writer.save, repairs=log.notes, keys=noted.packed())
            files = [
                (file, save(file.section, xml_hash, waiting.read(size)))
                for file, xml_hash, size in made
            ]
        return Result(job, log, time.perf_counter() - began, files)

    def _prepare(self, outcomes: Iterable[Result]) -> Manifest:
        """The build's own manifest, once it is known to be fit to publish."""
        ticket, report, refresh = self.ticket, self.report, self._refresh
        report.base_url, report.index_url = self.site.base_url, self.site.index_url
        report.location = self.store.describe()
        results, totals = verdict.accept(outcomes, self.options.strict)
        renderer, before = self._renderer, self._before
        if self.options.sections and self._may_stay_live:
            report.left_live = True
            return Manifest(ticket.id, PARTIAL, datetime.now(UTC))
        verdict.check_sections(ticket, renderer, before, results)
        if refresh:
            manifest = refresh.manifest(results, self._name)
        else:
            kind, now = FULL if ticket.sections is None else PARTIAL, datetime.now(UTC)
            files, skipped = self._name(results), verdict.skipped_rows(results, _REASONS_KEPT)
            sections = ticket.sections or []
            manifest = Manifest(ticket.id, kind, now, sections, ticket.live, files, skipped)
        after = before.plus(manifest)
        verdict.fill_in(report, renderer, results, manifest.all_files, before, after)
        verdict.check_rows(totals, after, bool(refresh))
        verdict.check_index(renderer, after)
        report.left_live = self._may_stay_live and not (after.files or after.live)
        if not (self.options.force or report.left_live):
            rows = len(refresh.keys) if refresh else None
            verdict.check_losses(renderer, before, after, ticket, rows)
        if ticket.live:
            report.notes.append(f"Live, so rendered on request: {', '.join(ticket.live)}.")
        self._made = {blob.stored for result in results for _, blob in result.files}
        return manifest

    def _name(self, results: Iterable[Result]) -> list[PublishedFile]:
        """The files of the sections that these results make whole."""
        made: dict[str, list[StoredFile]] = {}
        for result in results:
            for file, blob in result.files:
                made.setdefault(file.section, []).append((file, blob))
        earlier = self._earlier.sections
        tools = self._renderer, self._writer, self.report.warnings
        return [f for s in sorted(made) for f in whole_section(made[s], earlier.get(s, []), *tools)]

    def _at_commit(self, manifest: Manifest) -> None:
        with suppress(BuildError):  # It is recorded, and raised once every site has been tried.
            self._or_abandon(partial(self._conclude, manifest))

    def _conclude(self, manifest: Manifest) -> None:
        published = self._publish(manifest)
        report, refresh = self.report, self._refresh
        if not refresh and manifest.id not in [each.id for each in published.manifests]:
            report.warnings.append("A build that started later is already published, and stays so.")
        if report.published and not conf.serve_built:
            report.notes.append(
                "The views render live, not from this build, since PHIL_SITEMAP_SERVE_BUILT is "
                "off. It defaults to not DEBUG."
            )
        with self._optional("Catching up with refreshes"):
            published = self._catch_up(published)
        exported = False
        try:
            self._export(published)
            exported = True
        finally:
            with self._optional("Telling search engines"):
                rows = (self._before, refresh.live_pages) if refresh else None
                notify_engines(self.store, report, self.options.notify and exported, rows)
            if not refresh or cleanup.refreshes_pile_up(published):
                with self._optional("Clean-up"):
                    cleanup.clean_up(self.store)

    def _publish(self, manifest: Manifest) -> Published:
        store, build_id, published = self.store, self.ticket.id, self._before
        is_marked = published.exists or not self._refresh
        if is_marked:
            publish.check_stored(store, build_id, manifest.stored_names)
        if not self._refresh:
            published = publish.publish(store, manifest)
        elif carrier := self._refresh.carrier(store, manifest):
            self._may_be_carried = True
            published = publish.publish(store, carrier, published)
        self.report.published = not self._refresh or bool(self.report.sections)
        with self._optional("Clean-up"):
            for name in self._made - manifest.stored_names:  # What was merged into other files.
                if blobs.build_of(name) == build_id:
                    store.delete(f"{blobs.FOLDER}/{name}")
            if is_marked:
                cleanup.unmark(store, build_id)
        return published

    def _catch_up(self, published: Published) -> Published:
        """Render again what refreshes changed, where they could not be laid over this build."""
        for _ in range(_CATCH_UPS):
            if not any(left_undone(self._renderer, published)):
                return published
            again = Build(Ticket(self.ticket.base_url, Options(force=True)), Refresh())
            manifest = again._or_abandon(partial(again._prepare, map(again.run, again.plan())))
            published = again._or_abandon(partial(again._publish, manifest))
        return published

    def _export(self, published: Published) -> None:
        if not self.options.export:
            with self._optional("Looking for an export"):
                if self.report.published and (warning := export_warning(self.store, published)):
                    self.report.warnings.append(warning)
            return
        try:
            self.report.exported_to = str(export(self.store, published, self.options.export) or "")
        except (OSError, StorageFault) as error:
            raise BuildError(f"The build is published, but the export failed. {error}") from error
        if not self.report.exported_to:
            self.report.warnings.append("Nothing was exported, since the site is unpublished.")

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        try:
            yield
        except (StorageFault, BuildError) as error:
            self.report.warnings.append(f"{what} failed, and is left to the next build. {error}")
