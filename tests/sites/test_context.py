"""Each site's work runs as a request to it would, and the caller notices nothing."""

import asyncio
import os
import threading
from contextlib import contextmanager

import pytest
from asgiref.sync import async_to_sync
from django.contrib.sites.models import Site
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, connection, transaction
from django.http import Http404, HttpResponse, HttpResponseRedirect
from django.test import AsyncClient
from django.urls import get_urlconf, include, path, reverse, set_urlconf
from django.utils import translation
from django.utils.decorators import async_only_middleware

from django_phil_sitemap import UrlProvider, build_sitemaps, list_urls
from django_phil_sitemap.sites.context import as_site
from django_phil_sitemap.sites.resolver import site_at

from ..helpers import BASE, command, get, locs, model, plain, provider
from ..urls import page

pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]
A, B = "https://a.example", "https://b.example"
state = threading.local()
seen = []
loops = []
host_patterns = []  # This module also stands for a ROOT_HOSTCONF.


def tenant():
    return getattr(state, "tenant", None)


def of_b(request):
    other = as_site(site_at(B), lambda: (tenant(), reverse("about")))
    return HttpResponse(f"{other} {tenant()} {reverse('about')}")


urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("about/", page, name="about"),
    path("of-b/", of_b),
]


class UrlsOfB:
    urlpatterns = [
        path("b/", include("django_phil_sitemap.urls")),
        path("b/about/", page, name="about"),
    ]


def by_host(get_response):
    def middleware(request):
        seen.append(request)
        state.tenant = request.get_host()
        if state.tenant == "b.example":
            request.urlconf = UrlsOfB
        return get_response(request)

    return middleware


@async_only_middleware
def asynchronous(get_response):
    async def middleware(request):
        loops.append(asyncio.get_running_loop())
        return await get_response(request)

    return middleware


def refusing(get_response):
    def middleware(request):
        if "Authorization" in request.headers:
            return get_response(request)
        if isinstance(refusing.answer, Exception):
            raise refusing.answer
        return refusing.answer

    return middleware


def listing(get_response):
    def middleware(request):
        count = len(list_urls())
        response = get_response(request)
        response["X-Pages"] = count
        return response

    return middleware


@contextmanager
def context(base_url):
    state.tenant = base_url
    set_urlconf(UrlsOfB)
    yield


