import gzip
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import pytest
import time_machine
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.core.files.storage import storages
from django.db import transaction

from django_phil_sitemap import (
    BuildError,
    build_sitemaps,
    refresh_sitemaps,
    register_contrib_sitemaps,
    sitemap_status,
    unregister,
)
from django_phil_sitemap.building.build import BuildState
from django_phil_sitemap.building.options import BuildOptions
from django_phil_sitemap.building.refresh import Refresh
from django_phil_sitemap.storage.store import Store

from ..helpers import (
    BASE,
    articles,
    command,
    crawl,
    get,
    layout,
    locs,
    model,
    pages,
    paths,
    plain,
    published,
    refresh,
    slugs,
    store,
)
from ..testapp.models import Article, Category, Feature, PairPage, Tag, TextPage

pytestmark = pytest.mark.django_db


def rename(pk, slug):
    Article.objects.filter(pk=pk).update(slug=slug)
    return refresh(Article, pk)


def test_only_the_file_that_holds_a_key_is_rendered():
    seen = []
    articles(9)
    model(per_file=3, get_location=lambda self, obj: seen.append(obj.pk) or f"/s/{obj.slug}/")
    other = plain("other", ["/"])
    build_sitemaps()
    other.provide, before = None, crawl()
    seen.clear()
    report = rename(5, "new")
    assert set(seen) == {4, 5, 6} and (report.changed, report.sites[0].published) == (1, True)
    assert [name for name, xml in crawl().items() if xml != before[name]] == ["articles_1"]
    assert layout()["articles_1"] == ["/s/a4/", "/s/new/", "/s/a6/"]
    assert sitemap_status(thorough=False)[0].refreshed_at


def test_parts_are_appended_and_emptied_and_a_build_keeps_them():
    articles(6)
    model(per_file=3)
    build_sitemaps()
    refresh(Article, articles(4, first=7))
    Article.objects.filter(pk__lte=3).delete()
    assert refresh("testapp.Article", ["1", "2", 3]).changed == 1
    assert layout() == {
        "articles_1": slugs(4, 5, 6),
        "articles_2": slugs(7, 8, 9),
        "articles_3": slugs(10),
    }
    assert build_sitemaps().changed == 0


def test_every_provider_of_the_model_its_parent_or_its_child_on_every_site(settings):
    settings.PHIL_SITEMAP_BASE_URL = None
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    model()
    plain("articles", ["/shared"], name="Plain")
    model("Features", section="features", queryset=Feature.objects.all())
    model("Newest", section="newest", queryset=Article.objects.order_by("-pk")[:1])
    register_contrib_sitemaps({"old": GenericSitemap({"queryset": Article.objects.all()})})
    build_sitemaps()
    row = Feature.objects.create(slug="first")
    for changed, slug in [(Feature, "first"), (Article, "second")]:
        Article.objects.update(slug=slug)
        refresh(changed, [row.pk])
        page = f"/s/{slug}/"
        expected = {"articles": [page, "/shared"], "features": [page], "newest": [page]}
        assert layout(host="example.com") == {**expected, "old": [page]}
        assert page.encode() in crawl(host="b.example")["old"]
    before = store().list("manifests")
    assert not refresh(Category, [1]).sites[0].published
    assert store().list("manifests") == before and store().list("running") == []


def test_a_row_that_moves_leaves_its_old_section():
    articles(1, kind="x")
    articles(1, first=2, kind="y")
    model(section_field="kind")
    build_sitemaps()
    Article.objects.filter(pk=1).update(kind="z")
    refresh(Article, [1])
    assert layout() == {"articles-y": slugs(2), "articles-z": slugs(1)}


