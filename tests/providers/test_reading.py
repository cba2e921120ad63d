"""A provider's hooks, and the ways in which its reader runs them."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_phil_sitemap import ModelProvider, UrlProvider, build_sitemaps, list_urls

from ..helpers import (
    BASE,
    articles,
    command,
    model,
    pages,
    plain,
    provider,
    same_live_and_built,
    slugs,
)
from ..testapp.models import Article, Category, Tag

pytestmark = pytest.mark.django_db
STREAM = Article.objects.order_by("pk")[:9_999]


def queries_of_a_build():
    with CaptureQueriesContext(connection) as queries:
        build_sitemaps()
    return len(queries)


def test_a_providers_own_helpers_can_have_any_name():
    names = "_queryset _site _images _section _log _zone _languages _lookups _overrides _join"
    helpers = dict.fromkeys(names.split(), lambda self: "mine")
    articles(1, photo="a.jpg")
    model(image_field="photo", get_location=lambda self, obj: "/" + self._site(), **helpers)
    plain("pages", ["/"], **helpers)
    assert same_live_and_built() == {"articles": ["/mine"], "pages": ["/"]}
    assert not [name for name in dir(ModelProvider) if name[0] == "_" and name[1] != "_"]


def test_list_urls_has_the_order_of_the_files(settings):
    def provide(self, container, section):
        for name, path in [("z", "/z"), ("articles", "/first"), ("b", "/b")]:
            container.add(self.url(path), name)

    settings.PHIL_SITEMAP_PER_FILE = 3
    articles(5)
    model("B", queryset=Article.objects.order_by("-pk"))
    provider(UrlProvider, "A", provide=provide)
    listed = [url.loc.removeprefix(BASE) for url in list_urls()]
    assert listed == pages() == ["/first", *slugs(1, 2, 3, 4, 5), "/b", "/z"]
    build_sitemaps()
    assert pages() == listed


@pytest.mark.parametrize("queryset", [Article.objects.all(), STREAM], ids=["by key", "stream"])
def test_prepare_loads_side_data_for_each_batch(queryset):
    batches = []

    def prepare(self, rows):
        batches.append(len(rows))
        self.names = dict(Tag.objects.filter(pk__in=[row.pk for row in rows]).values_list())
        for row in rows:
            row.slug = row.slug.upper()

    def get_location(self, obj):
        return f"/{obj.slug}/{self.names.get(obj.pk, '')}"

    articles(1_200)
    Tag.objects.create(pk=1_100, name="tagged")
    model(queryset=queryset, prepare=prepare, get_location=get_location)
    assert queries_of_a_build() < 8 and batches == [1_000, 200]
    assert pages()[1_098:1_100] == ["/A1099/", "/A1100/tagged"]


@pytest.mark.parametrize(
    "members",
    [{}, {"queryset": STREAM}, {"prepare": lambda self, rows: None}],
    ids=["columns", "stream", "instances"],
)
def test_a_relation_costs_no_query_for_each_row(members):
    for number in range(1, 41):
        articles(1, first=number, category=Category.objects.create(slug=f"c{number}"))
    model(get_location=lambda self, obj: f"/{obj.category.slug}/{obj.slug}", **members)
    assert queries_of_a_build() < 6
    assert pages() == [f"/c{number}/a{number}" for number in range(1, 41)]


def test_the_build_says_how_each_provider_was_read():
    articles(1)
    model("Quick")
    model("Slow", section="slow", get_location=lambda self, obj: f"/{len(repr(obj)) * 0}")
    plain("pages", ["/"])
    lines = {line.partition(" ")[0].strip(":"): line for line in command("-v2").splitlines()}
    assert "by key, as columns" in lines["site.Quick"]
    assert "as whole rows, since" in lines["site.Slow"] and "len(repr(obj))" in lines["site.Slow"]
    assert "one stream" in lines["site.pages"] and "by key" not in command()


def test_a_hook_that_keeps_state_sees_each_row_once():
    def get_location(self, obj):
        if obj.kind in self.seen:
            return None
        self.seen.add(obj.kind)
        return f"/{obj.kind}"

    for number, kind in enumerate("abacb", 1):
        articles(1, first=number, kind=kind)
    model(get_location=get_location, __init__=lambda self: setattr(self, "seen", set()))
    assert same_live_and_built() == {"articles": ["/a", "/b", "/c"]}
