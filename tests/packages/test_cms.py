import pytest
from cms.api import create_page, create_page_content
from cms.constants import TEMPLATE_INHERITANCE_MAGIC as INHERIT
from cms.sitemaps import CMSSitemap
from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import views
from django.contrib.sites.models import Site
from django.urls import include, path

from django_phil_sitemap import BuildError, build_sitemaps, list_urls, register_contrib_sitemaps

from ..helpers import BASE, alternates, crawl, locs, same_live_and_built

OTHER = "https://b.example/en/other/"
sitemaps = {"cmspages": CMSSitemap}
urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("theirs.xml", views.sitemap, {"sitemaps": sitemaps}),
    *i18n_patterns(path("", include("cms.urls"))),
]
pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]


@pytest.fixture(autouse=True)
def pages():
    create_page_content("fr", "Les deux", create_page("Both", INHERIT, "en"))
    create_page("English", INHERIT, "en")
    create_page("Private", INHERIT, "en", login_required=True)
    create_page("Other", INHERIT, "en", site=Site.objects.create(pk=2, domain="b.example"))
    register_contrib_sitemaps(sitemaps)


def test_the_same_pages_as_contribs_view(client):
    theirs = alternates(client.get("/theirs.xml", secure=True).content)
    assert sorted(theirs) == [BASE + "/en/both/", BASE + "/en/english/", BASE + "/fr/les-deux/"]
    same_live_and_built()
    assert alternates(crawl()["cmspages"]) == theirs


class Narrowed(CMSSitemap):
    def items(self):
        return super().items().exclude(slug="hidden")


@pytest.mark.parametrize("entry", [CMSSitemap, Narrowed, Narrowed()])
def test_each_site_has_its_own_pages(settings, monkeypatch, entry):
    monkeypatch.setitem(sitemaps, "cmspages", entry)
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    settings.PHIL_SITEMAP_PER_FILE = 2
    assert [url.loc for url in list_urls(base_url="https://b.example")] == [OTHER]
    assert [section.pages for section in build_sitemaps().sections] == [3, 1]
    assert locs(crawl(host="b.example")["cmspages"]) == [OTHER]


def test_a_domain_with_no_row_gets_no_other_sites_pages(settings):
    settings.PHIL_SITEMAP_SITES = ["https://c.example"]
    with pytest.raises(BuildError, match=r"needs a Site row with the domain c\.example"):
        build_sitemaps()


def test_a_release_that_would_list_another_sites_pages_is_refused(monkeypatch):
    monkeypatch.setattr("cms.sitemaps.cms_sitemap.get_current_site", None, raising=False)
    with pytest.raises(BuildError, match=r"only with django CMS 5\.1 or later"):
        build_sitemaps()
