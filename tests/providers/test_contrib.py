import re
from collections.abc import Mapping
from datetime import date, datetime

import pytest
from django.contrib.flatpages.models import FlatPage
from django.contrib.flatpages.sitemaps import FlatPageSitemap
from django.contrib.sitemaps import GenericSitemap, Sitemap, views
from django.contrib.sites.models import Site
from django.core.paginator import Paginator
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse, reverse_lazy

from django_phil_sitemap import (
    BuildError,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
    unregister,
)

from ..helpers import (
    BASE,
    NOON,
    alternates,
    articles,
    command,
    crawl,
    find,
    get,
    layout,
    locs,
    model,
    pages,
    paths,
    same_live_and_built,
    sizes,
    slugs,
)
from ..testapp.models import Article

pytestmark = pytest.mark.django_db


class Articles(Sitemap):
    def items(self):
        return Article.objects.all()

    def lastmod(self, item):
        return item.updated


class Translated(Articles):
    i18n = alternates = x_default = True

    def items(self):
        return Article.objects.order_by("pk")

    def location(self, item):
        return reverse("translated", args=[item.pk])

    def get_languages_for_item(self, item):
        return ["en", "fr"] if item.pk % 2 else ["de"]


class Raw(Sitemap):
    """Has no items(), and ignores the page."""

    def __init__(self, *infos):
        self.infos = infos

    def get_urls(self, page=1, site=None, protocol=None):
        return self.infos


def flatpage(url, site, **fields):
    FlatPage.objects.create(url=url, **fields).sites.add(site)


@pytest.mark.parametrize(
    "entry",
    [
        GenericSitemap({"queryset": Article.objects.order_by("-pk"), "date_field": "updated"}, 0.6),
        Translated,
        FlatPageSitemap,
    ],
    ids=["generic", "i18n", "flatpages"],
)
def test_the_same_pages_and_hreflang_as_contribs_view(settings, rf, entry):
    settings.SITE_ID = 1
    settings.LANGUAGE_CODE = "en"
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django.contrib.sitemaps"]
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "APP_DIRS": True}]
    articles(3)
    flatpage("/about/", 1)
    flatpage("/members/", 1, registration_required=True)
    theirs = views.sitemap(rf.get("/", secure=True), {"all": entry}).render().content
    register_contrib_sitemaps({"all": entry})
    same_live_and_built()
    ours = crawl()["all"]
    assert alternates(ours) == alternates(theirs) != {}
    assert find(ours, "//s:priority/text()") == find(theirs, "//s:priority/text()")
    assert [url.loc for url in list_urls()] == locs(ours)


def test_pages_become_parts_and_old_addresses_redirect(settings):
    articles(5)
    instance = Articles()
    instance.limit, instance.protocol = 2, "http"
    register_contrib_sitemaps({"Blog_1": instance, "whole": lambda: Articles()})
    for _ in ("live", "built"):
        assert sizes() == {"blog-1_0": 2, "blog-1_1": 2, "blog-1_2": 1, "whole": 5}
        for old, new in [
            ("-Blog_1.xml", "-blog-1_0.xml"),
            ("-Blog_1.xml?p=3", "-blog-1_2.xml"),
            ("-whole.xml?p=1", "-whole.xml"),
            (".xml?p=2", ".xml"),
        ]:
            assert get(f"/sitemap{old}", 302).url == f"/sitemap{new}"
        for page in ("2", "0", "-1", "x", ""):
            get(f"/sitemap-whole.xml?p={page}", 404)
        build_sitemaps()
    assert vars(instance) == {"limit": 2, "protocol": "http"} and type(instance) is Articles


def test_full_files_are_read_in_halves_and_match_contribs_pages():
    class Numbers(Sitemap):
        location = staticmethod("/{}".format)

        def items(self):
            return range(75_001)

    register_contrib_sitemaps({"n": Numbers})
    built = same_live_and_built()
    assert (len(built["n_0"]), built["n_1"][0], len(built["n_1"])) == (50_000, "/50000", 25_001)


class Newest(Articles):
    limit = 3

    def items(self):
        return Article.objects.order_by("pk")[: self.limit]


