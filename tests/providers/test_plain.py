from contextlib import suppress
from datetime import datetime, timedelta

import pytest
import time_machine
from django.core.files.storage import FileSystemStorage
from django.urls import reverse_lazy

from django_phil_sitemap import (
    Alternate,
    BuildError,
    Image,
    InvalidSitemap,
    News,
    Url,
    UrlProvider,
    Video,
    build_sitemaps,
    list_urls,
    register,
    unregister,
)

from ..helpers import (
    BASE,
    NOON,
    crawl,
    find,
    get,
    layout,
    numbered,
    pages,
    paths,
    plain,
    provider,
    same_live_and_built,
    sizes,
)


def adding(function, name="Pages", **members):
    def provide(self, container, section):
        function(self, container)

    return provider(UrlProvider, name, provide=provide, **members)


def test_url_resolves_against_the_site_and_applies_the_classes_defaults():
    class Pages(UrlProvider):
        changefreq = "daily"
        priority = 0.3

    url = Pages().url("/a", images=["/i.jpg", Image(BASE + "/j")], alternates={"fr_CA": "fr/a"})
    assert url == Url(
        BASE + "/a",
        changefreq="daily",
        priority=0.3,
        images=[Image(BASE + "/i.jpg"), Image(BASE + "/j")],
        alternates=[Alternate("fr-CA", BASE + "/fr/a")],
    )
    assert Pages().url("/", priority=0, changefreq=None) == Url(BASE, priority=0)
    assert (Pages().base_url, Pages().domain) == (BASE, "example.com")
    for wrong in ("", " ", None):
        with pytest.raises(InvalidSitemap):
            Pages().url(wrong)


@pytest.mark.parametrize("use_tz", [True, False])
def test_naive_times_are_in_the_projects_zone(settings, use_tz):
    settings.USE_TZ = use_tz
    naive = datetime(2026, 7, 1, 12)

    def provide(self, container):
        video = Video(
            thumbnail_loc=self.absolute("/t.jpg"),
            title="T",
            description="D",
            player_loc=self.absolute("/v"),
            publication_date=naive,
        )
        container.add(self.url("/a", lastmod=naive))
        container.add(Url(BASE + "/b", lastmod=naive, videos=[video]))

    adding(provide, section="pages")
    found = find(
        get("/sitemap-pages.xml").content, "//s:lastmod/text()|//video:publication_date/text()"
    )
    assert found == ["2026-07-01T12:00:00+02:00"] * 3


def test_a_part_asks_the_provider_for_its_section_only(settings):
    settings.PHIL_SITEMAP_PER_FILE = 2
    asked = []

    def provide(self, container, section):
        asked.append(section)
        for path in numbered(3):
            container.add(self.url(path), "news")
        container.add(self.url("/other"), "other")

    provider(UrlProvider, "Undeclared", provide=provide)
    assert paths(get("/sitemap-news_1.xml").content) == ["/p/2"]
    assert asked == ["news"]
    assert same_live_and_built() == {
        "news_0": ["/p/0", "/p/1"],
        "news_1": ["/p/2"],
        "other": ["/other"],
    }


def test_a_provider_never_runs_for_a_section_that_it_does_not_declare():
    plain("a", ["/a"])
    adding(lambda self, container: 1 / 0, get_sections=lambda self: ["b", "c"])
    assert paths(get("/sitemap-a.xml").content) == ["/a"]
    get("/sitemap-nope.xml", 404)


def test_providers_share_a_section_in_the_order_of_their_paths():
    plain("pages", ["/z", "/both"], name="Z")
    plain("pages", ["/a", "/both"], name="A")
    assert same_live_and_built() == {"pages": ["/a", "/both", "/z"]}


def test_an_empty_section_has_no_file():
    plain("empty", [])
    plain("full", ["/a"])
    assert same_live_and_built() == {"full": ["/a"]}
    get("/sitemap-empty.xml", 404)


def test_many_interleaved_sections_pass_through_the_spool_in_order():
    def provide(self, container):
        for number in range(12_000):
            container.add(self.url(f"/{number}"), f"s{number % 3}")

    adding(provide, per_file=3_000)
    built = same_live_and_built()
    assert list(built) == ["s0_0", "s0_1", "s1_0", "s1_1", "s2_0", "s2_1"]
    assert built["s1_0"] + built["s1_1"] == [f"/{number}" for number in range(1, 12_000, 3)]


def test_parts_are_listed_in_number_order():
    plain("news", numbered(12), per_file=1)
    assert list(same_live_and_built()) == [f"news_{number}" for number in range(12)]


def test_a_provider_can_only_lower_the_limit(settings):
    settings.PHIL_SITEMAP_PER_FILE = "2"
    plain("a", numbered(3), per_file=10)
    assert sizes() == {"a_0": 2, "a_1": 1}


def test_no_file_is_over_the_byte_limit(settings):
    settings.PHIL_SITEMAP_MAX_BYTES = 2_000
    long = [f"/{number}{'x' * 460}" for number in range(10)]
    plain("long", long)
    same_live_and_built()
    assert pages() == long
    assert max(map(len, crawl().values())) <= 2_000


