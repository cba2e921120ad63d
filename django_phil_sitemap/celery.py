"""Builds on many machines: one task plans, a chord runs the jobs, and its callback publishes.

The plan and the results go through the storage, so that no message grows with the site.
"""

import gzip
import json
import math
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from celery import chord, shared_task
from celery.exceptions import OperationalError

from . import building
from .building.build import Build
from .building.plan import Options, Result, Ticket
from .sources.base import Job
from .storage.blobs import pack
from .storage.manifest import RUNNING
from .storage.publish import check_running, is_published
from .storage.report import BuildError, Report

Json = dict[str, Any]
MOST_TASKS = 1_000
MOST_DELIVERIES = 3
# A chord needs results. Jobs can be repeated, so those of a lost worker are delivered again.
_REPEATABLE: Json = {"ignore_result": False, "acks_late": True, "reject_on_worker_lost": True}


@shared_task(name="django_phil_sitemap.build_sitemaps")
def build_sitemaps(base_url: str | None = None, sections: Any = (), **options: Any) -> Json:
    """Queue a build of each site. Returns the id of each site's last task."""
    with building.one_error():
        chosen = building.make_options(sections, **options)
        if chosen.dry_run:
            raise BuildError("A dry run cannot use Celery.")
        urls = building.chosen_sites(base_url)
    queued, errors = {}, []
    for url in urls:
        build = Build(Ticket(url, chosen))
        try:
            with building.one_error():
                queued[url] = _queue(build)
        except (BuildError, OperationalError, NotImplementedError) as error:
            # Celery raises the last two for a broker that is down, and for no result backend.
            build.abandon()
            errors.append(f"{url}: {str(error).strip()}")
    if errors:
        raise BuildError("\n".join(errors))
    return queued


@shared_task(
    name="django_phil_sitemap.refresh_sitemaps",
    autoretry_for=(BuildError,),
    retry_backoff=10,
    max_retries=3,
)
def refresh_sitemaps(model: str, keys: list[Any], **options: Any) -> Json:
    """`model` is a label, such as "blog.Article"."""
    return asdict(building.refresh_sitemaps(model, keys, **options))


@shared_task(name="django_phil_sitemap.run_job", **_REPEATABLE)
def run_job(base_url: str, build_id: str, number: int) -> tuple[int, str]:
    """Run one group of jobs. Returns its number, and the name of its stored results."""
    with _attempt(base_url, build_id, str(number)):
        build, groups = _planned_for_thread(base_url, build_id, threading.get_ident())
        name = f"results-{number}.{secrets.token_hex(4)}"
        jobs = [Job(**job) for job in groups[number]]
        build.step(lambda: _save(build, name, [asdict(build.run(job)) for job in jobs]))
    return number, name


@shared_task(name="django_phil_sitemap.publish_build", **_REPEATABLE)
def publish_build(results: list[tuple[int, str]], base_url: str, build_id: str) -> Json:
    build = _named(base_url, build_id)
    if build.step(lambda: is_published(build.store, build_id)):
        return asdict(build.report)  # This task was delivered twice.
    with _attempt(base_url, build_id, "last"):
        build, groups = _planned(base_url, build_id)
        # A job that ran twice can be counted twice, and call this before another has ended.
        names = dict(results)
        if len(names) != len(groups):
            ended = f"Only {len(names)} of {len(groups)} jobs ended."
            raise BuildError(f"{ended} Nothing is published.")
    stored = (result for number in sorted(names) for result in _load(build, names[number]))
    with suppress(BuildError):
        build.finish(map(Result.from_json, stored))
    report = Report([build.report])
    try:
        building.conclude(report, [build.outcome])
    finally:
        building.log_warnings(report)
    return asdict(build.report)


def _queue(build: Build) -> str:
    jobs = [asdict(job) for job in build.plan()]
    size = math.ceil(len(jobs) / MOST_TASKS) or 1
    groups = [jobs[at : at + size] for at in range(0, len(jobs), size)]
    build.step(lambda: _save(build, "plan", [asdict(build.ticket), groups]))
    names = build.ticket.base_url, build.ticket.id
    if not groups:
        return str(publish_build.delay([], *names).id)
    header = [run_job.s(*names, number) for number in range(len(groups))]
    return str(chord(header)(publish_build.s(*names)).id)


@contextmanager
def _attempt(base_url: str, build_id: str, task: str) -> Iterator[None]:
    """Counts a task's deliveries, which Celery does not. Any failure ends the build."""
    build = _named(base_url, build_id)

    def count() -> None:
        check_running(build.store, build_id)
        names = build.store.list(RUNNING)
        if sum(name.startswith(f"{build_id}.try-{task}.") for name in names) >= MOST_DELIVERIES:
            groups = _load(build, "plan")[1]
            jobs = groups[int(task)] if task.isdigit() else ()
            what = ", ".join({job["provider"]: 0 for job in jobs}) or "publishing"
            raise BuildError(
                f"The task for {what} was started {MOST_DELIVERIES} times and never ended. Does "
                "it kill its worker, or outlast the broker's visibility timeout? Nothing is "
                "published."
            )
        _save(build, f"try-{task}.{secrets.token_hex(4)}", None)

    try:
        build.step(count)
        yield
    except BuildError:
        build.abandon()
        raise


def _named(base_url: str, build_id: str) -> Build:
    """Enough of a build to reach its storage."""
    return Build(Ticket(base_url, Options(), build_id))


def _planned(base_url: str, build_id: str) -> tuple[Build, list[list[Json]]]:
    build = _named(base_url, build_id)
    ticket, groups = build.step(lambda: _load(build, "plan"))
    return Build(Ticket.from_json(ticket)), groups


@lru_cache(maxsize=4)
def _planned_for_thread(base_url: str, build_id: str, thread: int) -> tuple[Build, Any]:
    """Read once for all of a thread's jobs. Providers keep state, so threads cannot share them."""
    return _planned(base_url, build_id)


def _save(build: Build, name: str, value: object) -> None:
    build.store.write(_path(build, name), pack(json.dumps(value).encode()))


def _load(build: Build, name: str) -> Any:
    return json.loads(gzip.decompress(build.store.read(_path(build, name))))


def _path(build: Build, name: str) -> str:
    return f"{RUNNING}/{build.ticket.id}.{name}.task"
