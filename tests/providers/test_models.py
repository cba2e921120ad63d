import re
import uuid
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest
from django.db import connection
from django.db.models import Count, F, Max, Window
from django.db.models.functions import Coalesce, RowNumber, TruncDay
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from django_phil_sitemap import (
    BuildError,
    ModelProvider,
    Sitemap,
    XmlWriter,
    build_sitemaps,
    list_urls,
    unregister,
)
from django_phil_sitemap.rows.querysets import Rows

from ..helpers import (
    BASE,
    NOON,
    articles,
    find,
    get,
    layout,
    model,
    pages,
    provider,
    same_live_and_built,
    sizes,
    slugs,
)
from ..testapp.models import Article, Category, DayPage, Feature, PairPage, Tag, TextPage, UuidPage

pytestmark = pytest.mark.django_db
FAST = {"url_name": "by-slug", "url_fields": ("slug",)}


def lastmods():
    return find(get("/sitemap-articles.xml").content, "//s:lastmod/text()")


def test_the_section_defaults_to_the_models_name():
    articles(2)
    provider(ModelProvider, "Articles", queryset=Article.objects)
    assert same_live_and_built() == {"article": slugs(1, 2)}


def test_the_queryset_is_read_afresh():
    model()
    articles(1)
    assert pages() == slugs(1)
    articles(1, first=2)
    assert pages() == slugs(1, 2)


@pytest.mark.parametrize(
    "members",
    [
        {},
        FAST,
        {**FAST, "get_lastmod": lambda self, obj: obj.updated},
        {**FAST, "get_images": lambda self, obj: ModelProvider.get_images(self, obj)},
        {**FAST, "get_urls": lambda self, obj: ModelProvider.get_urls(self, obj)},
        {**FAST, "queryset": Article.objects.order_by("pk")[:10]},
        {**FAST, "queryset": Article.objects.values("slug")},
        {"get_location": lambda self, obj: BASE + obj.get_absolute_url()},
        {"provide": lambda self, *args: ModelProvider.provide(self, *args)},
    ],
)
def test_every_way_of_reading_writes_what_the_writer_would(settings, members):
    settings.PHIL_SITEMAP_STYLESHEET = False
    articles(2, photo="a b&c.jpg")
    articles(1, first=3, updated=None)
    model(lastmod_field="updated", image_field="photo", changefreq="daily", priority=0, **members)
    same_live_and_built()
    xml = get("/sitemap-articles.xml").content
    assert xml.decode() == XmlWriter.urlset(list_urls())
    assert find(xml, "s:url[1]//text()") == [
        BASE + "/s/a1/", "2026-03-01T12:01:00+00:00", "daily", "0.0", BASE + "/media/a%20b%26c.jpg",
    ]  # fmt: skip
    assert find(xml, "s:url[3]//text()") == [BASE + "/s/a3/", "daily", "0.0"]


def test_the_fast_path_makes_no_instance_and_calls_no_reverse(monkeypatch):
    category = Category.objects.create(slug="cats")
    articles(2, category=category, kind="https://cdn.example/a.jpg")
    fields = {"category": "category__slug", "slug": "slug"}
    model(url_name="in-category", url_fields=fields, lastmod_field="updated", image_field="kind")
    monkeypatch.delattr("django_phil_sitemap.providers.models.reverse")
    made = []

    def record(instance, **kwargs):
        made.append(instance)

    post_init.connect(record)
    with CaptureQueriesContext(connection) as queries:
        assert same_live_and_built() == {"articles": ["/c/cats/a1/", "/c/cats/a2/"]}
    assert made == []
    assert not any("photo" in query["sql"] for query in queries)


@pytest.mark.parametrize("name", ["a/b-1.c_2.jpg", "a//b", "../a", "/a", "a\\b", "é:?.jpg"])
def test_an_image_field_gives_its_storages_url(name):
    (article,) = articles(1, photo=name)
    model(image_field="photo", **FAST)
    expected = ModelProvider().absolute(article.photo.url)
    assert find(get("/sitemap-articles.xml").content, "//image:loc/text()") == [expected]


def test_an_overridden_location_wins_over_url_name():
    articles(1)
    model(**FAST, get_location=lambda self, obj: ModelProvider.get_location(self, obj) + "?x")
    assert pages() == ["/s/a1/?x"]


def test_get_urls_gives_any_number_of_pages(settings):
    settings.PHIL_SITEMAP_PER_FILE = 3
    articles(5)
    model(get_urls=lambda self, obj: (self.url(f"/{obj.pk}/{n}") for n in range(obj.pk - 1)))
    assert list(same_live_and_built().values()) == [
        ["/2/0", "/3/0", "/3/1"], ["/4/0", "/4/1", "/4/2"], ["/5/0", "/5/1", "/5/2"], ["/5/3"],
    ]  # fmt: skip