@pytest.mark.parametrize("per_file", [2, 100])
def test_of_many_sections_only_those_that_hold_or_held_a_row_are_rendered(per_file):
    for number, kind in enumerate("wxyz" * 4, 1):
        articles(1, first=number, kind=kind)
    model(section_field="kind", per_file=per_file)
    build_sitemaps()

    def rendered(key, **values):
        rows = Article.objects.filter(pk=key)
        rows.update(**values) if values else rows.delete()
        report = refresh(Article, key)
        assert sorted(pages()) == sorted(row.get_absolute_url() for row in Article.objects.all())
        return "".join(section.name[-1] for section in report.sections)

    assert rendered(2, slug="new") == "x"
    assert rendered(14, slug="moved", kind="z") == "xz"
    assert rendered(14) == "z"
    assert rendered(1) == "w"
    assert rendered(99) == ""
    # The same page from another row.
    Article.objects.filter(pk=16).delete()
    Article.objects.filter(pk=15).update(id=16)
    build_sitemaps()
    assert rendered(16) == "y"
    served = get(locs(crawl()["index"])[0], accept_encoding="gzip").content
    assert gzip.decompress(served).endswith(b"</urlset>\n")


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 1))))
def test_rows_in_several_sections_and_languages_are_followed_wherever_they_go(seed):
    rng, rows = random.Random(seed), articles(12)
    tags = [Tag.objects.create(name=name) for name in "wxyz"]
    for row in rows:
        row.tags.set(rng.sample(tags, 2))
    route = {"url_name": "translated", "url_fields": ("pk",), "languages": ["en", "fr"]}
    model(section_field="tags__name", per_file=5, **route)
    build_sitemaps()
    for step in range(25):
        row = rng.choice(rows)
        if step % 5 == 0:
            rows.append(row := Article.objects.create(slug="new"))
        row.tags.set(rng.sample(tags, rng.randrange(1, 4)))
        refresh(Article, row)
        found = [(name.split("_")[0], page) for name, each in layout().items() for page in each]
        links = Article.tags.through.objects.values_list("tag__name", "article")
        assert sorted(found) == sorted(
            (f"articles-{tag}", f"/{code}/t/{pk}/") for tag, pk in links for code in ("en", "fr")
        )


def test_a_row_that_moves_on_while_its_last_move_is_being_published():
    for number, kind in enumerate("xxyz", 1):
        articles(1, first=number, kind=kind)
    model(section_field="kind")
    build_sitemaps()
    Article.objects.filter(pk=1).update(kind="y")
    first = steps(Refresh(BuildState(BASE, BuildOptions()), {Article: [1]}))
    for _ in range(3):
        next(first)
    Article.objects.filter(pk=1).update(kind="z")
    refresh(Article, 1)
    list(first)
    assert layout() == {"articles-x": slugs(2), "articles-y": slugs(3), "articles-z": slugs(1, 4)}


def test_a_refresh_hides_no_stopped_cron_and_updates_the_skipped_rows():
    articles(9)
    model(per_file=3)
    build_sitemaps()
    with time_machine.travel(datetime.now(UTC) + timedelta(days=2)):
        rename(5, "not a slug")
        (site,) = sitemap_status(max_age=timedelta(days=1))
        assert site.stale == ["articles"] and "row 5" in site.skipped_rows[0]
        rename(5, "mended")
        assert sitemap_status()[0].skipped_rows == []


def test_bad_rows_are_weighed_against_all_of_the_providers():
    articles(30)
    model(per_file=15)
    build_sitemaps()
    assert refresh(Article, articles(2, first=31, slug="not a slug")).skipped == 2
    with pytest.raises(BuildError, match="11 bad rows"):
        refresh(Article, articles(9, first=33, slug="not a slug"))


def test_a_skipped_row_that_had_no_file_is_forgotten_once_it_is_mended():
    articles(6)
    articles(1, first=7, slug="not a slug")
    model(per_file=3)
    build_sitemaps()
    assert sitemap_status()[0].skipped == 1
    rename(7, "mended")
    assert sitemap_status()[0].skipped == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Article(), [1]), "takes a model class"),
        ((Article, ["x"]), "'x' is not a primary key of testapp.Article"),
        ((Article, Article()), "has lost its key"),
        ((Article, Category(pk=1)), "is not a row of testapp.Article"),
        ((PairPage, [(1,)]), "is not a primary key"),
        (("testapp.Nope", [1]), "Nope"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError, LookupError), match=message):
        refresh_sitemaps(*arguments)


