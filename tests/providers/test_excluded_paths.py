import pytest
from django.contrib.sitemaps import Sitemap
from django.core.exceptions import ImproperlyConfigured
from protego import Protego

from django_phil_sitemap import (
    BuildError,
    ModelProvider,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
)

from ..helpers import BASE, alternates, articles, crawl, model, pages, plain, same_live_and_built

pytestmark = pytest.mark.django_db
PATHS = [
    "/", "/search", "/search/", "/search/a", "/Search/", "/a/search/", "/a.pdf", "/a.pdf?x",
    "/axpdf", "/a?page=2", "/a?x&page=2", "/b%C3%BCcher/", "/b%c3%bccher/2", "/a%2Fb", "/a/b",
    "/%7Ejo/",
]  # fmt: skip


@pytest.mark.parametrize(
    "pattern",
    ["/search/", "/search", "/*.pdf$", "/*?page=", "*search", "/$", "/bücher/", "/b%c3%bccher/",
     "/a/b", "/a%2Fb", "/~jo/", "/*a*h/$"],
)  # fmt: skip
def test_patterns_match_as_in_robots_txt(settings, pattern):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = [pattern]
    robots = Protego.parse(f"User-agent: *\nDisallow: {pattern}")
    allowed = [path for path in PATHS if robots.can_fetch(BASE + path, "any")]
    plain("pages", PATHS)
    assert pages() == allowed != PATHS


class Listed(Sitemap):
    def items(self):
        return ["/s/a1/", "/s/a2/"]

    def location(self, item):
        return item


class Paged(Listed):
    def get_urls(self, **options):
        return super().get_urls(**options)


@pytest.mark.parametrize(
    "declare",
    [
        model,
        lambda: model(get_urls=lambda self, obj: ModelProvider.get_urls(self, obj)),
        lambda: plain("articles", Listed().items()),
        lambda: register_contrib_sitemaps({"articles": Listed}),
        lambda: register_contrib_sitemaps({"articles": Paged}),
    ],
)
def test_any_provider_leaves_them_out_and_that_is_no_error(settings, declare):
    articles(2)
    declare()
    plain("other", ["/"])
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/s/a1"]
    assert same_live_and_built() == {"articles": ["/s/a2/"], "other": ["/"]}
    assert [url.loc for url in list_urls()] == [BASE + "/s/a2/", BASE + "/"]
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["", "s/"]
    assert build_sitemaps(strict=True).pages == 1


def test_an_excluded_address_is_no_alternate(settings):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/de/"]
    articles(1)
    model(url_name="translated", url_fields=["pk"], languages=True, x_default="de")
    same_live_and_built()
    group = {"en": BASE + "/en/t/1/", "fr": BASE + "/fr/t/1/"}
    assert alternates(crawl()["articles"]) == dict.fromkeys(group.values(), group)
    assert [{x.hreflang: x.href for x in url.alternates} for url in list_urls()] == [group] * 2


@pytest.mark.parametrize("value", ["/search/", [BASE + "/search/"]])
def test_a_mistaken_setting_is_named(settings, value):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = value
    plain("pages", ["/"])
    with pytest.raises((BuildError, ImproperlyConfigured), match="PHIL_SITEMAP_EXCLUDE_PATHS"):
        build_sitemaps()


def test_a_build_that_they_leave_with_no_pages_names_the_setting(settings):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/"]
    plain("pages", ["/a"])
    with pytest.raises(BuildError, match="PHIL_SITEMAP_EXCLUDE_PATHS may match them all"):
        build_sitemaps()


@pytest.mark.parametrize(
    "members",
    [
        {"get_location": lambda self, obj: "/a1?expires=1&sig=a" if obj.pk == 1 else "/a2"},
        {"get_urls": lambda self, obj: self.url("/a1?exp=1&sig=a" if obj.pk == 1 else "/a2")},
        {"get_images": lambda self, obj: ["ftp://a/b"] if obj.pk == 1 else []},
    ],
)
def test_the_faults_of_an_excluded_page_are_no_error(settings, members):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/*a1"]
    articles(2)
    model(**members)
    assert build_sitemaps(strict=True).pages == 1