@pytest.mark.parametrize(
    ("provide", "members", "message"),
    [
        (lambda s, c: c.add(s.url("/")), {}, "needs a section"),
        (lambda s, c: c.add(s.url("/"), "Bad"), {}, "Invalid section 'Bad'"),
        (lambda s, c: c.add(s.url("/"), "b"), {"section": "a"}, "declares only a"),
        (lambda s, c: c.add("/"), {"section": "a"}, "give a Url"),
        (lambda s, c: 1 / 0, {}, "ZeroDivisionError"),
    ],
)
def test_mistakes_fail_the_build_and_name_the_provider(settings, provide, members, message):
    settings.PHIL_SITEMAP_MAX_BYTES = 2_000
    adding(provide, **members)
    with pytest.raises(BuildError, match=f"site.Pages failed.*{message}"):
        build_sitemaps()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda s: [s.url("https://other.example/")], "must lie under"),
        (lambda s: [s.url("http://example.com/")], "must lie under"),
        (lambda s: [Url(BASE + ":8443/")], "must lie under"),
        (lambda s: [s.url("mailto:a@example.com")], "start with http"),
        (lambda s: [s.url("/" + "x" * 3_000)], "2,048"),
        (lambda s: [s.url(None)], "must be a string"),
        (lambda s: [s.url(reverse_lazy("by-slug", args=["not a slug"]))], "Reverse for"),
        (lambda s: s.translated(lambda: "https://other.example/"), "must lie under"),
        (lambda s: s.translated(reverse_lazy("nope")), "Reverse for"),
    ],
)
def test_a_foreign_or_invalid_address_costs_only_its_page(make, reason):
    def provide(self, container):
        for url in [self.url("/a"), *make(self), self.url("/b")]:
            container.add(url)

    adding(provide, section="pages")
    assert same_live_and_built() == {"pages": ["/a", "/b"]}
    report = build_sitemaps()
    assert report.skipped == 1 and reason in report.sites[0].skipped_rows[0]
    with pytest.raises(InvalidSitemap, match=reason):
        list_urls()


def test_a_provider_that_swallows_errors_cannot_lose_pages(monkeypatch):
    def provide(self, container):
        for path in numbered(2_000):
            with suppress(Exception):
                container.add(self.url(path))

    adding(provide, section="pages", per_file=100)
    failures = iter([OSError("no room")])
    write = FileSystemStorage._save

    def fail_once(self, *args):
        for error in failures:
            raise error
        return write(self, *args)

    monkeypatch.setattr(FileSystemStorage, "_save", fail_once)
    with pytest.raises(BuildError, match="no room"):
        build_sitemaps()


def test_an_address_too_large_for_a_file_costs_only_its_page(settings):
    settings.PHIL_SITEMAP_MAX_BYTES = 2_000
    plain("pages", ["/a", "/" + "x" * 2_000, "/b"])
    assert same_live_and_built() == {"pages": ["/a", "/b"]}
    with pytest.raises(InvalidSitemap, match="too large"):
        list_urls()


def test_yielding_from_provide_is_explained():
    provider(UrlProvider, "Yields", provide=lambda self, container, section: iter([self.url("/")]))
    with pytest.raises(BuildError, match=r"must call container\.add"):
        build_sitemaps()
    with pytest.raises(Exception, match=r"must call container\.add"):
        list_urls()


def test_register_unregister_and_exclude(settings):
    first = plain("a", ["/a"])
    register(first)
    plain("b", ["/b"])
    plain("c", ["/c"], name="b")
    assert layout() == {"a": ["/a"], "b": ["/b"], "c": ["/c"]}
    settings.PHIL_SITEMAP_EXCLUDE_PROVIDERS = ["site.b"]
    assert layout() == {"a": ["/a"]}
    unregister(first)
    get("/sitemap.xml", 404)
    with pytest.raises(TypeError, match="subclass of UrlProvider"):
        register(first())


def test_old_news_is_dropped_and_its_page_stays():
    news = News(publication_name="P", language="en", publication_date=NOON, title="T")
    adding(lambda self, container: container.add(self.url("/a", news=news)), section="news")
    for age, titles in [(timedelta(days=2), ["T"]), (timedelta(days=2, seconds=1), [])]:
        with time_machine.travel(NOON + age, tick=False):
            xml = get("/sitemap-news.xml").content
        assert (paths(xml), find(xml, "//news:title/text()")) == (["/a"], titles)


def test_list_urls(settings):
    plain("b", ["/b", "/b"])
    plain("a", ["/a"], priority=0.5)
    assert list_urls() == [Url(BASE + "/a", priority=0.5), Url(BASE + "/b")]
    assert list_urls("b", base_url="https://b.example") == [Url("https://b.example/b")]
    del settings.PHIL_SITEMAP_BASE_URL
    assert [url.loc for url in list_urls("b")] == ["http://localhost/b"]


def test_discovery_finds_apps_and_the_project_and_swallows_no_error(project):
    source = """
        from django_phil_sitemap import UrlProvider, register
        @register
        class Pages(UrlProvider):
            section = "{}"
            def provide(self, container, section):
                container.add(self.url("/"))
    """
    (project.folder / "shop").mkdir()
    project.write("shop/__init__.py", "")
    project.write("shop/sitemaps.py", source.format("shop"))
    project.write("sitemaps.py", source.format("beside"))
    project.write("urls.py", source.format("urlconf"), "a")
    project.configure(INSTALLED_APPS=["django_phil_sitemap", "shop"])
    code = """
        import sys
        assert "shop.sitemaps" not in sys.modules and "django_phil_sitemap.conf" not in sys.modules
        from django_phil_sitemap import build_sitemaps
        print(*(section.name for section in build_sitemaps().sections))
    """
    assert project.python(code).stdout == "beside shop urlconf\n"
    project.write("shop/sitemaps.py", "import missing_module")
    assert "missing_module" in project.python(code, check=False).stderr
