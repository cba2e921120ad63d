"""Our pages beside those of Wagtail's own view, on sites that have every kind of page."""

from datetime import timedelta
from itertools import count

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.core.cache import cache
from django.db import connection, transaction
from django.db.models import Model
from django.test import RequestFactory
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, include, path
from django.utils import translation
from lxml import etree
from wagtail import urls as wagtail_urls
from wagtail.contrib.sitemaps import Sitemap, views
from wagtail.models import Locale, Page, PageViewRestriction, Site

from django_phil_sitemap import (
    BuildError,
    build_sitemaps,
    explain_address,
    list_urls,
    register_contrib_sitemaps,
)

from ..audit.helpers import audit_json
from ..helpers import NOON, NS, command, crawl, get, layout
from .content.models import DatedPage, PagedPage, PlainPage, QueryPage, RenamingPage, UnlistedPage

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    *i18n_patterns(path("", include(wagtail_urls))),
]
pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]
HOSTS = ["a.example", "b.example"]
sitemaps = {}
days = count()


def add(parent, slug, kind=PlainPage, **fields):
    fields.setdefault("last_published_at", NOON + timedelta(days=next(days) % 300))
    parent = Page.objects.get(pk=parent.pk)  # Its count of children may be out of date.
    return parent.add_child(instance=kind(title=slug, slug=slug, **fields))


def translate(page, slug=None, **options):
    french = page.copy_for_translation(Locale.objects.get(language_code="fr"), **options)
    french.slug, french.live = slug or french.slug, True
    french.save()
    return french


def fill(home):
    maison = translate(home)
    both = add(home, "both")
    translate(both, "les-deux")
    translate(add(both, "bücher"), "日本語")
    add(home, "english", Page, last_published_at=None, latest_revision_created_at=NOON)
    add(home, "undated", last_published_at=None)
    add(maison, "français")
    add(add(home, "draft", live=False), "under-a-draft")
    add(home, "half-drafted").copy_for_translation(maison.locale)
    private, half_private = add(home, "private"), translate(add(home, "half-private"))
    add(private, "under-private")
    for page in (private, half_private):
        PageViewRestriction.objects.create(page=page, restriction_type="login")
    both.create_alias(update_slug="alias")
    translate(add(home, "mirrored"), alias=True)
    for kind in (DatedPage, QueryPage, PagedPage, UnlistedPage, RenamingPage):
        translate(page := add(home, kind.__name__.lower(), kind))
        add(page, "child")


@pytest.fixture(scope="module")
def trees(django_db_setup, django_db_blocker):
    """Made once, since Wagtail takes seconds over it."""
    with django_db_blocker.unblock(), transaction.atomic():
        for code in ("en", "fr"):
            Locale.objects.create(language_code=code)
        root = Page.add_root(instance=Page(title="Root", slug="root"))
        for host in HOSTS:
            home, is_default = add(root, host[0]), host == HOSTS[0]
            Site.objects.create(hostname=host, port=443, root_page=home, is_default_site=is_default)
            fill(home)
        yield
        transaction.set_rollback(True)


@pytest.fixture(autouse=True)
def two_sites(trees, settings):
    settings.PHIL_SITEMAP_BASE_URL = None
    settings.PHIL_SITEMAP_SITES = [f"https://{host}" for host in HOSTS]
    cache.clear()
    sitemaps["wagtail"] = Sitemap
    register_contrib_sitemaps(sitemaps)


def entries(files):
    """Wagtail's template cuts a time to its date, and breaks the schema's order."""
    found = [
        (
            url.findtext("s:loc", namespaces=NS),
            url.findtext("s:lastmod", "", NS)[:10],
            url.findtext("s:changefreq", namespaces=NS),
            url.findtext("s:priority", namespaces=NS),
            sorted((x.get("hreflang"), x.get("href")) for x in url.findall("x:link", NS)),
        )
        for xml in files
        for url in etree.fromstring(xml)
    ]
    return sorted(found)


def ours(host):
    return entries(xml for name, xml in crawl(host=host).items() if name != "index")


def theirs(host, language="en"):
    request = RequestFactory().get("/", secure=True, headers={"host": host})
    with translation.override(language):
        response = views.sitemap(request)
        return entries([response.render().content])


def addresses(found):
    return {each[0].split("/", 3)[3] for each in found}


