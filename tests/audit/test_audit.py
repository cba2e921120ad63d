import io
import sys
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine
from django.conf.urls.i18n import i18n_patterns
from django.core.management import CommandError, call_command
from django.http import HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.urls import include, path, re_path

from django_phil_sitemap import News, UrlProvider, build_sitemaps

from ..helpers import BASE, articles, command, model, numbered, plain, provider
from ..project import PEAK
from ..testapp.models import Article
from .helpers import audit, lose_file_of

ROBOTS = f"User-agent: *\nDisallow:\nSitemap: {BASE}/sitemap.xml\n"
answers, fetched = {}, []


def anything(request, **parameters):
    fetched.append(request.path)
    assert request.is_secure() and not request.COOKIES
    response = answers.get(request.path, lambda: HttpResponse("<p>Fine"))()
    response.set_cookie("seen", "1")
    return response


urlpatterns = [path("", include("django_phil_sitemap.urls")), re_path("^(?P<rest>.*)", anything)]
pytestmark = pytest.mark.urls(__name__)


@pytest.fixture(autouse=True)
def site():
    answers.clear()
    fetched.clear()
    robots(ROBOTS)


def robots(text, status=200):
    answers["/robots.txt"] = lambda: HttpResponse(text, status=status)


def listing(pages, name="pages", **members):
    def provide(self, container, section):
        for location, fields in pages.items():
            container.add(self.url(location, **fields))

    provider(UrlProvider, name, section=name, provide=provide, **members)


def test_a_sound_site_is_clean_live_and_built():
    group = {"en": "/en", "fr": "/fr", "de": "https://other.example/de", "x-default": "/"}
    listing({"/en": {"alternates": group}, "/fr": {"alternates": group, "lastmod": date.today()}})
    plain("empty", [])
    assert audit() == {}
    build_sitemaps()
    summary = "Pages: 2. Files: 1. Fetched: 2. Errors: 0. Warnings: 0.\n"
    assert command(name="audit_sitemaps") == summary


def test_findings_are_grouped_with_a_count_examples_and_advice():
    plain("a", numbered(8))
    plain("b", numbered(8))
    with pytest.raises(CommandError, match="found errors"):
        call_command("audit_sitemaps", stdout=(out := io.StringIO()))
    lines = out.getvalue().splitlines()
    assert lines[0] == "ERROR duplicate: Pages are in more than one file (8)"
    assert lines[1] == f"    {BASE}/p/0 (in a and b)"
    assert lines[6:8] == ["    and 3 more", "  List each page in one provider only."]


def test_a_news_entry_beside_its_pages_own_is_no_duplicate():
    news = News(publication_name="P", language="en", publication_date=datetime.now(UTC), title="T")
    plain("articles", ["/a"])
    listing({"/a": {"news": news}}, "news")
    assert audit() == {}


def test_hreflang():
    listing(
        {
            "/a": {"alternates": {"fr": "/b"}},
            "/b": {"alternates": {"fr": "/b", "en": "/a"}},
            "/c": {"alternates": {"en": "/c", "es-419": "/d", "ast": "/unlisted"}},
            "/d": {},
        }
    )
    assert audit() == {
        "hreflang-self": ["/a"],
        "hreflang-return": ["/d does not list /c", "/unlisted does not list /c"],
        "hreflang-ignored": ["es-419 (on /c)", "ast (on /c)"],
    }