@pytest.mark.django_db(transaction=True)
def test_it_runs_at_commit_and_then_only_logs_a_failure(caplog):
    articles(1)
    provider = model()
    build_sitemaps()
    with transaction.atomic():
        refresh_sitemaps(Article, articles(1, first=2))
        transaction.set_rollback(True)
    with transaction.atomic():
        report = refresh_sitemaps(Article, articles(1, first=3))
        assert pages() == slugs(1) and report.sites == []
    assert pages() == slugs(1, 3) and report.changed == 1
    provider.get_location = lambda self, obj: 1 / 0
    with pytest.raises(BuildError, match="ZeroDivisionError"):
        refresh_sitemaps(Article, [1])
    with transaction.atomic():
        refresh_sitemaps(Article, [1])
    assert "ZeroDivisionError" in caplog.text and store().list("running") == []


@pytest.mark.django_db(transaction=True, databases=["default", "other"])
@pytest.mark.parametrize("inner", ["default", "other"])
def test_it_waits_for_a_transaction_on_another_database(monkeypatch, inner):
    monkeypatch.setattr("django_phil_sitemap.building.transactions.under_test", lambda: False)
    rows = Article.objects.using("other")
    row = rows.create(slug="a1")
    model(queryset=rows)
    build_sitemaps()
    with transaction.atomic("other"):
        with transaction.atomic(inner):
            refresh_sitemaps(Article, row)
        rows.update(slug="a2")
    assert pages() == slugs(2)


def test_a_refresh_can_export(tmp_path):
    articles(2)
    model()
    build_sitemaps(export=tmp_path / "out")
    Article.objects.filter(pk=1).delete()
    assert "out of date" in refresh(Article, 1).sites[0].warnings[0]
    assert not refresh(Article, 1, export=tmp_path / "out").sites[0].warnings
    assert paths((tmp_path / "out" / "sitemap-articles.xml").read_bytes()) == slugs(2)


def steps(build):
    """A build that stops after each step, so that others can run in between."""
    results = []
    tasks = build.step(build.plan)
    yield
    for task in tasks:
        results.append(build.step(partial(build.run, task)))
        yield
    made = build.step(partial(build.judge, results))
    yield
    build.step(partial(build.publish, made))
    assert [each for each in build.report.warnings if "started later" not in each] == []


class Listed(Sitemap):
    def items(self):
        return list(Article.objects.order_by("pk"))


class Paged(Listed):
    """Like Mezzanine's, it has a list and a get_urls() of its own."""

    limit = 2

    def get_urls(self, **options):
        return super().get_urls(**options)


@pytest.mark.parametrize(
    "case", ["first", "changed", "recut", "new section", "was live", "list", "paged"]
)
@pytest.mark.slow
def test_a_withdrawn_row_never_returns_at_whichever_step_of_a_build_its_refresh_falls(
    monkeypatch, case
):
    storage, calls = storages["sitemaps"], []

    def counted(call):
        def wrapper(*args):
            calls.append(call)
            if len(calls) == step:
                Article.objects.filter(pk=5).delete()
                refresh(Article, 5)
            return call(*args)

        return wrapper

    provider = model(per_file=2, section_field="kind")
    if case in ("list", "paged"):
        unregister(provider)
        register_contrib_sitemaps({"old": Listed if case == "list" else Paged})
    for name in ("save", "listdir", "delete"):
        monkeypatch.setattr(storage, name, counted(getattr(storage, name)))
    for turn in count(1):
        step, provider.per_file, provider.live = None, 2, case == "was live"
        command("--unpublish")
        Article.objects.all().delete()
        articles(5, kind="x")
        if case not in ("first", "list", "paged"):
            build_sitemaps()
        provider.per_file, provider.live = 3 if case == "recut" else 2, False
        Article.objects.filter(pk=5).update(
            slug="secret", kind="y" if case == "new section" else "x"
        )
        calls.clear()
        step = turn
        build_sitemaps()
        if len(calls) < turn:
            break
        step = None
        assert published().exists and pages() == slugs(1, 2, 3, 4), turn
    assert turn > 10


def test_it_is_not_refused_for_what_it_lost():
    articles(250)
    model()
    build_sitemaps()
    Article.objects.filter(pk__gt=100).delete()
    refresh(Article, 250)
    assert len(pages()) == 100


