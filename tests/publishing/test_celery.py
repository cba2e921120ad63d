"""The tasks, run in this process with every message passed through JSON.

tests/services/test_celery.py has Redis and real workers.
"""

import json
import sys
from contextlib import contextmanager
from contextvars import ContextVar

import pytest
from celery import Celery
from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError

from django_phil_sitemap import BuildError, build_sitemaps, unregister
from django_phil_sitemap import celery as tasks
from django_phil_sitemap.building.build import Build
from django_phil_sitemap.celery import publish_build, run_job

from ..helpers import BASE, articles, command, crawl, model, pages, plain, published, store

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
    return plain("pages", ["/b"], name="B")


def queue():
    """The arguments of each job's task and of the callback, as a broker would hold them."""
    messages = []

    def chord(header):
        messages.extend(through_json(task.args) for task in header)
        return lambda last: messages.append(through_json(last.args)) or last

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "chord", chord)
        tasks.build_sitemaps()
    return messages[:-1], messages[-1]


def run(messages):
    return through_json([run_job(*message) for message in messages])


def test_the_command_builds_the_same_bytes(queued, app):
    assert "django_phil_sitemap.build_sitemaps" in app.tasks
    live = crawl()
    assert "Queued https://example.com" in command("--celery")
    assert published().exists and crawl() == live
    assert len(store().list("files")) == 5 and store().list("running") == []


def test_jobs_and_the_callback_can_be_delivered_twice(queued):
    jobs, last = queue()
    live = crawl()
    results = run([*reversed(jobs), jobs[0]])
    assert publish_build(results, *last)["published"]
    assert not publish_build(results, *last)["published"]
    with pytest.raises(BuildError, match="mark is no longer in"):
        run(jobs[:1])
    assert len(store().list("manifests")) == 1 and crawl() == live


def test_a_callback_that_comes_before_a_job_publishes_nothing(queued):
    jobs, last = queue()
    with pytest.raises(BuildError, match="Only 4 of 5 jobs"):
        publish_build(run([jobs[0], *jobs[:-1]]), *last)
    assert not published().exists and store().list("files") + store().list("running") == []


def test_the_callback_warns_as_any_build_does(queued, caplog):
    jobs, last = queue()
    build_sitemaps()
    assert "started later" in publish_build(run(jobs), *last)["warnings"][0]
    assert "started later" in caplog.text and "row 6" in caplog.text


def test_a_job_that_fails_leaves_nothing(queued):
    jobs, _ = queue()
    unregister(queued)
    with pytest.raises(BuildError, match="not registered"):
        run(jobs)
    assert store().list("files") + store().list("running") == []


def test_a_job_that_never_ends_is_started_three_times(queued, monkeypatch):
    jobs, _ = queue()
    monkeypatch.setattr(Build, "run", lambda *args: sys.exit())
    for _ in range(3):
        with pytest.raises(SystemExit):
            run(jobs[:1])
    with pytest.raises(BuildError, match=r"task for site\.A was started 3 times"):
        run(jobs[:1])
    assert store().list("running") == []


def test_no_message_grows_with_the_site(queued, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_MESSAGES", 2)
    live = crawl()
    jobs, last = queue()
    results = run(jobs)
    assert len(jobs) == 2 and len(json.dumps([jobs, last, results])) < 300
    publish_build(results, *last)
    assert published().exists and crawl() == live


@pytest.mark.django_db(transaction=True)
def test_the_refresh_task(queued):
    build_sitemaps()
    articles(1, first=7)
    answer = tasks.refresh_sitemaps.delay("testapp.Article", [7]).get()
    assert through_json(answer)["sites"][0]["published"] and "/s/a7/" in pages()


tenant = ContextVar("tenant")


@contextmanager
def as_tenant(base_url):
    token = tenant.set(base_url.partition("://")[2])
    yield
    tenant.reset(token)


class TenantStorage(FileSystemStorage):
    @property
    def location(self):
        return f"{self.base_location}/{tenant.get()}"


@pytest.mark.django_db(transaction=True)
def test_a_storage_that_depends_on_the_tenant_is_only_used_as_one(queued, settings, tmp_path):
    storage = {"BACKEND": f"{__name__}.TenantStorage", "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = {"sitemaps": storage}
    settings.PHIL_SITEMAP_BASE_URL, settings.PHIL_SITEMAP_SITES = None, [BASE]
    settings.PHIL_SITEMAP_SITE_CONTEXT = f"{__name__}.as_tenant"
    command()
    command("--celery")
    tasks.refresh_sitemaps("testapp.Article", [1])
    assert "is published in" in command("--status")
    assert "is now rendered live" in command("--unpublish")
    assert len(list(tmp_path.glob("example.com/*/manifests/*"))) == 1


def test_a_site_with_only_live_sections_has_no_jobs():
    plain("news", ["/n"], live=True)
    command("--celery")
    assert published().live == {"news"}


def test_a_project_with_no_result_backend_gets_one_message(queued):
    with Celery(broker="memory://"), pytest.raises(CommandError, match="result backend"):
        command("--celery")


def test_errors(monkeypatch):
    plain("a", ["/"])
    with pytest.raises(CommandError, match="needs an earlier full build"):
        command("--celery", "--section", "a")
    monkeypatch.setitem(sys.modules, "django_phil_sitemap.celery", None)
    with pytest.raises(CommandError, match=r"install django-phil-sitemap\[celery\]"):
        command("--celery")


def test_an_unknown_section_is_refused_before_anything_is_queued(queued, app):
    build_sitemaps()
    app.conf.task_always_eager = False
    with pytest.raises(CommandError, match="No provider has a section 'nope'"):
        command("--celery", "--section", "nope")
    assert store().list("running") == []
