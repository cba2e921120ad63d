import random
import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import time_machine
from django.db import connection
from django.test import Client

from django_phil_sitemap import build_sitemaps

from ..helpers import (
    articles,
    crawl,
    get,
    layout,
    model,
    pages,
    paths,
    plain,
    refresh,
    sizes,
    slugs,
)
from ..testapp.models import Article, TextPage, UuidPage

pytestmark = pytest.mark.django_db
KEYS = {
    "integer": lambda rng: Article(pk=(n := rng.randrange(10**9)), slug=f"a{n}"),
    "uuid": lambda rng: UuidPage(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "text": lambda rng: TextPage("".join(rng.choices("aBcD-_9", k=12))),
}


def rebuilt():
    """The names of the files that a rebuild adds, changes or removes."""
    before = crawl()
    report = build_sitemaps()
    after = crawl()
    names = {name for name in {*before, *after} - {"index"} if before.get(name) != after.get(name)}
    assert len(names) == report.changed
    return names


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.slow
def test_any_history_of_changes_keeps_every_page_once_and_changes_few_files(kind):
    rng = random.Random(kind)
    rows = [KEYS[kind](rng) for _ in range(45)]
    manager = type(rows[0]).objects
    manager.bulk_create(rows)
    model(queryset=manager.all(), per_file=10)
    build_sitemaps()
    changed = []
    for step in range(30):
        if step % 3:
            rows += manager.bulk_create([KEYS[kind](rng)])
            changed.append(len(rebuilt()))
        else:
            rows.pop(rng.randrange(len(rows))).delete()
            assert len(rebuilt()) == 1
        assert sorted(pages()) == sorted(row.get_absolute_url() for row in rows)
        assert max(sizes().values()) <= 10
    # A few of the new rows overfill a window, and the section is then cut anew.
    assert min(changed) == 1 and changed.count(1) >= 16


def test_new_rows_at_the_end_append_parts():
    articles(7)
    model(per_file=4)
    build_sitemaps()
    articles(6, first=8)
    assert rebuilt() == {"articles_1", "articles_2", "articles_3"}
    assert list(sizes().values()) == [4, 4, 4, 1]


def test_an_emptied_part_leaves_a_gap():
    articles(9)
    model(per_file=3)
    build_sitemaps()
    Article.objects.filter(pk__lte=4).delete()
    assert rebuilt() == {"articles_0", "articles_1"}
    assert rebuilt() == set()
    assert sizes() == {"articles_1": 2, "articles_2": 3}
    articles(1)
    assert rebuilt() == {"articles_0"}


def test_a_section_that_fits_one_file_again_is_whole():
    articles(9)
    model(per_file=3)
    build_sitemaps()
    Article.objects.exclude(pk__in=[1, 9]).delete()
    build_sitemaps()
    assert layout() == {"articles": slugs(1, 9)}


def test_cuts_on_bytes_become_ranges_too(settings):
    settings.PHIL_SITEMAP_MAX_BYTES = 20_000
    articles(200)
    model(get_location=lambda self, obj: f"/{obj.pk}/{'x' * 330}")
    build_sitemaps()
    assert rebuilt() == set()
    Article.objects.filter(pk=2).delete()
    assert len(rebuilt()) == 1 < len(sizes())


def test_a_neighbour_that_grows_renumbers_no_range(settings):
    settings.PHIL_SITEMAP_PER_FILE = 2
    articles(4)
    plain("articles", locations := ["/a", "/b"], name="A")
    model()
    build_sitemaps()
    locations.append("/c")
    before = sizes()
    assert rebuilt() == sizes().keys() - before.keys() != set()


@pytest.mark.parametrize("sections", [[], ["articles"]])
def test_ranges_of_another_type_of_key_are_not_reused(sections):
    rng = random.Random(2)
    articles(6)
    UuidPage.objects.bulk_create(KEYS["uuid"](rng) for _ in range(6))
    provider = model(per_file=3)
    build_sitemaps()
    provider.queryset = UuidPage.objects.all()
    build_sitemaps(sections=sections)
    assert sorted(pages()) == sorted(row.get_absolute_url() for row in UuidPage.objects.all())


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it uses a collation of SQLite")
@pytest.mark.django_db(transaction=True)
def test_ranges_are_not_reused_once_text_keys_sort_differently():
    TextPage.objects.bulk_create(TextPage(key) for key in "aBcDeFgHi")
    model(queryset=TextPage.objects.all(), per_file=3)
    build_sitemaps()
    plain_key, folded_key = TextPage._meta.pk, TextPage._meta.pk.clone()
    folded_key.db_collation, folded_key.model = "nocase", TextPage
    folded_key.set_attributes_from_name("id")
    try:
        with connection.schema_editor() as editor:
            editor.alter_field(TextPage, plain_key, folded_key)
        build_sitemaps()
        assert sorted(pages(), key=str.lower) == [f"/k/{key}/" for key in "aBcDeFgHi"]
    finally:
        with connection.schema_editor() as editor:
            editor.alter_field(TextPage, folded_key, plain_key)


def crawl_across(*events, fetched=1):
    """The pages of a crawl in which these things happen after its first files."""
    names = paths(get("/sitemap.xml").content)
    responses = [get(name) for name in names[:fetched]]
    for event in events:
        event()
    responses += [Client().get(name, follow=True) for name in names[fetched:]]
    return {page for each in responses for page in paths(each.content)}


def fill(kind, count, seed=0):
    rng = random.Random(seed)
    rows = [KEYS[kind](rng) for _ in range(count)]
    return type(rows[0]).objects.bulk_create(rows)


def addresses(rows):
    return {row.get_absolute_url() for row in rows}


@pytest.mark.parametrize("kind", KEYS)
def test_the_first_build_renames_nothing(kind):
    rows = fill(kind, 100)
    model(queryset=type(rows[0]).objects.all(), per_file=20)
    live = crawl()
    assert crawl_across(build_sitemaps) == addresses(rows) and crawl() == live


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize(("count", "fetched"), [(6, 0), (100, 1)], ids=["one file", "parts"])
@pytest.mark.parametrize("how", ["refresh", "build"])
def test_a_crawl_misses_nothing_while_the_rows_double(kind, count, fetched, how):
    rows = fill(kind, count)
    table = type(rows[0])
    model(queryset=table.objects.all(), per_file=10)
    build_sitemaps()
    names = set(sizes())

    def double():
        more = fill(kind, count, seed=1)
        refresh(table, more) if how == "refresh" else build_sitemaps()

    assert crawl_across(double, fetched=fetched) >= addresses(rows)
    assert names - set(sizes()) and len(pages()) == 2 * count and max(sizes().values()) <= 10


@pytest.mark.parametrize("kind", KEYS)
def test_a_name_that_left_the_index_is_answered_for_an_hour(kind):
    model(queryset=type(fill(kind, 100)[0]).objects.all(), per_file=20)
    build_sitemaps()
    names = set(sizes())
    fill(kind, 150, seed=1)
    build_sitemaps()
    path = f"/sitemap-{max(names - set(sizes()))}.xml"
    get(path)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=61)):
        get(path, 404)


