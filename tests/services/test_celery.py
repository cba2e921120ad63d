"""Redis and two real workers."""

import json
import os
import signal
import uuid

import pytest
import redis

from ..project import wait_until

APP = """
    import os
    from celery import Celery
    app = Celery(broker=os.environ["REDIS"], backend=os.environ["REDIS"])
    app.conf.worker_prefetch_multiplier = 1
    app.autodiscover_tasks(lambda: ["django_phil_sitemap"])
"""
# Each job records who ran it. While the file "hold" exists, the job with row 1001 waits.
HOOK = """
    import os, pathlib, time

    def get_location(self, obj):
        if obj.pk % 1000 == 1:
            pathlib.Path(f"ran-{os.getppid()}").touch()
        if obj.pk == 1001 and os.path.exists("hold"):
            pathlib.Path(f"holding-{os.getpid()}").touch()
            while os.path.exists("hold"):
                time.sleep(0.05)
        return obj.get_absolute_url()

    Articles.get_location = get_location
"""
HASHES = """
    from django_phil_sitemap.storage.published import read_published
    from django_phil_sitemap.storage.store import Store
    from django_phil_sitemap.sites.resolver import current_site
    files = read_published(Store(current_site())).files
    print(*(name + file.tag for name, file in files.items()))
"""


@pytest.fixture
def broker(project):
    # A database for each of xdist's workers, so that they take none of each other's tasks.
    database = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
    project.env["REDIS"] = f"redis://127.0.0.1:{os.environ['TEST_REDIS_PORT']}/{database}"
    project.write("app.py", APP)
    project.write("urls.py", "import app", "a")
    project.write("sitemaps.py", HOOK, "a")
    project.configure(PHIL_SITEMAP_PER_FILE=1_000)
    project.fill(6_000)
    with redis.Redis.from_url(project.env["REDIS"]) as client:
        client.flushdb()
        yield client


def start_workers(project):
    options = "-m celery -A app worker -c 1 -l INFO --without-mingle --without-gossip -n"
    for name in "ab":
        project.start(*options.split(), f"{name}@{uuid.uuid4()}")
    wait_until(lambda: project.log().count(" ready.") == 2)


def published_like_one_process(project):
    hashes = wait_until(lambda: project.python(HASHES).stdout.split())
    project.manage("build_sitemaps", "--status")
    project.manage("build_sitemaps", "--repack")
    return len(hashes) == 6 and project.python(HASHES).stdout.split() == hashes


def test_the_beat_task_fans_out_over_both_workers(project, broker):
    (project.folder / "hold").touch()
    start_workers(project)
    project.python("from app import app; app.send_task('django_phil_sitemap.build_sitemaps')")
    wait_until(lambda: len(list(project.folder.glob("ran-*"))) == 2)
    (project.folder / "hold").unlink()
    assert published_like_one_process(project)


def test_a_worker_killed_in_a_job(project, broker):
    (project.folder / "hold").touch()
    start_workers(project)
    project.manage("build_sitemaps", "--celery")
    (holder,) = wait_until(lambda: list(project.folder.glob("holding-*")))
    os.kill(int(holder.name.partition("-")[2]), signal.SIGKILL)
    assert project.python(HASHES).stdout.split() == []
    (project.folder / "hold").unlink()
    assert published_like_one_process(project)


def test_messages_are_small_and_one_delivered_twice_gives_a_right_build_or_none(project, broker):
    project.manage("build_sitemaps", "--celery")
    messages = broker.lrange("celery", 0, -1)
    assert len(messages) == 6 and max(map(len, messages)) < 4_000
    twin = json.loads(messages[-1])
    assert twin["content-type"] == "application/json"
    twin["properties"]["delivery_tag"] = str(uuid.uuid4())
    broker.rpush("celery", json.dumps(twin))
    start_workers(project)
    wait_until(lambda: "publish_build" in project.log().partition("succeeded")[2])
    wait_until(
        lambda: "Nothing is published" in project.log() or "'published': True" in project.log()
    )
    if "Nothing is published" in project.log():
        assert project.python(HASHES).stdout.split() == []
    else:
        assert published_like_one_process(project)


def test_a_job_that_always_kills_its_process_fails_the_build(project, broker):
    killer = """
        def get_location(self, obj):
            if obj.pk == 1001:
                pathlib.Path(f"died-{os.getpid()}").touch()
                os._exit(1)
            return obj.get_absolute_url()

        Articles.get_location = get_location
    """
    project.write("sitemaps.py", killer, "a")
    start_workers(project)
    project.manage("build_sitemaps", "--celery")
    wait_until(lambda: "sitemaps.Articles was started 3 times" in project.log())
    assert len(list(project.folder.glob("died-*"))) == 3
    assert project.python(HASHES).stdout.split() == []