@pytest.mark.django_db
def test_return_links_are_followed_across_the_projects_sites(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    settings.PHIL_SITEMAP_SITES = [BASE, "https://fr.example"]
    robots(ROBOTS + "sitemap: https://FR.example/sitemap.xml")
    group = {"en": BASE + "/", "fr": "https://fr.example/"}

    def provide(self, container, section):
        container.add(self.url("/", alternates=group if self.domain == "example.com" else ()))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    assert audit() == {"hreflang-return": ["https://fr.example/ does not list /"]}


def test_a_date_in_the_future():
    listing({"/a": {"lastmod": date(2999, 1, 1)}, "/b": {"lastmod": datetime.now(UTC)}, "/c": {}})
    assert audit() == {"future-lastmod": ["/a (2999-01-01)"]}


def test_robots_rules_follow_rfc_9309(monkeypatch):
    plain("pages", ["/a.pdf", "/a.pdf?x", "/private/a", "/private/open"])
    robots(ROBOTS + "Disallow: /*.pdf$\nDisallow: /private\nAllow: /private/open")
    assert audit() == {"robots-forbidden": ["/a.pdf", "/private/a"]}
    monkeypatch.setitem(sys.modules, "protego", None)
    assert list(audit()) == ["robots-unchecked"]


def test_a_robots_txt_that_forbids_the_sitemap_itself():
    plain("pages", numbered(2), per_file=1)
    robots(ROBOTS + "Disallow: /*.xml$")
    files = ["/sitemap.xml", "/sitemap-pages_0.xml", "/sitemap-pages_1.xml"]
    assert audit() == {"robots-sitemap": files}
    robots(ROBOTS + "Disallow: /*.xml$\nAllow: /sitemap*.xml$")
    assert audit() == {}


def test_missing_tries_each_pattern_without_parameters(settings):
    class Urls:
        urlpatterns = [
            path("listed/", anything),
            path("é 5%/", include([path("", anything), path("<int:pk>/", anything)])),
            re_path(r"^old\.html/?$", anything),
            re_path(r"^(?:this|that)$", anything),
            path("admin/", include(([path("", anything)], "admin"))),
            *i18n_patterns(path("about/", anything)),
            *urlpatterns,
        ]

    settings.ROOT_URLCONF = Urls
    plain("pages", ["/listed/", "/en/about/"])
    assert audit() == {} and fetched.count("/old.html") == 0
    missing = ["/%C3%A9%205%25/", "/old.html", "/fr/about/", "/de/about/"]
    assert audit("--missing") == {"missing-page": missing}


def links(*hrefs):
    plain("pages", ["/dir/start", "/é"])
    answers["/dir/start"] = lambda: HttpResponse("".join(f"<a href={each}>" for each in hrefs))


@pytest.mark.parametrize(
    ("response", "is_missing"),
    [
        (lambda: HttpResponse("<link rel=canonical href=/dir/x>"), True),
        (lambda: StreamingHttpResponse(["<p>", "Fine"]), True),
        (lambda: HttpResponse("<link rel=canonical href=/dir/start>"), False),
        (lambda: HttpResponse("<meta name=robots content=noindex>"), False),
        (lambda: HttpResponse(status=403), False),
        (lambda: 1 / 0, False),
        (lambda: HttpResponseRedirect("/dir/x"), False),
        (lambda: HttpResponseRedirect("/login?next=/dir/x"), False),
        (lambda: StreamingHttpResponse(iter(lambda: 1 / 0, 0), "text/event-stream"), False),
    ],
)
def test_missing_wants_indexable_self_canonical_html(response, is_missing):
    links("x")
    answers["/dir/x"] = response
    assert audit("--missing") == ({"missing-page": ["/dir/x"]} if is_missing else {})


def test_missing_follows_the_sites_own_links_once():
    links(
        "/new#a", f"{BASE}/new", "/%c3%a9", "#top", "/moved", "?sort=up", "/item?id=1", "/private",
        "/shy rel=nofollow", "https://other.example/x", "mailto:a@example.com", "http://[",
        "/old/sitemap.xml?p=2", "/orders.CSV",
    )  # fmt: skip
    answers["/moved"] = lambda: HttpResponseRedirect("/target")
    answers["/item"] = lambda: HttpResponse("<link rel=canonical href='?id=1'>")
    robots(ROBOTS + "Disallow: /private")
    assert audit("--missing") == {"missing-page": ["/new", "/item?id=1", "/target"]}
    assert fetched[3:] == ["/new", "/moved", "/dir/start", "/item", "/target"]


def test_missing_says_what_it_did_not_fetch(monkeypatch):
    links("/a", "/b", "/c")
    found = audit("--missing", "--missing-limit=2")
    assert found == {"missing-page": ["/a", "/b"], "missing-unchecked": ["/c"]}
    assert "/c" not in fetched
    monkeypatch.setitem(sys.modules, "protego", None)
    for text, status in [(ROBOTS + "Disallow: /c", 200), ("", 503)]:
        robots(text, status)
        assert audit("--missing")["missing-unchecked"] == ["/a", "/b", "/c"]
    assert "/c" not in fetched


def test_a_missing_failing_or_moved_robots_txt():
    plain("pages", ["/a"])
    robots("Sitemap: https://nonsense")
    assert audit() == {"robots-line": ["Sitemap: /sitemap.xml"]}
    robots("", status=503)
    assert list(audit()) == ["robots-error", "robots-line"]
    answers["/robots.txt"] = lambda: HttpResponseRedirect("/moved.txt")
    answers["/moved.txt"] = lambda: HttpResponse(ROBOTS)
    assert audit() == {}


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (lambda: HttpResponse(status=404), "status"),
        (lambda: 1 / 0, "status"),
        (lambda: HttpResponseRedirect("/b"), "redirect"),
        (lambda: HttpResponse("<META NAME=Robots content='follow, NOINDEX'>"), "noindex"),
        (lambda: HttpResponse(headers={"X-Robots-Tag": "googlebot: none"}), "noindex"),
        (lambda: HttpResponse(headers={"X-Robots-Tag": "otherbot: noindex"}), None),
        (lambda: HttpResponse("<meta name=robots content='max-image-preview: none'>"), None),
        (lambda: HttpResponse("<link rel=canonical href='/b'>"), "canonical"),
        (lambda: HttpResponse(headers={"Link": '</b>; rel="canonical"'}), "canonical"),
        (lambda: HttpResponse("<base href=/><link rel=canonical href='é#top'>"), None),
        (lambda: HttpResponse("<link rel=canonical href='/b'>", "text/plain"), None),
    ],
)
def test_fetched_pages(response, code):
    plain("pages", ["/é", "/fine"])
    answers["/é"] = response
    assert list(audit()) == ([code] if code else [])


