import gzip

import pytest
from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django.urls import include, path, reverse

from django_phil_sitemap import BuildError, UrlProvider, build_sitemaps

from ..helpers import BASE, get, locs, numbered, paths, plain, provider

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("sitemap-forum.xml", lambda request: HttpResponse("theirs")),
    path("robots.txt", lambda request: HttpResponse("theirs")),
]


@pytest.fixture(params=["live", "built"])
def refresh(request):
    return build_sitemaps if request.param == "built" else lambda: None


@pytest.fixture
def news(refresh):
    plain("news", locations := numbered(30), per_file=20)
    refresh()
    return locations


def test_url_names():
    assert reverse("phil_sitemap:index") == "/sitemap.xml"
    assert reverse("phil_sitemap:file", args=["news_1"]) == "/sitemap-news_1.xml"


@pytest.mark.parametrize("name", ["sitemap.xml", "sitemap-news_0.xml"])
def test_headers_and_methods(news, name):
    response = get(f"/{name}")
    assert type(response) is HttpResponse
    assert {**response.headers, "ETag": response["ETag"][:3]} == {
        "Content-Type": "application/xml; charset=utf-8",
        "Content-Length": str(len(response.content)),
        "Cache-Control": "max-age=300",
        "ETag": 'W/"',
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }
    head = Client().head(f"/{name}")
    assert (head.content, head.headers) == (b"", response.headers)
    assert Client().post(f"/{name}").status_code == 405


def test_a_304_is_decided_by_content_and_never_by_dates(news, refresh):
    tag = get("/sitemap-news_1.xml")["ETag"]
    assert get("/sitemap-news_1.xml", 304, if_none_match=tag)["ETag"] == tag
    news.pop()
    refresh()
    get("/sitemap-news_1.xml", if_none_match=tag)
    get("/sitemap-news_1.xml", if_modified_since="Fri, 01 Jan 2100 00:00:00 GMT")


def test_building_keeps_the_etags():
    plain("a", ["/a"])
    live = [get(name)["ETag"] for name in ("/sitemap.xml", "/sitemap-a.xml")]
    build_sitemaps()
    assert [get(name)["ETag"] for name in ("/sitemap.xml", "/sitemap-a.xml")] == live


@pytest.mark.parametrize("middleware", [[], ["django.middleware.gzip.GZipMiddleware"]])
@pytest.mark.parametrize(
    ("offer", "accepted"),
    [
        ("", False),
        ("br", False),
        ("gzip;q=0", False),
        ("*, gzip; q=0.0", False),
        ("br, GZIP;q=0.5", True),
        ("*", True),
    ],
)
@pytest.mark.parametrize("name", ["sitemap.xml", "sitemap-news_0.xml", "sitemap-news_0.txt"])
def test_gzip(settings, news, middleware, offer, accepted, name):
    expected = get(f"/{name}").content
    settings.MIDDLEWARE = middleware
    response = get(f"/{name}", accept_encoding=offer)
    assert response.get("Content-Encoding") == ("gzip" if accepted else None)
    assert (gzip.decompress(response.content) if accepted else response.content) == expected
    archive = get(f"/{name}.gz", accept_encoding=offer)
    assert (archive["Content-Type"], archive.get("Content-Encoding")) == ("application/gzip", None)
    assert gzip.decompress(archive.content) == expected


def test_redirects_between_whole_and_split(news, refresh):
    assert get("/sitemap-news.xml", 302).url == "/sitemap-news_0.xml"
    assert get("/sitemap-news.txt.gz", 302).url == "/sitemap-news_0.txt.gz"
    del news[1:]
    refresh()
    assert get("/sitemap-news_0.xml", 302).url == "/sitemap-news.xml"
    get("/sitemap-news_1.xml", 404)


@pytest.mark.parametrize(
    "name",
    [
        "nope",
        "news_99",
        "news_01",
        "news_00",
        "NEWS",
        "../x",
        "..%2Fx",
        "news_",
        "_0",
        "%00",
        "é",
        "news_0_0",
        "news_" + "9" * 5000,
    ],
    ids=lambda name: name[:12],
)
def test_any_other_name_is_404(settings, news, name):
    settings.TEMPLATES = []
    settings.INSTALLED_APPS = ["django_phil_sitemap"]
    for extension in ("xml", "xml.gz", "txt", "rss", "xml?p=1"):
        get(f"/sitemap-{name}.{extension}", 404)


@pytest.mark.django_db(transaction=True)
def test_the_views_opt_out_of_atomic_requests(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)

    def provide(self, container, section):
        container.add(self.url(f"/{connection.in_atomic_block}"))

    provider(UrlProvider, "Pages", section="a", provide=provide)
    assert paths(get("/sitemap-a.xml").content) == ["/False"]


@pytest.mark.django_db
def test_login_required_middleware_keeps_them_private_until_opened(settings, admin_client):
    settings.MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    plain("a", ["/a"])
    for name in ("sitemap.xml", "sitemap-a.xml", "sitemap-a.txt", "sitemap-a.rss"):
        assert "login" in get(f"/{name}", 302).url
    assert admin_client.get("/sitemap.xml")["Cache-Control"] == "private, max-age=300"
    settings.PHIL_SITEMAP_PUBLIC = True
    assert get("/sitemap-a.xml")["Cache-Control"] == "max-age=300"


def test_the_stylesheet(settings):
    plain("a", ["/a"])
    link = b'<?xml-stylesheet type="text/css" href="sitemap.css"?>'
    assert link in get("/sitemap.xml").content and link in get("/sitemap-a.xml").content
    assert get("/sitemap.css")["Content-Type"] == "text/css; charset=utf-8"
    settings.PHIL_SITEMAP_STYLESHEET = False
    assert b"stylesheet" not in get("/sitemap.xml").content + get("/sitemap-a.xml").content


@pytest.mark.urls(__name__)
def test_extra_sitemaps_are_listed_and_nothing_is_shadowed(settings, refresh):
    plain("a", ["/a"])
    refresh()
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = ["sitemap-forum.xml", BASE + "/blog/map.xml?a&b"]
    assert paths(get("/sitemap.xml").content) == [
        "/sitemap-a.xml",
        "/sitemap-forum.xml",
        "/blog/map.xml?a&b",
    ]
    assert get("/sitemap-forum.xml").content == get("/robots.txt").content == b"theirs"


def test_extra_sitemaps_belong_to_their_site(settings):
    plain("a", ["/a"])
    for wrong in ("https://b.example/map.xml", "/sitemap.xml"):
        settings.PHIL_SITEMAP_EXTRA_SITEMAPS = [wrong]
        with pytest.raises(BuildError, match="PHIL_SITEMAP_EXTRA_SITEMAPS is wrong"):
            build_sitemaps()
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = ["https://b.example/map.xml"]
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    assert len(locs(get("/sitemap.xml", host="example.com").content)) == 1
    assert len(locs(get("/sitemap.xml", host="b.example").content)) == 2
