"""Each language lists a row under its own slug, with django-parler and django-modeltranslation."""

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import Sitemap
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import include, path
from django.utils import translation

from django_phil_sitemap import build_sitemaps, list_urls, register_contrib_sitemaps

from ..audit.helpers import audit
from ..helpers import BASE, alternates, crawl, model, same_live_and_built
from ..manual import import_recipe
from ..urls import page
from .content.models import Dish, Recipe, Review

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    *i18n_patterns(path("<slug:slug>/", page, name="dish")),
]
pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]
SOUP = {"en": BASE + "/en/soup/", "fr": BASE + "/fr/soupe/"}
BY_FIELDS = {"url_name": "dish", "url_fields": ("slug",)}


@pytest.fixture(autouse=True)
def no_translations_of_an_earlier_test():
    cache.clear()


def recipe(**slugs):
    made = Recipe.objects.create()
    for code, slug in slugs.items():
        made.create_translation(code, slug=slug)
    return made


def listed():
    cache.clear()  # django-parler keeps there each translation that it saves.
    same_live_and_built()
    found = alternates(crawl()["articles"])
    assert [url.loc for url in list_urls()] == list(found)
    return found


def queries(work):
    cache.clear()
    with CaptureQueriesContext(connection) as made:
        work()
    return len(made)


def assert_no_query_for_each_row(add_row, settings):
    settings.PHIL_SITEMAP_SERVE_BUILT = False
    ways = [crawl, lambda: build_sitemaps(repack=True), list_urls]
    before = list(map(queries, ways))
    for number in range(30):
        add_row(number)
    assert list(map(queries, ways)) == before


@pytest.mark.parametrize("members", [{}, BY_FIELDS], ids=["method", "fields"])
def test_parler(settings, members):
    recipe(en="soup", fr="soupe")
    recipe(fr="crepe")
    model(queryset=Recipe.objects.all(), languages=True, **members)
    found = listed()
    assert list(found) == [*SOUP.values(), BASE + "/fr/crepe/"]
    assert found[SOUP["en"]] == found[SOUP["fr"]] == SOUP
    assert "en" not in found[BASE + "/fr/crepe/"]
    assert_no_query_for_each_row(lambda n: recipe(en=f"en{n}", fr=f"fr{n}"), settings)
    assert_no_query_for_each_row(lambda n: recipe(fr=f"only{n}"), settings)


def test_parler_lists_no_fallback_as_a_translation():
    recipe(en="toast")
    model(queryset=Recipe.objects.all(), languages=True)
    assert list(listed()) == [BASE + "/en/toast/"]


@pytest.mark.parametrize("members", [{}, BY_FIELDS], ids=["method", "fields"])
def test_modeltranslation(settings, members):
    Dish.objects.create(slug_en="soup", slug_fr="soupe")
    Dish.objects.create(slug_en="toast", slug_fr=None)
    Dish.objects.create(slug_en="tea", slug_fr="")
    model(queryset=Dish.objects.all(), languages=True, **members)
    found = listed()
    assert found[SOUP["en"]] == found[SOUP["fr"]] == SOUP
    expected = []
    for dish in Dish.objects.order_by("pk"):
        for code in ("en", "fr"):
            with translation.override(code):
                expected.append(BASE + dish.get_absolute_url())
    assert list(found) == expected and BASE + "/fr/toast/" in expected
    assert_no_query_for_each_row(lambda n: Dish.objects.create(slug_en=f"en{n}"), settings)


@pytest.mark.parametrize("members", [{}, BY_FIELDS], ids=["method", "fields"])
def test_modeltranslation_in_the_default_language_alone(settings, members):
    settings.LANGUAGE_CODE = "fr"
    Dish.objects.create(slug_en="soup", slug_fr="soupe")
    Dish.objects.create(slug_en="toast")
    model(queryset=Dish.objects.all(), **members)
    assert list(listed()) == [SOUP["fr"], BASE + "/fr/toast/"]


@pytest.mark.parametrize("rows", [Recipe, Dish])
def test_a_contrib_class_with_i18n(rows):
    class Translated(Sitemap):
        i18n = alternates = True

        def items(self):
            return rows.objects.order_by("pk")

        def location(self, row):
            if rows is Recipe:
                row.set_current_language(translation.get_language())
            return row.get_absolute_url()

    recipe(en="soup", fr="soupe")
    Dish.objects.create(slug_en="soup", slug_fr="soupe")
    register_contrib_sitemaps({"articles": Translated})
    assert listed() == dict.fromkeys(SOUP.values(), SOUP)


def test_the_manuals_recipe(monkeypatch):
    recipe(en="soup", fr="soupe")
    import_recipe(monkeypatch, "recipes/sitemaps.py", package="tests.packages.content")
    cache.clear()
    assert alternates(crawl()["recipe"]) == dict.fromkeys(SOUP.values(), SOUP)


@pytest.mark.parametrize("members", [{}, BY_FIELDS, None], ids=["method", "fields", "contrib"])
def test_a_slice_of_a_parler_queryset_keeps_its_language(members):
    recipe(en="soup", fr="soupe")
    rows = Recipe.objects.language("fr").order_by("pk")[:5]
    if members is None:
        register_contrib_sitemaps(
            {"articles": type("Some", (Sitemap,), {"items": lambda self: rows.all()})}
        )
    else:
        model(queryset=rows, **members)
    assert list(listed()) == [BASE + "/en/soupe/"]


def test_a_related_parler_row_follows_the_language(settings):
    def add(number):
        Review.objects.create(recipe=recipe(en=f"en{number}", fr=f"fr{number}"))

    add("")
    location = lambda self, obj: obj.recipe.get_absolute_url()  # noqa: E731
    model(queryset=Review.objects.all(), languages=True, get_location=location)
    assert list(listed()) == [BASE + "/en/en/", BASE + "/fr/fr/"]
    assert_no_query_for_each_row(add, settings)


def test_compare_knows_that_each_language_has_its_own_slug():
    recipe(en="soup", fr="soupe")
    members = {"i18n": True, "languages": ["en", "fr"], "items": lambda self: Recipe.objects.all()}
    register_contrib_sitemaps({"recipes": type("Recipes", (Sitemap,), members)})
    assert not [code for code in audit("--compare", "--sample=0") if code.startswith("compare")]