@pytest.mark.parametrize("per_file", [50_000, 5])
def test_each_host_has_the_pages_dates_and_hreflang_of_wagtails_view(settings, per_file):
    settings.PHIL_SITEMAP_PER_FILE = per_file
    expected = {host: theirs(host) for host in HOSTS}
    listed = addresses(expected["b.example"])
    assert {"en/both/b%C3%BCcher/", "fr/fran%C3%A7ais/", "fr/datedpage/2026/"} < listed
    assert {"en/alias/", "fr/mirrored/", "en/pagedpage/2/", "en/draft/under-a-draft/"} < listed
    assert not listed & {
        "en/draft/",
        "en/unlistedpage/",
        "en/private/under-private/",
        "fr/half-private/",
    }
    assert addresses(theirs("b.example")) <= listed
    assert {host: ours(host) for host in HOSTS} == expected
    settings.ALLOWED_HOSTS = []
    assert build_sitemaps(strict=True).skipped == 0
    settings.ALLOWED_HOSTS = HOSTS
    assert {host: ours(host) for host in HOSTS} == expected
    assert sorted(url.loc for url in list_urls()) == [each[0] for each in expected["a.example"]]


class Unprefixed:
    urlpatterns = [
        path("", include("django_phil_sitemap.urls")),
        *i18n_patterns(path("pages/", include(wagtail_urls)), prefix_default_language=False),
    ]


def test_a_default_language_with_no_prefix(settings):
    settings.ROOT_URLCONF, settings.LANGUAGE_CODE = Unprefixed, "en-us"
    assert {"pages/both/", "fr/pages/les-deux/"} < addresses(ours("a.example"))
    assert ours("a.example") == theirs("a.example", language="en-us")


def test_with_translations_off(settings):
    settings.WAGTAIL_I18N_ENABLED = False
    Site.clear_site_root_paths_cache()
    assert ours("b.example") == theirs("b.example")
    assert "fr/les-deux/" not in addresses(ours("b.example"))


def test_a_site_inside_another_sites_tree(settings):
    both = Page.objects.get(url_path="/a/both/")
    Site.objects.create(hostname="inner.example", port=443, root_page=both)
    settings.PHIL_SITEMAP_SITES += ["https://inner.example"]
    assert {"en/", "en/b%C3%BCcher/"} < addresses(ours("inner.example"))
    for host in ("a.example", "inner.example"):
        assert ours(host) == theirs(host)


def test_queries_do_not_grow_with_the_pages():
    def queries():
        with CaptureQueriesContext(connection) as made:
            list_urls()
        return len(made)

    queries()
    before = queries()
    home = Page.objects.get(url_path="/a/")
    for number in range(4):
        for kind in (PlainPage, DatedPage, PagedPage):
            translate(add(home, f"{kind.__name__}{number}".lower(), kind))
    assert queries() == before


def test_only_the_types_with_methods_of_their_own_are_loaded(monkeypatch):
    loaded = set()
    load = Model.__init__

    def spy(self, *args, **kwargs):
        loaded.add(type(self))
        load(self, *args, **kwargs)

    monkeypatch.setattr(Model, "__init__", spy)
    list_urls()
    assert {DatedPage, QueryPage, PagedPage} <= loaded and not loaded & {PlainPage, RenamingPage}


def test_a_deleted_page_changes_only_its_own_part(settings):
    settings.PHIL_SITEMAP_PER_FILE = 6
    build_sitemaps()
    before = layout(host="a.example")
    Page.objects.get(url_path="/a/english/").delete()
    build_sitemaps()
    after = layout(host="a.example")
    assert len(before) > 3 and sum(before[name] != after[name] for name in before) == 1


class Narrowed(Sitemap):
    limit = 4

    def items(self):
        return super().items().exclude(slug="alias")


class OwnUrls(Sitemap):
    def _urls(self, page, protocol, domain):
        return [
            info for info in super()._urls(page, protocol, domain) if "both" in info["location"]
        ]


def test_a_subclass_keeps_its_items_and_its_limit():
    sitemaps["wagtail"] = Narrowed
    assert ours("b.example") == [each for each in theirs("b.example") if "alias" not in each[0]]
    assert max(map(len, layout(host="b.example").values())) <= 4


@pytest.mark.parametrize(
    "items",
    [
        lambda self: DatedPage.objects.live().filter(url_path__regex="^/b"),
        lambda self: Page.objects.filter(slug="datedpage", url_path__regex="^/b").specific()[:9],
    ],
    ids=["one type", "sliced"],
)
def test_items_of_another_shape(items):
    sitemaps["wagtail"] = type("Dated", (Sitemap,), {"items": items})
    assert ours("b.example") == [each for each in theirs("b.example") if "2026/" in each[0]] != []


