import gzip
import io
import json
import re
import socket
from dataclasses import asdict

import pytest
from django.core.cache import cache
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from django_phil_sitemap import BuildError, UrlProvider, build_sitemaps, sitemaps_built, unregister

from ..helpers import (
    BASE,
    articles,
    command,
    crawl,
    get,
    layout,
    model,
    numbered,
    pages,
    plain,
    provider,
    published,
    same_live_and_built,
    slugs,
    store,
    stored_path,
)
from ..testapp.models import Article


def stored():
    return store().list("files") + store().list("manifests") + store().list("running")


def test_the_command_ends_with_a_table_and_where_the_files_went():
    plain("news", numbered(3), per_file=2)
    plain("pages", numbered(1_500))
    lines = command().splitlines()
    assert lines[0].split() == [
        "section",
        "pages",
        "skipped",
        "files",
        "changed",
        "size",
        "seconds",
    ]
    assert lines[1].split()[:7] == ["news", "3", "0", "2", "2", "0.9", "kB"]
    assert lines[2].split()[:2] == ["pages", "1,500"]
    assert lines[3] == f"Published https://example.com/sitemap.xml to {store().describe()}"
    assert command("-v0") == ""


def test_progress_is_shown_on_a_terminal():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    plain("a", ["/a"])
    plain("b", ["/b", "/c"])
    call_command("build_sitemaps", stdout=(out := Terminal()))
    assert "1 of 2 tasks, 1 pages" in out.getvalue() and "2 of 2 tasks, 3 pages" in out.getvalue()


def test_an_error_is_one_message_and_a_failing_exit(project):
    done = project.manage("build_sitemaps", check=False)
    assert done.returncode == 1
    assert done.stderr == (
        "CommandError: sitemaps.Articles failed. OperationalError: no such table: testapp_article\n"
    )


def test_the_signal_carries_the_report_and_cannot_fail_the_build():
    received = []

    def receiver(report, **kwargs):
        received.append(report)
        raise RuntimeError("oops")

    plain("a", ["/a"])
    sitemaps_built.connect(receiver)
    build_sitemaps(dry_run=True)
    report = build_sitemaps()
    sitemaps_built.disconnect(receiver)
    assert received == [report]
    assert (report.pages, report.files, report.changed, report.skipped) == (1, 1, 1, 0)
    assert "oops" in report.sites[0].warnings[0]
    assert json.dumps(asdict(report))


@pytest.mark.django_db
def test_a_built_site_makes_no_query_and_calls_no_provider(django_assert_num_queries):
    articles(3)
    classes = [model(per_file=2, lastmod_field="updated"), plain("pages", ["/"])]
    same_live_and_built()
    before = crawl()
    classes[0].get_queryset = classes[1].provide = classes[1].get_sections = lambda *args: 1 / 0
    cache.clear()
    with django_assert_num_queries(0):
        assert crawl() == before
        for name in ("articles_0.txt", "articles.rss", "articles.atom", "pages.xml.gz"):
            get(f"/sitemap-{name}")
        get("/sitemap-nope.xml", 404)


@pytest.mark.django_db(transaction=True)
def test_a_build_inside_a_transaction_leaves_its_connection_open():
    model(per_file=2)
    with transaction.atomic():
        articles(3)
        raw = connection.connection
        assert "could not see the open transaction" in command("--parallel", "2")
        assert connection.connection is raw and not connection.needs_rollback
    assert pages() == slugs(1, 2, 3)


@pytest.mark.django_db(transaction=True, databases=["default", "other"])
def test_a_build_inside_a_transaction_is_published_at_commit(monkeypatch):
    monkeypatch.setattr("django_phil_sitemap.building.transactions.under_test", lambda: False)
    signals = []

    def receiver(report, **kwargs):
        signals.append(report)

    sitemaps_built.connect(receiver)
    model()
    for rolled_back in ("default", "other"):
        with transaction.atomic("default"), transaction.atomic("other"):
            articles(1, first=9)
            assert "will be published when the transaction commits" in command()
            Article.objects.all().delete()
            transaction.set_rollback(True, rolled_back)
    with transaction.atomic():
        articles(2)
        report = build_sitemaps()
        assert report.pages == 2 and not (
            published().exists or report.sites[0].published or signals
        )
    assert report.sites[0].published and signals == [report] and published().exists
    sitemaps_built.disconnect(receiver)
    with pytest.raises(BuildError, match="mark is no longer in"), transaction.atomic():
        articles(1, first=3)
        build_sitemaps()
        store().delete("running/" + store().list("running")[-1])


