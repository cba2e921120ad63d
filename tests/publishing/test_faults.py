"""Whatever fails, the views serve a whole build or answer 503, and the next build repairs it."""

import errno
import gzip
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, product

import pytest
import time_machine
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.core.management import CommandError
from django.db import OperationalError, connection

from django_phil_sitemap import BuildError, build_sitemaps
from django_phil_sitemap.memo import forget_everything
from django_phil_sitemap.storage import recent

from ..helpers import (
    articles,
    command,
    crawl,
    get,
    model,
    numbered,
    pages,
    plain,
    published,
    store,
    stored_path,
)
from ..kill_builds import kill_builds


class Calls:
    """Counts the storage's calls, and fails one of them: before, halfway through or after it."""

    def __init__(self, monkeypatch):
        self.made = []
        self.fail_at = self.when = None
        storage = storages["sitemaps"]
        for name in ("save", "open", "listdir", "delete"):
            monkeypatch.setattr(storage, name, self._wrap(name, getattr(storage, name)))

    def _wrap(self, name, call):
        def wrapper(path, *args):
            self.made.append(name)
            if self.fail_at is None or len(self.made) < self.fail_at:
                return call(path, *args)
            if len(self.made) == self.fail_at and name == "save" and self.when != "before":
                data = args[0].read()
                call(path, ContentFile(data[:20] if self.when == "halfway" else data))
            elif len(self.made) > self.fail_at and self.when == "before":
                return call(path, *args)
            raise OSError(errno.ENOSPC, "No space left on device")

        return wrapper


@pytest.fixture
def calls(monkeypatch):
    return Calls(monkeypatch)


@pytest.fixture
def site():
    locations = numbered(5)
    plain("news", locations, per_file=2)
    plain("pages", ["/a"], name="A")
    plain("pages", ["/b"], name="B")
    build_sitemaps()
    return locations


def overwrite(name, data):
    store().delete(name)
    if data is not None:
        store().write(name, data)
    forget_everything()


@pytest.mark.parametrize("when", ["before", "halfway", "after"])
@pytest.mark.parametrize("sections", [[], ["news"]], ids=["full", "partial"])
@pytest.mark.slow
def test_the_nth_storage_call_fails_for_every_n(site, calls, when, sections):
    """A "before" fault passes. After the others the storage stays down, so nothing is tidied."""
    calls.when = when
    for n in count(1):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=2 * n)):
            old = pages()
            site[-1] = f"/edit/{n}"
            new = [*site, "/a", "/b"]
            calls.made, calls.fail_at = [], n
            try:
                said = command(*(f"--section={name}" for name in sections))
            except CommandError as error:
                said = str(error)
            finished, calls.fail_at = len(calls.made) < n, None
            forget_everything()
            assert pages() in ([new] if "Published" in said else [old, new])
            assert "Published" in said or "No space left on device" in said
            build_sitemaps()
            assert pages() == new
        if finished:
            break
    assert n > 10


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: None,
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:40] + b"?" + data[41:],
    ],
    ids=["missing", "empty", "truncated", "garbage"],
)
def test_a_damaged_file(site, damage):
    whole = crawl()
    name = stored_path("news_1")
    overwrite(name, damage(store().read(name)))
    for suffix, headers in [
        ("xml", {}),
        ("xml", {"accept-encoding": "gzip"}),
        ("txt", {}),
        ("xml.gz", {}),
    ]:
        response = get(f"/sitemap-news_1.{suffix}", 503, **headers)
        assert response["Retry-After"] and "ETag" not in response
    get("/sitemap-news_0.xml")
    with pytest.raises(CommandError, match="damaged"):
        command("--status")
    assert "This build writes it again" in command()
    assert crawl() == whole


def edited(change):
    def edit(data):
        record = json.loads(gzip.decompress(data))
        change(record)
        return gzip.compress(json.dumps(record).encode())

    return edit