def test_an_instance_is_copied_and_told_its_site():
    sitemaps["wagtail"] = entry = Narrowed()
    entry.alternates = True
    assert ours("b.example") == [each for each in theirs("b.example") if "alias" not in each[0]]
    assert entry.request is None


@pytest.mark.parametrize("we_know", [True, False])
def test_with_no_final_slash_even_if_only_wagtail_knows(monkeypatch, we_know):
    monkeypatch.setitem(Page.get_url_parts.__globals__, "WAGTAIL_APPEND_SLASH", False)
    monkeypatch.setattr(
        "django_phil_sitemap.sources.wagtail.addresses.WAGTAIL_APPEND_SLASH", not we_know
    )
    assert "en/both" in addresses(ours("a.example"))
    assert ours("a.example") == theirs("a.example")


def test_the_build_names_the_types_that_it_loaded():
    assert "but DatedPage, PagedPage, QueryPage, UnlistedPage as whole rows" in command(
        "--verbosity", "2"
    )


def test_a_subclass_that_makes_its_own_pages_runs_as_it_is():
    sitemaps["wagtail"] = OwnUrls
    assert addresses(ours("b.example")) == {"en/both/", "en/both/b%C3%BCcher/"}


def test_a_method_patched_onto_every_page_is_used(monkeypatch):
    stock = Page.get_full_url

    def patched(self, request=None):
        return stock(self, request) + "patched/" * (self.slug == "alias")

    monkeypatch.setattr(Page, "get_full_url", patched)
    assert "en/alias/patched/" in addresses(ours("a.example"))


def test_a_page_with_no_address_or_a_method_that_fails_costs_only_itself(monkeypatch):
    Page.objects.filter(url_path="/a/english/").update(url_path="/a/not a slug/")
    expected = addresses(ours("a.example"))
    assert "en/both/" in expected and not any("slug" in each for each in expected)
    monkeypatch.setattr(QueryPage, "get_full_url", lambda self, request=None: "mailto:a@a.example")
    assert addresses(ours("a.example")) == {each for each in expected if "?id" not in each}
    assert build_sitemaps(base_url="https://a.example").skipped == 2


def test_the_base_url_decides_the_scheme_and_port():
    expected = ours("a.example")
    Site.objects.filter(hostname="a.example").update(port=8000)
    Site.clear_site_root_paths_cache()
    assert ours("a.example") == expected


def test_the_default_sites_pages_never_show_under_a_host_that_wagtail_lacks(settings):
    settings.PHIL_SITEMAP_SITES = ["https://c.example"]
    get("/sitemap.xml", 404, host="c.example")
    with pytest.raises(BuildError, match=r"must lie under https://c\.example/"):
        build_sitemaps()


@pytest.mark.parametrize("kind", [PlainPage, PagedPage])
def test_an_alias_is_as_private_as_its_source(kind):
    home = Page.objects.get(url_path="/a/")
    source = add(home, "members", kind)
    mirror = translate(source, alias=True)
    second = source.create_alias(update_slug="second")
    third = second.create_alias(update_slug="third")
    below = add(third, "below", kind)
    # This one's translation is public, and must not link to it.
    elsewhere = translate(below, "dessous", copy_parents=True)
    Page.objects.get(pk=elsewhere.pk).move(
        Page.objects.get(pk=mirror.pk).get_parent(), "last-child"
    )
    # A restriction above the source does not reach an alias outside it.
    add(source, "inner").create_alias(parent=Page.objects.get(pk=home.pk), update_slug="outer")
    PageViewRestriction.objects.create(page=source, restriction_type="login")

    pages = Page.objects.filter(pk__gte=source.pk).live().specific()
    public = {page.get_full_url() for page in pages if not page.get_view_restrictions()}
    private = {page.get_full_url() for page in pages} - public
    assert public == {"https://a.example/fr/dessous/", "https://a.example/en/outer/"}
    for _ in ("live", "built"):
        found = named(ours("a.example"))
        assert public <= found and not private & found
        build_sitemaps()


def test_the_audit_finds_no_difference_from_wagtails_own_methods():
    result = audit_json("--compare", "--sample=0")
    assert result["compared"] == result["pages"] > 0
    assert not [each for each in result["findings"] if each["code"].startswith(("com", "unr"))]