@pytest.fixture(autouse=True)
def sites(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    settings.PHIL_SITEMAP_SITES = [A, B]
    settings.MIDDLEWARE = [f"{__name__}.by_host"]
    state.tenant = "the caller's"
    seen.clear()
    loops.clear()


def surroundings():
    return tenant(), reverse("about"), translation.get_language()


@pytest.mark.parametrize("more", [[], [f"{__name__}.asynchronous"]])
def test_the_work_sees_the_site_and_the_caller_keeps_its_own(settings, more):
    settings.MIDDLEWARE += more
    with translation.override("fr"):
        assert as_site(site_at(A), surroundings) == ("a.example", "/about/", "en")
        assert as_site(site_at(B), surroundings) == ("b.example", "/b/about/", "en")
        assert surroundings() == ("the caller's", "/about/", "fr") and get_urlconf() is None
    assert (seen[1].method, seen[1].path, seen[1].COOKIES) == ("GET", "/sitemap.xml", {})


def test_a_single_site_gets_a_request_too(settings):
    settings.PHIL_SITEMAP_SITES, settings.PHIL_SITEMAP_BASE_URL = None, A
    assert as_site(site_at(A), tenant) == "a.example"
    del settings.ROOT_URLCONF
    assert as_site(site_at(A), tenant) is None


def test_calls_nest_and_pinning_keeps_the_urlconf():
    def work():
        with site_at(B).pinned():
            pinned = reverse("about")
        return pinned, as_site(site_at(B), surroundings), len(seen), as_site(site_at(A), tenant)

    assert as_site(site_at(B), work) == ("/b/about/", ("b.example", "/b/about/", "en"), 1, A[8:])


def test_a_forked_process_makes_its_own_request(monkeypatch):
    def work():
        monkeypatch.setattr(os, "getpid", lambda: -1)
        as_site(site_at(A), tenant)
        monkeypatch.undo()

    as_site(site_at(A), work)
    assert len(seen) == 2


def test_the_index_is_where_the_hosts_urlconf_puts_it():
    assert site_at(B).index_url == B + "/b/sitemap.xml"
    assert site_at(A).directory == A + "/"


@pytest.mark.parametrize("error", [Http404("x"), OperationalError(), SystemExit(3)])
def test_an_exception_reaches_the_caller_and_not_the_middleware(error, caplog):
    def work():
        raise error

    with pytest.raises(type(error)) as caught:
        as_site(site_at(A), work)
    assert caught.value is error and not caplog.records


@pytest.mark.django_db(transaction=True)
def test_atomic_requests_do_not_apply(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    assert as_site(site_at(A), transaction.get_autocommit)


def test_from_inside_a_view():
    expected = b"('b.example', '/b/about/') testserver /about/"
    assert get("/of-b/").content == expected
    assert async_to_sync(AsyncClient().get)("/of-b/").content == expected


@pytest.mark.parametrize("base_url", [A, "http://c.example:8000/shop"])
def test_djangos_own_middleware_lets_it_through(settings, base_url):
    settings.ALLOWED_HOSTS = []
    settings.SECURE_SSL_REDIRECT = True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    settings.MIDDLEWARE += [
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.locale.LocaleMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    assert as_site(site_at(base_url), tenant) == base_url.split("/")[2]
    assert seen[0].user.is_anonymous


def test_cache_middleware_neither_answers_nor_keeps_the_answer(settings):
    settings.CACHES = {"default": {**settings.CACHES["default"], "LOCATION": __name__}}
    settings.MIDDLEWARE += ["django.middleware.cache.CacheMiddleware"]
    settings.PHIL_SITEMAP_SITES = ["http://a.example"]
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = ["/other.xml"]
    for _ in range(2):
        assert as_site(site_at("http://a.example"), tenant) == "a.example"
        assert b"/other.xml" in get("/sitemap.xml", host="a.example").content


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (HttpResponse(), r"answered 200\."),
        (HttpResponseRedirect("/login?next=/"), r"answered 302 /login\."),
        (Http404(), r"answered 404\."),
        (KeyError("why?"), r"raised KeyError\('why\?'\)"),
    ],
)
def test_middleware_that_answers_names_the_setting_that_replaces_it(settings, answer, said):
    settings.MIDDLEWARE = [f"{__name__}.refusing"]
    refusing.answer = answer
    with pytest.raises(ImproperlyConfigured, match=f"{said}.*PHIL_SITEMAP_SITE_CONTEXT"):
        as_site(site_at(A), tenant)
    assert site_at(A).index_url == A + "/sitemap.xml"
    settings.PHIL_SITEMAP_SITE_CONTEXT = f"{__name__}.context"
    assert as_site(site_at(A + "/"), surroundings) == (A, "/b/about/", "en")
    assert tenant() == "the caller's"


@pytest.mark.parametrize("answer", [HttpResponse(status=401), Http404(), KeyError("why?")])
@pytest.mark.parametrize("base_url", [BASE, None])
def test_a_single_site_does_without_middleware_that_turns_it_away(
    settings, caplog, answer, base_url
):
    settings.PHIL_SITEMAP_SITES, settings.PHIL_SITEMAP_BASE_URL = None, base_url
    settings.MIDDLEWARE = [f"{__name__}.refusing"]
    refusing.answer = answer
    plain("pages", ["/a"])
    served = get("/sitemap-pages.xml", host="example.com", authorization="Basic dummy")
    assert [loc[-2:] for loc in locs(served.content)] == ["/a"]
    if base_url:
        assert build_sitemaps().pages == 1
    assert not [record for record in caplog.records if record.name == "django.request"]


def test_middleware_may_ask_for_the_sites_pages(settings):
    settings.MIDDLEWARE = [f"{__name__}.listing"]
    plain("pages", ["/a"])
    assert get("/about/")["X-Pages"] == "1"


def test_async_middleware_always_runs_on_one_event_loop(settings):
    settings.MIDDLEWARE = [f"{__name__}.asynchronous"]
    plain("pages", ["/a"])
    assert build_sitemaps().pages == 2
    assert len(loops) > 1 and len(set(loops)) == 1


def test_a_database_that_is_down_in_the_middleware_is_reported_as_that(settings):
    settings.MIDDLEWARE = [f"{__name__}.refusing"]
    refusing.answer = OperationalError("down")
    with pytest.raises(OperationalError):
        as_site(site_at(A), tenant)


def test_a_site_context_is_used_for_a_single_site_too(settings):
    settings.PHIL_SITEMAP_SITES, settings.PHIL_SITEMAP_BASE_URL = None, BASE
    settings.PHIL_SITEMAP_SITE_CONTEXT = f"{__name__}.context"
    assert as_site(site_at(BASE), tenant) == BASE


def test_live_built_and_listed_pages_are_the_sites_own():
    def provide(self, container, section):
        container.add(self.url(reverse("about") + tenant()))

    def served():
        [file] = locs(get("/b/sitemap.xml", host="b.example").content)
        return locs(get(file.removeprefix(B), host="b.example").content)

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    expected = [B + "/b/about/b.example"]
    assert [url.loc for url in list_urls(base_url=B)] == expected == served()
    state.tenant = "the caller's"
    build_sitemaps()
    seen.clear()
    assert served() == expected and len(seen) == 2  # The crawler's own two requests.


def test_system_checks_make_no_request(settings):
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = ["/b/other.xml"]
    command("--tag", "sitemaps", name="check")
    assert not seen


def pages_of_the_tenant():
    def provide(self, container, section):
        container.add(self.url(reverse("about") + tenant()))

    provider(UrlProvider, "Pages", section="pages", provide=provide)


@pytest.mark.parametrize("name", ["TENANT_MODEL", "ROOT_HOSTCONF"])
def test_one_base_url_among_hosts_that_differ_has_its_own_pages(settings, name):
    setattr(settings, name, __name__)
    settings.PHIL_SITEMAP_SITES, settings.PHIL_SITEMAP_BASE_URL = None, A
    pages_of_the_tenant()
    expected = [A + "/about/a.example"]
    assert [url.loc for url in list_urls()] == expected
    for _ in ("live", "built"):
        assert locs(get("/sitemap-pages.xml", host="a.example").content) == expected
        assert locs(get("/b/sitemap-pages.xml", host="b.example").content) == expected
        build_sitemaps()
    seen.clear()
    get("/sitemap.xml", host="a.example")
    assert len(seen) == 1  # The crawler's own request.


@pytest.mark.parametrize("name", ["TENANT_MODEL", "ROOT_HOSTCONF"])
def test_the_row_of_site_id_does_not_name_other_hosts_that_differ(settings, name):
    setattr(settings, name, __name__)
    settings.PHIL_SITEMAP_SITES, settings.SITE_ID = None, 1
    Site(pk=1, domain="a.example", name="A").save()
    pages_of_the_tenant()
    for _ in ("live", "built"):
        served = get("/sitemap-pages.xml", host="a.example").content
        assert locs(served) == [A + "/about/a.example"]
        served = get("/b/sitemap-pages.xml", host="b.example").content
        assert locs(served) == ["http://b.example/b/about/b.example"]
        build_sitemaps()


@pytest.mark.parametrize("name", ["PUBLIC_SCHEMA_URLCONF", "ROOT_HOSTCONF"])
def test_checks_do_not_judge_a_host_by_the_root_urlconf(settings, name):
    class Bare:
        urlpatterns = ()

    settings.ROOT_URLCONF = Bare
    model(url_name="about", url_fields=())
    assert {each.id[-4:] for each in run_checks(tags=["sitemaps"])} == {"W002", "E106"}
    setattr(settings, name, __name__)
    assert run_checks(tags=["sitemaps"]) == []
