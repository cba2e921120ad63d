"""Users' code gives here what it gives under plain Django."""

from datetime import timedelta

import pytest
from django.contrib.sitemaps import Sitemap
from django.db import connection, models
from django.db.models import Count, F, FilteredRelation, Q
from django.urls import reverse

from django_phil_sitemap import BuildError, build_sitemaps, list_urls, register_contrib_sitemaps

from ..helpers import BASE, NOON, articles, crawl, find, model, pages, same_live_and_built, slugs
from ..testapp.models import Article, Category, Tag
from .library import (
    Book,
    Legacy,
    LegacyShop,
    Offer,
    Room,
    Shelf,
    fill,
    listed,
    listed_by_contrib,
    read,
)

pytestmark = pytest.mark.django_db(databases=["default", "other"])


def contrib(queryset, **members):
    cls = type("Rows", (Sitemap,), {"items": lambda self: queryset.all(), **members})
    register_contrib_sitemaps({"articles": cls})
    return cls


def assert_as_contrib(cls, *paths):
    found, _ = listed()
    assert found == listed_by_contrib(cls)
    assert sorted(found) == sorted(BASE + path for path in paths)
    same_live_and_built()
    assert sorted(set(pages())) == sorted(paths)


def test_no_row_sees_anothers_change_to_a_related_rows_json():
    def location(self, offer):
        parts = offer.shop.trail
        parts.append(offer.slug)
        return "/" + "/".join(parts)

    Room.objects.create(pk=1, trail=["hall"])
    Offer.objects.bulk_create(Offer(slug=slug, shop_id=1) for slug in "abc")
    assert_as_contrib(contrib(Offer.objects, location=location), "/hall/a", "/hall/b", "/hall/c")


@pytest.fixture
def legacy_tables():
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE legacy_shop (id integer, slug text, updated date)")
        cursor.execute("CREATE TEMPORARY TABLE legacy (id integer, slug text, shop_id integer)")
    LegacyShop.objects.create(pk=1, slug="shop", updated=NOON.date())
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO legacy VALUES (1, 'in', 1), (2, 'out', 0)")
    yield
    with connection.cursor() as cursor:
        for table in ("legacy", "legacy_shop"):
            cursor.execute(
                f"DROP {'TEMPORARY' if connection.vendor == 'mysql' else ''} TABLE {table}"
            )


def test_an_unmanaged_row_whose_key_is_zero(legacy_tables):
    def location(self, row):
        return f"/{row.shop.slug}/{row.slug}/" if row.shop_id else f"/{row.slug}/"

    assert_as_contrib(contrib(Legacy.objects, location=location), "/shop/in/", "/out/")


def test_an_unmanaged_relation_that_is_gone_is_a_bad_row(legacy_tables):
    contrib(Legacy.objects, location=lambda self, row: f"/{row.shop.slug}/")
    assert pages() == ["/shop/"]
    assert "row 2: DoesNotExist" in build_sitemaps().sites[0].skipped_rows[0]


@pytest.mark.parametrize("queryset", [Legacy.objects.all(), Legacy.objects.order_by("pk")[:9]])
def test_a_declared_field_of_a_relation_that_is_gone_costs_no_page(legacy_tables, queryset):
    model(queryset=queryset, lastmod_field="shop__updated", url_name="by-slug", url_fields=["slug"])
    assert same_live_and_built() == {"articles": ["/s/in/", "/s/out/"]}


class Shy(models.QuerySet):
    def _fetch_all(self):
        super()._fetch_all()
        self._result_cache = [row for row in self._result_cache if not row.kind]


@pytest.mark.parametrize("rows", [Shy(Article), Shy(Article).order_by("pk")[:5_000]])
@pytest.mark.parametrize("kind", ["contrib", "method", "url_name"])
def test_rows_that_a_queryset_hides_stay_hidden(rows, kind):
    articles(2)
    articles(1_100, first=3, kind="hidden")
    articles(1, first=1_200)
    if kind == "contrib":
        contrib(rows)
    elif kind == "method":
        model(queryset=rows)
    else:
        model(queryset=rows, url_name="by-slug", url_fields=["slug"])
    same_live_and_built()
    assert pages() == slugs(1, 2, 1_200)