def test_explain_names_a_draft():
    result = explain_address("https://b.example/en/draft/")
    assert [reason.code for reason in result.reasons] == ["not-in-queryset", "not-found"]
    assert [row.name for row in result.rows] == ["draft"]


def named(found):
    return {each[0] for each in found} | {href for each in found for _, href in each[4]}


@pytest.mark.parametrize("slug", ["both", "pagedpage"])
def test_a_translation_that_items_leaves_out_is_no_alternate(slug):
    french = Page.objects.get(url_path=f"/a/{slug}/").get_translations().get()

    class Narrower(Sitemap):
        def items(self):
            return super().items().exclude(pk=french.pk)

    assert french.get_full_url() in named(ours("a.example"))
    sitemaps["wagtail"] = Narrower
    assert french.get_full_url() not in named(ours("a.example"))


def test_a_translation_that_lists_no_page_is_no_alternate(monkeypatch):
    def only_english(self, request=None):
        return [] if self.locale.language_code == "fr" else Page.get_sitemap_urls(self, request)

    monkeypatch.setattr(UnlistedPage, "get_sitemap_urls", only_english)
    found = named(ours("a.example"))
    assert "https://a.example/en/unlistedpage/" in found
    assert "https://a.example/fr/unlistedpage/" not in found


@pytest.mark.parametrize("entry", [Sitemap, Narrowed])
def test_a_locale_that_has_left_the_settings(settings, entry):
    settings.LANGUAGES = settings.WAGTAIL_CONTENT_LANGUAGES = [("en", "English")]
    sitemaps["wagtail"] = entry
    found = named(ours("a.example"))
    assert "https://a.example/en/both/" in found
    assert not [each for each in found if "/fr/" in each or "les-deux" in each]


def test_a_pages_own_methods_have_the_quick_reverse(monkeypatch):
    asked, slow = [], URLResolver._reverse_with_prefix

    def spy(self, view, *args, **kwargs):
        asked.append(view)
        return slow(self, view, *args, **kwargs)

    monkeypatch.setattr(URLResolver, "_reverse_with_prefix", spy)
    assert any("2026" in url.loc for url in list_urls()) and "wagtail_serve" not in asked


def test_a_section_for_each_locale():
    sitemaps["wagtail"] = type("Divided", (Sitemap,), {"section_per_language": True})
    for _ in ("live", "built"):
        assert ours("a.example") == theirs("a.example")
        files = layout(host="a.example")
        assert list(files) == ["wagtail-en", "wagtail-fr"]
        assert all(f"/{name[-2:]}/" in loc for name, locs in files.items() for loc in locs)
        build_sitemaps()


def test_a_release_that_lists_no_translations_is_refused(monkeypatch):
    monkeypatch.delattr(Sitemap, "get_translations")
    with pytest.raises(BuildError, match=r"only with Wagtail 8\.1 or later"):
        build_sitemaps()


class Narrow(Sitemap):
    def items(self):
        return super().items().exclude(slug="les-deux")

    def get_urls(self, *args, **options):
        return super().get_urls(*args, **options)


def alternates_that_are_no_pages():
    found = ours("a.example")
    return {href for each in found for _, href in each[4]} - {each[0] for each in found}


def test_a_class_with_its_own_get_urls_names_no_translation_that_is_left_out(settings):
    sitemaps["wagtail"] = Narrow
    assert any(each[4] for each in ours("a.example"))
    assert not any(href.endswith("les-deux/") for href in alternates_that_are_no_pages())
    settings.LANGUAGES = settings.WAGTAIL_CONTENT_LANGUAGES = [("en", "English")]
    assert not [each for each in named(ours("a.example")) if "/fr/" in each]


@pytest.mark.parametrize("instead", [[], [{"location": "https://a.example/fr/elsewhere/"}]])
def test_a_translation_that_does_not_list_its_own_address_is_no_alternate(monkeypatch, instead):
    def get_sitemap_urls(page, request):
        is_french = page.locale.language_code == "fr"
        yield from instead if is_french else Page.get_sitemap_urls(page, request)

    monkeypatch.setattr(UnlistedPage, "get_sitemap_urls", get_sitemap_urls)
    assert alternates_that_are_no_pages() == set()


def test_compare_passes_over_a_bad_page(monkeypatch):
    monkeypatch.setattr(UnlistedPage, "get_sitemap_urls", lambda page, request: page.typo)
    result = audit_json("--compare", "--sample=0")
    codes = {finding["code"] for finding in result["findings"]}
    assert result["compared"] > 20 and not {x for x in codes if x.startswith(("compare", "unr"))}
