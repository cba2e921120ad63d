"""build_sitemaps() and refresh_sitemaps(): one Build for each site, and what ends them all."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import router, transaction
from django.db.models import Model

from ..conf import NAMES, conf
from ..protocol.names import check_section
from ..sites.resolver import base_urls, why_not_served
from ..storage.report import BuildError, Report, sitemaps_built
from .build import Build
from .plan import Options, Outcome, Result, Ticket, after_commit
from .plan import one_error as one_error
from .refresh import Refresh, key_field

logger = logging.getLogger("django_phil_sitemap")
# Called with the base URL, the jobs done, the jobs in all, and the pages so far.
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
) -> Report:
    """Build and publish every site. Raises BuildError, after trying them all, if any fails.

    Inside a transaction it renders now, and publishes at commit.
    """
    with one_error():
        processes = _processes(parallel)
        flags = {"repack": repack, "strict": strict, "force": force, "dry_run": dry_run}
        options = make_options(sections, export, notify=notify, **flags)
        urls = chosen_sites(base_url)
    report, outcomes = Report([]), []
    for url in urls:
        build = Build(Ticket(url, options))
        outcomes.append(build.outcome)
        with suppress(BuildError):
            _drive(build, processes, progress)
            if base_url and (reason := build.step(partial(why_not_served, build.site))):
                build.report.warnings.append(f"The views will not serve this build: {reason}.")
    return conclude(report, outcomes)


def refresh_sitemaps(
    model: type[Model] | str,
    keys: Any,
    *,
    base_url: str | None = None,
    export: str | os.PathLike[str] | None = None,
    notify: bool = True,
) -> Report:
    """Bring every site up to date for rows that were saved or deleted, or raise BuildError.

    Inside a transaction it runs at commit, fills in the report then, and logs any error.
    """
    chosen, checked = checked_rows(model, keys)
    report = Report([])

    def refresh() -> None:
        with one_error():
            options, urls = make_options((), export, notify=notify), chosen_sites(base_url)
        outcomes = []
        for url in urls:
            build = Build(Ticket(url, options), Refresh(chosen, checked))
            outcomes.append(build.outcome)
            with suppress(BuildError):
                build.step(partial(_drive, build))  # One pass through the middleware for it all.
        conclude(report, outcomes)
        log_warnings(report)

    def once_all_have_committed() -> None:
        # The rows may have been saved with using(), so any open transaction counts.
        if not after_commit(refresh, robust=True):
            refresh()

    if checked:
        database = router.db_for_write(chosen)
        if transaction.get_connection(database).in_atomic_block:  # Even a test's.
            transaction.on_commit(once_all_have_committed, database, robust=True)
        else:
            once_all_have_committed()
    return report


def checked_rows(model: type[Model] | str, keys: Any) -> tuple[type[Model], list[Any]]:
    """The model, and the primary keys given as one or many keys, their texts, or instances."""
    chosen = apps.get_model(model) if isinstance(model, str) else model
    if not (isinstance(chosen, type) and issubclass(chosen, Model)) or chosen._meta.abstract:
        raise TypeError(f"refresh_sitemaps() takes a model class or its label, not {model!r}.")
    fields = chosen._meta.pk_fields
    many = isinstance(keys, Iterable) and not isinstance(keys, str | bytes | Model)
    given = [_key_of(chosen, key) for key in (keys if many else [keys])]
    if len(fields) > 1 and given and not isinstance(given[0], list | tuple):
        given = [given]

    def checked(key: Any) -> Any:
        with suppress(ValidationError, ValueError, TypeError, OverflowError):
            if len(fields) > 1:
                key = tuple(f.to_python(part) for f, part in zip(fields, key, strict=True))
                if None not in key:
                    return key
            elif key is not None:
                return key_field(chosen).to_python(key)
        hint = " A deleted instance has lost its key, so keep it beforehand." * (key is None)
        raise ValueError(f"{key!r} is not a primary key of {chosen._meta.label}.{hint}")

    return chosen, list(dict.fromkeys(map(checked, given)))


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


def conclude(report: Report, outcomes: list[Outcome]) -> Report:
    """Once every site has been tried: sends the signal, and raises if any has failed."""
    report.sites = [each.report for each in outcomes]

    def end() -> None:
        if any(site.published for site in report.sites):
            for receiver, answer in sitemaps_built.send_robust(sender=Report, report=report):
                if isinstance(answer, Exception):
                    warning = f"The receiver {receiver!r} raised {answer!r}."
                    report.sites[-1].warnings.append(warning)
        if causes := [each.failure for each in outcomes if each.failure]:
            failed, named = [site for site in report.sites if site.error], len(outcomes) > 1
            error = BuildError("\n".join(f"{s.base_url}: " * named + str(s.error) for s in failed))
            error.report = report
            raise error from (causes[0].__cause__ or causes[0])

    if not (any(each.awaits_commit for each in outcomes) and after_commit(end)):
        end()
    return report


def log_warnings(report: Report) -> None:
    """For work that has no terminal."""
    for site in report.sites:
        for message in site.skipped_rows + site.dropped_values + site.warnings:
            logger.warning("%s", message)


def _key_of(model: type[Model], given: Any) -> Any:
    if not isinstance(given, Model):
        return given
    if key_field(given) != key_field(model) and not isinstance(given, model):
        raise ValueError(f"{given!r} is not a row of {model._meta.label}.")
    return getattr(given, model._meta.pk.attname, given.pk)


def _drive(build: Build, processes: int = 1, progress: Progress | None = None) -> None:
    jobs = build.plan()

    def counted(results: Iterable[Result]) -> Iterator[Result]:
        pages = 0
        for done, result in enumerate(results, 1):
            if progress:
                progress(build.site.base_url, done, len(jobs), pages := pages + result.pages)
            yield result

    with build.recording(), ExitStack() as stack:
        results: Iterable[Result] = map(build.run, jobs)
        if processes > 1 and len(jobs) > 1:
            from . import pool

            if reason := pool.obstacle(build):
                build.report.notes.append(f"Built in this process, since {reason}.")
            else:
                results = stack.enter_context(pool.mapped(build, jobs, processes))
        build.finish(counted(results))


def _processes(parallel: int | str) -> int:
    text = str(parallel).strip().lower()
    if text == "auto":
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise BuildError(f'--parallel takes a number of processes or "auto", not {parallel!r}.')
    return int(text)