class OwnPaging(Articles):
    limit = 2

    def get_urls(self, page=1, site=None, protocol=None):
        rows = Paginator(self.items(), self.limit).page(page)
        return [{"location": row.get_absolute_url()} for row in rows]


class NoItems(Sitemap):
    def get_urls(self, page=1, site=None, protocol=None):
        return [{"location": path} for path in slugs(1, 2, 3)[: self.limit]]


@pytest.mark.parametrize("entry", [Newest, OwnPaging, NoItems])
@pytest.mark.parametrize("per_file", [1, 50_000])
def test_a_class_that_uses_its_limit_loses_no_page(settings, entry, per_file):
    settings.PHIL_SITEMAP_PER_FILE = per_file
    articles(3)
    register_contrib_sitemaps({"articles": entry})
    same_live_and_built()
    assert pages() == slugs(1, 2, 3)


def test_rows_that_tie_are_ordered_by_key():
    articles(3, kind="same")

    class Tied(OwnPaging):
        def items(self):
            return Article.objects.order_by("kind")

    register_contrib_sitemaps({"a": Tied})
    with CaptureQueriesContext(connection) as queries:
        assert pages() == slugs(1, 2, 3)
    ordered = [
        query["sql"] for query in queries if "ORDER BY" in query["sql"] and "kind" in query["sql"]
    ]
    assert ordered and all(re.search(r"ORDER BY .*kind.* ASC, .*id.* ASC", sql) for sql in ordered)


def test_a_page_that_gives_more_than_a_file_is_cut(settings):
    settings.PHIL_SITEMAP_PER_FILE = 3
    articles(4)

    class Doubled(Articles):
        def _urls(self, page, protocol, domain):
            infos = super()._urls(page, protocol, domain)
            return [{"location": info["location"] + end} for info in infos for end in "ab"]

    register_contrib_sitemaps({"articles": Doubled})
    same_live_and_built()
    assert list(sizes().values()) == [3, 3, 2]


def test_loose_values():
    register_contrib_sitemaps(
        {
            "raw": Raw(
                {"location": BASE + "/a", "priority": "0.67", "lastmod": date(2026, 1, 1)},
                {"location": "http://example.com:8000/b", "priority": "", "changefreq": None},
                {"location": "/c", "priority": 0, "images": [{"loc": "/i.jpg"}, "/j.jpg"]},
                {"location": None},
                {"location": BASE + "None"},
                {"location": "/d", "priority": "high"},
                {"location": "https://other.example/"},
                {"location": "http://localhost/"},
            )
        }
    )
    reasons = build_sitemaps().sites[0].skipped_rows
    assert len(reasons) == 2 and "its host is not example.com" in reasons[-1]
    xml = crawl()["raw"]
    assert paths(xml) == ["/a", "/b", "/c", "/d"]
    assert find(xml, "//s:priority/text()") == ["0.7", "0.0"]
    assert find(xml, "//image:loc/text()") == [BASE + "/i.jpg", BASE + "/j.jpg"]


def test_a_lazy_mapping_is_read_at_each_use(settings):
    keys = ["a"]

    class Lazy(Mapping):
        __len__ = None

        def __iter__(self):
            return iter(keys)

        def __getitem__(self, key):
            return Raw({"location": f"/{key}"})

    mapping = register_contrib_sitemaps(Lazy())
    assert layout() == {"a": ["/a"]}
    keys.append("b")
    assert pages() == ["/a", "/b"]
    settings.PHIL_SITEMAP_EXCLUDE_PROVIDERS = [f"{__name__}.Raw[a]"]
    assert pages() == ["/b"]
    unregister(mapping)
    get("/sitemap.xml", 404)


class NeedsArguments(Sitemap):
    def __init__(self, request):
        pass


@pytest.mark.parametrize(("entry", "name"), [(NeedsArguments, "NeedsArguments"), ("oops", "str")])
def test_a_class_that_cannot_run_is_named(entry, name):
    register_contrib_sitemaps({"blog": entry})
    with pytest.raises(BuildError, match=rf"{name}\[blog\] failed\. TypeError"):
        build_sitemaps()
    with pytest.raises(TypeError, match="takes a mapping"):
        register_contrib_sitemaps(entry)


class Narrowed(FlatPageSitemap):
    def items(self):
        return super().items().exclude(url="/hidden/")


