import json
import threading

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.core.management import CommandError
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import include, path, re_path, reverse
from django.utils import translation

from django_phil_sitemap import InvalidSitemap, build_sitemaps, explain_address

from ..helpers import BASE, NOON, articles, command, get, model, plain
from ..testapp.models import Article, Category
from ..urls import page
from .helpers import lose_file_of


@pytest.fixture(params=["live", "built"])
def publish(request):
    return build_sitemaps if request.param == "built" else lambda: None


@pytest.fixture
def route(settings):
    def route(*patterns):
        class Urls:
            urlpatterns = [path("", include("django_phil_sitemap.urls")), *patterns]

        settings.ROOT_URLCONF = Urls

    return route


def why(address, **options):
    result = explain_address(address, **options)
    assert not result.errors
    return {x.code: f"{x.message} {x.detail}".strip() for x in result.reasons}


def say(*args):
    return command(*args, name="explain_sitemap")


def test_a_listed_page_has_its_file_entry_and_provider(publish):
    plain("pages", [f"/a/{n}/" for n in range(5)], per_file=2, name="Pages", priority=0.3)
    plain("again", ["/a/3/"], name="Again")
    built = bool(publish())
    result = explain_address("/a/3/")
    files = {each.file_url.removeprefix(BASE): each.entry for each in result.published}
    assert set(files) == {"/sitemap-pages_1.xml", "/sitemap-again.xml"}
    assert all(entry in get(file).text and "/a/3/</loc>" in entry for file, entry in files.items())
    today = {(each.provider, each.section) for each in result.today}
    assert today == {("site.Pages", "pages"), ("site.Again", "again")} and not result.reasons
    said = say("/a/3/")
    assert said.startswith("This address is in the sitemap.\nNothing is needed.\n")
    assert f"Published: listed in {BASE}/sitemap-pages_1.xml\n    Priority: 0.3\n" in said
    data = json.loads(say("/a/3/", "--format=json"))
    assert (data["built"], data["index_url"], data["errors"]) == (built, f"{BASE}/sitemap.xml", [])
    assert set(data["published"][0]) >= {"section", "entry", "file_url", "provider"}


@pytest.mark.django_db
def test_an_entry_is_shown_as_fields():
    articles(1, updated=NOON, photo="a&b.png")
    model(
        url_name="translated",
        url_fields=["pk"],
        languages=["en", "fr"],
        lastmod_field="updated",
        image_field="photo",
        changefreq="daily",
    )
    assert say("/fr/t/1/").splitlines()[4:11] == [
        "Item: “Article object (1)” (article), testapp.Article 1",
        f"Published: listed in {BASE}/sitemap-articles.xml",
        "    Last changed: 2026-03-01T12:00:00+00:00",
        "    Change frequency: daily",
        f"    Version for en: {BASE}/en/t/1/",
        f"    Version for fr: {BASE}/fr/t/1/",
        f"    Image: {BASE}/media/a%26b.png",
    ]


PASTED = [
    "/é/?a=1&b=2", "é/?a=1&b=2", " /%C3%A9/?a=1&b=2#top\n", "example.com/é/?a=1&b=2",
    "HTTPS://Example.COM:443/é/?a=1&b=2", "//example.com/é/?a=1&b=2", "<{}>", '"{}"', "\u200b{}",
    "<loc>https://example.com/%C3%A9/?a=1&amp;b=2</loc>", "https://me:secret@example.com/é/?a=1&b=2",
]  # fmt: skip


def test_addresses_as_people_paste_them():
    address = f"{BASE}/%C3%A9/?a=1&b=2"
    plain("pages", [address, "/", "/about.html"])
    others = {"example.com": BASE + "/", BASE: BASE + "/", "about.html": BASE + "/about.html"}
    for text, meant in {**{each.format(address): address for each in PASTED}, **others}.items():
        result = explain_address(text)
        assert (result.address, len(result.published)) == (meant, 1), text


