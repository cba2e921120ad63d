import random
import uuid

import pytest
from django.db import connection

from django_phil_sitemap import build_sitemaps

from ..helpers import articles, command, crawl, get, layout, model, pages, plain, sizes, slugs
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
def test_any_history_of_changes_keeps_every_page_once_and_changes_few_files(kind):
    rng = random.Random(kind)
    rows = [KEYS[kind](rng) for _ in range(45)]
    manager = type(rows[0]).objects
    manager.bulk_create(rows)
    model(queryset=manager.all(), per_file=10)
    build_sitemaps()
    for step in range(30):
        if step % 3:
            rows += manager.bulk_create([KEYS[kind](rng)])
            assert 1 <= len(rebuilt()) <= 2
        else:
            rows.pop(rng.randrange(len(rows))).delete()
            assert len(rebuilt()) == 1
        assert sorted(pages()) == sorted(row.get_absolute_url() for row in rows)
        assert max(sizes().values()) <= 10


def test_keys_that_do_not_grow_get_headroom_once_split():
    rng = random.Random(1)
    UuidPage.objects.bulk_create(KEYS["uuid"](rng) for _ in range(10))
    model(queryset=UuidPage.objects.all(), per_file=10)
    build_sitemaps()
    assert sizes() == {"articles": 10}
    UuidPage.objects.bulk_create(KEYS["uuid"](rng) for _ in range(10))
    build_sitemaps()
    assert list(sizes().values()) == [8, 8, 4]


def test_new_rows_at_the_end_append_parts():
    articles(7)
    model(per_file=4)
    build_sitemaps()
    articles(6, first=8)
    assert rebuilt() == {"articles_1", "articles_2", "articles_3"}
    assert list(sizes().values()) == [4, 4, 4, 1]


def test_an_overfull_part_is_halved_and_the_new_half_takes_the_next_number():
    for key in range(10, 130, 10):
        articles(1, first=key)
    articles(1, first=13, slug="not a slug")
    model(per_file=5)
    build_sitemaps()
    articles(2, first=11)
    assert build_sitemaps(dry_run=True).skipped == 1
    assert rebuilt() == {"articles_0", "articles_3"}
    assert (layout()["articles_0"], layout()["articles_3"]) == (
        slugs(10, 11, 12),
        slugs(20, 30, 40),
    )


def test_an_emptied_part_leaves_a_gap_until_repack():
    articles(9)
    model(per_file=3)
    build_sitemaps()
    Article.objects.filter(pk__lte=4).delete()
    assert rebuilt() == {"articles_0", "articles_1"}
    assert rebuilt() == set()
    assert sizes() == {"articles_1": 2, "articles_2": 3}
    assert get("/sitemap-articles.xml", 302).url == "/sitemap-articles_1.xml"
    articles(1)
    assert rebuilt() == {"articles_3"}
    command("--repack")
    assert layout() == {"articles_0": slugs(1, 5, 6), "articles_1": slugs(7, 8, 9)}


def test_a_section_that_fits_one_file_again_is_whole():
    articles(9)
    model(per_file=3)
    build_sitemaps()
    Article.objects.exclude(pk__in=[1, 9]).delete()
    build_sitemaps()
    assert layout() == {"articles": slugs(1, 9)}


def test_cuts_on_bytes_become_ranges_too(settings):
    settings.PHIL_SITEMAP_MAX_BYTES = 3_000
    articles(20)
    model(get_location=lambda self, obj: f"/{obj.pk}/{'x' * 400}")
    build_sitemaps()
    assert rebuilt() == set()
    Article.objects.filter(pk=2).delete()
    assert rebuilt() == {"articles_0"}


def test_a_neighbour_that_grows_renumbers_no_range(settings):
    settings.PHIL_SITEMAP_PER_FILE = 2
    articles(4)
    plain("articles", locations := ["/a", "/b"], name="A")
    model()
    build_sitemaps()
    locations.append("/c")
    assert rebuilt() == {"articles_3"}


def test_ranges_of_another_type_of_key_are_not_reused():
    rng = random.Random(2)
    articles(6)
    UuidPage.objects.bulk_create(KEYS["uuid"](rng) for _ in range(6))
    provider = model(per_file=3)
    build_sitemaps()
    provider.queryset = UuidPage.objects.all()
    build_sitemaps()
    assert sizes() == {"articles_0": 2, "articles_1": 2, "articles_2": 2}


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
