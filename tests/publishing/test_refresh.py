import gzip
import os
import random
import uuid
from datetime import datetime, timedelta

import pytest
import time_machine
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db import transaction
from django.test import TestCase

from django_phil_sitemap import (
    BuildError,
    build_sitemaps,
    refresh_sitemaps,
    register_contrib_sitemaps,
    sitemap_status,
)
from django_phil_sitemap.building import refresh as refresh_module
from django_phil_sitemap.building.build import Build
from django_phil_sitemap.building.plan import Options, Ticket
from django_phil_sitemap.building.refresh import Refresh
from django_phil_sitemap.storage import cleanup
from django_phil_sitemap.storage.published import read_file
from django_phil_sitemap.storage.store import Store

from ..helpers import (
    BASE,
    UTC,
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
    slugs,
    store,
)
from ..testapp.models import Article, Category, Feature, PairPage, Tag, TextPage, UuidPage

pytestmark = pytest.mark.django_db
ROWS = {
    "growing": lambda rng: Article(slug=f"a{rng.getrandbits(40)}"),
    "integer": lambda rng: Article(pk=(n := rng.randrange(10**9)), slug=f"a{n}"),
    "uuid": lambda rng: UuidPage(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "text": lambda rng: TextPage("".join(rng.choices("aBcD-_9", k=12))),
    "pair": lambda rng: PairPage(shelf=rng.randrange(9), place=f"p{rng.getrandbits(24)}"),
    "family": lambda rng: Article(slug=f"a{rng.getrandbits(40)}", kind=rng.choice("xxxyyz")),
}


def refresh(*args, **options):
    """Commits as far as a test can, and raises what a refresh at commit would log."""
    with TestCase.captureOnCommitCallbacks() as callbacks:
        report = refresh_sitemaps(*args, **options)
    for callback in callbacks:
        callback()
    return report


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
    assert build_sitemaps().changed == 0 and not published().patches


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


def test_a_contrib_class_whose_items_are_a_list():
    class Listed(Sitemap):
        def items(self):
            return list(Article.objects.all())

    articles(1)
    plain("other", ["/"])
    register_contrib_sitemaps({"old": Listed})
    build_sitemaps()
    assert not refresh(Category, 1).sections
    rename(1, "new")
    assert layout()["old"] == ["/s/new/"]
    Article.objects.all().delete()
    refresh(Article, 1)
    assert pages() == ["/"]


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
    Article.objects.filter(pk=15).update(id=20)
    assert build_sitemaps().changed == 0
    assert rendered(20) == "y"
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
    first = Build(Ticket(BASE, Options()), Refresh(Article, [1]))
    results = list(map(first.run, first.plan()))
    Article.objects.filter(pk=1).update(kind="z")
    refresh(Article, 1)
    first.finish(results)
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


def test_a_refresh_that_is_refused_leaves_no_files():
    articles(300)
    model()
    build_sitemaps()
    before = store().list("files")
    Article.objects.filter(pk__gt=5).delete()
    with pytest.raises(BuildError, match="right database"):
        refresh(Article, 6)
    assert store().list("files") == before and store().list("running") == []


def test_a_skipped_row_that_had_no_file_is_forgotten_once_it_is_mended():
    articles(6)
    articles(1, first=7, slug="not a slug")
    model(per_file=3)
    build_sitemaps()
    assert sitemap_status()[0].skipped == 1
    rename(7, "mended")
    assert sitemap_status()[0].skipped == 0


def test_only_its_own_rows_excuse_a_great_loss():
    keys = [row.pk for row in articles(300)]
    model()
    build_sitemaps()
    Article.objects.all().delete()
    with pytest.raises(BuildError, match="articles from 300 to 0"):
        refresh(Article, [1])
    refresh(Article, keys)
    assert not published().files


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
    monkeypatch.setattr("django_phil_sitemap.building.plan.under_test", lambda: False)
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


def test_many_refreshes_leave_reading_and_storage_bounded(monkeypatch):
    monkeypatch.setattr(cleanup, "REFRESHES_KEPT", 2)
    articles(6)
    model(per_file=3)
    build_sitemaps()
    rename(1, "first")
    stale = published().files["articles_0"]
    for number in range(30):
        rename(number % 6 + 1, f"v{number}")
        assert len(store().list("manifests")) <= 6 and len(store().list("files")) <= 8
    assert stale.blob.stored not in store().list("files")
    assert read_file(store(), stale) == read_file(store(), published().files["articles_0"])
    reads, read = [], Store.read
    monkeypatch.setattr(Store, "read", lambda *args: reads.append(args) or read(*args))
    assert len(published().patches) == 2 and len(reads) == 2
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=2)):
        build_sitemaps()
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=4)):
        cleanup.clean_up(store())
    assert len(store().list("manifests")) == 1 and len(store().list("files")) == 2
    assert pages() == [f"/s/v{number}/" for number in range(24, 30)]