@pytest.mark.parametrize("text", ["", " '' ", "mailto:a@example.com", "/" + "a" * 3_000])
def test_what_is_no_address(text):
    with pytest.raises(InvalidSitemap):
        explain_address(text)
    with pytest.raises(CommandError, match="Invalid address"):
        say(text)


@pytest.mark.parametrize(
    "origin",
    ["http://example.com", "www.example.com", "http://127.0.0.1:8000", "https://b.example"],
)
def test_another_host(origin):
    plain("pages", ["/a"])
    result = explain_address(f"{origin}/a")
    assert (result.address, result.published, result.today) == (f"{origin}/a", [], [])
    assert why(f"{origin}/a") == {
        "other-host": f"Only addresses under {BASE}/ can be listed.",
        "near-miss": f"The sitemap has {BASE}/a (difference: scheme or host).",
    }
    assert list(why(f"{origin}/b")) == ["other-host"]


def test_near_misses(publish):
    plain("pages", ["/fr/", "/en/Été/", "/x/été/", "/ab/été/", "/en/étés/", "/~a", "/q?a=1"])
    publish()
    for asked, listed, differences in [
        ("/en/Été", "/en/%C3%89t%C3%A9/", "trailing slash"),
        ("/en/été/", "/en/%C3%89t%C3%A9/", "letter case"),
        ("/de/Été/", "/en/%C3%89t%C3%A9/", "language prefix"),
        (
            "/Été?utm=x",
            "/en/%C3%89t%C3%A9/",
            "query string, language prefix, trailing slash",
        ),
        ("/en/%c3%89t%c3%a9/", "/en/%C3%89t%C3%A9/", "percent-encoding"),
        ("/%7Ea", "/~a", "percent-encoding"),
        ("/q", "/q?a=1", "query string"),
        ("/", "/fr/", "language prefix"),
    ]:
        said = f"The sitemap has {BASE}{listed} (difference: {differences})."
        assert why(asked)["near-miss"] == said
    assert list(why("/%FF.*")) == ["not-found"]


def test_a_near_miss_that_is_not_published_is_not_called_listed():
    plain("pages", locations := ["/a/1/"])
    build_sitemaps()
    locations.append("/contact/")
    reasons = why("/contact")
    assert list(reasons) == ["near-miss-today", "not-found"]
    assert reasons["near-miss-today"].startswith(f"The next build will list {BASE}/contact/ ")


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (lambda: HttpResponse(status=404), "there is no such page for visitors"),
        (lambda: HttpResponseRedirect("/b"), f"it redirects to {BASE}/b"),
        (lambda: HttpResponseRedirect("/login/?next=/a"), "the page asks visitors to log in"),
        (lambda: HttpResponse("<meta name=robots content=noindex>"), "the page is marked noindex"),
        (lambda: HttpResponse("<link rel=canonical href=/b>"), f"the page names {BASE}/b as its"),
        (lambda: 1 / 0, "the page answers visitors with an error (500, ZeroDivisionError)"),
    ],
)
def test_it_says_what_the_page_answers(route, response, said):
    route(re_path("^(listed|unlisted)$", lambda request, name: response()))
    plain("pages", ["/listed"])
    assert say("/listed").startswith(f"This address is in the sitemap, but {said}")
    assert say("/unlisted").startswith(f"This address is not in the sitemap: {said}")


def test_the_page_sees_nothing_of_the_caller_and_leaves_it_nothing(route):
    def view(request):
        seen.append((getattr(local, "user", None), translation.get_language()))
        local.user = "anonymous"
        translation.activate("de")
        return HttpResponse()

    local, seen = threading.local(), []
    local.user = "editor"
    route(path("a", view))
    with translation.override("fr"):
        assert "la page existe, mais rien" in explain_address("/a").summary
        assert (local.user, translation.get_language()) == ("editor", "fr")
    assert seen == [(None, "en-us")]


def test_a_page_that_no_provider_has():
    plain("pages", ["/a/1/"])
    assert say("/a/2/").splitlines()[:2] == [
        "This address is not in the sitemap: the page exists, but nothing adds it.",
        "If it should be listed, ask a developer to add it to a provider.",
    ]