BAD_MANIFESTS = {
    "truncated": (lambda data: data[: len(data) // 2], "is damaged"),
    "empty": (lambda data: b"", "is damaged"),
    "garbage": (lambda data: b"garbage", "is damaged"),
    "not a record": (lambda data: gzip.compress(b"[]"), "is damaged"),
    "newer": (edited(lambda r: r.update(version=4)), "has format 4"),
    "other site": (edited(lambda r: r.update(base_url="https://b.example")), "another site's"),
    "bad section": (edited(lambda r: first_unit(r).__setitem__(0, "../x")), "is damaged"),
    "bad date": (edited(lambda r: first_file(r).update(lastmod="2026-01-01<12:00")), "is damaged"),
    "outside": (edited(lambda r: first_file(r)["blob"].update(stored="../../x")), "not the name"),
}


def first_unit(record):
    return record["units"][record["served"]][0]


def first_file(record):
    return first_unit(record)[3]["files"][0]


def manifest_path():
    (name,) = store().list("manifests")
    return f"manifests/{name}"


@pytest.mark.parametrize("kind", BAD_MANIFESTS)
def test_a_bad_manifest_is_a_503_until_the_next_build_mends_it(site, kind):
    damage, message = BAD_MANIFESTS[kind]
    overwrite(manifest_path(), damage(store().read(manifest_path())))
    get("/sitemap.xml", 503)
    assert message in command()
    assert pages() == [*site, "/a", "/b"] and message not in command()
    assert len(store().list("manifests")) == 1 and len(store().list("files")) == 5


@pytest.mark.parametrize("is_first", [True, False])
def test_a_torn_manifest_harms_nothing_and_the_next_build_removes_it(is_first):
    plain("a", ["/a"])
    if not is_first:
        build_sitemaps()
    name = f"{datetime.now(UTC):%Y%m%dt%H%M%S%f}-abcdef.01234567.json.gzip"
    overwrite(f"manifests/{name}", b"\x1f")
    assert pages() == ["/a"]
    assert "is damaged" in command()
    assert pages() == ["/a"] and "is damaged" not in command()


def test_a_manifest_that_is_misread_costs_no_file(site, monkeypatch):
    storage = storages["sitemaps"]
    with monkeypatch.context() as patch:
        patch.setattr(storage, "open", lambda path: ContentFile(b""))
        with pytest.raises(BuildError):
            build_sitemaps()
    forget_everything()
    assert published().exists and pages() == [*site, "/a", "/b"]


def test_with_no_manifest_the_site_is_live_again(site):
    overwrite(manifest_path(), None)
    site.append("/new")
    assert "/new" in pages()


def test_a_storage_that_is_down_leaves_the_index_last_read(site, calls, monkeypatch):
    monkeypatch.setattr("django_phil_sitemap.serving.files.FRESH_FOR", 0)
    index, tag = get("/sitemap.xml").content, get("/sitemap-news_0.xml")["ETag"]
    calls.fail_at = 1
    with time_machine.travel(datetime.now(UTC) + timedelta(days=2)):
        assert get("/sitemap.xml").content == index
    get("/sitemap-news_0.xml", 304, if_none_match=tag)
    get("/sitemap-news_0.xml", 503)
    forget_everything()
    get("/sitemap.xml", 503)


@pytest.mark.parametrize(("has_read", "status"), [(True, 200), (False, 503)])
def test_requests_share_one_wait_for_the_storage(site, monkeypatch, has_read, status):
    waits = []

    def listdir(self, path):
        waits.append(time.sleep(0.3))
        raise TimeoutError

    if has_read:
        get("/sitemap.xml")
        recent.recent(store().site).note_change()
    monkeypatch.setattr(type(storages["sitemaps"]), "listdir", listdir)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(get, ["/sitemap.xml"] * 8, [status] * 8))
    assert len(waits) == 1


def wipe(folders):
    for folder in folders:
        for name in store().list(folder):
            store().delete(f"{folder}/{name}")


@pytest.mark.parametrize("folders", [["files"], ["files", "manifests", "running"]])
@pytest.mark.parametrize("sections", [[], ["z"]], ids=["full", "partial"])
def test_a_folder_that_is_wiped_during_a_build_fails_it(site, folders, sections):
    plain("z", ["/z"])
    before = store().list("manifests")

    def progress(url, done, jobs, pages):
        if done == jobs:
            wipe(folders)

    with pytest.raises(BuildError, match=r"missing|no longer in"):
        build_sitemaps(sections=sections, progress=progress)
    assert set(store().list("manifests")) <= set(before)


@pytest.mark.parametrize(
    ("folder", "lie"),
    [("running", "does not list"), *product(["files", "manifests"], ["does not list", "is empty"])],
)
def test_what_cannot_be_read_back_is_not_published(site, monkeypatch, folder, lie):
    old, storage = pages(), storages["sitemaps"]
    known, listdir, read = store().list(folder), storage.listdir, storage.open

    def is_new(path):
        return f"/{folder}/" in path and path.rpartition("/")[2] not in known

    def listing(path):
        return [], [name for name in listdir(path)[1] if not is_new(f"{path}/{name}")]

    site.append("/new")
    with monkeypatch.context() as patch:
        if lie == "does not list":
            patch.setattr(storage, "listdir", listing)
        else:
            patch.setattr(storage, "open", lambda p: ContentFile(b"") if is_new(p) else read(p))
        with pytest.raises(BuildError, match=r"missing|damaged|cannot find|cannot list"):
            build_sitemaps()
    forget_everything()
    assert pages() == old and not published().faults


def test_room_for_two_and_a_half_builds_is_enough(monkeypatch):
    storage, sizes = storages["sitemaps"], {}
    save, delete = storage.save, storage.delete
    room = [float("inf")]

    def limited(path, content):
        if sum(sizes.values()) + content.size > room[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        sizes[path] = content.size
        return save(path, content)

    monkeypatch.setattr(storage, "save", limited)
    monkeypatch.setattr(storage, "delete", lambda path: (sizes.pop(path, 0), delete(path)))
    rng = random.Random(0)
    plain("a", locations := [], per_file=200)
    for night in range(6):
        locations[:] = [f"/{rng.getrandbits(128):032x}" for _ in range(1_000)]
        with time_machine.travel(datetime.now(UTC) + timedelta(days=night)):
            build_sitemaps()
        room[0] = min(room[0], sum(sizes.values()) * 2.5)
    assert pages() == locations


def test_serving_lists_nothing_per_request_and_a_304_reads_nothing(site, calls, monkeypatch):
    monkeypatch.setattr("django_phil_sitemap.serving.files.FRESH_FOR", 600)
    names = ["sitemap.xml", "sitemap-news_0.xml", "sitemap-news_0.txt.gz", "sitemap-news.rss"]
    tags = {name: get(f"/{name}")["ETag"] for name in names}
    calls.made = []
    for name, tag in tags.items():
        get(f"/{name}", 304, if_none_match=tag)
    get("/sitemap.xml")
    assert calls.made == []
    get("/sitemap-news_1.xml")
    recent.recent(store().site).note_change()
    get("/sitemap.xml")
    assert calls.made == ["open", "listdir"]


@pytest.mark.django_db(transaction=True)
def test_a_lost_database_connection(settings):
    articles(6)
    provider = model(per_file=2)
    build_sitemaps()
    before = crawl()

    def get_location(self, obj):
        if obj.pk == 3:
            connection.connection.close()
        return f"/changed/{obj.pk}"

    provider.get_location = get_location
    with pytest.raises(BuildError, match=r"site\.Articles failed\. \w+Error"):
        build_sitemaps()
    assert crawl() == before
    connection.connection = None
    del provider.get_location
    assert build_sitemaps().changed == 0

    def refuse(*args):
        raise OperationalError("the server has gone away")

    settings.PHIL_SITEMAP_SERVE_BUILT = False
    with connection.execute_wrapper(refuse):
        get("/sitemap.xml", 503)


@pytest.mark.skipif(sys.platform != "linux", reason="uses RLIMIT_FSIZE")
@pytest.mark.slow
def test_a_disk_that_refuses_the_rest_of_a_file(project):
    project.fill(5_000)
    project.manage("build_sitemaps")
    before = sorted(project.folder.glob(".sitemaps/*/*/*"))
    project.sql("UPDATE testapp_article SET slug = 'new' || id")
    code = """
        import resource
        from django.core.management import execute_from_command_line
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        execute_from_command_line(["manage.py", "build_sitemaps"])
    """
    assert "CommandError: Could not write" in project.python(code, check=False).stderr
    assert sorted(project.folder.glob(".sitemaps/*/*/*")) == before
    project.manage("build_sitemaps", "--status")


@pytest.mark.slow
def test_builds_killed_at_random_moments(project):
    assert sum(kill_builds(project, rounds=5).values()) == 5