def test_an_old_draft_that_is_published_between_fetches_moves_no_page():
    articles(60)
    Article.objects.filter(pk=3).update(kind="draft")
    model(queryset=Article.objects.filter(kind=None), per_file=20)
    build_sitemaps()
    publish = partial(Article.objects.update, kind=None)
    assert len(crawl_across(publish, partial(refresh, Article, 3))) == 59
    assert sizes() == {"articles_0": 20, "articles_1": 20, "articles_2": 20}


def test_a_build_takes_wider_windows_where_that_saves_hundreds_of_files():
    rows = Article.objects.bulk_create(Article(pk=n * 12, slug=f"a{n}") for n in range(1, 900))
    model(per_file=50)
    live = paths(get("/sitemap.xml").content)
    assert len(live) > 200 and build_sitemaps().files < 60
    assert set(pages()) == addresses(rows) and len(paths(get(live[5]).content)) == 5


@pytest.mark.parametrize("was_built", [False, True])
def test_a_small_section_keeps_its_live_names_across_the_build_that_first_stores_it(was_built):
    articles(9, first=5)
    plain("pages", ["/"])
    listed = model(per_file=10, live=was_built)
    if was_built:
        build_sitemaps()
    assert paths(get("/sitemap-articles_1.xml").content) == slugs(11, 12, 13)
    Article.objects.filter(pk__in=[5, 6]).delete()
    listed.live = False
    build_sitemaps()
    assert list(layout()) == ["articles", "pages"]
    assert paths(get("/sitemap-articles_1.xml").content) == slugs(11, 12, 13)
