import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.models import User
from django.contrib.flatpages.models import FlatPage
from django.contrib.flatpages.sitemaps import FlatPageSitemap
from django.contrib.sitemaps import Sitemap
from django.contrib.sites.models import Site
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpResponse
from django.test import Client
from django.urls import get_script_prefix, include, path, reverse, reverse_lazy
from django.utils import timezone, translation

from django_phil_sitemap import (
    BuildError,
    UrlProvider,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
)
from django_phil_sitemap.sites.resolver import site_for
from django_phil_sitemap.sites.site import in_language

from ..helpers import BASE, command, crawl, get, locs, plain, provider, published
from ..urls import page

pytestmark = pytest.mark.django_db
urlpatterns = [path("docs/", include("django_phil_sitemap.urls"))]


def tenants():
    return list(Site.objects.exclude(pk=1).values_list("name", flat=True))


@pytest.fixture
def no_base(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    plain("pages", ["/a"])


def listed(**headers):
    return locs(get("/sitemap-pages.xml", **headers).content)


@pytest.mark.parametrize("base", ["https://example.com/", " HTTPS://Example.COM:443 ", BASE + "//"])
def test_the_base_url_as_people_type_it_wins_over_the_host(settings, base):
    plain("pages", ["/a"])
    expected = crawl()
    build_sitemaps()
    settings.PHIL_SITEMAP_BASE_URL = base
    settings.ALLOWED_HOSTS = []
    assert crawl(host="app.internal:3000") == expected
    assert build_sitemaps().changed == 0


def test_a_wrong_base_url_names_the_setting(settings):
    settings.PHIL_SITEMAP_BASE_URL = "www.example.com"
    with pytest.raises(ImproperlyConfigured, match=r"PHIL_SITEMAP_BASE_URL.*https://"):
        get("/sitemap.xml")


def test_tests_and_runserver_get_localhost(settings, no_base, caplog):
    assert listed() == ["http://localhost/a"]
    get("/sitemap.xml", 404, host="127.0.0.1:8000")
    assert "not an IP address. Set PHIL_SITEMAP_BASE_URL" in caplog.text
    settings.DEBUG = True
    for host in ("127.0.0.1:8000", "[::1]:8000", "localhost:8000", "0.0.0.0:8000"):
        assert listed(host=host) == ["http://localhost:8000/a"]


def test_the_sites_framework_then_the_request(settings, no_base):
    settings.SITE_ID = 1
    assert listed(host="Asked.example") == ["http://asked.example/a"]
    with pytest.raises(BuildError, match="Set PHIL_SITEMAP_BASE_URL"):
        build_sitemaps()
    Site(pk=1, domain="row.example", name="Ours").save()
    assert listed(host="asked.example") == ["https://row.example/a"]
    assert build_sitemaps().sites[0].base_url == "https://row.example"


def test_a_host_that_cannot_be_a_sites_is_404(settings, no_base):
    get("/sitemap.xml", 404, host="intranet")
    settings.ALLOWED_HOSTS = ["example.com"]
    get("/sitemap.xml", 404, host="other.example")
    with pytest.raises(BuildError, match="Set PHIL_SITEMAP_BASE_URL"):
        build_sitemaps()


def test_the_command_says_when_the_views_will_not_serve_a_build(settings):
    plain("pages", ["/a"])
    assert "will not serve" not in command("--base-url", BASE + "/")
    assert "the site's address is https://example.com" in command("--base-url", "https://b.example")
    del settings.PHIL_SITEMAP_BASE_URL
    settings.ALLOWED_HOSTS = ["example.com"]
    assert "not in ALLOWED_HOSTS" in command("--base-url", "https://b.example")
    assert "will not serve" not in command("--base-url", "http://localhost:8000")
    settings.PHIL_SITEMAP_SITES = [BASE]
    assert "not in PHIL_SITEMAP_SITES" in command("--base-url", "https://b.example")


@pytest.mark.parametrize(
    "changes", [{"PHIL_SITEMAP_BASE_URL": BASE + "/shop/"}, {"FORCE_SCRIPT_NAME": "/shop"}]
)
def test_a_site_under_a_path(settings, changes):
    for name, value in changes.items():
        setattr(settings, name, value)
    plain("pages", [reverse_lazy("article", args=[1]), "b"])
    assert locs(get("/sitemap.xml").content) == [BASE + "/shop/sitemap-pages.xml"]
    assert listed() == [BASE + "/shop/a/1/", BASE + "/shop/b"]
    build_sitemaps()
    assert get_script_prefix() == "/"


@pytest.mark.urls(__name__)
def test_pages_must_lie_under_the_indexs_directory():
    locations = ["/docs/a"]
    plain("pages", locations)
    assert locs(get("/docs/sitemap.xml").content) == [BASE + "/docs/sitemap-pages.xml"]
    locations.append("/docs-2/a")
    with pytest.raises(BuildError, match=r"must lie under https://example\.com/docs/"):
        build_sitemaps(strict=True)


def test_output_never_depends_on_who_asked(settings):
    settings.MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.locale.LocaleMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ]

    def provide(self, container, section):
        container.add(self.url(reverse("about") + timezone.get_current_timezone_name()))
        translation.activate("de")

    provider(UrlProvider, "A", section="pages", provide=provide)
    plain("pages", [reverse_lazy("about")], name="B")
    expected = crawl(accept_language="en")
    assert locs(expected["pages"]) == [BASE + "/en/a/Europe/Paris", BASE + "/en/a/"]
    assert crawl(accept_language="fr") == expected
    admin = Client()
    admin.force_login(User.objects.create_superuser("admin"))
    response = admin.get("/sitemap-pages.xml")
    assert response.content == expected["pages"] and "Cookie" not in response["Vary"]
    with translation.override("fr"), timezone.override("Asia/Tokyo"):
        build_sitemaps()
        assert translation.get_language() == "fr"
    assert crawl() == expected


