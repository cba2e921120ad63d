"""Builds on many machines: one task plans, a chord runs the jobs, and its callback publishes."""

import logging
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from celery import chord, shared_task
from celery.exceptions import OperationalError

from . import building
from .publishing.errors import BuildError
from .publishing.manifest import list_manifests
from .publishing.plan import Build, Options
from .publishing.publish import prepare, publish
from .publishing.published import Published, read_published
from .publishing.report import Report, SiteReport
from .publishing.store import Store
from .publishing.worker import Result, Worker, accept
from .readers.jobs import Job
from .rendering.renderer import Renderer
from .sites.resolver import site_at

logger = logging.getLogger("django_phil_sitemap")
Json = dict[str, Any]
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
        try:
            with building.one_error():
                queued[url] = _queue(url, chosen)
        except (BuildError, OperationalError, NotImplementedError) as error:
            # Celery raises the last two for a broker that is down, and for no result backend.
            errors.append(f"{url}: {str(error).strip()}")
    if errors:
        raise BuildError("\n".join(errors))
    return queued


def _queue(url: str, options: Options) -> str:
    worker, jobs = building.start(SiteReport(url), options)
    build = asdict(worker.build)
    last = publish_build.s(build, len(jobs))
    if not jobs:
        return str(last.delay([]).id)
    return str(chord([run_job.s(build, n, asdict(job)) for n, job in enumerate(jobs)])(last).id)


@shared_task(name="django_phil_sitemap.run_job", **_REPEATABLE)
def run_job(build: Json, number: int, job: Json) -> tuple[int, Json]:
    worker = _worker(build, _published_during(build["base_url"], build["id"]))
    return number, asdict(worker.run(Job(**job)))


@shared_task(name="django_phil_sitemap.publish_build", **_REPEATABLE)
def publish_build(results: list[tuple[int, Json]], build: Json, jobs: int) -> Json:
    worker = _worker(build)
    store = worker.store
    report = SiteReport(build["base_url"], store.site.index_url, store.describe())
    with building.one_error():
        if any(build_id == build["id"] for _, build_id, _ in list_manifests(store)):
            return asdict(report)  # This task was delivered twice.
        # A job that ran twice can be counted twice, and call this before another has ended.
        by_number = dict(results)
        if len(by_number) != jobs:
            raise BuildError(f"Only {len(by_number)} of {jobs} jobs ended. Nothing is published.")
        ordered = (Result.from_json(by_number[number]) for number in range(jobs))
        manifest = prepare(worker, accept(ordered, worker.build.options.strict), report)
        publish(store, manifest)
        building.follow_up(worker, manifest, report)
    building.conclude(Report([report]))
    for message in report.skipped_rows + report.warnings:
        logger.warning(message)
    return asdict(report)


def _worker(data: Json, published: Published | None = None) -> Worker:
    build = Build.from_json(data)
    store = Store(site_at(build.base_url))
    return Worker(
        build, Renderer(store.site, build.moment), store, published or read_published(store)
    )


@lru_cache(maxsize=2)
def _published_during(base_url: str, build_id: str) -> Published:
    """Read once for all of a build's jobs in this process."""
    return read_published(Store(site_at(base_url)))
