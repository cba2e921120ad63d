import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest
import time_machine
from django.core.files.storage import storages
from django.core.management import CommandError
from django.urls import is_valid_path

from django_phil_sitemap import News, UrlProvider, build_sitemaps, sitemap_status
from django_phil_sitemap.conf import under_test
from django_phil_sitemap.notify import indexnow

from .engine import KEY, sent
from .helpers import (
    BASE,
    NOON,
    articles,
    command,
    get,
    model,
    plain,
    provider,
    published,
    refresh,
    slugs,
    store,
    stored_path,
)
from .project import free_port
from .testapp.models import Article


@pytest.fixture
def site():
    pages = {f"/{number}": {"lastmod": NOON} for number in range(6)}

    def provide(self, container, section):
        for path, fields in pages.items():
            container.add(self.url(path, **fields))

    provider(UrlProvider, "Pages", section="pages", provide=provide, per_file=2)
    return pages


def test_exactly_what_changed_is_sent(engine, site):
    assert "nothing is sent for a first build" in command()
    build_sitemaps()
    assert engine.requests == []
    del site["/0"]
    site["/3"] = {"lastmod": NOON + timedelta(1)}
    site["/new?a&b"] = {}
    assert "IndexNow: sent 3 changed pages" in command()
    ((path, content_type, body),) = engine.requests
    assert (path, content_type) == ("/indexnow", "application/json; charset=utf-8")
    assert {**json.loads(body), "urlList": 0} == {"host": "example.com", "key": KEY, "urlList": 0}
    assert sent(engine) == ["/0", "/3", "/new?a&b"]
    build_sitemaps()
    assert engine.requests == []


@pytest.mark.django_db
def test_only_differing_files_are_read_and_a_move_is_no_change(engine, monkeypatch):
    articles(9)
    provider = model(per_file=3)
    build_sitemaps()
    Article.objects.filter(pk=1).delete()
    read, read_xml = [], indexnow.read_xml
    monkeypatch.setattr(indexnow, "read_xml", lambda *args: read.append(args) or read_xml(*args))
    build_sitemaps(sections=["articles"])
    assert (sent(engine), len(read)) == (["/s/a1/"], 2)
    provider.per_file = 2
    assert build_sitemaps().changed == 5
    assert engine.requests == []


def test_news_that_expires_is_no_change(engine, site):
    site["/0"]["news"] = News(publication_name="P", language="en", publication_date=NOON, title="T")
    for days in (0, 3):
        with time_machine.travel(NOON + timedelta(days)):
            assert build_sitemaps().changed
    assert engine.requests == []


def test_batches_of_ten_thousand(engine, site, settings):
    build_sitemaps()
    provider(
        UrlProvider,
        "Many",
        section="many",
        provide=lambda self, container, _: any(
            container.add(self.url(f"/m/{n}")) for n in range(10_001)
        ),
    )
    build_sitemaps()
    assert [len(json.loads(body)["urlList"]) for _, _, body in engine.requests] == [10_000, 1]


@pytest.mark.parametrize(
    ("answers", "waits", "delivered"),
    [
        ([(202, {})], [], True),
        ([(429, {"Retry-After": "7"}), (503, {})], [7, 2], True),
        ([(429, {"Retry-After": format_datetime(NOON)})], [0], True),
        ([(None, {})], [1], True),
        ([(500, {})] * 3, [1, 2], False),
        ([(429, {"Retry-After": "3600"})], [], False),
        ([(403, {})], [], False),
        ([(302, {"Location": "/elsewhere"})], [], False),
    ],
)
def test_retries_are_bounded_and_a_failure_is_sent_again(
    engine, site, answers, waits, delivered, caplog
):
    build_sitemaps()
    site["/new"] = {}
    engine.answers += answers
    said = command()
    assert engine.waits == waits and ("IndexNow failed" not in said) == delivered
    assert "Published" in said and KEY not in said + caplog.text
    engine.requests.clear()
    site["/later"] = {}
    # Long after the files of the last announced build would have been cleaned up.
    with time_machine.travel(datetime.now(UTC) + timedelta(days=3)):
        build_sitemaps(notify=False)
        build_sitemaps()
    assert sent(engine) == (["/later"] if delivered else ["/later", "/new"])


