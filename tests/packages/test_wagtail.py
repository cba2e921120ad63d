import pytest
from django.conf.urls.i18n import i18n_patterns
from django.urls import include, path
from wagtail import urls as wagtail_urls
from wagtail.contrib.sitemaps import Sitemap, views
from wagtail.models import Locale, Page, PageViewRestriction, Site

from django_phil_sitemap import BuildError, build_sitemaps, register_contrib_sitemaps

from ..helpers import alternates, crawl, get

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("theirs.xml", views.sitemap),
    *i18n_patterns(path("", include(wagtail_urls))),
]
pytestmark = pytest.mark.django_db
HOSTS = ["a.example", "b.example"]


@pytest.fixture(autouse=True)
def two_sites():
    french = Locale.objects.create(language_code="fr")
    Site.objects.all().delete()
    for host in HOSTS:
        home = Page.get_first_root_node().add_child(instance=Page(title=host, slug=host[0]))
        Site.objects.create(
            hostname=host, port=443, root_page=home, is_default_site=host == HOSTS[0]
        )
        both, _, private = (
            home.add_child(instance=Page(title=slug, slug=f"{slug}-{host[0]}"))
            for slug in ("both", "english", "private")
        )
        home.add_child(instance=Page(title="Draft", slug="draft", live=False))
        PageViewRestriction.objects.create(page=private, restriction_type="login")
        for page in (home, both):
            page.copy_for_translation(french).save_revision().publish()
    register_contrib_sitemaps({"wagtail": Sitemap})


def everything(host):
    files = crawl(host=host)
    del files["index"]
    return {loc: links for xml in files.values() for loc, links in alternates(xml).items()}


@pytest.mark.parametrize("per_file", [50_000, 2])
def test_each_host_has_the_pages_and_hreflang_of_wagtails_view(settings, per_file):
    settings.PHIL_SITEMAP_PER_FILE = per_file
    theirs = {host: alternates(get("/theirs.xml", host=host).content) for host in HOSTS}
    assert len(theirs["b.example"]) == 5
    assert {"en", "fr"} <= theirs["b.example"]["https://b.example/fr/both-b/"].keys()
    assert {host: everything(host) for host in HOSTS} == theirs
    settings.ALLOWED_HOSTS = []
    assert build_sitemaps().skipped == 0
    settings.ALLOWED_HOSTS = HOSTS
    assert {host: everything(host) for host in HOSTS} == theirs


def test_the_base_url_decides_the_scheme_and_port():
    Site.objects.filter(hostname="a.example").update(port=80)
    Site.clear_site_root_paths_cache()
    assert "https://a.example/fr/both-a/" in everything("a.example")


def test_the_default_sites_pages_never_show_under_a_host_that_wagtail_lacks(settings):
    settings.PHIL_SITEMAP_SITES = ["https://c.example"]
    get("/sitemap.xml", 404, host="c.example")
    with pytest.raises(BuildError, match=r"must lie under https://c\.example/"):
        build_sitemaps()
