"""The surroundings in which hooks are run, and what a job's log says of them."""

import json
from dataclasses import asdict

import pytest
from django.contrib.sitemaps import Sitemap
from django.urls import get_resolver, get_urlconf, resolve, reverse, translate_url

from django_phil_sitemap import UrlProvider, build_sitemaps, register_contrib_sitemaps
from django_phil_sitemap.providers.log import RowLog

from ..helpers import BASE, articles, get, model, provider, slugs
from ..testapp.models import Article, Category
from .library import read

pytestmark = pytest.mark.django_db


def address(slug):
    """It is not recognised as a declaration."""
    return reverse("by-slug", args=[slug][:1])


class Listed(Sitemap):
    def items(self):
        return list(Article.objects.order_by("pk"))

    def location(self, item):
        return address(item.slug)


class Tuples(Sitemap):
    def items(self):
        return Article.objects.values_list("slug")

    def location(self, item):
        return address(*item)


class Paged(Listed):
    def get_urls(self, **options):
        return super().get_urls(**options)


def provide(self, container, section):
    for slug in ("a1", "a2"):
        container.add(self.url(address(slug)))


KINDS = {
    "instances": lambda: model(get_location=lambda self, obj: address(obj.slug)),
    "list": lambda: register_contrib_sitemaps({"a": Listed}),
    "values_list": lambda: register_contrib_sitemaps({"a": Tuples}),
    "get_urls": lambda: register_contrib_sitemaps({"a": Paged}),
    "provide": lambda: provider(UrlProvider, "Pages", section="a", provide=provide),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_provider_has_the_quick_reverse(kind, monkeypatch):
    asked, slow = [], type(get_resolver())._reverse_with_prefix

    def spy(self, view, *args, **kwargs):
        asked.append(view)
        return slow(self, view, *args, **kwargs)

    monkeypatch.setattr(type(get_resolver()), "_reverse_with_prefix", spy)
    articles(2)
    KINDS[kind]()
    assert build_sitemaps().pages == 2 and "by-slug" not in asked
    assert reverse("by-slug", args=["a"]) == "/s/a/" and "by-slug" in asked


def test_the_rest_of_djangos_urls_work_as_usual(settings):
    def get_location(self, obj):
        assert get_urlconf() == settings.ROOT_URLCONF
        assert resolve("/s/a/").url_name == "by-slug"
        assert reverse("phil_sitemap:index") == "/sitemap.xml"
        assert reverse(resolve("/s/a/").func, kwargs={"slug": "a"}) == "/s/a/"
        return translate_url(reverse("about", query={"a": obj.pk}), "fr")

    articles(1)
    model(get_location=get_location)
    assert read()[0][0].locs == [BASE + "/fr/a/?a=1"]
    assert get_urlconf() is None


def test_queries_that_grow_with_the_rows_are_blamed_on_their_line():
    def get_location(self, obj):
        tags = obj.tags.count()
        return f"/{obj.category.slug}/{obj.pk}/{tags}"

    articles(20, category=Category.objects.create(slug="c"))
    model(get_location=get_location)
    _, log = read()
    line = get_location.__code__.co_firstlineno + 1
    assert (log.queries, log.repeated_queries) == (22, {f"{__file__}:{line}": 20})


def test_queries_that_items_makes_are_counted():
    class Eager(Listed):
        def items(self):
            return [Article.objects.get(pk=key) for key in range(1, 6)]

    articles(5)
    register_contrib_sitemaps({"a": Eager})
    _, log = read()
    assert log.queries == 5 and list(log.repeated_queries.values()) == [5]


@pytest.mark.parametrize("kind", ["instances", "list", "values_list", "get_urls"])
def test_the_log_names_the_models(kind):
    articles(1)
    KINDS[kind]()
    assert read()[1].models == ["testapp.article"]


@pytest.mark.parametrize(
    "items",
    [
        lambda: list(Article.objects.order_by("pk")),
        lambda: Article.objects.order_by("pk")[:5],
        lambda: Article.objects.order_by("slug")[:5],
    ],
    ids=["list", "slice by key", "slice that may tie"],
)
def test_items_can_be_read_by_position(items):
    articles(5)
    register_contrib_sitemaps({"a": type("Some", (Listed,), {"items": staticmethod(items)})})
    (batch,), log = read(start=1, stop=3)
    assert (batch.locs, batch.keys) == ([BASE + path for path in slugs(2, 3)], [1, 2])
    assert log.rows == 2


def test_a_cause_gets_one_line_with_a_count_and_an_example():
    articles(40, kind="data:,")
    Article.objects.filter(pk__gt=37).update(slug="not a slug")
    model(image_field="kind")
    total = RowLog("site.Articles")
    for job in ({"stop": 39}, {"start": 39}):
        total.merge(RowLog(**json.loads(json.dumps(asdict(read(**job)[1])))))
    ((skipped,), (dropped,)) = total.reasons, total.dropped_reasons
    assert "row 38: Reverse for" in skipped
    assert skipped.endswith("(3 times in all, also for row 39, row 40)")
    assert "/s/a1/: Invalid address 'data:,'" in dropped and "(37 times in all" in dropped


def test_a_live_file_logs_only_a_few_rows_for_each_cause(caplog):
    articles(40, kind="data:,")
    model(image_field="kind")
    get("/sitemap-articles.xml")
    assert 0 < caplog.text.count("Left out a value") <= 5