def told():
    (status,) = sitemap_status(thorough=False)
    return status.indexnow.state, status.indexnow.pages, status.indexnow.waiting


def test_each_build_goes_on_from_where_a_limit_stopped_the_last(engine, site, monkeypatch):
    monkeypatch.setattr(indexnow, "BATCH", 2)
    build_sitemaps()
    assert told() == ("", 0, 0)
    new = [f"/new/{number}" for number in range(9)]
    site.update({path: {} for path in new})
    accepted = []
    for left in (5, 1):
        engine.answers[:] = [(200, {}), (200, {}), (429, {})]
        assert f"IndexNow failed: HTTP 429. {left} left" in command()
        assert told() == ("failed", 4, left) and engine.waits == []
        engine.requests.pop()
        accepted += sent(engine)
    engine.answers[:] = [(202, {})]
    assert "sent 1 changed page, pending" in command()
    assert sorted(accepted + sent(engine)) == new and told() == ("pending", 1, 0)
    assert "IndexNow: pending at" in command("--status")


def test_what_waits_is_kept_once_and_holds_no_old_build(engine, site):
    build_sitemaps()
    for night in range(1, 5):
        site.update({path: {"lastmod": NOON + timedelta(night)} for path in site})
        with time_machine.travel(datetime.now(UTC) + timedelta(days=night)):
            build_sitemaps(notify=False)
    assert told() == ("", 0, 6) and len(store().list("files")) == 3


def test_nothing_is_sent_until_the_export_is_done(engine, site, tmp_path, monkeypatch):
    build_sitemaps()
    site["/new"] = {}
    (tmp_path / "file").touch()
    with pytest.raises(CommandError, match="export failed"):
        command("--export", tmp_path / "file")
    assert engine.requests == []
    exported = []
    last_part = tmp_path / "out" / "sitemap-pages_3.xml"
    monkeypatch.setattr(indexnow, "send", lambda *args: exported.append(last_part.read_text()))
    command("--export", tmp_path / "out")
    assert "/new" in exported[0]
    del site["/new"]
    assert "is now out of date" in command("-v0")


def test_what_the_first_release_had_not_announced_is_sent(engine):
    for path in Path(__file__).parent.glob("publishing/first_release/*/*/*"):
        store().write(f"{path.parent.name}/{path.name}", path.read_bytes())
    plain("news", ["/n1", "/n2", "/n3"])
    build_sitemaps(sections=["news"])
    assert sent(engine) == ["/n2", "/n3", "/s/a2/"]


@pytest.mark.django_db
@pytest.mark.parametrize("has_record", [True, False], ids=["after a build", "with a new key"])
def test_a_refresh_sends_exactly_what_changed(engine, settings, has_record):
    settings.PHIL_SITEMAP_INDEXNOW_KEY = KEY if has_record else None
    articles(9)
    model(per_file=3)
    build_sitemaps()
    settings.PHIL_SITEMAP_INDEXNOW_KEY, settings.PHIL_SITEMAP_PING_URLS = KEY, [engine.url]
    Article.objects.filter(pk=2).update(slug="new")
    Article.objects.filter(pk=5).delete()
    refresh(Article, [2, 5, 8, 99])
    assert sent(engine) == ["/s/a2/", "/s/a5/", "/s/new/"]
    build_sitemaps()
    assert engine.requests == []


@pytest.mark.django_db
@pytest.mark.parametrize("case", ["site", "section", "stream", "read-only storage", "no storage"])
def test_a_refresh_of_what_is_live_sends_only_listed_pages(engine, settings, monkeypatch, case):
    articles(3)
    articles(1, first=4, kind="private")
    rows = Article.objects.filter(kind=None)
    model(queryset=rows[:9] if case == "stream" else rows, live=case == "section")
    if case == "section":
        build_sitemaps()
    if case == "read-only storage":
        monkeypatch.setattr(storages["sitemaps"], "save", None)
    if case == "no storage":
        monkeypatch.setattr("django_phil_sitemap.storage.store.under_test", lambda: False)
        settings.STORAGES = {}
    assert not refresh(Article, [2, 4, 99]).sites[0].published
    assert sent(engine) == ["/s/a2/"]