def test_get_urls_may_return_one_url_or_none():
    articles(600)
    model(get_urls=lambda self, obj: self.url(f"/{obj.pk}") if obj.pk > 1 else None)
    assert sizes() == {"articles": 599}


@pytest.mark.parametrize(
    ("lookup", "queryset", "text"),
    [
        ("day", Article.objects.all(), "2026-02-01"),
        ("category__updated", Article.objects.all(), "2026-03-01T12:00:00+00:00"),
        (
            "at",
            Article.objects.annotate(at=Coalesce("category__updated", "updated")),
            "2026-03-01T12:00:00+00:00",
        ),
        ("at", Article.objects.annotate(at=Max("category__updated")), "2026-03-01T12:00:00+00:00"),
        ("updated", Article.objects.only("slug"), "2026-03-01T12:01:00+00:00"),
    ],
)
def test_lastmod_field(lookup, queryset, text):
    articles(1, day=date(2026, 2, 1), category=Category.objects.create(updated=NOON))
    model(queryset=queryset, lastmod_field=lookup)
    same_live_and_built()
    assert lastmods() == [text]


def test_naive_times_from_the_database_are_in_the_projects_zone(settings):
    settings.USE_TZ = False
    articles(1, updated=datetime(2026, 7, 1, 12))
    model(lastmod_field="updated", **FAST)
    same_live_and_built()
    assert lastmods() == ["2026-07-01T12:00:00+02:00"]


@settings(max_examples=25)
@given(st.datetimes(datetime(1970, 1, 1), datetime(9998, 1, 1), timezones=st.just(UTC)))
def test_the_database_writes_a_time_as_python_does(moment):
    Article.objects.update_or_create(pk=1, defaults={"updated": moment, "slug": "a"})
    declared = model(lastmod_field="updated", **FAST)
    try:
        assert list_urls()[0].lastmod == moment
        build_sitemaps()
        assert lastmods() == [moment.isoformat("T", "seconds")]
    finally:
        unregister(declared)


def test_a_time_that_the_database_has_moved_to_a_zone():
    articles(1)
    model(queryset=Article.objects.annotate(at=TruncDay("updated")), lastmod_field="at")
    same_live_and_built()
    assert lastmods() == ["2026-03-01T00:00:00+01:00"]


@pytest.mark.parametrize(
    "rows",
    [
        lambda: [UuidPage(uuid.UUID(int=n * 7919**9, version=4)) for n in range(25)],
        lambda: [TextPage(f"{'aBé_Z'[n % 5]}{n}") for n in range(25)],
        lambda: [DayPage(date(2026, 1, 1) + timedelta(n)) for n in range(25)],
        lambda: [PairPage(shelf=n % 3, place=str(n)) for n in range(25)],
        lambda: [Feature(slug=f"f{n}") for n in range(25)],
    ],
)
def test_keys_of_any_type(rows):
    made = rows()
    for row in made:
        row.save()
    model(queryset=type(made[0]).objects.all(), per_file=10)
    assert len(same_live_and_built()) in (3, 4, 5)
    assert sorted(pages()) == sorted(row.get_absolute_url().replace("é", "%C3%A9") for row in made)
    assert build_sitemaps().changed == 0


def tagged(count):
    tags = [Tag.objects.create(name=name) for name in "xyz"]
    links = [Article.tags.through(article=row, tag=tag) for row in articles(count) for tag in tags]
    Article.tags.through.objects.bulk_create(links)


def by_slug(self, obj):
    return f"/{obj['slug'] if isinstance(obj, dict) else obj.slug}/{getattr(obj, 'extra', '')}"


@pytest.mark.parametrize(
    "queryset",
    [
        Article.objects.order_by("-slug"),
        Article.objects.order_by("pk").reverse(),
        Article.objects.filter(tags__name__in="xy"),
        Article.objects.filter(tags__name__in="xy").distinct(),
        Article.objects.annotate(extra=F("tags__name")),
        Article.objects.annotate(extra=Count("tags")),
        Article.objects.annotate(extra=Window(RowNumber(), order_by="-pk")),
        Article.objects.alias(n=Window(RowNumber(), order_by="-pk")).filter(n__lte=5),
        Article.objects.order_by("-pk")[2:7],
        Article.objects.filter(pk=1).union(Article.objects.filter(pk__gt=4)),
        Article.objects.select_related("category").prefetch_related("tags"),
        Article.objects.values("slug"),
        Article.objects.values("slug").distinct(),
        Article.objects.values("slug").annotate(n=Count("tags")),
        Article.objects.values_list("slug", named=True),
    ],
    ids=lambda queryset: "",
)
def test_the_same_pages_as_iterating(queryset):
    tagged(9)
    model(queryset=queryset, get_location=by_slug, per_file=4)
    same_live_and_built()
    assert set(pages()) == {by_slug(None, obj) for obj in queryset.all()}


