import json

import pytest
from django.contrib.sitemaps import Sitemap
from django.urls import reverse

from django_phil_sitemap import (
    ModelProvider,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
)

from ..helpers import (
    BASE,
    alternates,
    articles,
    command,
    crawl,
    get,
    layout,
    locs,
    model,
    refresh,
    same_live_and_built,
    sizes,
)
from ..testapp.models import Article

pytestmark = pytest.mark.django_db
DIVIDED = {
    "section_per_language": True,
    "languages": ["en", "fr"],
    "url_name": "translated",
    "url_fields": ["pk"],
}
TWO_ROWS = {"articles-en": ["/en/t/1/", "/en/t/2/"], "articles-fr": ["/fr/t/1/", "/fr/t/2/"]}


class Translated(Sitemap):
    i18n = alternates = section_per_language = True
    languages = ["en", "fr"]

    def items(self):
        return Article.objects.order_by("pk")

    def location(self, item):
        return reverse("translated", args=[item.pk])


def contrib(**members):
    register_contrib_sitemaps({"articles": type("Some", (Translated,), members)})


KINDS = {
    "columns": lambda: model(**DIVIDED),
    "instances": lambda: model(**DIVIDED, prepare=lambda self, rows: None),
    "stream": lambda: model(**DIVIDED, queryset=Article.objects.order_by("pk")[:9]),
    "get_urls": lambda: model(**DIVIDED, get_urls=lambda s, obj: ModelProvider.get_urls(s, obj)),
    "provide": lambda: model(**DIVIDED, provide=lambda s, *a: ModelProvider.provide(s, *a)),
    "contrib": contrib,
    "list": lambda: contrib(items=lambda self: list(Article.objects.order_by("pk"))),
    "own get_urls": lambda: contrib(get_urls=lambda self, **x: Sitemap.get_urls(self, **x)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_language_has_a_section_and_each_page_all_its_alternates(kind):
    articles(2)
    KINDS[kind]()
    assert same_live_and_built() == TWO_ROWS
    group = {"en": BASE + "/en/t/1/", "fr": BASE + "/fr/t/1/"}
    assert alternates(crawl()["articles-fr"])[group["fr"]] == group
    assert [url.loc for url in list_urls("articles-fr")] == [BASE + "/fr/t/1/", BASE + "/fr/t/2/"]
    get("/sitemap-articles.xml", 404)
    Article.objects.filter(pk=1).delete()
    refresh(Article, 1)
    assert layout() == {"articles-en": ["/en/t/2/"], "articles-fr": ["/fr/t/2/"]}


def test_a_class_with_no_alternates():
    articles(2)
    contrib(alternates=False)
    assert same_live_and_built() == TWO_ROWS


def test_a_file_holds_as_many_rows_as_pages():
    articles(5)
    model(**DIVIDED, per_file=4, lastmod_field="updated")
    same_live_and_built()
    assert sizes() == {
        "articles-en_0": 4,
        "articles-en_1": 1,
        "articles-fr_0": 4,
        "articles-fr_1": 1,
    }
    assert BASE + "/fr/t/5/" in get("/sitemap-articles-fr.rss").text


def test_a_language_with_no_page_has_no_file():
    articles(2)
    model(**DIVIDED, get_languages=lambda self, obj: ["fr"])
    assert same_live_and_built() == {"articles-fr": TWO_ROWS["articles-fr"]}


@pytest.mark.parametrize("queryset", [Article.objects.all(), Article.objects.order_by("pk")[:9]])
def test_with_a_section_field(queryset):
    articles(1, kind="a")
    model(**DIVIDED, section_field="kind", queryset=queryset)
    assert same_live_and_built() == {"articles-a-en": ["/en/t/1/"], "articles-a-fr": ["/fr/t/1/"]}
    Article.objects.update(kind="b")
    refresh(Article, 1)
    assert layout() == {"articles-b-en": ["/en/t/1/"], "articles-b-fr": ["/fr/t/1/"]}


def test_the_plain_name_builds_every_language():
    articles(1)
    model(**DIVIDED)
    build_sitemaps()
    articles(1, first=2)
    command("--section", "articles")
    assert layout() == TWO_ROWS


def test_a_domain_for_each_language(settings):
    domains = {"en": "https://en.example", "fr": "https://fr.example"}
    settings.PHIL_SITEMAP_BASE_URL, settings.PHIL_SITEMAP_SITES = None, list(domains.values())
    articles(1)
    model(**{**DIVIDED, "languages": domains})
    assert locs(crawl(host="fr.example")["index"]) == ["https://fr.example/sitemap-articles-fr.xml"]


def test_without_languages_the_build_says_that_it_does_nothing():
    articles(1)
    model(section_per_language=True)
    assert "section_per_language does nothing" in command()
    assert layout() == {"articles": ["/s/a1/"]}


def test_the_audit_and_explain_know_the_sections():
    articles(2)
    contrib()
    assert "articles-fr" in command("/fr/t/1/", name="explain_sitemap")
    report = command("--compare", "--sample=0", "--format=json", name="audit_sitemaps")
    assert json.loads(report) and "compare-" not in report