@pytest.mark.django_db
def test_refreshes_while_the_endpoint_is_down_wait_in_one_batch(engine):
    articles(4)
    model(per_file=2)
    build_sitemaps()
    for key in range(5, 9):
        engine.answers[:] = [(429, {})]
        refresh(Article, articles(1, first=key))
    assert len(store().list("indexnow")) == 2
    engine.requests.clear()
    refresh(Article, [1])
    assert sent(engine) == slugs(5, 6, 7, 8)


def test_an_endpoint_that_is_down(engine, site, settings):
    build_sitemaps()
    site["/new"] = {}
    settings.PHIL_SITEMAP_INDEXNOW_ENDPOINT = f"http://127.0.0.1:{free_port()}/"
    assert "IndexNow failed" in command()
    settings.PHIL_SITEMAP_INDEXNOW_ENDPOINT = f"{engine.url}/é"
    assert "IndexNow failed" in command()


def test_a_damaged_earlier_file_or_record_is_reported(engine, site):
    build_sitemaps()
    store().delete(stored_path("pages_0"))
    site["/0"] = {}
    assert "as if they were new" in command()
    assert sent(engine) == ["/0", "/1"]
    store().write("manifests/20200101t000000000000-000000.announced.json.gzip", b"garbage")
    site["/2"] = {}
    assert "is damaged" in command()
    assert sent(engine) == ["/2"]


def test_a_site_under_a_path_names_its_key_file(engine, site, settings):
    site.clear()
    settings.PHIL_SITEMAP_BASE_URL = BASE + "/shop"
    for path in ("a", "b"):
        site[path] = {}
        build_sitemaps()
    assert json.loads(engine.requests[0][2])["keyLocation"] == f"{BASE}/shop/{KEY}.txt"


@pytest.mark.parametrize("case", ["localhost", "debug", "tests", "--dry-run", "--no-notify"])
def test_when_nothing_is_sent(engine, site, settings, monkeypatch, case):
    settings.PHIL_SITEMAP_PING_URLS = [engine.url]
    if case == "localhost":
        settings.PHIL_SITEMAP_BASE_URL = "http://localhost:8000"
    build_sitemaps(notify=False)
    settings.DEBUG = case == "debug"
    if case == "tests":
        monkeypatch.setattr("django_phil_sitemap.notify.engines.under_test", under_test)
    site["/new"] = {}
    command(*([case] if case.startswith("--") else []))
    assert engine.requests == []


def test_the_key_is_served_and_never_stored(engine, site, settings):
    build_sitemaps()
    assert get(f"/{KEY}.txt").content.decode() == KEY
    assert not is_valid_path("/another-file.txt")
    names = store().list("manifests")
    assert len(names) == 2 and KEY not in repr([names, published().manifest])
    del settings.PHIL_SITEMAP_INDEXNOW_KEY
    get(f"/{KEY}.txt", 404)


def test_ping(engine, site, settings):
    del settings.PHIL_SITEMAP_INDEXNOW_KEY
    settings.PHIL_SITEMAP_PING_URLS = [f"{engine.url}/gone", f"{engine.url}/ping?a=1"]
    engine.answers += [(410, {}), (301, {"Location": "/moved"})]
    assert "The ping to 127.0.0.1 failed: HTTP 410" in command()
    query = "sitemap=https%3A%2F%2Fexample.com%2Fsitemap.xml"
    assert [path for path, _, _ in engine.requests] == [
        f"/gone?{query}",
        f"/ping?a=1&{query}",
        "/moved",
    ]
    build_sitemaps()
    assert len(engine.requests) == 3