@pytest.mark.skipif(connection.vendor != "postgresql", reason="only PostgreSQL has DISTINCT ON")
def test_distinct_on_keeps_its_order():
    articles(3, kind="k")
    model(queryset=Article.objects.order_by("kind", "-pk").distinct("kind"))
    assert same_live_and_built() == {"articles": slugs(3)}


def test_a_join_that_repeats_a_key_across_batches_loses_nothing():
    tagged(400)
    many = Tag.objects.bulk_create(Tag(pk=n, name=f"t{n}") for n in range(10**6, 10**6 + 1_100))
    Article.objects.get(pk=350).tags.add(*many)
    model(queryset=Article.objects.annotate(extra=F("tags__name")), get_location=by_slug)
    assert len(set(pages())) == 400 * 3 + 1_100


def test_related_rows_are_fetched_by_batch(django_assert_max_num_queries):
    tagged(50)
    queryset = Article.objects.select_related("category").prefetch_related("tags")
    model(queryset=queryset, get_location=lambda self, obj: f"/{obj.pk}/{len(obj.tags.all())}")
    with django_assert_max_num_queries(3):
        assert build_sitemaps().pages == 50


@pytest.mark.django_db(databases=["default", "other"])
def test_using():
    Article.objects.using("other").create(slug="elsewhere", updated=NOON)
    model(queryset=Article.objects.using("other"), lastmod_field="updated", **FAST)
    assert same_live_and_built() == {"articles": ["/s/elsewhere/"]}


def test_a_row_deleted_during_a_build_moves_no_other():
    articles(2_500)

    def get_location(self, obj):
        if obj.pk == 900:
            Article.objects.filter(pk__in=[5, 1_700]).delete()
        return f"/s/{obj.slug}/"

    model(get_location=get_location, per_file=1_200)
    build_sitemaps()
    assert pages() == slugs(*(n for n in range(1, 2_501) if n != 1_700))


def test_offset_is_used_only_over_bare_keys():
    for key in range(1, 31):
        articles(1, first=key * 1_000)
    model(per_file=10)
    with CaptureQueriesContext(connection) as queries:
        build_sitemaps()
    offsets = [query["sql"] for query in queries if "OFFSET" in query["sql"]]
    assert offsets and not any(re.search("slug|updated", sql) for sql in offsets)


def test_provide_works_on_its_own():
    articles(2)
    sitemap = Sitemap()
    model()().provide(sitemap, None)
    assert [url.loc for url in sitemap.files()["articles"]] == [BASE + path for path in slugs(1, 2)]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"get_queryset": lambda self: []}, "must return a QuerySet"),
        ({"get_queryset": lambda self: Article.objects, "lastmod_field": "nope"}, "'nope'"),
        ({"queryset": None, "section": None}, "no queryset"),
        ({"queryset": Tag.objects.all()}, "no get_absolute_url"),
    ],
)
def test_mistakes_are_named_even_without_the_checks(members, message):
    model(**members)
    with pytest.raises(BuildError, match=message):
        build_sitemaps()


def test_an_empty_table_has_no_file():
    model()
    model("None", queryset=Article.objects.none(), section="none")
    get("/sitemap.xml", 404)
    articles(1)
    assert layout() == {"articles": slugs(1)}


@pytest.mark.skipif(connection.vendor != "sqlite", reason="it counts SQLite's steps")
@pytest.mark.parametrize("bound", [{"pk__gte": 0}, {"pk__lte": 10**6}])
def test_a_querysets_own_bound_on_keys_costs_no_scan(bound):
    def steps(queryset):
        counted = []
        connection.connection.set_progress_handler(lambda: counted.append(1), 100)
        try:
            rows = Rows(queryset)
            for start, stop in pairwise([None, *rows.edges(100), None]):
                assert len(list(rows.columns({}, 30, start, stop))) == 4
        finally:
            connection.connection.set_progress_handler(None, 0)
        return len(counted)

    articles(2_000)
    assert steps(Article.objects.filter(**bound)) < 2 * steps(Article.objects.all())