def test_a_default_build_needs_no_socket(settings, monkeypatch):
    settings.STORAGES = {}
    monkeypatch.setattr("django_phil_sitemap.notify.engines.under_test", lambda: False)
    monkeypatch.setattr(socket, "socket", None)
    plain("a", ["/a"])
    assert build_sitemaps(base_url="https://no-socket.example").pages == 1


def test_stored_files_are_gzip_and_only_what_differs_is_written():
    plain("news", ["/n"])
    plain("pages", locations := ["/a"])
    build_sitemaps()
    news, before = stored_path("news"), stored()
    assert re.fullmatch(r"files/news\.\d{8}t\d{12}-\w{6}\.\w{8}\.xml\.gzip", news)
    assert gzip.decompress(store().read(news)) == crawl()["news"]
    assert build_sitemaps().changed == 0 and stored() == before
    locations[0] = "/edited"
    assert build_sitemaps().changed == 1
    assert stored_path("news") == news and len(stored()) == len(before)


def test_section_rebuilds_only_that_section():
    a, b = ["/a"], ["/b"]
    plain("a", a)
    plain("b", b)
    with pytest.raises(CommandError, match="needs an earlier full build"):
        command("--section", "b")
    build_sitemaps()
    before = crawl()["a"]
    a.append("/a2")
    b.append("/b2")
    command("--section", "B")
    assert crawl()["a"] == before and layout()["b"] == ["/b", "/b2"]
    b.clear()
    build_sitemaps(sections="b")
    assert layout() == {"a": ["/a"]}
    with pytest.raises(CommandError, match=r"No provider has a section 'c'\. The sections are: a"):
        command("--section", "c")


def test_section_reaches_providers_that_declare_nothing_and_those_that_are_gone():
    version = ["1"]

    def provide(self, container, section):
        for name in "abc":
            container.add(self.url(f"/{name}{version[0]}"), name)

    provider(UrlProvider, "Undeclared", provide=provide)
    gone = plain("gone", ["/gone"])
    build_sitemaps()
    unregister(gone)
    version[0] = "2"
    build_sitemaps(sections=["a", "c", "gone"])
    assert pages() == ["/a2", "/b1", "/c2"]


def test_losing_most_pages_needs_force():
    locations = numbered(102)
    plain("a", locations)
    plain("b", others := numbered(500, "b"))
    build_sitemaps()
    del locations[50:]
    with pytest.raises(CommandError, match=r"50 pages where 102 are published.*--force"):
        command("--section", "a")
    build_sitemaps()
    others.clear()
    with pytest.raises(CommandError, match=r"50 pages where 550.*shrank: b from 500 to 0\."):
        command()
    command("--force")
    locations.clear()
    with pytest.raises(CommandError, match=r"has no pages.*shrank: a from 50 to 0"):
        command()
    assert len(pages()) == 50
    command("--force")
    get("/sitemap.xml", 404)


@pytest.mark.parametrize("section", ["b", "a"], ids=["its own file", "a shared file"])
def test_a_provider_that_loses_nine_tenths_needs_force(section):
    plain("a", numbered(450), name="A")
    plain(section, locations := numbered(400, "b"), name="B")
    build_sitemaps()
    del locations[40:]
    assert build_sitemaps(dry_run=True).pages == 490
    del locations[39:]
    shrunk = "b from 400 to 39" if section == "b" else "a from 850 to 489"
    with pytest.raises(BuildError, match=rf"site\.B has 39 pages where 400 .* shrank: {shrunk}\."):
        build_sitemaps()
    assert build_sitemaps(force=True).pages == 489


