"""No provider sees its caller's user, request, thread-locals or context variables."""

import threading
from contextvars import ContextVar

import crum
import pytest
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.urls import include, path

from django_phil_sitemap import build_sitemaps, list_urls, refresh_sitemaps

from ..helpers import articles, model, pages, paths, slugs
from ..testapp.models import Article
from ..urls import page

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.urls(__name__)]
local = threading.local()
variable = ContextVar("user", default=None)
CURRENT_USER = {
    "crum": crum.get_current_user,
    "thread-local": lambda: getattr(local, "user", None),
    "context variable": variable.get,
}


def remember_the_user(get_response):
    def middleware(request):
        local.user, token = request.user, variable.set(request.user)
        try:
            return get_response(request)
        finally:
            del local.user
            variable.reset(token)

    return middleware


def only_for_staff(get_response):
    def middleware(request):
        return get_response(request) if request.user.is_staff else HttpResponse(status=403)

    return middleware


def base_urls():
    return ["https://example.com" if crum.get_current_user() is None else "https://mine.example"]


def build(request):
    build_sitemaps()
    return HttpResponse()


def refresh(request):
    Article.objects.filter(pk=1).update(slug="a3")
    refresh_sitemaps(Article, 1)
    return HttpResponse()


urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("s/<slug:slug>/", page, name="by-slug"),
    path("build/", build),
    path("refresh/", refresh),
    path("list/", lambda request: HttpResponse(len(list_urls()))),
]


@pytest.fixture(params=CURRENT_USER)
def staff(request, settings, client):
    """The client of a member of staff, for whom the provider would list a second row."""
    settings.MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "crum.CurrentRequestUserMiddleware",
        f"{__name__}.remember_the_user",
    ]

    def get_queryset(self):
        user = CURRENT_USER[request.param]()
        return Article.objects.all() if user and user.is_staff else Article.objects.filter(pk=1)

    articles(2)
    model(queryset=None, get_queryset=get_queryset)
    client.force_login(User.objects.create(username="editor", is_staff=True))
    return client


@pytest.mark.parametrize("more", [[], [f"{__name__}.only_for_staff"]])
def test_a_live_file_and_a_list(staff, settings, more):
    settings.MIDDLEWARE += more
    assert paths(staff.get("/sitemap-articles.xml").content) == slugs(1)
    assert staff.get("/list/").content == b"1"


def test_a_build_and_a_refresh(staff):
    staff.get("/build/")
    assert pages() == slugs(1)
    staff.get("/refresh/")
    assert pages() == slugs(3)


def test_the_list_of_sites(staff, settings):
    settings.PHIL_SITEMAP_SITES = f"{__name__}.base_urls"
    response = staff.get("/sitemap-articles.xml", headers={"host": "example.com"})
    assert paths(response.content) == slugs(1)


def test_a_provider_finds_an_anonymous_request_where_it_expects_one(staff):
    users = []
    model(get_lastmod=lambda self, obj: users.append(crum.get_current_request().user))
    staff.get("/build/")
    assert users and all(user.is_anonymous for user in users)


@pytest.mark.slow
def test_a_queryset_in_a_urlconf_keeps_nothing_of_the_first_visitor(project):
    project.fill(2)
    project.write("sitemaps.py", "")
    project.write(
        "urls.py",
        """
        import crum
        from django.contrib.sitemaps import GenericSitemap
        from django_phil_sitemap import register_contrib_sitemaps
        from tests.testapp.models import Article
        from tests.urls import urlpatterns

        rows = Article.objects.all() if crum.get_current_request() else Article.objects.filter(pk=1)
        register_contrib_sitemaps({"articles": GenericSitemap({"queryset": rows})})
        """,
    )
    project.configure(MIDDLEWARE=["crum.CurrentRequestUserMiddleware"])
    code = """
        from django.test import Client
        print(Client(headers={"host": "example.com"}).get("/sitemap-articles.txt").text)
    """
    assert project.python(code).stdout.split() == ["https://example.com/s/a1/"]