def test_a_table_that_rolls_over_keeps_few_patches(monkeypatch):
    monkeypatch.setattr(refresh_module, "SPARE_PATCHES", 0)
    articles(6)
    model(per_file=2)
    build_sitemaps()
    for first in range(1, 40, 2):
        Article.objects.filter(pk__lt=first + 2).delete()
        refresh(Article, [first, first + 1, *articles(2, first=first + 6)])
        assert len(published().patches) <= 13
    assert pages() == slugs(*range(41, 47))


def test_a_damaged_refresh_gives_way_to_the_one_before():
    articles(1)
    model()
    build_sitemaps()
    rename(1, "first")
    rename(1, "second")
    name = f"manifests/{published().refreshes[0].name}"
    store().delete(name)
    store().write(name, b"garbage")
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=2)):
        assert "is damaged" in sitemap_status()[0].damage[0]
        assert pages() == ["/s/first/"]
        assert "is damaged" in command()
    assert pages() == ["/s/second/"]


def steps(build):
    """A build that stops after each step, so that others can run in between."""
    results = []
    jobs = build.plan()
    yield
    for job in jobs:
        results.append(build.run(job))
        yield
    build.finish(results)
    assert [each for each in build.report.warnings if "started later" not in each] == []


def overlap(rng, kind, turns):
    """Changes, their refreshes and builds, interleaved at random and with clocks that disagree."""
    rows = [ROWS[kind](rng) for _ in range(12)]
    table = type(rows[0])
    table.objects.bulk_create(rows)
    field = "kind" if kind == "family" else None
    model(queryset=table.objects.all(), per_file=3, section_field=field)
    running = []

    def start(refresh=None, **options):
        build = Build(Ticket(BASE, Options(force=True, **options)), refresh)
        running.append((steps(build), timedelta(seconds=rng.randrange(-20, 20))))

    def change():
        row, action = rng.choice(rows), rng.random()
        if action < 0.35 and len(rows) > 1:
            table.objects.filter(pk=row.pk).delete()
            rows.remove(row)
        elif action < 0.55 and table is Article:
            other = ROWS[kind](rng)
            row.slug, row.kind = other.slug, other.kind
            row.save()
        else:
            rows.append(row := table.objects.bulk_create([ROWS[kind](rng)])[0])
        start(Refresh(table, [row.pk]))

    def advance():
        build, skew = each = rng.choice(running)
        with time_machine.travel(datetime.now(UTC) + skew):
            if next(build, "ended"):
                running.remove(each)

    build_sitemaps() if rng.random() < 0.7 else start()
    for _ in range(turns):
        choice = rng.random()
        if choice < 0.03:
            start(repack=rng.random() < 0.5)
        elif choice < 0.04 and published().exists:
            start(sections=["articles"])
        elif choice < 0.22 or not running:
            change()
        else:
            advance()
        if rng.random() < 0.1:
            cleanup.clean_up(store())
            assert all(read_file(store(), file) for file in published().files.values())
    while running:
        advance()
    assert published().exists
    assert sorted(pages()) == sorted(row.get_absolute_url() for row in rows)


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 1))))
def test_refreshes_and_builds_that_overlap_lose_no_change(monkeypatch, kind, seed):
    monkeypatch.setattr(cleanup, "REFRESHES_KEPT", 1)
    overlap(random.Random(f"{kind} {seed}"), kind, turns=60)


@pytest.mark.parametrize("case", ["first", "repack", "new section", "was live"])
def test_a_build_that_read_a_row_before_it_changed_catches_up(case):
    articles(8, kind="x")
    provider = model(per_file=3, section_field="kind", live=case == "was live")
    if case != "first":
        build_sitemaps()
    provider.live = False
    Article.objects.filter(pk=1).delete()
    Article.objects.filter(pk=5).update(kind="y" if case == "new section" else "x")
    build = Build(Ticket(BASE, Options(repack=case == "repack")))
    results = list(map(build.run, build.plan()))
    Article.objects.filter(pk=5).delete()
    refresh(Article, [5, *articles(1, first=9, kind="z")])
    build.finish(results)
    assert sorted(pages()) == slugs(2, 3, 4, 6, 7, 8, 9) and not published().misfits
