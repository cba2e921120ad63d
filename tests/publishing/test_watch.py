"""build_sitemaps --watch. Each rest between two passes runs the next step of a script."""

import signal
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import time_machine
from django.contrib.sites.models import Site
from django.core.cache import cache
from django.core.files.storage import storages
from django.core.management import CommandError
from django.db.models.functions import Now
from django.test import override_settings

from django_phil_sitemap import UrlProvider, sitemap_status, sitemaps_built

from ..engine import sent
from ..helpers import (
    BASE,
    articles,
    command,
    crawl,
    model,
    numbered,
    pages,
    plain,
    provider,
    published,
    slugs,
    store,
)
from ..project import PEAK, wait_until
from ..testapp.models import Article, Category

SITES = [BASE]


@pytest.fixture
def watch(monkeypatch):
    """Runs the command, with a step in each rest. Returns the lines that it printed."""
    rests = []

    def run(*steps, options=()):
        script = iter(steps)

        def rest(seconds):
            rests.append(seconds)
            next(script, lambda: signal.raise_signal(signal.SIGINT))()

        clock = SimpleNamespace(sleep=rest, monotonic=lambda: time.monotonic() + sum(rests))
        monkeypatch.setattr("django_phil_sitemap.building.watch.time", clock)
        return command("--watch", *options).splitlines()

    run.rests = rests
    return run


def nothing():
    pass


def expect(expected, **headers):
    def check():
        assert pages(**headers) == expected

    return check


def everything_stored():
    return [
        name
        for folder in ("files", "manifests", "running", "built")
        for name in store().list(folder)
    ]


@pytest.mark.django_db
def test_any_change_is_served_however_it_was_made(watch):
    articles(1, category=Category.objects.create(slug="old"))
    articles(
        1, first=2, category_id=Category.objects.get().pk, updated=datetime.now(UTC) + timedelta(1)
    )
    rows = Article.objects.filter(updated__lte=Now())
    model(
        queryset=rows,
        url_name="in-category",
        url_fields={"category": "category__slug", "slug": "slug"},
    )
    said = watch(
        lambda: (expect(["/c/old/a1/"])(), Category.objects.update(slug="new")),
        lambda: (expect(["/c/new/a1/"])(), Article.objects.update(updated=Now() - timedelta(1))),
        expect(["/c/new/a1/", "/c/new/a2/"]),
    )
    assert [line.partition(". ")[2] for line in said] == [
        "Pages: 1. Files changed: 1.",
        "Pages: 1. Files changed: 1.",
        "Pages: 2. Files changed: 1.",
    ]


def test_a_pass_that_finds_no_change_does_nothing_but_count_as_a_build(
    watch,
    engine,
    settings,
    monkeypatch,
    tmp_path,
):
    settings.PHIL_SITEMAP_PING_URLS = [engine.url]
    plain("a", numbered(5), per_file=2)
    signals, opened, seen = [], [], {}
    storage = storages["sitemaps"]

    def receiver(**kwargs):
        signals.append(kwargs)

    def observe():
        seen.update(stored=len(everything_stored()), requests=len(engine.requests))
        monkeypatch.setattr(
            storage, "open", lambda path, read=storage.open: opened.append(path) or read(path)
        )
        clock.shift(timedelta(hours=2))

    sitemaps_built.connect(receiver)
    with time_machine.travel(datetime.now(UTC)) as clock:
        said = watch(observe, nothing, nothing, options=["--export", tmp_path / "out"])
        assert (
            opened == [] and len(signals) == 1 and len([x for x in said if "Published" in x]) == 1
        )
        assert seen == {"stored": len(everything_stored()), "requests": len(engine.requests)}
        assert sitemap_status(max_age=timedelta(minutes=1))[0].problems == []
    sitemaps_built.disconnect(receiver)


def test_it_tells_indexnow_and_exports_what_changed(watch, engine, tmp_path):
    plain("a", locations := ["/a"])
    watch(lambda: locations.append("/b"), options=["--export", tmp_path])
    assert sent(engine) == ["/b"] and b"/b<" in (tmp_path / "sitemap-a.xml").read_bytes()