def test_many_refreshes_leave_one_manifest_and_no_spare_file():
    articles(20)
    model(per_file=2)
    build_sitemaps()
    for key in range(1, 21):
        rename(key, f"v{key}")
    assert [len(store().list(each)) for each in ("manifests", "files", "running")] == [1, 10, 0]
    assert pages() == [f"/s/v{key}/" for key in range(1, 21)]


def test_a_table_that_rolls_over_does_not_keep_its_emptied_units():
    articles(130)
    model(per_file=1)
    build_sitemaps()
    Article.objects.filter(pk__lte=125).delete()
    for _ in range(2):
        build_sitemaps(force=True)
    assert len(published().units) == 5


def test_another_worker_serves_a_part_that_was_just_added_or_replaced(monkeypatch):
    articles(4)
    model(per_file=2)
    build_sitemaps()
    crawl()
    # This process now hears of no change, as if another had made it.
    monkeypatch.setattr("django_phil_sitemap.storage.recent.Recent.note_change", lambda self: None)
    monkeypatch.setattr("django_phil_sitemap.serving.files.FRESH_FOR", 600)
    refresh(Article, articles(1, first=5))
    assert paths(get("/sitemap-articles_2.xml").content) == slugs(5)
    rename(1, "new")
    assert paths(get("/sitemap-articles_0.xml").content) == ["/s/new/", "/s/a2/"]


def test_unknown_names_share_their_listings_of_the_storage(monkeypatch):
    plain("pages", ["/"])
    build_sitemaps()
    crawl()
    listings, listing = [], Store.list
    monkeypatch.setattr(Store, "list", lambda *args: listings.append(args) or listing(*args))
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(get, [f"/sitemap-n{n}.xml" for n in range(32)], [404] * 32))
    assert 1 <= len(listings) <= 16


def test_a_killed_refresh_slows_the_others_only_for_minutes():
    for number, kind in enumerate("wxyz", 1):
        articles(1, first=number, kind=kind)
    model(section_field="kind")
    register_contrib_sitemaps({"listed": Listed})
    build_sitemaps()
    next(steps(Refresh(BuildState(BASE, BuildOptions()), {Article: [1]})))
    assert len(rename(2, "first").sections) == 5
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=9)):
        assert len(rename(2, "second").sections) == 2 and store().list("running") == []


def test_a_slow_refresh_keeps_its_mark(monkeypatch):
    articles(2)
    provider = model(queryset=Article.objects.order_by("pk")[:9], section_field="slug")
    build_sitemaps()
    with time_machine.travel(datetime.now(UTC)) as clock:
        monkeypatch.setattr("django_phil_sitemap.building.refresh.time.monotonic", time.time)
        provider.get_location = lambda self, obj: clock.shift(180) or f"/{obj.slug}"
        rename(1, "new")
    assert pages() == ["/a2", "/new"]


class ToReplica:
    def db_for_read(self, model, **hints):
        return "other"

    def db_for_write(self, model, **hints):
        return "default"


@pytest.mark.django_db(databases=["default", "other"])
@pytest.mark.parametrize(("using", "expected"), [(None, slugs(2)), ("other", slugs(1, 2))])
def test_it_reads_where_the_router_writes(settings, using, expected):
    Article.objects.using("other").bulk_create(articles(2))
    settings.DATABASE_ROUTERS = [ToReplica()]
    model(queryset=Article.objects.using(using).filter(kind=None))
    build_sitemaps()
    Article.objects.filter(pk=1).update(kind="hidden")
    refresh(Article, 1)
    assert pages() == expected


@pytest.mark.django_db(databases=["default", "other"])
@pytest.mark.parametrize("sitemap", [Listed, Paged])
def test_the_queries_that_a_class_makes_itself_go_where_the_router_writes(settings, sitemap):
    Article.objects.using("other").bulk_create(articles(2))
    settings.DATABASE_ROUTERS = [ToReplica()]
    register_contrib_sitemaps({"articles": sitemap})
    build_sitemaps()
    Article.objects.filter(pk=1).delete()
    refresh(Article, 1)
    assert pages() == slugs(2)
    assert Article.objects.all().db == "other"