@pytest.mark.parametrize("entry", [FlatPageSitemap, Narrowed])
def test_flatpages_stay_on_their_own_site(settings, entry):
    settings.SITE_ID = 1
    flatpage("/ours/", 1)
    flatpage("/theirs/", Site.objects.create(pk=2, domain="b.example"))
    register_contrib_sitemaps({"pages": entry})
    assert [url.loc for url in list_urls(base_url="https://b.example")] == [
        "https://b.example/theirs/"
    ]
    assert [url.loc for url in list_urls(base_url="https://staging.example")] == [
        "https://staging.example/ours/"
    ]
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example", "https://rowless.example"]
    assert locs(crawl(host="example.com")["pages"]) == [BASE + "/ours/"]
    assert locs(crawl(host="b.example")["pages"]) == ["https://b.example/theirs/"]
    get("/sitemap.xml", 404, host="rowless.example")


def test_a_class_that_caches_by_page_number_gives_every_page():
    cache = {}

    class Cached(Articles):
        limit = 12

        def get_urls(self, page=1, site=None, protocol=None):
            if page not in cache:
                cache[page] = super(self.__class__, self).get_urls(page, site, protocol)
            return cache[page]

    articles(30)
    register_contrib_sitemaps({"articles": Cached})
    same_live_and_built()
    assert pages() == slugs(*range(1, 31)) and list(sizes().values()) == [12, 12, 6]


class Listed(Sitemap):
    def __init__(self, *items, **members):
        vars(self).update(members, listed=items)

    def items(self):
        return self.listed

    def location(self, item):
        return item


class Named(Sitemap):
    def __init__(self, queryset, slug_of):
        self.queryset, self.slug_of = queryset, slug_of

    def items(self):
        return self.queryset

    def location(self, item):
        return reverse("by-slug", args=[self.slug_of(item)])


BY_KEY = pytest.mark.parametrize(
    "entry",
    [
        Articles,
        Named(Article.objects.values("slug"), lambda item: "".join(item.values())),
        Named(Article.objects.values_list("slug", "kind"), lambda item: item[len(item) - 2]),
        Named(Article.objects.values_list("slug", flat=True), str),
        Named(Article.objects.values_list("kind", "slug", named=True), lambda item: item.slug),
        Named(Article.objects.values(), lambda item: item["slug"]),
    ],
    ids=["instances", "values", "tuples", "flat", "named", "all values"],
)


@BY_KEY
def test_a_queryset_has_stable_parts_and_bad_rows(settings, entry):
    settings.PHIL_SITEMAP_PER_FILE = 3
    articles(9)
    Article.objects.filter(pk=8).update(slug="not a slug")
    register_contrib_sitemaps({"articles": entry})
    same_live_and_built()
    Article.objects.filter(pk=2).delete()
    report = build_sitemaps()
    assert (report.changed, report.skipped, pages()) == (1, 1, slugs(1, 3, 4, 5, 6, 7, 9))
    assert "row 8: Reverse for" in report.sites[0].skipped_rows[0]


def test_rows_deleted_during_a_build_move_no_other():
    class Deleting(Articles):
        limit = 20

        def location(self, item):
            if item.pk == 15:
                Article.objects.filter(pk__lte=10).delete()
            return f"/s/{item.slug}/"

    articles(60)
    register_contrib_sitemaps({"articles": Deleting})
    build_sitemaps()
    assert pages()[-50:] == slugs(*range(11, 61))


class Paged(Listed):
    def get_urls(self, **options):
        return super().get_urls(**options)


@pytest.mark.parametrize("kind", [Listed, Paged])
def test_locations_as_people_write_them(kind):
    register_contrib_sitemaps({"a": kind("https://example.com/a/", "//example.com/b/", "", None)})
    assert same_live_and_built() == {"a": ["/a/", "/b/", "/"]}
    assert len(list_urls()) == 3


def test_a_row_of_a_list_can_be_bad():
    register_contrib_sitemaps({"a": Named(["a1", "not a slug", "a3"], str)})
    assert same_live_and_built() == {"a": slugs(1, 3)}
    assert "row number 2: Reverse for" in build_sitemaps().sites[0].skipped_rows[0]


