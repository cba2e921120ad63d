import re

import pytest
from django.db import connection
from django.db.models import Count
from django.db.models.functions import Length
from django.test.utils import CaptureQueriesContext

from django_phil_sitemap import build_sitemaps

from ..helpers import articles, get, layout, model, pages, same_live_and_built, slugs
from ..testapp.models import Article, Category, CodePage, Tag

pytestmark = pytest.mark.django_db
QUERYSETS = [
    Article.objects.all(),
    Article.objects.order_by("pk")[:99],
    Article.objects.filter(pk=1).union(Article.objects.filter(pk__gt=1)).order_by("id"),
]


def kinds(*values):
    for number, value in enumerate(values, 1):
        articles(1, first=number, kind=value)


@pytest.mark.parametrize("queryset", QUERYSETS, ids=["keyset", "sliced", "union"])
def test_values_become_sections(queryset):
    kinds("Café crème", "cafe-creme", None, "", "top_10")
    model(queryset=queryset, section_field="kind")
    assert same_live_and_built() == {
        "articles": slugs(3, 4),
        "articles-cafe-creme": slugs(1, 2),
        "articles-top-10": slugs(5),
    }


def test_values_that_a_slug_cannot_stand_for_get_a_hash():
    kinds("日本", "中国", "x" * 100, "x" * 101, "???", "tv 日本", "tv 中国")
    model(section_field="kind")
    found = same_live_and_built()
    assert sorted(found.values()) == [slugs(n) for n in range(1, 8)]
    assert all(re.search("-[0-9a-f]{8}$", name) and len(name) <= 64 for name in found)


def test_a_section_is_filtered_in_sql():
    kinds("a", "b", "b")
    seen = []
    model(section_field="kind", get_location=lambda self, obj: seen.append(obj.pk) or f"/{obj.pk}")
    get("/sitemap-articles-a.xml")
    assert set(seen) == {1}
    with CaptureQueriesContext(connection) as queries:
        get("/sitemap-other.xml", 404)
    assert len(queries) == 0


def test_lookups_and_annotations():
    articles(1, category=Category.objects.create(slug="cats"))
    articles(1, first=10)
    model("A", section="by", section_field="category__slug")
    model(
        "B", section="n", queryset=Article.objects.annotate(n=Length("slug") - 2), section_field="n"
    )
    assert same_live_and_built() == {
        "by": slugs(10), "by-cats": slugs(1), "n-0": slugs(1), "n-1": slugs(10),
    }  # fmt: skip


@pytest.mark.parametrize("queryset", QUERYSETS, ids=["keyset", "sliced", "union"])
def test_a_to_many_field_lists_a_row_in_each_of_its_sections(queryset):
    first, second, _ = articles(3)
    x, y, also_y = (Tag.objects.create(name=name) for name in ("x", "y", "y!"))
    first.tags.add(x, y, also_y)
    second.tags.add(y)
    model(queryset=queryset, section_field="tags__name", per_file=2)
    assert same_live_and_built() == {
        "articles": slugs(3), "articles-x": slugs(1), "articles-y": slugs(1, 2),
    }  # fmt: skip


def test_get_section_name():
    kinds("a", "b", None)
    model(
        section_field="kind",
        get_section_name=lambda self, value: f"Kind {value}" if value else "rest",
    )
    assert same_live_and_built() == {"kind-a": slugs(1), "kind-b": slugs(2), "rest": slugs(3)}


@pytest.mark.parametrize("queryset", QUERYSETS[:2], ids=["keyset", "sliced"])
def test_rebuilding_the_section_covers_those_made_of_it(queryset):
    kinds("a", "b")
    model(queryset=queryset, section_field="kind")
    other = {"slug": "old"}
    model("Other", section="articles-z", get_location=lambda self, obj: "/" + other["slug"])
    build_sitemaps()
    Article.objects.filter(kind="b").update(kind="c")
    other["slug"] = "new"
    build_sitemaps(sections=["articles"])
    assert layout() == {"articles-a": slugs(1), "articles-c": slugs(2), "articles-z": ["/old"]}
    articles(1, first=3, kind="a")
    build_sitemaps(sections=["articles-a"])
    assert pages() == [*slugs(1, 3, 2), "/old"]


def test_a_key_of_a_json_field():
    values = [{}, {"s": None}, {"s": "12"}, {"s": ["a"]}]
    CodePage.objects.bulk_create(CodePage(f"x{n}", data) for n, data in enumerate(values))
    model(queryset=CodePage.objects.order_by("pk"), section_field="data__s")
    assert same_live_and_built() == {
        "articles": ["/k/x0/", "/k/x1/"], "articles-12": ["/k/x2/"], "articles-a": ["/k/x3/"],
    }  # fmt: skip


def test_an_aggregate_over_the_same_relation(django_assert_max_num_queries):
    tags = [Tag.objects.create(name=name) for name in "xy"]
    for row in articles(9):
        row.tags.add(*tags[: row.pk % 3])
    queryset = Article.objects.annotate(n=Count("tags")).filter(n=2).order_by("pk")
    model(queryset=queryset, section_field="tags__name")
    with django_assert_max_num_queries(2):
        get("/sitemap.xml")
    assert same_live_and_built() == {"articles-x": slugs(2, 5, 8), "articles-y": slugs(2, 5, 8)}