@pytest.mark.django_db
def test_it_names_the_pattern_that_excludes_an_address(settings):
    articles(2)
    model()
    build_sitemaps()
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/search/", "/s/*2/$"]
    assert list(why("/s/a2/")) == ["removed", "excluded"]
    build_sitemaps()
    said = "It matches “/s/*2/$” in the setting PHIL_SITEMAP_EXCLUDE_PATHS."
    assert why("/s/a2/") == {"excluded": said} and why("/s/a1/") == {}


def test_a_build_that_is_behind():
    plain("pages", locations := ["/a/1/"])
    plain("news", ["/today"], live=True)
    build_sitemaps()
    locations[:] = ["/a/2/"]
    assert list(why("/a/2/")) == ["not-built-yet"]
    assert list(why("/a/1/")) == ["removed"]
    assert explain_address("/today").published[0].file_url == f"{BASE}/sitemap-news.xml"


@pytest.mark.django_db
def test_what_became_of_the_row():
    def get_location(self, obj):
        odd = {"away": "https://b.example/x", "none": None, "new": "/elsewhere/"}
        return odd.get(obj.kind, obj.get_absolute_url())

    articles(70)
    # More bad rows than a job keeps reasons for.
    Article.objects.filter(pk__range=(5, 65)).update(kind="away")
    for pk, kind in [(2, "none"), (3, "new"), (4, "draft")]:
        Article.objects.filter(pk=pk).update(kind=kind)
    model(queryset=Article.objects.exclude(kind="draft"), get_location=get_location)
    assert why("/s/a1/") == {}
    assert why("/s/a2/") == {
        "no-page": "“Article object (2)” (article) has no page of its own. site.Articles"
    }
    assert f"(3)” (article) has the address {BASE}/elsewhere/ " in why("/s/a3/")["moved"]
    assert "(4)” (article) is not among the items" in why("/s/a4/")["not-in-queryset"]
    (row,) = explain_address("/s/a4/").rows
    assert (row.model, row.key) == ("testapp.Article", "4")
    assert "row 65: Invalid page 'https://b.example/x'" in why("/s/a65/")["skipped"]
    assert list(why("https://b.example/x")) == ["other-host", "skipped"]
    # Another pattern's key is not taken for an article's.
    assert list(why("/a/4/")) == list(why(f"/a/{10**30}/")) == ["no-provider"]
    assert list(why("/s/a99/")) == list(why("/k/x/")) == ["no-provider"]


@pytest.mark.django_db
def test_a_row_whose_address_raises(monkeypatch):
    monkeypatch.setattr(Article, "get_absolute_url", lambda x: f"/c/{x.category.slug}/{x.slug}/")
    articles(1, category=Category.objects.create(slug="cats"))
    articles(1, first=2)
    model()
    result = explain_address("/c/cats/a2/")
    assert [row.key for row in result.rows] == ["2"] and "skipped" in result.summary
    assert "site.Articles, row 2: " in result.reasons[0].detail


def test_it_reads_past_more_bad_rows_than_a_build_accepts():
    plain("pages", [*["mailto:nobody"] * 1_100, "/a/1/"])
    assert explain_address("/a/1/").today


def test_a_provider_that_cannot_be_made_does_not_hide_the_others():
    plain("pages", ["/a/1/"])
    build_sitemaps()
    plain("broken", [], __init__=lambda self: 1 / 0)
    result = explain_address("/a/1/")
    assert result.published and result.today and "ZeroDivisionError" in result.errors[0]


@pytest.mark.django_db
def test_it_blames_no_provider_that_has_nothing_to_do_with_the_address(route):
    def at(prefix):
        return {"get_location": lambda self, obj: f"/{prefix}/{obj.pk}/"}

    route(path("s/<slug:slug>/", page, name="by-slug"), re_path("^(?P<rest>.*)", page))
    articles(2)
    Category.objects.bulk_create([Category(pk=1), Category(pk=2)])
    first = Article.objects.filter(pk=1)
    model(queryset=first)
    model("AllNews", section="news", queryset=first, live=True)
    model("Amp", section="amp", queryset=first, **at("amp"))
    model("Comments", section="comments", **at("comments"))
    model("Categories", section="other", queryset=Category.objects.filter(pk=1), **at("category"))
    for address, provider in [("/s/a2/", "site.Articles"), ("/category/2/", "site.Categories")]:
        assert [reason.detail for reason in explain_address(address).reasons] == [provider]


@pytest.mark.django_db
@pytest.mark.parametrize("queryset", [Article.objects.all(), Article.objects.order_by("pk")[:9]])
def test_a_slug_that_cannot_be_reversed(queryset):
    articles(2)
    Article.objects.filter(pk=2).update(slug="no \x1b[31mgood")
    model(queryset=queryset)
    assert "row 2: Reverse for 'by-slug'" in why("/s/no \x1b[31mgood/")["skipped"]
    assert "\x1b" not in say("/s/no \x1b[31mgood/")


@pytest.mark.django_db
def test_a_row_that_the_address_names_is_rendered_alone_and_its_lost_values_are_told():
    def get_images(self, obj):
        seen.append(obj.pk)
        return ["ftp://example.com/a.png"]

    seen = []
    articles(5)
    model(get_images=get_images)
    build_sitemaps()
    seen.clear()
    assert "ftp://example.com/a.png" in why("/s/a3/")["dropped"] and set(seen) == {3}


@pytest.mark.django_db
@pytest.mark.parametrize("address", ["/s/a1/", "/about"])
def test_an_address_that_is_found_spares_the_other_providers(address):
    other = plain("a-large-one", ["/x"])
    articles(1)
    model()
    plain("pages", ["/about"])
    build_sitemaps()
    other.provide = lambda *args: 1 / 0
    result = explain_address(address)
    assert len(result.today) == len(result.published) == 1 and not result.errors


@pytest.mark.django_db
def test_a_parameter_that_is_not_named_after_a_field(route, settings):
    settings.MIDDLEWARE = ["django.middleware.locale.LocaleMiddleware"]
    route(*i18n_patterns(path("<int:year>/<int:article_id>/", page, name="dated")))
    articles(3)
    model(
        queryset=Article.objects.exclude(pk=2),
        get_location=lambda self, obj: reverse("dated", args=[1, obj.pk]),
    )
    assert list(why("/fr/1/2/")) == ["not-in-queryset"]


@pytest.mark.django_db
def test_several_sites_and_one_under_a_path(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example/shop"]
    plain("pages", ["a"])
    for address, options, index in [
        ("/a", {}, BASE),
        ("b.example/shop/a", {}, "https://b.example/shop"),
        ("/shop/a", {"base_url": "https://b.example/shop"}, "https://b.example/shop"),
        (f"{BASE}/a", {"base_url": "https://b.example/shop"}, BASE),
    ]:
        (listing,) = explain_address(address, **options).published
        assert listing.file_url == f"{index}/sitemap-pages.xml"
    assert why("https://b.example/a")["near-miss"].endswith("(difference: base path).")


@pytest.mark.django_db
def test_a_project_with_no_address_takes_the_pasted_one(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    plain("pages", ["/a"])
    assert explain_address("b.example/a").published
    with pytest.raises(CommandError, match="The site has no address"):
        say("/a")


def test_what_cannot_be_read_is_an_error_and_never_a_reason(tmp_path):
    plain("pages", ["/a/1/", "/a/2/"], per_file=1)
    broken = plain("other", ["/other"])
    build_sitemaps()
    lose_file_of("/a/1/", tmp_path)
    broken.provide = lambda *args: 1 / 0
    result = explain_address("/a/1/")
    assert result.today and not result.published and not result.reasons
    assert result.summary.startswith("Part of the sitemap could not be read")
    damaged = f"{BASE}/sitemap-pages_0.xml is damaged. Run build_sitemaps to repair it."
    assert result.errors[0] == damaged and "ZeroDivisionError" in result.errors[1]
    assert explain_address("/a/2/").published
    with pytest.raises(CommandError, match="could not be read"):
        say("/a/1/")
