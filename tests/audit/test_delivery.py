"""The audit fetches the index, and what it lists, as a crawler does."""

import asyncio
import gzip

import pytest
from django.http import HttpResponse, HttpResponseNotFound, HttpResponseRedirect
from django.urls import include, path
from django.utils.decorators import async_only_middleware

from django_phil_sitemap import build_sitemaps, robots_txt

from ..helpers import BASE, plain
from ..urls import page
from .helpers import audit

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
URLSET = f"<urlset {NAMESPACE}><url><loc>{BASE}/x</loc></url></urlset>"
INDEX = f"<sitemapindex {NAMESPACE}><sitemap><loc>{BASE}/x.xml</loc></sitemap></sitemapindex>"


@pytest.fixture(params=["live", "built"])
def serve(request, settings):
    """Lists one page, and puts these URL patterns above the app's."""

    def serve(*patterns):
        class Urls:
            urlpatterns = [
                *patterns,
                path("", include("django_phil_sitemap.urls")),
                path("robots.txt", robots_txt),
                path("a", page),
            ]

        settings.ROOT_URLCONF = Urls
        plain("pages", ["/a"])
        if request.param == "built":
            build_sitemaps()

    return serve


@pytest.mark.parametrize(
    ("name", "response", "code"),
    [
        ("sitemap-shop.xml", lambda: HttpResponse(URLSET), None),
        ("shop.xml.gz", lambda: HttpResponse(gzip.compress(URLSET.encode())), None),
        ("shop.txt", lambda: HttpResponse(f"\ufeff{BASE}/x\n"), None),
        ("shop.rss", lambda: HttpResponse("<rss><channel/></rss>"), None),
        ("shop.xml", HttpResponseNotFound, "extra-not-found"),
        ("shop.xml", lambda: HttpResponse(INDEX), "nested-index"),
        ("shop.xml.gz", lambda: HttpResponse(gzip.compress(INDEX.encode())), "nested-index"),
        ("shop.xml", lambda: HttpResponse("<html><p>Sorry</p></html>"), "not-a-sitemap"),
        ("shop.xml", lambda: HttpResponse(URLSET[:-5]), "not-a-sitemap"),
        ("shop.xml", HttpResponse, "not-a-sitemap"),
        ("shop.xml", lambda: HttpResponseRedirect("/login"), "sitemap-status"),
        ("shop.xml", lambda: 1 / 0, "sitemap-status"),
    ],
)
def test_an_extra_sitemap(serve, settings, name, response, code):
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = [f"/{name}"]
    serve(path(name, lambda request: response()))
    found = {key: examples[0].split()[0] for key, examples in audit().items()}
    assert found == ({code: f"/{name}"} if code else {})


def test_an_old_pattern_that_takes_the_addresses_of_the_files(serve):
    serve(path("sitemap-<section>.xml", lambda request, section: HttpResponseNotFound()))
    assert audit() == {"sitemap-status": ["/sitemap-pages.xml (404)"]}


def test_an_old_pattern_that_takes_the_address_of_the_index(serve):
    serve(path("sitemap.xml", lambda request: HttpResponse(URLSET)))
    assert audit() == {"not-a-sitemap": ["/sitemap.xml"]}


def decodes(get_response):
    def middleware(request):
        response = get_response(request)
        response.content = response.content.decode().strip()
        return response

    return middleware


def appends(get_response):
    def middleware(request):
        response = get_response(request)
        response.content += b"\n<!-- 12 ms -->"
        return response

    return middleware


@pytest.mark.parametrize(
    ("name", "outcome"), [("decodes", "500, UnicodeDecodeError"), ("appends", "200, BadGzipFile")]
)
def test_middleware_that_fails_only_on_a_gzipped_body(serve, settings, name, outcome):
    serve()
    settings.MIDDLEWARE = [f"{__name__}.{name}"]
    assert audit() == {"gzip": [f"/sitemap.xml ({outcome})", f"/sitemap-pages.xml ({outcome})"]}


def test_a_page_is_read_through_gzip(serve, settings):
    serve(path("a", lambda request: HttpResponse("<meta name=robots content=noindex>" * 20)))
    settings.MIDDLEWARE = ["django.middleware.gzip.GZipMiddleware"]
    assert audit() == {"noindex": ["/a"]}


@async_only_middleware
def keeps_to_one_loop(get_response):
    """It stands for middleware that holds a client of redis.asyncio."""
    loops = set()

    async def middleware(request):
        loops.add(asyncio.get_running_loop())
        assert len(loops) == 1
        return await get_response(request)

    return middleware


def test_async_middleware_stays_on_one_event_loop(serve, settings):
    serve()
    settings.MIDDLEWARE = [f"{__name__}.keeps_to_one_loop"]
    assert audit() == {}