def test_a_provider_that_is_gone_is_a_warning_and_a_change():
    plain("a", numbered(450))
    gone = plain("b", numbered(400, "b"))
    build_sitemaps()
    unregister(gone)
    assert build_sitemaps(dry_run=True).changed == 1
    assert command("-v0") == "site.b is no longer registered, so its pages leave b.\n"
    assert command("-v0") == ""


@pytest.mark.django_db
def test_values_that_are_left_out_are_reported_and_fail_only_a_strict_build():
    articles(30)
    model(get_images=lambda self, obj: ["data:image/png;base64,AA"] * (obj.pk > 5))
    report = build_sitemaps()
    assert (report.pages, report.dropped, report.skipped) == (30, 25, 0)
    said = command()
    assert "left out of their pages: 25." in said and said.count("Left out a value of") == 1
    with pytest.raises(BuildError, match=r"has a bad value, and --strict.*\n.*/s/a6/"):
        build_sitemaps(strict=True)


@pytest.mark.django_db
def test_rows_may_have_no_page_unless_none_has_one():
    articles(6)
    listed = {6}
    model(per_file=2, get_location=lambda self, obj: f"/{obj.pk}" if obj.pk in listed else None)
    plain("other", ["/"])
    report = build_sitemaps(strict=True)
    assert (report.pages, report.skipped) == (2, 0)
    listed.clear()
    with pytest.raises(BuildError, match=r"site\.Articles has no page for any of its rows"):
        build_sitemaps(force=True)


@pytest.mark.django_db
def test_verbosity_two_says_how_each_provider_was_read():
    articles(1)
    model()
    method = build_sitemaps().sites[0].methods["site.Articles"]
    assert f"site.Articles: {method}\n" in command("-v2") and method not in command()


def test_a_new_site_among_several_stays_live_and_fails_nothing(settings):
    new = "https://new.example"
    settings.PHIL_SITEMAP_BASE_URL, settings.PHIL_SITEMAP_SITES = None, [BASE, new]
    locations = [f"{BASE}/a/1/"]

    def provide(self, container, section):
        if self.absolute("/a/1/") in locations:
            container.add(self.url("/a/1/"))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    for options in ([], ["--section=pages"]):
        assert f"{new}/sitemap.xml stays live" in command(*options)
    assert published().exists and not published(new).exists and not store(new).list("running")
    command("--status", "--max-age=1h")
    assert "Errors: 0" in command(name="audit_sitemaps")
    locations.append(f"{new}/a/1/")
    assert len(pages(host="new.example")) == 1
    with pytest.raises(CommandError, match="no published build"):
        command("--status", "--max-age=1h")
    build_sitemaps()
    locations.pop()
    with pytest.raises(BuildError, match="has no pages"):
        build_sitemaps()
    build_sitemaps(base_url=new, force=True)
    assert build_sitemaps().sites[1].published


def test_no_provider_is_explained():
    with pytest.raises(BuildError, match="No provider is registered"):
        build_sitemaps()


def test_a_dry_run_reports_and_writes_nothing(tmp_path):
    locations = ["/a"]
    plain("pages", locations, name="A")
    plain("pages", ["/b"], name="B")
    assert "nothing was published" in command("--dry-run", "--export", tmp_path / "out")
    assert stored() == [] and not (tmp_path / "out").exists()
    build_sitemaps()
    before = stored()
    assert build_sitemaps(dry_run=True).changed == 0
    locations.append("/new")
    assert build_sitemaps(dry_run=True).changed == 1
    assert stored() == before


def test_a_failed_build_leaves_no_files():
    plain("a", ["/a"])
    plain("b", None)
    with pytest.raises(BuildError):
        build_sitemaps()
    assert store().list("files") + store().list("running") == [] and not published().exists


