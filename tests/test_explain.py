import json

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.core.management import CommandError
from django.urls import include, path, reverse

from django_phil_sitemap import InvalidSitemap, build_sitemaps
from django_phil_sitemap.audit.explain import explain_address
from django_phil_sitemap.memo import forget_everything

from .helpers import BASE, articles, command, get, model, numbered, plain, published, store
from .testapp.models import Article
from .urls import page


@pytest.fixture(params=["live", "built"])
def publish(request):
    return build_sitemaps if request.param == "built" else lambda: None


def why(address, **options):
    result = explain_address(address, **options)
    assert not result.errors
    return {reason.code: reason.message for reason in result.reasons}


def say(*args):
    return command(*args, name="explain_sitemap")


def test_a_listed_page_has_its_file_entry_and_provider(publish):
    plain("pages", numbered(5), per_file=2, name="Pages", priority=0.3)
    plain("again", ["/p/3"], name="Again")
    publish()
    result = explain_address("/p/3")
    files = {each.file_url.removeprefix(BASE): each.entry for each in result.published}
    assert set(files) == {"/sitemap-pages_1.xml", "/sitemap-again.xml"}
    assert all(entry in get(file).text and "/p/3</loc>" in entry for file, entry in files.items())
    today = {(each.provider, each.section) for each in result.today}
    assert today == {("site.Pages", "pages"), ("site.Again", "again")} and not result.reasons
    assert (
        f"Published: listed in {BASE}/sitemap-pages_1.xml\n"
        f"    <url><loc>{BASE}/p/3</loc><priority>0.3</priority></url>\n"
    ) in say("/p/3")
    assert json.loads(say("/p/3", "--format=json"))["built"] == published().exists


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
    only = f"The sitemap lists only addresses under {BASE}/."
    assert why(f"{origin}/a") == {"other-host": f"{only} It has {BASE}/a."}
    assert list(why(f"{origin}/b")) == ["other-host", "no-pattern"]


def test_near_misses(publish):
    plain("pages", ["/fr/", "/en/Été/", "/x/été/", "/ab/été/", "/en/étés/", "/~a", "/q?a=1"])
    publish()
    for asked, listed, differences in [
        ("/en/Été", "/en/%C3%89t%C3%A9/", "trailing slash"),
        ("/en/été/", "/en/%C3%89t%C3%A9/", "case"),
        ("/de/Été/", "/en/%C3%89t%C3%A9/", "language prefix"),
        ("/Été?utm_source=x", "/en/%C3%89t%C3%A9/", "query, language prefix, trailing slash"),
        ("/en/%c3%89t%c3%a9/", "/en/%C3%89t%C3%A9/", "percent-encoding"),
        ("/%7Ea", "/~a", "percent-encoding"),
        ("/q", "/q?a=1", "query"),
        ("/", "/fr/", "language prefix"),
    ]:
        found = [r.message for r in explain_address(asked).reasons if r.code == "near-miss"]
        assert found == [f"{BASE}{listed} is listed. It differs in {differences}."]
    assert why("/%FF.*") == {"no-pattern": "No URL pattern matches /\ufffd.*."}


def test_a_page_that_no_provider_has():
    plain("pages", ["/a/1/"])
    assert why("/fr/a/") == {"no-provider": "The URL pattern 'about' has it, but no provider does."}


def test_a_build_that_is_behind():
    plain("pages", locations := ["/a/1/"])
    plain("news", ["/today"], live=True)
    build_sitemaps()
    locations[:] = ["/a/2/"]
    assert list(why("/a/2/")) == ["not-built-yet"]
    assert list(why("/a/1/")) == ["removed", "no-provider"]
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
        "no-page": "testapp.Article 2 tells site.Articles that it has no page."
    }
    assert why("/s/a3/") == {
        "moved": f"site.Articles lists testapp.Article 3 as {BASE}/elsewhere/."
    }
    assert "leaves out testapp.Article 4" in why("/s/a4/")["not-in-queryset"]
    assert "row 65: Invalid page 'https://b.example/x'" in why("/s/a65/")["skipped"]
    assert list(why("https://b.example/x")) == ["other-host", "skipped", "no-pattern"]
    assert "no testapp.Article matches" in why("/s/a99/")["no-row"]
    # Another pattern's key is not taken for an article's.
    assert list(why("/a/4/")) == list(why(f"/a/{10**30}/")) == ["no-provider"]
    assert list(why("/k/x/")) == ["no-provider"]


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
def test_a_parameter_that_is_not_named_after_a_field(settings):
    class Urls:
        urlpatterns = [
            path("", include("django_phil_sitemap.urls")),
            *i18n_patterns(path("<int:year>/<int:article_id>/", page, name="dated")),
        ]

    settings.ROOT_URLCONF = Urls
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
    assert why("https://b.example/a")["near-miss"].endswith("It differs in base path.")


@pytest.mark.django_db
def test_a_project_with_no_address_takes_the_pasted_one(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    plain("pages", ["/a"])
    assert explain_address("b.example/a").published
    with pytest.raises(CommandError, match="The site has no address"):
        say("/a")


def test_what_cannot_be_read_is_an_error_and_never_a_reason():
    plain("pages", ["/a/1/", "/a/2/"], per_file=1)
    broken = plain("other", ["/other"])
    build_sitemaps()
    store().delete("files/" + published().files["pages_0"].blob.stored)
    forget_everything()
    broken.provide = lambda *args: 1 / 0
    result = explain_address("/a/1/")
    assert result.today and not result.published and not result.reasons
    assert "is missing" in result.errors[0] and "ZeroDivisionError" in result.errors[1]
    assert explain_address("/a/2/").published
    with pytest.raises(CommandError, match="could not be read"):
        say("/a/1/")
