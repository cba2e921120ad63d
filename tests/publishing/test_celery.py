"""The tasks, run in this process with every message passed through JSON.

tests/services/test_celery.py has Redis and real workers.
"""

import json
import sys
from dataclasses import asdict

import pytest
from celery import Celery
from django.core.management import CommandError

from django_phil_sitemap import BuildError, building
from django_phil_sitemap.celery import publish_build, run_job
from django_phil_sitemap.publishing.report import SiteReport

from ..helpers import BASE, articles, command, crawl, model, plain, published, store

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def app():
    with Celery(broker="memory://", backend="cache+memory://") as made:
        made.conf.task_always_eager = True
        made.autodiscover_tasks(["django_phil_sitemap"], force=True)
        yield made


def through_json(value):
    return json.loads(json.dumps(value))


@pytest.fixture
def queued():
    articles(5)
    articles(1, first=6, slug="not a slug", updated=None)
    model(per_file=2, lastmod_field="updated")
    plain("pages", ["/a"], name="A")
    plain("pages", ["/b"], name="B")
    worker, jobs = building.start(SiteReport(BASE), building.make_options([]))
    build = through_json(asdict(worker.build))
    messages = [(build, number, through_json(asdict(job))) for number, job in enumerate(jobs)]
    return build, lambda number: through_json(run_job(*messages[number])), len(jobs)


def test_the_command_builds_the_same_bytes(queued, app):
    assert "django_phil_sitemap.build_sitemaps" in app.tasks
    live = crawl()
    assert "Queued https://example.com" in command("--celery")
    assert published().exists and crawl() == live


def test_jobs_and_the_callback_can_be_delivered_twice(queued):
    build, run, jobs = queued
    live = crawl()
    results = [run(number) for number in [*reversed(range(jobs)), 0]]
    assert publish_build(results, build, jobs)["published"]
    assert not publish_build(results, build, jobs)["published"]
    assert len(store().list("manifests")) == 1 and crawl() == live


def test_a_callback_that_comes_before_a_job_publishes_nothing(queued):
    build, run, jobs = queued
    with pytest.raises(BuildError, match="Only 4 of 5 jobs"):
        publish_build([run(number) for number in [0, *range(jobs - 1)]], build, jobs)
    assert not published().exists


def test_a_site_with_only_live_sections_has_no_jobs():
    plain("news", ["/n"], live=True)
    command("--celery")
    assert published().live == {"news"}


def test_a_project_with_no_result_backend_gets_one_message(queued):
    with Celery(broker="memory://"), pytest.raises(CommandError, match="result backend"):
        command("--celery")


def test_errors(monkeypatch):
    with pytest.raises(CommandError, match="needs an earlier full build"):
        command("--celery", "--section", "a")
    monkeypatch.setitem(sys.modules, "django_phil_sitemap.celery", None)
    with pytest.raises(CommandError, match=r"install django-phil-sitemap\[celery\]"):
        command("--celery")