def test_status_and_unpublish():
    locations = ["/a"]
    plain("a", locations)
    plain("news", ["/n"], live=True)
    assert "has no published build" in command("--status")
    assert "had no published build" in command("--unpublish")
    build_sitemaps()
    status = command("--status")
    assert re.search(r"^a +1 +1 .* UTC +0\sminutes$", status, re.MULTILINE)
    assert "on request: news" in status
    locations.append("/b")
    assert "is now rendered live" in command("--unpublish")
    assert pages() == ["/a", "/b", "/n"]
    with pytest.raises(CommandError, match="needs an earlier full build"):
        command("--section", "a")
    with pytest.raises(CommandError, match="take no --section"):
        command("--unpublish", "--section", "a")


def test_debug_shows_todays_data_and_the_command_says_so(settings):
    settings.DEBUG = True
    locations = ["/a"]
    plain("a", locations)
    assert "The views render live" in command()
    locations.append("/b")
    assert pages() == ["/a", "/b"]
    settings.PHIL_SITEMAP_SERVE_BUILT = True
    assert pages() == ["/a"]


@pytest.mark.slow
def test_the_default_storage_is_a_private_folder_that_tests_never_touch(project):
    project.fill(3)
    assert f"to {project.folder}/.sitemaps/example.com-" in project.manage("build_sitemaps").stdout
    files = sorted(project.folder.glob(".sitemaps/**/*"))
    project.sql("DELETE FROM testapp_article WHERE id = 1")
    code = """
        from django.test import Client, utils
        from django_phil_sitemap import build_sitemaps
        utils.setup_test_environment()
        live = Client().get("/sitemap-articles.xml").content
        print(live.count(b"<url>"), build_sitemaps().changed)
    """
    assert project.python(code).stdout == "2 1\n"
    assert sorted(project.folder.glob(".sitemaps/**/*")) == files

    project.configure(BASE_DIR=None)
    assert "Dry run of" in project.manage("build_sitemaps", "--dry-run").stdout
    assert "nowhere to store" in project.manage("build_sitemaps", check=False).stderr
    code = (
        "from django.test import Client; print(Client().get('/sitemap.xml', HTTP_HOST='localhost'))"
    )
    assert "status_code=200" in project.python(code).stdout


def test_another_alias_and_an_in_memory_storage(settings):
    settings.STORAGES = {"mine": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}
    settings.PHIL_SITEMAP_STORAGE = "mine"
    plain("a", ["/a"])
    plain("b", ["/b"])
    same_live_and_built()
    output = command("--parallel", "2")
    assert "in the storage 'mine'" in output and "in-memory storage" in output


def test_more_files_than_an_index_can_list_are_refused(monkeypatch):
    monkeypatch.setattr("django_phil_sitemap.protocol.writer.MAX_ENTRIES", 3)
    plain("a", numbered(4), per_file=1)
    with pytest.raises(BuildError, match=r"1 to 3 files, not 4\. Use fewer sections"):
        build_sitemaps(force=True)


@pytest.mark.django_db
@pytest.mark.parametrize("kind", ["stream", "model"])
def test_too_many_sections_are_refused_before_any_file_is_written(monkeypatch, kind):
    def provide(self, container, section):
        for name in "abcd":
            container.add(self.url(f"/{name}"), name)

    if kind == "stream":
        provider(UrlProvider, "Many", provide=provide)
    else:
        for number, name in enumerate("abcd", 1):
            articles(1, first=number, kind=name)
        model(section_field="kind")
    monkeypatch.setattr("django_phil_sitemap.building.verdict.MAX_ENTRIES", 3)
    monkeypatch.setattr("django_phil_sitemap.building.runner.save_blob", None)
    with pytest.raises(BuildError, match="at most 3 files, and the build has 4 sections"):
        build_sitemaps(force=True)