def test_a_filtered_relation_is_there():
    def location(self, book):
        cover = getattr(book, "first", None)
        return f"/{cover.slug if cover else book.pk}"

    fill(3)
    first = FilteredRelation("jacket", condition=Q(jacket__slug="c1"))
    queryset = Book.objects.annotate(first=first).select_related("first")
    assert_as_contrib(contrib(queryset, location=location), "/c1", "/2", "/3")


@pytest.mark.parametrize(
    "queryset", [Offer.objects.select_related("shop"), Offer.objects.order_by("shop__slug")]
)
@pytest.mark.parametrize("declared", [True, False])
def test_the_offers_of_a_deleted_shop_stay_out(queryset, declared):
    Room.objects.create(pk=1)
    Offer.objects.bulk_create([Offer(slug="open", shop_id=1), Offer(slug="gone", shop_id=2)])
    if declared:
        model(queryset=queryset, url_name="by-slug", url_fields=["slug"], per_file=1)
    else:
        contrib(queryset, limit=1)
    assert list(same_live_and_built().values()) == [["/s/open/"]]


@pytest.mark.parametrize(("test", "slug"), [({"n__gte": 2}, "s2"), ({"n__lte": 1}, "s1")])
def test_an_annotation_that_no_hook_reads_still_groups(test, slug):
    """Each room has two shelves, and the second has two offers."""
    for number in (1, 2):
        room = Room.objects.create(slug=f"s{number}")
        Shelf.objects.bulk_create(Shelf(slug=name, room=room) for name in "ab")
        Offer.objects.bulk_create(Offer(shop=room) for _ in range(number))
    queryset = Room.objects.annotate(tag=F("shelf__slug"), n=Count("offer")).filter(**test)
    assert_as_contrib(contrib(queryset, limit=1), f"/s/{slug}/")


def test_an_ordering_that_splits_an_aggregates_groups():
    room = Room.objects.create(slug="hall")
    Shelf.objects.bulk_create(Shelf(slug=name, room=room) for name in "ab")
    Offer.objects.create(shop=room)
    rooms = Room.objects.filter(shelf__slug__gt="").annotate(n=Count("offer")).filter(n=1)
    assert_as_contrib(contrib(rooms.order_by("shelf__slug")), "/s/hall/")


@pytest.mark.parametrize("i18n", [False, True])
def test_what_location_leaves_on_self_is_its_own_rows(i18n):
    def remember(sitemap, item):
        vars(sitemap).update(current=item, priority=item.pk / 10)

    def location(self, item):
        remember(self, item)
        return reverse("translated", args=[item.pk])

    articles(3)
    members = {"lastmod": lambda self, item: self.current.updated, "languages": ["fr"]}
    contrib(Article.objects, location=location, i18n=i18n, **members)
    assert [url.lastmod - NOON for url in list_urls()] == [timedelta(minutes=n) for n in (1, 2, 3)]
    assert find(crawl()["articles"], "//s:priority/text()") == ["0.1", "0.2", "0.3"]


@pytest.mark.parametrize("limit", [1, 50_000])
@pytest.mark.parametrize(
    "members",
    [
        {},
        {"items": lambda self: list(Article.objects.order_by("pk"))},
        {"items": lambda self: Article.objects.order_by("slug")[:5]},
        {"get_urls": lambda self, **options: Sitemap.get_urls(self, **options)},
    ],
    ids=["by key", "list", "slice", "own get_urls"],
)
def test_hooks_run_once_each_in_contribs_order(members, limit):
    calls = []

    def hook(name, result):
        return lambda self, item: calls.append((item.pk, name)) or result

    articles(2)
    results = {"location": "/", "priority": 0.5, "lastmod": NOON, "changefreq": "daily"}
    hooks = {name: hook(name, result) for name, result in results.items()}
    contrib(Article.objects, limit=limit, **hooks, **members)
    build_sitemaps()
    assert calls == [(key, name) for key in (1, 2) for name in results]