def test_it_rests_for_every_and_for_nine_times_its_pass(watch):
    seconds = [0]

    def provide(self, container, section):
        time.sleep(seconds[0])
        container.add(self.url("/"))

    provider(UrlProvider, "A", section="a", provide=provide)
    watch(options=["--every=1.5m"])
    watch()
    seconds[0] = 0.1
    watch(options=["--every=0.01"])
    assert watch.rests[:2] == [90, 10] and 0.9 < watch.rests[2] < 9


@pytest.mark.parametrize("folder", ["files", "manifests"])
def test_damage_is_repaired_within_the_hour(watch, folder):
    def damage():
        path = f"{folder}/{store().list(folder)[0]}"
        store().delete(path)
        store().write(path, b"garbage")

    plain("a", ["/a"])
    assert "is damaged" in "".join(watch(damage, *[nothing] * 4, options=["--every=10m"]))
    assert sitemap_status()[0].problems == [] and published().exists


@pytest.mark.parametrize("cause", ["provider", "refusal", "storage"])
def test_it_says_each_cause_once_and_then_that_it_has_recovered(watch, monkeypatch, cause):
    only = plain("a", locations := numbered(200))
    requests = (f"9{letter}0c" for letter in "abcdefghijklmnopqrstuvwxyz")

    def refuse(*args):
        raise OSError(f"Request {next(requests)} was refused.")

    def fail():
        if cause == "provider":
            monkeypatch.setattr(only, "provide", lambda *args: 1 / 0)
        elif cause == "storage":
            monkeypatch.setattr(storages["sitemaps"], "save", refuse)
        else:
            del locations[len(locations) // 3 :]

    def mend():
        if cause == "provider":
            only.provide = provide
        vars(storages["sitemaps"]).pop("save", None)
        locations[:] = numbered(201)

    provide = only.provide
    said = watch(fail, fail, nothing, mend, nothing)
    assert [line.split()[:2] for line in said] == [
        ["Published", f"{BASE}/sitemap.xml."],
        [BASE, "failed,"],
        [BASE, "has"],
        ["Published", f"{BASE}/sitemap.xml."],
    ]
    assert len(pages()) == 201
    vars(storages["sitemaps"]).setdefault("save", None)


@pytest.mark.django_db
def test_a_bad_row_is_mentioned_once(watch):
    articles(3)
    articles(1, first=4, slug="not a slug")
    model()
    said = watch(nothing, lambda: articles(1, first=5), nothing)
    assert len([line for line in said if line.startswith("Skipped")]) == 1
    assert pages() == slugs(1, 2, 3, 5)


def listed_sites():
    return [1 / 0] if not SITES else list(SITES)


def test_it_picks_up_new_tenants_and_one_that_fails_holds_up_no_other(watch, settings, monkeypatch):
    monkeypatch.setattr(f"{__name__}.SITES", [BASE])
    settings.PHIL_SITEMAP_BASE_URL, settings.PHIL_SITEMAP_SITES = None, f"{__name__}.listed_sites"

    def provide(self, container, section):
        if self.domain == "bad.example":
            time.sleep(0.2)
            raise TimeoutError
        container.add(self.url("/"))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    tenants = ["https://bad.example", "https://new.example"]
    said = watch(
        lambda: SITES.extend(tenants),
        SITES.clear,
        lambda: SITES.append(BASE),
        options=["--every=0"],
    )
    assert published("https://new.example").exists and max(watch.rests) < 1.8
    assert [line for line in said if "list of sites" in line] == [
        "The list of sites failed, and will be tried again. division by zero",
        "The list of sites has recovered.",
    ]


def test_it_undoes_unpublish_and_keeps_to_its_sections(watch):
    plain("a", a := ["/a"])
    plain("b", b := ["/b"])
    watch(lambda: command("--unpublish"))
    assert published().exists
    before = crawl()["b"]
    watch(lambda: (a.append("/a2"), b.append("/b2")), options=["--section=a"])
    assert pages() == ["/a", "/a2", "/b"] and crawl()["b"] == before


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("parallel", ["1", "2"])
def test_a_signal_ends_it_at_once_even_in_a_slow_hook(project, stop, parallel):
    project.fill(10)
    project.configure(PHIL_SITEMAP_PER_FILE=3)
    slow = """
        import pathlib, time
        Articles.get_images = lambda self, obj: pathlib.Path("started").touch() or time.sleep(60)
    """
    project.write("sitemaps.py", slow, "a")
    process = project.start("-m", "django", "build_sitemaps", "--watch", "--parallel", parallel)
    wait_until((project.folder / "started").exists)
    process.send_signal(stop)
    assert process.wait(2) == 0 and project.log() == ""
    assert not list(project.folder.glob(".sitemaps/*/running/*"))


@pytest.mark.slow
def test_two_watchers_do_no_harm(project):
    project.fill(300)
    project.configure(PHIL_SITEMAP_PER_FILE=50)
    watchers = [
        project.start("-m", "django", "build_sitemaps", "--watch", "--every=0") for _ in "ab"
    ]
    for version in range(10):
        project.sql(f"UPDATE testapp_article SET slug = 'v{version}-' || id WHERE id % 70 = 0")
        time.sleep(0.3)
    wait_until(lambda: not project.manage("build_sitemaps", "--dry-run", "--diff", "-v0").stdout)
    for process in watchers:
        process.terminate()
        assert process.wait(2) == 0
    project.manage("build_sitemaps", "--status")
    assert "failed" not in project.log()


@pytest.mark.slow
def test_a_thousand_passes_leave_memory_connections_and_storage_flat(project):
    project.fill(20)
    project.configure(DEBUG=True, PHIL_SITEMAP_PER_FILE=10)
    code = f"""
        import glob, os, threading, time, types
        from django.core.management import call_command
        from django_phil_sitemap.building import watch
        from tests.testapp.models import Article
        passes = []

        def rest(seconds):
            passes.append(None)
            if len(passes) % 10 == 1:
                Article.objects.filter(pk=1).update(slug=f"v{{len(passes)}}")
            if len(passes) in (200, 1000):
                print(len(os.listdir("/proc/self/fd")), len(glob.glob(".sitemaps/*/*/*")), end=" ")
                {PEAK}
            if len(passes) == 1000:
                raise KeyboardInterrupt

        watch.time = types.SimpleNamespace(sleep=rest, monotonic=time.monotonic)
        call_command("build_sitemaps", "--watch", "-v0")
    """
    early, late = (line.split() for line in project.python(code).stdout.splitlines())
    assert int(late[0]) <= int(early[0]) + 1 and early[1] == late[1]
    assert float(late[2]) - float(early[2]) < 4  # Python's table of names grows once, by 2 MiB.


def test_a_failure_of_indexnow_is_mentioned_once_across_idle_passes(watch, engine):
    paths = ["/a"]
    plain("pages", paths)
    engine.answers += [(403, {})] * 2
    lines = watch(lambda: paths.append("/b"), nothing, lambda: paths.append("/c"), nothing)
    assert len(engine.requests) == 2 and sum("IndexNow failed" in x for x in lines) == 1


def test_it_keeps_to_its_base_url(watch):
    plain("pages", ["/"])
    watch(options=["--base-url", "https://other.example"])
    assert published("https://other.example").exists and not published().exists


def test_a_site_that_is_slow_to_fail_rests_by_itself(watch):
    def provide(self, container, section):
        attempts.append(section)
        watch.rests.append(10)  # The clock counts this as time that has passed.
        raise ConnectionError

    attempts = []
    provider(UrlProvider, "Pages", section="pages", provide=provide)
    watch(*[nothing] * 12)
    assert len(attempts) == 2


def test_an_unknown_section_is_refused_at_the_start(watch):
    plain("pages", ["/"])
    command()
    with pytest.raises(CommandError, match="No provider has a section 'page'"):
        watch(options=["--section", "page"])


def test_each_pass_starts_with_the_empty_caches_of_a_new_process(watch, db):
    def provide(self, container, section):
        container.add(self.url(cache.get_or_set("path", lambda: paths[0])))
        container.add(self.url(f"/{Site.objects.get_current().name}"))

    def edit():
        paths[0] = "/new"
        Site.objects.update(name="renamed")

    paths = ["/old"]
    provider(UrlProvider, "Pages", section="pages", provide=provide)
    with override_settings(SITE_ID=Site.objects.create(domain="a.example", name="a").pk):
        watch(edit, expect(["/new", "/renamed"]))