def test_a_view_that_raises_is_reported_with_the_kind_of_error_and_not_logged(caplog):
    plain("pages", ["/a"])
    answers["/a"] = lambda: 1 / 0
    assert audit() == {"status": ["/a (500, ZeroDivisionError)"]}
    assert not caplog.records


def test_a_page_cannot_steer_the_terminal():
    plain("pages", ["/a"])
    answers["/a"] = lambda: HttpResponse("<link rel=canonical href='x:\x1b[2J'>")
    assert audit() == {"canonical": ["/a (names x:\\x1b[2J)"]}


def test_the_sample_is_taken_from_all_over_each_section():
    plain("a", numbered(300, "a"), per_file=100)
    plain("b", numbered(3, "b"))
    for args, count in [([], 28), (["--sample=2"], 4), (["--sample=0"], 0), (["--all"], 303)]:
        fetched.clear()
        assert audit(*args) == {}
        assert len(fetched) == count + 1
        assert args or {int(each[3:]) // 100 for each in fetched[1:26]} == {0, 1, 2}
    with pytest.raises(CommandError, match="0 or more"):
        command("--sample=-1", name="audit_sitemaps")


def test_the_host_need_not_be_allowed_where_the_audit_runs(settings):
    settings.MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
    settings.ALLOWED_HOSTS = ["other.example"]
    plain("pages", ["/a"])
    assert audit() == {} and "/a" in fetched


def test_an_old_build_and_one_that_lacks_sections():
    plain("a", ["/a"])
    with time_machine.travel(datetime.now(UTC) - timedelta(days=8)):
        build_sitemaps()
    assert list(audit()) == ["old-build"]
    plain("b", ["/b"])
    provider(
        UrlProvider, "C", provide=lambda self, container, _: container.add(self.url("/c"), "c")
    )
    assert audit("--max-age=9") == {"missing-section": ["b", "c"]}


def test_damage(tmp_path):
    plain("a", ["/a"])
    build_sitemaps()
    lose_file_of("/a", tmp_path)
    assert list(audit("--missing")) == ["damaged"]
    build_sitemaps()
    assert audit() == {}


def test_a_provider_that_fails():
    plain("a", None)
    assert list(audit()) == ["unreadable"]
    with pytest.raises(CommandError, match="Invalid address 'nope'"):
        command("--base-url=nope", name="audit_sitemaps")


def test_the_live_sections_of_a_build_are_read_as_they_are_listed():
    plain("empty", [], live=True)
    plain("split", numbered(2), live=True, per_file=1)
    build_sitemaps()
    assert command(name="audit_sitemaps").startswith("Pages: 2. Files: 2. Fetched: 2. Errors: 0.")


@pytest.mark.django_db
def test_a_live_file_that_loses_its_rows_after_it_is_listed():
    articles(3)
    model(get_location=lambda self, obj: f"/{obj.pk}", per_file=2)
    answers["/1"] = lambda: Article.objects.filter(pk=3).delete() and HttpResponse()
    assert audit("--all") == {"empty-file": ["/sitemap-articles_1.xml"]}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_a_million_pages_in_under_300_mib(project):
    project.fill(1_000_000)
    project.manage("build_sitemaps")
    code = (
        f"from django.core.management import call_command; call_command('audit_sitemaps'); {PEAK}"
    )
    *_, summary, peak = project.python(code).stdout.splitlines()
    assert summary.startswith("Pages: 1,000,000.") and float(peak) < 300