class TestLiveSections:
    def test_they_stay_out_of_builds_and_in_the_index(self):
        news = ["/n1"]
        plain("a", ["/a"])
        breaking = plain("news", news, live=True, per_file=2)
        assert "Live, so rendered on request: news" in command()
        news.append("/n2")
        assert layout() == {"a": ["/a"], "news": ["/n1", "/n2"]}
        news.append("/n3")
        get("/sitemap-news.xml", 302)
        assert list(layout()) == ["a", "news_0", "news_1"]
        breaking.provide = lambda *args: 1 / 0
        build_sitemaps()
        get("/sitemap.xml")

    def test_serving_one_runs_no_built_provider(self):
        plain("news", [], live=True)
        built = provider(UrlProvider, "Built", provide=lambda s, c, _: c.add(s.url("/"), "a"))
        build_sitemaps()
        built.provide = lambda *args: 1 / 0
        get("/sitemap-news.xml", 404)

    def test_a_built_section_can_become_live(self):
        plain("a", ["/a"])
        news = plain("news", locations := numbered(200))
        build_sitemaps()
        news.live = True
        build_sitemaps(sections=["news"])
        del locations[1:]
        assert pages() == ["/a", "/p/0"]

    def test_all_providers_must_agree(self):
        plain("news", ["/a"], name="A", live=True)
        plain("news", [], name="B")
        with pytest.raises(BuildError, match=r"'news' is live, but site\.B"):
            build_sitemaps()

    @pytest.mark.django_db
    def test_a_live_provider_with_a_section_field(self):
        articles(1, kind="x")
        divided = model(live=True, section_field="kind")
        build_sitemaps()
        assert layout() == {"articles-x": slugs(1)}
        divided.queryset.update(kind="y")
        build_sitemaps(sections=["articles"])
        assert layout() == {"articles-y": slugs(1)}
        divided.queryset = divided.queryset[:5]
        with pytest.raises(BuildError, match="must declare its sections"):
            build_sitemaps()


@pytest.mark.django_db
@pytest.mark.parametrize("options", [[], ["--dry-run"], ["--section=articles"]])
def test_diff_lists_the_pages_that_differ_and_none_that_only_moved(options):
    articles(6)
    provider = model(per_file=3, lastmod_field="updated")
    build_sitemaps()
    Article.objects.filter(pk=1).delete()
    Article.objects.filter(pk=5).update(updated=None)
    articles(1, first=7)
    provider.per_file = 2
    assert command("--diff", "-v0", *options).splitlines() == [
        f"- {BASE}/s/a1/",
        f"~ {BASE}/s/a5/",
        f"+ {BASE}/s/a7/",
    ]
    assert bool(command("--diff", "-v0")) is (options == ["--dry-run"])


def test_diff_is_silent_of_a_page_that_is_served_before_and_after():
    news = ["/old", "/new"]
    plain("pages", ["/old", "/new", "/newer"])
    plain("news", news)
    hot = plain("hot", ["/hot"], live=True)
    build_sitemaps()
    news[:], hot.live = ["/new", "/newer"], False
    assert command("--diff", "-v0") == ""


def test_diff_shows_what_a_refused_build_would_lose():
    plain("a", locations := numbered(200))
    build_sitemaps()
    del locations[10:]
    lost = []
    with pytest.raises(BuildError, match="right database"):
        build_sitemaps(dry_run=True, diff=lambda sign, address: lost.append(sign))
    assert lost == ["-"] * 190


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--export="], "needs a folder"),
        (["--export= "], "needs a folder"),
        (["--every=5s"], "goes with --watch"),
        (["--watch", "--every=soon"], "--every takes a time"),
        (["--watch", "--force"], "takes no --force"),
        (["--watch", "--diff"], "goes with a single build"),
        (["--status", "--diff"], "goes with a single build"),
    ],
)
def test_options_that_make_no_sense(options, message):
    plain("a", ["/a"])
    with pytest.raises(CommandError, match=message):
        command(*options)
    assert stored() == []


def test_an_export_to_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    plain("a", ["/a"])
    command("--export=~/out")
    assert (tmp_path / "out" / "sitemap.xml").exists()


def test_a_section_that_is_no_longer_live_stays_listed_until_it_is_built():
    plain("other", ["/"])
    news = plain("news", ["/n"], live=True)
    build_sitemaps()
    news.live = False
    assert layout() == {"other": ["/"], "news": ["/n"]}