@pytest.mark.parametrize(
    ("language_code", "prefixed", "english"),
    [
        ("en-us", [False], "/about/"),
        ("en", [False], "/about/"),
        ("en-us", [True], "/en/about/"),
        ("en-US", [False], "/en/about/"),
        ("en-us", [False, True], "/en/about/"),
    ],
)
def test_a_language_reverses_to_the_address_that_answers(
    settings, language_code, prefixed, english
):
    class Urls:
        urlpatterns = [path("", include("django_phil_sitemap.urls"))]
        for flag in prefixed:
            about = path("about/", page, name="about")
            urlpatterns += i18n_patterns(about, prefix_default_language=flag)

    settings.LANGUAGE_CODE, settings.ROOT_URLCONF = language_code, Urls
    settings.MIDDLEWARE = ["django.middleware.locale.LocaleMiddleware"]
    plain("pages", [reverse_lazy("about")])
    assert listed() == [BASE + english]
    for code, address in {"en": english, "en-us": english, "fr-ca": "/fr/about/"}.items():
        with in_language(code):
            assert reverse("about") == address
            get(address)


@pytest.fixture
def two_sites(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    settings.PHIL_SITEMAP_SITES = ["https://a.example/", "https://Bücher.example"]
    broken = set()

    def provide(self, container, section):
        assert self.domain not in broken
        for number in range(1_000):
            container.add(self.url(f"/{self.domain}/{number}"))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    return broken


def test_each_host_gets_its_own_site(two_sites):
    for _ in ("live", "built"):
        for host in ("a.example", "xn--bcher-kva.example"):
            assert listed(host=host.upper() + ":443")[0] == f"https://{host}/{host}/0"
        get("/sitemap.xml", 404, host="c.example")
        assert len(build_sitemaps().sites) == 2


def test_a_section_need_only_be_one_sites(two_sites):
    news = ["/1"]
    plain("news", news, sites=["Bücher.example"])
    build_sitemaps()
    news.append("/2")
    report = build_sitemaps(sections=["news"])
    assert [site.changed for site in report.sites] == [False, True]
    with pytest.raises(BuildError, match=r"section 'new'\. The sections are: news, pages\."):
        build_sitemaps(sections=["new"])
    with pytest.raises(BuildError, match="No provider has a section 'news'"):
        build_sitemaps(sections=["news"], base_url="https://a.example")


def test_one_sites_failure_does_not_stop_the_others(settings, two_sites):
    settings.PHIL_SITEMAP_SITES = ["not a url", *settings.PHIL_SITEMAP_SITES]
    two_sites.add("a.example")
    with pytest.raises(BuildError, match=r"https://a\.example: site\.Pages failed") as caught:
        build_sitemaps()
    assert [site.published for site in caught.value.report.sites] == [False, False, True]
    assert listed(host="xn--bcher-kva.example")


def test_base_url_builds_one_site_and_export_has_a_folder_for_each(two_sites, tmp_path):
    command("--base-url", "https://a.example", "--export", tmp_path / "out")
    assert published("https://a.example").exists
    assert not published("https://bücher.example").exists
    assert (tmp_path / "out/a.example/sitemap.xml").exists()


def test_sites_on_one_host_differ_by_port(settings, no_base):
    settings.PHIL_SITEMAP_SITES = ["https://a.example:8443", "https://a.example"]
    assert listed(host="a.example") == ["https://a.example/a"]
    assert listed(host="a.example:8443") == ["https://a.example:8443/a"]


def test_sites_from_a_callable(settings, no_base, django_assert_num_queries):
    settings.PHIL_SITEMAP_SITES = f"{__name__}.tenants"
    with pytest.raises(BuildError, match="returned no base URL"):
        build_sitemaps()
    Site.objects.create(pk=2, domain="t", name="https://tenant.example")
    build_sitemaps()
    with django_assert_num_queries(0):
        assert listed(host="tenant.example") == ["https://tenant.example/a"]


def test_a_port_that_only_the_client_names_makes_no_new_site(settings, no_base, rf):
    build_sitemaps(base_url="http://example.com")
    plain("later", ["/b"])
    built = crawl(host="example.com")
    assert "later" not in built and crawl(host="example.com:1234") == built
    asked = (rf.get("/", headers={"host": f"b.example:{port}"}) for port in range(1, 50))
    assert {site_for(request).base_url for request in asked} == {"http://b.example"}
    direct = Client().get("/sitemap.xml", headers={"host": "example.com:81"}, SERVER_PORT="81")
    assert direct.content == built["index"]
    settings.PHIL_SITEMAP_SITES = [BASE]
    assert crawl(host="example.com:1234") == crawl(host="example.com")


def test_the_servers_own_port_is_kept_unless_the_host_is_built_without_it(settings, no_base, rf):
    direct = rf.get("/", headers={"host": "example.com:8000"}, SERVER_PORT="8000")
    assert site_for(direct).base_url == "http://example.com:8000"
    assert site_for(direct, lambda site: site.base_url == BASE).base_url == BASE
    settings.USE_X_FORWARDED_PORT = True
    proxied = rf.get("/", headers={"host": "example.com:81", "x-forwarded-port": "81"})
    assert site_for(proxied).base_url == "http://example.com:81"


async def theirs(request, name):
    return HttpResponse(f"their {name}")


class WithTheirSitemaps:
    urlpatterns = [
        path("", include("django_phil_sitemap.urls")),
        path("sitemap-<name>", theirs),
    ]


@pytest.mark.parametrize(
    ("extra", "hosts"),
    [
        ("/blog/sitemap-pages.xml", []),
        ("/sitemap-pages.rss", []),
        ("/old.xml?from=/sitemap-pages.xml", []),
        ("https://b.example/sitemap-pages.xml", ["b.example"]),
        ("sitemap-pages.xml?p=2", ["example.com", "b.example"]),
    ],
)
def test_an_extra_sitemap_takes_only_its_own_address(settings, no_base, extra, hosts):
    settings.ROOT_URLCONF = WithTheirSitemaps
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    settings.PHIL_SITEMAP_EXTRA_SITEMAPS = [extra]
    for host in ("example.com", "b.example"):
        if host in hosts:
            assert get("/sitemap-pages.xml", host=host).content == b"their pages.xml"
        else:
            assert listed(host=host) == [f"https://{host}/a"]


SITES = [BASE, BASE + "/shop", BASE + ":8443", "https://bücher.example"]


@pytest.mark.parametrize(
    ("sites", "expected"),
    [
        (None, [0, 1, 2, 3]),
        ([], []),
        ([" Example.COM. "], [0, 1, 2]),
        (["example.com/"], [0, 1, 2]),
        ("Bücher.example", [3]),
        (("xn--bcher-kva.example", "HTTPS://example.com:443/"), [0, 3]),
        ({"example.com:8443", "example.com/shop/"}, [1, 2]),
        (["http://example.com", "www.example.com"], [0]),
    ],
)
def test_sites_limits_a_provider_or_a_mapping(settings, sites, expected):
    class Static(Sitemap):
        def items(self):
            return [get_script_prefix() + "contrib"]

        def location(self, item):
            return item

    settings.PHIL_SITEMAP_SITES = SITES
    plain("pages", ["plain"], sites=sites)
    register_contrib_sitemaps({"static": Static}, sites=sites)
    for number, url in enumerate(SITES):
        names = sorted(each.loc.rpartition("/")[2] for each in list_urls(base_url=url))
        assert names == (["contrib", "plain"] if number in expected else [])
    assert "phil_sitemap.E111" not in {each.id for each in run_checks(tags=["sitemaps"])}


@pytest.mark.parametrize("sites", [5, [1], ["docs"], ["*.example.com"], [""], iter([BASE])])
def test_wrong_sites_name_the_provider(sites):
    plain("pages", ["/a"], sites=sites)
    [problem] = run_checks(tags=["sitemaps"])
    assert problem.id == "phil_sitemap.E111" and "site.pages" in problem.msg
    with pytest.raises(BuildError, match=r"site\.pages is wrong"):
        build_sitemaps()


class OldStyle(FlatPageSitemap):
    def __init__(self, hidden="/hidden/"):
        super(self.__class__, self).__init__()
        self.hidden = hidden

    def items(self):
        assert self.__class__ is type(self)
        return super(self.__class__, self).items().exclude(url=self.hidden)

    def location(self, item):
        return super(self.__class__, self).location(item) + "?own"


class NewStyle(FlatPageSitemap):
    def items(self):
        return super().items().exclude(url="/hidden/")


class Derived(NewStyle):
    def location(self, item):
        return super().location(item) + "?own"


@pytest.mark.parametrize("entry", [OldStyle, OldStyle(), Derived, Derived()])
def test_a_stock_class_is_told_its_site_and_the_users_class_does_not_notice(settings, entry):
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    b = Site.objects.create(pk=2, domain="b.example")
    for url, row in {"/a/": 1, "/b/": b, "/hidden/": b}.items():
        FlatPage.objects.create(url=url).sites.add(row)
    before = type(entry)
    register_contrib_sitemaps({"flat": entry})
    assert [url.loc for url in list_urls(base_url="https://b.example")] == [
        "https://b.example/b/?own"
    ]
    assert type(entry) is before