class CategoriesElsewhere:
    def db_for_read(self, model, **hints):
        return "other" if model is Category else "default"


def test_a_related_model_in_another_database(settings):
    articles(1, category=Category.objects.create(pk=1, slug="stale"))
    Category.objects.using("other").create(pk=1, slug="fresh")
    settings.DATABASE_ROUTERS = [CategoriesElsewhere()]
    assert_as_contrib(
        contrib(Article.objects, location=lambda s, x: f"/{x.category.slug}"), "/fresh"
    )


def test_fetch_modes(django_assert_max_num_queries):
    def location(self, book):
        book.shelf.slug += "x"  # With this mode, books on one shelf share it.
        return f"/{book.pk}/{book.shelf.slug}/{book.scan.name[:1]}"

    fill(3)
    peers = Book.objects.fetch_mode(models.FETCH_PEERS).defer("scan").order_by("pk")
    model(queryset=peers, get_location=location)
    with django_assert_max_num_queries(3):
        (batch,), _ = read()
    assert batch.locs == [BASE + location(None, book) for book in peers.all()]


def test_a_fetch_mode_that_forbids_loading():
    fill(1)
    contrib(Book.objects.fetch_mode(models.FETCH_RAISE), location=lambda s, x: f"/{x.shelf.slug}")
    with pytest.raises(BuildError, match="FieldFetchBlocked"):
        build_sitemaps()


@pytest.mark.parametrize(
    "error", [AttributeError, KeyError, IndexError, TypeError, ValueError, Tag.DoesNotExist]
)
@pytest.mark.parametrize("hook", ["get_location", "get_lastmod", "get_images", "get_urls"])
def test_an_exception_from_one_rows_hook_costs_that_row(error, hook):
    def failing(self, obj):
        if obj.pk == 2:
            raise error("odd")
        path = obj.get_absolute_url()
        return {"get_location": path, "get_urls": self.url(path)}.get(hook)

    articles(3)
    model(**{hook: failing})
    assert same_live_and_built() == {"articles": slugs(1, 3)}
    _, log = read()
    (reason,) = log.reasons
    assert (log.skipped, log.raised) == (1, 1)
    assert f"row 2: {error.__name__}: " in reason and f"at {__file__}:" in reason


@pytest.mark.parametrize("hook", ["location", "lastmod"])
def test_a_class_with_its_own_get_urls_outlives_a_bad_row(hook):
    def failing(self, item):
        return {"location": item.get_absolute_url(), "lastmod": NOON}[item.kind or hook]

    articles(3)
    Article.objects.filter(pk=2).update(kind="odd")
    contrib(
        Article.objects, get_urls=lambda self, **x: Sitemap.get_urls(self, **x), **{hook: failing}
    )
    assert same_live_and_built() == {"articles": slugs(1, 3)}
    assert "row 2: KeyError: 'odd'" in build_sitemaps().sites[0].skipped_rows[0]


def test_a_recognised_hook_fails_for_the_same_rows():
    articles(1, category=Category.objects.create(slug="c"), kind="K")
    articles(1, first=2, kind="K")
    articles(1, first=3, category_id=Category.objects.get().pk)
    model(get_location=lambda self, obj: f"/{obj.category.slug}/{obj.kind.lower()}")
    (batch,), log = read()
    assert (batch.locs, log.raised, log.method) == ([BASE + "/c/k"], 2, "by key, as columns")
    assert "row 2: " in log.reasons[0] and "reads category" in log.reasons[0]


def test_such_exceptions_in_numbers_fail_the_build():
    articles(30)
    model(get_lastmod=lambda self, obj: obj.updatd)
    with pytest.raises(BuildError, match=r"(?s)30 bad rows.*no attribute 'updatd'"):
        build_sitemaps()