def test_items_that_can_only_be_counted_and_sliced():
    class Results:
        def count(self):
            return 6_000

        def __getitem__(self, some):
            return [f"/{number}" for number in range(some.start, some.stop)]

    register_contrib_sitemaps({"a": Named(Results(), lambda path: path[1:])})
    assert sizes() == {"a": 6_000}


def test_a_lazy_location_is_read_in_each_language():
    entry = Listed(reverse_lazy("about"), i18n=True, alternates=True, languages=["en", "fr"])
    register_contrib_sitemaps({"a": entry})
    assert same_live_and_built() == {"a": ["/en/a/", "/fr/a/"]}
    assert set(alternates(crawl()["a"])[BASE + "/fr/a/"]) == {"en", "fr"}


def test_an_item_can_name_a_language_that_its_class_does_not():
    articles(2)
    register_contrib_sitemaps({"a": type("Some", (Translated,), {"languages": ["en"]})})
    assert same_live_and_built() == {"a": ["/en/t/1/", "/fr/t/1/", "/de/t/2/"]}


def test_times_of_every_kind_and_hints_for_each_item():
    times = {"/a": datetime(2026, 7, 1, 12), "/b": NOON, "/c": date(2026, 1, 1), "/d": None}
    hints = {"priority": lambda item: len(item) / 3, "changefreq": {"/a": "Daily"}.get}
    register_contrib_sitemaps({"a": Listed(*times, lastmod=times.get, **hints)})
    same_live_and_built()
    xml = crawl()["a"]
    assert find(xml, "//s:lastmod/text()") == [
        "2026-07-01T12:00:00+02:00", "2026-03-01T12:00:00+00:00", "2026-01-01",
    ]  # fmt: skip
    assert find(xml, "//s:priority/text()|//s:changefreq/text()") == ["daily"] + ["0.7"] * 4


def test_a_class_is_read_as_columns_and_its_items_are_asked_for_once():
    asked = []

    class Counted(Articles):
        limit = 100
        get_latest_lastmod = None

        def items(self):
            asked.append(1)
            return super().items()

    articles(250)
    register_contrib_sitemaps({"articles": Counted})
    assert (
        find(get("/sitemap.xml").content, "//s:lastmod/text()")[-1] == "2026-03-01T16:10:00+00:00"
    )
    assert "by key, as columns" in command("-v2") and len(asked) == 2


def test_what_items_left_on_its_rows_is_still_there():
    class Decorated(Sitemap):
        def items(self):
            rows = Article.objects.order_by("pk")
            for row in rows:
                row.path = f"/{row.pk}"
            return rows

        def location(self, item):
            return item.path

    articles(2)
    register_contrib_sitemaps({"a": Decorated})
    assert same_live_and_built() == {"a": ["/1", "/2"]}


class Current(Sitemap):
    def items(self):
        return FlatPage.objects.filter(sites=Site.objects.get_current())

    def location(self, item):
        return item.url


class PagedCurrent(Current):
    def get_urls(self, **options):
        return super().get_urls(**options)


@pytest.mark.parametrize("entry", [Current, PagedCurrent, None])
def test_the_rows_of_site_id_are_never_published_under_another_site(settings, entry):
    def register(**options):
        if entry:
            return register_contrib_sitemaps({"a": entry}, **options)
        return model(queryset=FlatPage.objects.filter(sites__id=1), **options)

    settings.SITE_ID, settings.PHIL_SITEMAP_BASE_URL = 1, None
    settings.PHIL_SITEMAP_SITES = [BASE, "https://b.example"]
    flatpage("/ours/", 1)
    Site.objects.create(pk=2, domain="b.example")
    registered = register()
    with pytest.raises(BuildError, match=r"b\.example: .* rows of SITE_ID"):
        build_sitemaps()
    unregister(registered)
    register(sites=["example.com"])
    assert [len(list_urls(base_url=url)) for url in settings.PHIL_SITEMAP_SITES] == [1, 0]


def test_a_hook_can_leave_something_for_the_next():
    class Stateful(Articles):
        def location(self, item):
            self.current = item
            return item.get_absolute_url()

        def lastmod(self, item):
            return self.current.updated

    articles(3)
    register_contrib_sitemaps({"a": Stateful})
    same_live_and_built()
    assert len(set(find(crawl()["a"], "*/s:lastmod/text()"))) == 3
