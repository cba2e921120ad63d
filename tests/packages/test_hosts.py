import sys

import pytest

from django_phil_sitemap import ModelProvider, UrlProvider, build_sitemaps, list_urls, register
from django_phil_sitemap.sites import urlconfs

from ..helpers import articles, command, get, locs
from ..project import ARTICLES
from ..testapp.models import Article

pytestmark = pytest.mark.django_db(transaction=True)
WWW, DOCS = "https://www.example.com", "https://docs.example.com"
MIDDLEWARE = [
    "django_hosts.middleware.HostsRequestMiddleware",
    "django_hosts.middleware.HostsResponseMiddleware",
]
EXPECTED = {
    WWW + "/sitemap.xml": [WWW + "/s/a1/", WWW + "/s/a2/", WWW + "/jobs/"],
    DOCS + "/v1/sitemap.xml": [
        DOCS + "/v1/read/a1/",
        DOCS + "/v1/read/a2/",
        DOCS + "/v1/contents/",
    ],
}


class Articles(ModelProvider):
    section, queryset = "articles", Article.objects.all()
    url_name, url_fields = "by-slug", ("slug",)


class Jobs(UrlProvider):
    section, sites = "jobs", ["www.example.com"]

    def provide(self, container, section):
        container.add(self.url("/jobs/"))


@pytest.fixture(autouse=True)
def two_hosts(settings):
    settings.PHIL_SITEMAP_BASE_URL, settings.PHIL_SITEMAP_SITES = None, [DOCS, WWW]
    settings.MIDDLEWARE = MIDDLEWARE
    # Each test starts as a process that has not yet been asked for the second host.
    sys.modules.pop("tests.packages.hosts.docs.sitemaps", None)
    urlconfs._import_once.cache_clear()
    articles(2)
    register(Articles)
    register(Jobs)


def follow(address):
    _, _, host, path = address.split("/", 3)
    return locs(get(f"/{path}", host=host).content)


def crawled():
    return {index: [loc for file in follow(index) for loc in follow(file)] for index in EXPECTED}


@pytest.mark.parametrize("parallel", [1, 2])
def test_each_host_has_its_own_routes_and_registrations(parallel, django_assert_num_queries):
    assert crawled() == EXPECTED
    sites = build_sitemaps(parallel=parallel).sites
    assert {site.index_url: site.notes for site in sites} == {index: [] for index in EXPECTED}
    with django_assert_num_queries(0):
        assert crawled() == EXPECTED
    assert [[url.loc for url in list_urls(base_url=url)] for url in (WWW, DOCS)] == [
        *EXPECTED.values()
    ]
    assert DOCS + "/v1/sitemap.xml" in command("--status")


def test_with_no_list_of_sites_the_request_and_base_url_agree(settings):
    del settings.PHIL_SITEMAP_SITES
    live = get("/v1/sitemap-articles.xml", host="docs.example.com").content
    expected = [url.loc for url in list_urls(base_url="http://docs.example.com")]
    assert locs(live) == expected[:2] == [f"http://docs.example.com/v1/read/a{n}/" for n in (1, 2)]


def two_hosts_of(project):
    project.write(
        "hosts.py",
        """
        from django_hosts import host
        host_patterns = [
            host("docs", "tests.packages.hosts.docs.urls", name="docs"),
            host("www", "urls", name="www"),
        ]
        """,
    )
    project.configure(ROOT_HOSTCONF="hosts", DEFAULT_HOST="www", PARENT_HOST="example.com")
    project.configure(MIDDLEWARE=MIDDLEWARE, PHIL_SITEMAP_BASE_URL=None)
    project.configure(PHIL_SITEMAP_SITES=[WWW, DOCS])
    project.fill(1)


def test_what_the_root_urlconf_registers_stays_on_its_host(project):
    project.write("sitemaps.py", "")
    project.write(
        "urls.py",
        """
        from django.contrib.sitemaps import GenericSitemap
        from django_phil_sitemap import register_contrib_sitemaps
        from tests.testapp.models import Article
        from tests.urls import urlpatterns

        register_contrib_sitemaps({"articles": GenericSitemap({"queryset": Article.objects.all()})})
        """,
    )
    two_hosts_of(project)
    listed = project.python(
        f"""
        from django_phil_sitemap import list_urls
        print(*(url.loc for site in {[WWW, DOCS]} for url in list_urls(base_url=site)))
        """
    )
    assert listed.stdout.split() == [WWW + "/s/a1/", DOCS + "/v1/contents/"]


def test_workers_keep_a_hosts_providers_to_that_host(project):
    project.write(
        "urls.py",
        """
        from django_phil_sitemap import ModelProvider, register
        from tests.testapp.models import Article
        from tests.urls import urlpatterns

        @register
        class OnlyHere(ModelProvider):
            queryset = Article.objects.all()
        """,
    )
    two_hosts_of(project)
    project.write("sitemaps.py", "")
    project.write("settings.py", "INSTALLED_APPS += ['shop']", "a")
    (project.folder / "shop").mkdir()
    project.write("shop/__init__.py", "")
    project.write("shop/sitemaps.py", ARTICLES)
    output = project.manage("build_sitemaps", "--parallel", "2").stdout
    assert output.count("Published") == 2 and "Built in this process" not in output