class OnlyRead:
    def db_for_read(self, model, **hints):
        return "other" if model is Tag else None

    def allow_migrate(self, db, app_label, model_name=None, **hints):
        return db == "other" if model_name == "tag" else None


@pytest.mark.django_db(databases=["default", "other"])
def test_a_table_that_is_only_read_stays_in_its_own_database(settings):
    articles(1)
    Tag.objects.using("other").create(name="far")
    settings.DATABASE_ROUTERS = [OnlyRead()]
    model(get_location=lambda self, obj: f"/{Tag.objects.get().name}/{obj.slug}")
    build_sitemaps()
    rename(1, "new")
    assert pages() == ["/far/new"]


@pytest.mark.django_db(transaction=True, databases=["default", "other"])
@pytest.mark.parametrize("home", ["default", "other"])
@pytest.mark.parametrize("order", [("default", "other"), ("other", "default")])
def test_it_runs_though_a_transaction_on_another_database_rolls_back(home, order):
    rows = Article.objects.using(home)
    row = rows.create(slug="a1")
    model(queryset=rows)
    build_sitemaps()
    with transaction.atomic(order[0]):
        with transaction.atomic(order[1]):
            rows.update(slug="a2")
            refresh_sitemaps(Article, row.pk)
            transaction.set_rollback(order[1] != home, order[1])
        transaction.set_rollback(order[0] != home, order[0])
    assert pages() == slugs(2)


@pytest.mark.django_db(transaction=True)
def test_the_refreshes_of_one_transaction_become_one():
    seen = []
    articles(4)
    model(per_file=2, get_location=lambda self, obj: seen.append(obj.pk) or f"/s/{obj.slug}/")
    model("Texts", section="texts", queryset=TextPage.objects.all())
    build_sitemaps()
    seen.clear()
    with transaction.atomic():
        with transaction.atomic():
            refresh_sitemaps(Article, 3)
            transaction.set_rollback(True)
        Article.objects.filter(pk=1).delete()
        reports = [refresh_sitemaps(Article, key) for key in (1, 2, 2)]
        reports.append(refresh_sitemaps(TextPage, TextPage.objects.create(pk="a")))
    assert seen == [2] and {report.changed for report in reports} == {2}
    assert pages() == [*slugs(2, 3, 4), "/k/a/"]


@pytest.mark.parametrize("sitemap", [Listed, Paged])
def test_a_list_is_refreshed_by_the_models_that_it_had_when_it_was_built(sitemap):
    articles(1)
    plain("other", ["/"])
    register_contrib_sitemaps({"old": sitemap})
    build_sitemaps()
    rename(1, "new")
    assert layout()["old"] == ["/s/new/"]
    Article.objects.all().delete()
    assert not refresh(Article, 1).sites[0].warnings and pages() == ["/"]
    refresh(Article, articles(1, first=2))
    assert layout()["old"] == slugs(2)


def test_a_model_that_nothing_lists_is_a_warning_and_renders_nothing(monkeypatch, caplog):
    articles(1)
    register_contrib_sitemaps({"old": Paged})
    build_sitemaps()
    monkeypatch.setattr(Paged, "get_urls", lambda *args, **options: 1 / 0)
    (warning,) = refresh(Category, 1).sites[0].warnings
    assert "testapp.Category" in warning and "--watch" in warning and warning in caplog.text


@pytest.mark.parametrize(
    ("built", "deployed"),
    [
        ({}, {"section_field": "kind"}),
        ({"section_field": "kind"}, {}),
        ({"section_field": "kind"}, {"section_field": "slug"}),
        ({}, {"section": "renamed"}),
    ],
)
def test_a_refresh_after_a_deploy_that_moves_rows_to_other_sections(built, deployed):
    articles(9, kind="x")
    earlier = model(per_file=3, **built)
    build_sitemaps()
    unregister(earlier)
    model(per_file=3, **deployed)
    rename(5, "new")
    assert sorted(pages()) == [*slugs(1, 2, 3, 4, 6, 7, 8, 9), "/s/new/"]
