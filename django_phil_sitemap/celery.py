"""Builds on many machines: one task plans, a chord runs the jobs, and its callback publishes.

The plan and the results go through the storage, so that no message grows with the site.
"""

import math
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from celery import chord, shared_task
from celery.exceptions import OperationalError

from .building import refresh
from .building.asked import check_asked
from .building.build import Build, BuildState
from .building.options import BuildOptions, chosen_sites, make_options, one_error
from .building.results import Result, Task
from .building.running import abandoned_on_failure, conclude, log_warnings, noting
from .report import BuildError, Report
from .storage import marks
from .storage.blobs import pack_json, unpack_json
from .storage.stamps import has_stamped

Json = dict[str, Any]
MOST_MESSAGES = 1_000
MOST_DELIVERIES = 3
# A chord needs results. Jobs can be repeated, so those of a lost worker are delivered again.
_REPEATABLE: Json = {"ignore_result": False, "acks_late": True, "reject_on_worker_lost": True}


@shared_task(name="django_phil_sitemap.build_sitemaps")
def build_sitemaps(base_url: str | None = None, sections: Any = (), **options: Any) -> Json:
    """Queue a build of each site. Returns the id of each site's last task."""
    with one_error():
        chosen = make_options(sections, **options)
        if chosen.dry_run:
            raise BuildError("A dry run cannot use Celery.")
        urls = chosen_sites(base_url)
    check_asked(urls, chosen)
    queued, errors = {}, []
    for url in urls:
        build = Build(BuildState(url, chosen))
        try:
            with one_error():
                queued[url] = _queue(build)
        except (BuildError, OperationalError, NotImplementedError) as error:
            # Celery raises the last two for a broker that is down, and for no result backend.
            build.abandon()
            errors.append(f"{build.report.base_url}: {str(error).strip()}")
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
    return asdict(refresh.refresh_sitemaps(model, keys, **options))


@shared_task(name="django_phil_sitemap.run_job", **_REPEATABLE)
def run_job(base_url: str, build_id: str, number: int) -> tuple[int, str]:
    """Run one group of jobs. Returns its number, and the name of its stored results."""
    with _attempt(base_url, build_id, str(number)):
        build, groups = _planned_for_thread(base_url, build_id, threading.get_ident())
        name = f"results-{number}.{secrets.token_hex(4)}"
        tasks = map(Task.from_json, groups[number])
        build.step(lambda: _save(build, name, list(map(build.run, tasks))))
    return number, name


@shared_task(name="django_phil_sitemap.publish_build", **_REPEATABLE)
def publish_build(results: list[tuple[int, str]], base_url: str, build_id: str) -> Json:
    build = _named(base_url, build_id)
    if build.step(lambda: has_stamped(build.store, build_id)):
        return asdict(build.report)  # This task was delivered twice.
    with _attempt(base_url, build_id, "last"):
        build, groups = _planned(base_url, build_id)
        # A job that ran twice can be counted twice, and call this before another has ended.
        names = dict(results)
        if len(names) != len(groups):
            ended = f"Only {len(names)} of {len(groups)} jobs ended."
            raise BuildError(f"{ended} Nothing is published.")
    stored = (result for number in sorted(names) for result in _load(build, names[number]))
    report = Report([build.report])
    failures: list[BuildError] = []
    with noting(failures), abandoned_on_failure(build):
        made = build.step(lambda: build.judge(map(Result.from_json, stored)))
        if build.report.left_live:
            build.abandon()
        else:
            build.step(lambda: build.publish(made))
    try:
        conclude(report, failures)
    finally:
        log_warnings(report)
    return asdict(build.report)


def _queue(build: Build) -> str:
    tasks = build.step(build.plan)
    size = math.ceil(len(tasks) / MOST_MESSAGES) or 1
    groups = [tasks[at : at + size] for at in range(0, len(tasks), size)]
    build.step(lambda: _save(build, "plan", [build.state.to_json(), groups]))
    names = build.state.base_url, build.state.id
    if not groups:
        return str(publish_build.delay([], *names).id)
    header = [run_job.s(*names, number) for number in range(len(groups))]
    return str(chord(header)(publish_build.s(*names)).id)


@contextmanager
def _attempt(base_url: str, build_id: str, task: str) -> Iterator[None]:
    """Counts a task's deliveries, which Celery does not. Any failure ends the build."""
    build = _named(base_url, build_id)

    def count() -> None:
        marks.check_marked(build.store, build_id)
        names = build.store.list(marks.FOLDER)
        if sum(name.startswith(f"{build_id}.try-{task}.") for name in names) >= MOST_DELIVERIES:
            groups = _load(build, "plan")[1]
            what = "publishing"
            if task.isdigit():
                jobs = [Task.from_json(each).selection.job for each in groups[int(task)]]
                what = ", ".join(dict.fromkeys(job.provider for job in jobs))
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
    return Build(BuildState(base_url, BuildOptions(), build_id))


def _planned(base_url: str, build_id: str) -> tuple[Build, list[list[Json]]]:
    build = _named(base_url, build_id)
    state, groups = build.step(lambda: _load(build, "plan"))
    return Build(BuildState.from_json(state)), groups


@lru_cache(maxsize=4)
def _planned_for_thread(base_url: str, build_id: str, thread: int) -> tuple[Build, Any]:
    """Read once for all of a thread's jobs. Providers keep state, so threads cannot share them."""
    return _planned(base_url, build_id)


def _save(build: Build, name: str, value: object) -> None:
    build.store.write(_path(build, name), pack_json(value))


def _load(build: Build, name: str) -> Any:
    return unpack_json(build.store.read(_path(build, name)))


def _path(build: Build, name: str) -> str:
    return f"{marks.FOLDER}/{build.state.id}.{name}.task"
