import pytest
from django.urls import reverse, reverse_lazy
from django.utils import translation

from django_phil_sitemap import ModelProvider, UrlProvider, XmlWriter, build_sitemaps, list_urls

from ..helpers import (
    BASE,
    alternates,
    articles,
    command,
    crawl,
    get,
    locs,
    model,
    pages,
    provider,
    same_live_and_built,
    sizes,
)

pytestmark = pytest.mark.django_db
FAST = {"url_name": "translated", "url_fields": ("pk",)}
SLOW = {"get_location": lambda self, obj: reverse_lazy("translated", args=[obj.pk])}
URLS = {**FAST, "get_urls": lambda self, obj: ModelProvider.get_urls(self, obj)}
WAYS = pytest.mark.parametrize("way", [FAST, SLOW, URLS], ids=["route", "hook", "get_urls"])


def translating(location, members=None, **options):
    def provide(self, container, section):
        for url in self.translated(location, **options):
            container.add(url)

    provider(UrlProvider, "Pages", section="pages", provide=provide, **(members or {}))


@WAYS
def test_each_version_lists_the_whole_group(settings, way):
    settings.PHIL_SITEMAP_STYLESHEET = False
    articles(1, photo="a.jpg")
    model(
        languages=["en", "FR"], x_default=True, lastmod_field="updated", image_field="photo", **way
    )
    same_live_and_built()
    xml = get("/sitemap-articles.xml").content
    group = {"en": BASE + "/en/t/1/", "fr": BASE + "/fr/t/1/", "x-default": BASE + "/en/t/1/"}
    assert alternates(xml) == {group["en"]: group, group["fr"]: group}
    assert xml.decode() == XmlWriter.urlset(list_urls())


@WAYS
def test_get_languages_narrows_the_group(way):
    articles(3)
    wanted = {1: ["DE", "en", "it"], 2: ["de"], 3: []}
    model(languages=True, x_default="en", get_languages=lambda self, obj: wanted[obj.pk], **way)
    assert same_live_and_built() == {"articles": ["/en/t/1/", "/de/t/1/", "/de/t/2/"]}
    assert alternates(crawl()["articles"])[BASE + "/de/t/2/"] == {"de": BASE + "/de/t/2/"}


@pytest.mark.parametrize(("per_file", "expected"), [(4, [4, 2]), (3, [2, 2, 2]), (1, [1] * 6)])
def test_files_are_counted_in_pages(per_file, expected):
    articles(3)
    model(languages=["en", "fr"], per_file=per_file, **FAST)
    same_live_and_built()
    assert list(sizes().values()) == expected
    assert build_sitemaps().changed == 0


def test_an_address_is_worked_out_once_in_each_language():
    articles(200)
    asked = []

    def get_location(self, obj):
        asked.append((obj.pk, translation.get_language()))
        return reverse("translated", args=[obj.pk])

    model(languages=True, get_location=get_location)
    assert build_sitemaps().pages == len(set(asked)) == len(asked) == 600


def test_languages_that_share_an_address_are_reported():
    articles(2)
    model(languages=["en", "fr"])
    assert command().count("the languages en, fr share one address") == 1
    assert pages() == ["/s/a1/", "/s/a2/"]


@pytest.mark.parametrize(
    "location", [reverse_lazy("about"), lambda: reverse("about")], ids=["lazy", "call"]
)
def test_translated(location):
    translating(location, languages=["en", "fr"], priority=1)
    group = {"en": BASE + "/en/a/", "fr": BASE + "/fr/a/"}
    assert alternates(get("/sitemap-pages.xml").content) == dict.fromkeys(group.values(), group)


def test_translated_defaults_to_the_class_then_to_the_settings(settings):
    settings.LANGUAGES = [("en", "English"), ("fr-ca", "French")]
    translating(reverse_lazy("about"), {"x_default": "fr_CA"})
    assert alternates(crawl()["pages"])[BASE + "/en/a/"] == {
        "en": BASE + "/en/a/", "fr-CA": BASE + "/fr-ca/a/", "x-default": BASE + "/fr-ca/a/",
    }  # fmt: skip


@WAYS
def test_a_domain_per_language(settings, way):
    del settings.PHIL_SITEMAP_BASE_URL
    domains = {"en": "https://en.example", "fr": "https://fr.example/"}
    settings.PHIL_SITEMAP_SITES = list(domains.values())
    articles(2)
    wanted = {1: ["en", "fr"], 2: ["fr"]}
    model(languages=domains, get_languages=lambda self, obj: wanted[obj.pk], **way)
    live = crawl(host="en.example"), crawl(host="fr.example")
    assert build_sitemaps().skipped == 0
    english, french = crawl(host="en.example"), crawl(host="fr.example")
    assert (english, french) == live
    group = {"en": "https://en.example/en/t/1/", "fr": "https://fr.example/fr/t/1/"}
    assert alternates(english["articles"]) == {group["en"]: group}
    assert locs(french["articles"]) == [group["fr"], "https://fr.example/fr/t/2/"]


def test_a_group_with_no_page_on_any_of_our_sites_is_a_bad_row():
    articles(2)
    host = {1: BASE, 2: "https://other.example"}
    model(languages=True, get_location=lambda self, obj: host[obj.pk] + reverse("about"))
    assert build_sitemaps().skipped == 1


@WAYS
@pytest.mark.parametrize(
    ("codes", "tags"),
    [
        (["en", "ca-valencia"], {"en": "en", "ca": "ca-valencia"}),
        (["ca-valencia", "en", "ca"], {"en": "en", "ca": "ca"}),
        (["en", "jp"], {"en": "en", "ja": "jp"}),
    ],
)
def test_a_code_that_is_no_hreflang(settings, way, codes, tags):
    settings.LANGUAGES = [(code, code) for code in codes]
    settings.PHIL_SITEMAP_HREFLANGS = {"JP": "ja"}
    articles(1)
    model(languages=True, **way)
    assert same_live_and_built() == {"articles": [f"/{code}/t/1/" for code in codes]}
    group = {tag: f"{BASE}/{code}/t/1/" for tag, code in tags.items()}
    assert alternates(crawl()["articles"]) == {
        f"{BASE}/{code}/t/1/": group if code in tags.values() else {} for code in codes
    }
    assert len(list_urls()) == len(codes)


@pytest.mark.parametrize("way", [{}, {"get_urls": URLS["get_urls"]}], ids=["hook", "get_urls"])
def test_a_row_may_lack_a_page_in_one_language(way):
    def get_location(self, obj):
        return None if translation.get_language() == "fr" else reverse("translated", args=[obj.pk])

    articles(1)
    model(languages=["en", "fr"], get_location=get_location, **way)
    assert same_live_and_built() == {"articles": ["/en/t/1/"]}
    assert list_urls()[0].alternates[0].hreflang == "en"
