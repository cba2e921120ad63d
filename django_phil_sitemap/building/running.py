"""build_sitemaps(): drives one Build for each site, in this process or in a pool."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from ..report import BuildError, Report, SiteReport, sitemaps_built
from ..sites.resolver import why_not_served
from ..storage.manifest import Manifest
from .asked import check_asked
from .build import Build, BuildState, Diff
from .options import chosen_sites, make_options, one_error, process_count
from .results import Result, Task
from .transactions import after_commit
lazy from . import pool

logger = logging.getLogger("django_phil_sitemap")
# Called with the base URL, the tasks done, the tasks in all, and the pages so far.
Progress = Callable[[str, int, int, int], None]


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
    diff: Diff | None = None,
) -> Report:
    """Build and publish every site. Raises BuildError, after trying them all, if any fails.

    Inside a transaction it renders now, and publishes at commit.
    """
    with one_error():
        processes = process_count(parallel)
        flags = {"repack": repack, "strict": strict, "force": force, "dry_run": dry_run}
        options = make_options(sections, export, notify=notify, **flags)
        urls = chosen_sites(base_url)
    check_asked(urls, options)
    report = Report([])
    failures: list[BuildError] = []

    def publish(build: Build, made: Manifest) -> None:
        with noting(failures), abandoned_on_failure(build):
            build.step(partial(build.publish, made))

    for url in urls:
        build = Build(BuildState(url, options))
        report.sites.append(build.report)
        with noting(failures):
            made = render(build, processes, progress, diff)
            if base_url and (reason := build.step(partial(why_not_served, build.site))):
                build.report.warnings.append(f"The views will not serve this build: {reason}.")
            if dry_run or build.report.left_live:
                build.abandon()
            else:
                after_commit(partial(publish, build, made))
    if dry_run or len(failures) == len(urls):
        conclude(report, failures)
    else:
        after_commit(partial(conclude, report, failures))
    return report


def render(
    build: Build, processes: int = 1, progress: Progress | None = None, diff: Diff | None = None
) -> Manifest:
    """Plans a build, runs its tasks and judges them."""

    def judge(tasks: list[Task], results: Iterable[Result]) -> Manifest:
        return build.judge(_counted(build, len(tasks), results, progress), diff)

    def run_here(tasks: list[Task]) -> Manifest:
        return judge(tasks, map(build.run, tasks))

    with abandoned_on_failure(build), build.recording():
        if processes == 1:
            return build.step(lambda: run_here(build.plan()))
        tasks = build.step(build.plan)
        if len(tasks) > 1 and (reason := pool.obstacle(build)):
            build.report.notes.append(f"Built in this process, since {reason}.")
        elif len(tasks) > 1:
            with pool.mapped(build, tasks, processes) as results:
                return build.step(partial(judge, tasks, results))
        return build.step(partial(run_here, tasks))


@contextmanager
def abandoned_on_failure(build: Build) -> Iterator[None]:
    try:
        yield
    except BaseException:
        build.abandon()
        raise


@contextmanager
def noting(failures: list[BuildError]) -> Iterator[None]:
    """One site's failure is raised only once every site has been tried."""
    try:
        yield
    except BuildError as error:
        failures.append(error)


def conclude(report: Report, failures: list[BuildError]) -> None:
    """Sends the signal, and raises if any site has failed."""
    if any(site.published for site in report.sites):
        send_signal(report)
    if failures:
        lines = [_named(report, site, str(site.error)) for site in report.sites if site.error]
        error = BuildError("\n".join(lines))
        error.report = report
        raise error from (failures[0].__cause__ or failures[0])


def send_signal(report: Report) -> None:
    for receiver, answer in sitemaps_built.send_robust(sender=Report, report=report):
        if isinstance(answer, Exception):
            report.sites[-1].warnings.append(f"The receiver {receiver!r} raised {answer!r}.")


def log_warnings(report: Report) -> None:
    """For work that has no terminal."""
    for site in report.sites:
        for message in site.skipped_rows + site.dropped_values + site.warnings:
            logger.warning("%s", message)


def _named(report: Report, site: SiteReport, message: str) -> str:
    return f"{site.base_url}: {message}" if len(report.sites) > 1 else message


def _counted(
    build: Build, total: int, results: Iterable[Result], progress: Progress | None
) -> Iterator[Result]:
    pages = 0
    for done, result in enumerate(results, 1):
        pages += result.pages
        if progress:
            progress(build.site.base_url, done, total, pages)
        yield result
