"""build_sitemaps(): plans, runs and publishes each site, then does what follows a build."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from tempfile import TemporaryDirectory

from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import FileSystemStorage
from django.db import Error as DatabaseError

from .conf import NAMES, conf
from .notify import notify_engines
from .protocol.names import check_section
from .protocol.rules import InvalidSitemap
from .protocol.times import UTC
from .publishing import cleanup
from .publishing.errors import BuildError, StorageFault
from .publishing.export import export
from .publishing.manifest import Manifest
from .publishing.plan import Options, plan_build
from .publishing.publish import prepare, publish
from .publishing.published import read_published
from .publishing.report import Report, SiteReport
from .publishing.store import Store
from .publishing.worker import Result, Worker, accept
from .readers.jobs import Job
from .rendering.renderer import ProviderError, Renderer
from .signals import sitemaps_built
from .sites.resolver import base_urls, site_at, why_not_served

# Called with the base URL, the jobs done, the jobs in all, and the pages so far.
Progress = Callable[[str, int, int, int], None]
_EXPECTED = (ProviderError, StorageFault, ImproperlyConfigured, InvalidSitemap)


def build_sitemaps(
    *,
    sections: Iterable[str] = (),
    base_url: str | None = None,
    parallel: int | str = 1,
    repack: bool = False,
    strict: bool = False,
    force: bool = False,
    dry_run: bool = False,
    export: str | os.PathLike[str] | None = None,
    notify: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Build and publish every site. Raises BuildError, after trying them all, if any fails."""
    with one_error():
        processes = _processes(parallel)
        options = make_options(
            sections,
            export,
            repack=repack,
            strict=strict,
            force=force,
            dry_run=dry_run,
            notify=notify,
        )
        report = Report([SiteReport(url) for url in chosen_sites(base_url)])
    causes = []
    for site_report in report.sites:
        try:
            with one_error():
                _build_site(site_report, options, processes, progress)
                if base_url and (reason := why_not_served(site_at(base_url))):
                    site_report.warnings.append(f"The views will not serve this build: {reason}.")
        except BuildError as error:
            site_report.error = str(error)
            causes.append(error)
    conclude(report, causes[0] if causes else None)
    return report


def make_options(
    sections: Iterable[str], export: str | os.PathLike[str] | None = None, **flags: bool
) -> Options:
    for name in NAMES:
        getattr(conf, name)  # A wrong setting stops the build now, and not after an hour.
    names = [sections] if isinstance(sections, str) else sections or ()
    wanted = [check_section(name.strip().lower()) for name in names]
    folder = None if export is None else os.path.abspath(export)
    return Options(wanted, export=folder, **flags)


def chosen_sites(base_url: str | None) -> list[str]:
    return base_urls() if base_url is None else [base_url]


@contextmanager
def one_error() -> Iterator[None]:
    """Turns whatever stops a build into a BuildError."""
    try:
        yield
    except _EXPECTED as error:
        raise BuildError(str(error)) from error
    except (DatabaseError, OSError) as error:
        raise BuildError(f"{type(error).__name__}: {error}") from error


def start(report: SiteReport, options: Options) -> tuple[Worker, list[Job]]:
    site = site_at(report.base_url)
    store = Store(site)
    report.base_url, report.index_url = site.base_url, site.index_url
    report.location = store.describe()
    # The clock is read first: a file that is reused was then named after the build began.
    renderer = Renderer(site, datetime.now(UTC))
    published = read_published(store)
    report.warnings += [f"{fault} It is ignored." for fault in published.faults]
    build, jobs = plan_build(renderer, published, options)
    return Worker(build, renderer, store, published), jobs


def follow_up(worker: Worker, manifest: Manifest, report: SiteReport) -> None:
    """What comes after publishing. None of it can undo the build."""
    report.published = True
    store, options = worker.store, worker.build.options
    if not conf.serve_built:
        report.notes.append(
            "The views render live, not from this build, since PHIL_SITEMAP_SERVE_BUILT is off. "
            "It defaults to not DEBUG."
        )
    with _step(report, "Telling search engines"):
        notify_engines(store, report, send=options.notify)
    with _step(report, "Clean-up"):
        cleanup.clean_up(store)
    with _step(report, "Looking for a newer build"):
        if manifest.name not in [each.name for each in read_published(store).manifests]:
            report.warnings.append("A build that started later is already published, and stays so.")
    if options.export:
        try:
            report.exported_to = str(export(store, read_published(store), options.export))
        except (OSError, StorageFault) as error:
            raise BuildError(f"The build is published, but the export failed. {error}") from error


def conclude(report: Report, cause: BuildError | None = None) -> None:
    if any(site.published for site in report.sites):
        for receiver, outcome in sitemaps_built.send_robust(sender=Report, report=report):
            if isinstance(outcome, Exception):
                report.sites[-1].warnings.append(f"The receiver {receiver!r} raised {outcome!r}.")
    if cause:
        failed = [site for site in report.sites if site.error]
        named = len(report.sites) > 1
        error = BuildError("\n".join(f"{s.base_url}: " * named + str(s.error) for s in failed))
        error.report = report
        raise error from (cause.__cause__ or cause)


def _build_site(
    report: SiteReport, options: Options, processes: int, progress: Progress | None
) -> None:
    worker, jobs = start(report, options)
    with ExitStack() as stack:
        if options.dry_run:
            scratch = FileSystemStorage(stack.enter_context(TemporaryDirectory()))
            worker.output = Store(worker.store.site, scratch)
        try:
            with closing(_run(worker, jobs, processes, report, progress)) as running:
                results = accept(running, options.strict)
            manifest = prepare(worker, results, report)
        except BaseException:
            with suppress(StorageFault):
                cleanup.discard(worker.output, worker.build.id)
            raise
    if options.dry_run:
        return
    publish(worker.store, manifest)
    with _step(report, "Clean-up"):
        cleanup.discard(worker.store, manifest.id, {file.blob.stored for file in manifest.files})
    follow_up(worker, manifest, report)


def _run(
    worker: Worker, jobs: list[Job], processes: int, report: SiteReport, progress: Progress | None
) -> Generator[Result, None, None]:
    results = (worker.run(job) for job in jobs)
    if processes > 1 and len(jobs) > 1:
        from .publishing import pool

        if reason := pool.obstacle(worker.store):
            report.notes.append(f"Built in this process, since {reason}.")
        else:
            results = pool.run_in_pool(worker, jobs, processes)
    pages = 0
    with closing(results):
        for done, result in enumerate(results, 1):
            pages += sum(piece.count for piece, _ in result.pieces)
            if progress:
                progress(report.base_url, done, len(jobs), pages)
            yield result


@contextmanager
def _step(report: SiteReport, what: str) -> Iterator[None]:
    try:
        yield
    except StorageFault as error:
        report.warnings.append(f"{what} failed, and is left to the next build. {error}")


def _processes(parallel: int | str) -> int:
    text = str(parallel).strip().lower()
    if text == "auto":
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise BuildError(f'--parallel takes a number of processes or "auto", not {parallel!r}.')
    return int(text)
