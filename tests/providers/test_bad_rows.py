import pytest
from django.contrib.sitemaps import Sitemap

from django_phil_sitemap import (
    BuildError,
    InvalidSitemap,
    UrlProvider,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
)

from ..helpers import (
    articles,
    command,
    crawl,
    layout,
    model,
    pages,
    provider,
    published,
    same_live_and_built,
    slugs,
)
from ..testapp.models import Article

pytestmark = pytest.mark.django_db


def spoil(*keys):
    Article.objects.filter(pk__in=keys).update(slug="not a slug")


@pytest.mark.parametrize(
    "members",
    [
        {},
        {"url_name": "by-slug", "url_fields": "slug"},
        {"queryset": Article.objects.order_by("pk")[:9]},
        {"get_urls": lambda self, obj: [self.url(obj.get_absolute_url())]},
        {"languages": ["en"]},
    ],
)
def test_a_bad_row_is_skipped_and_reported(members, caplog):
    articles(3)
    spoil(2)
    model(**members)
    assert pages() == slugs(1, 3)
    assert "Skipped site.Articles, row 2: Reverse for 'by-slug'" in caplog.text
    assert "Skipped site.Articles, row 2: Reverse for 'by-slug'" in command()
    assert (build_sitemaps().skipped, pages()) == (1, slugs(1, 3))
    with pytest.raises(InvalidSitemap, match="row 2"):
        list_urls()


@pytest.mark.parametrize(
    ("hook", "value", "reason"),
    [
        ("get_location", 7, "must be a string"),
        ("get_location", " ", "it is empty"),
        ("get_location", "https://other.example/", "must lie under"),
        ("get_location", "//other.example/", "must lie under"),
        ("get_location", "/" + "x" * 3000, "2,048"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_kind_of_bad_address(settings, hook, value, reason):
    settings.PHIL_SITEMAP_MAX_BYTES = 4_000
    articles(3)
    good = {"get_location": lambda obj: obj.get_absolute_url()}.get(hook, lambda obj: None)
    model(**{hook: lambda self, obj: value if obj.pk == 2 else good(obj)})
    (site,) = build_sitemaps().sites
    (skipped,) = site.skipped_rows
    assert "row 2" in skipped and reason in skipped
    assert pages() == slugs(1, 3)


@pytest.mark.parametrize(
    ("rows", "bad", "fails"),
    [(2, 2, True), (11, 10, False), (12, 11, True), (1_100, 11, False), (1_099, 11, True)],
)
def test_too_many_bad_rows_fail_the_build(rows, bad, fails):
    articles(rows)
    model(per_file=7 if rows < 100 else 300)
    build_sitemaps()
    before = crawl()
    spoil(*range(1, rows + 1, rows // bad)[:bad])
    if fails:
        with pytest.raises(BuildError, match=f"has {bad} bad rows out of {rows:,}"):
            build_sitemaps(force=True)
        assert crawl() == before
    else:
        assert build_sitemaps().skipped == bad


@pytest.mark.parametrize("per_file", [400, 50_000])
def test_a_thousand_bad_rows_stop_the_build_at_once(per_file):
    articles(4_000)
    seen = []
    model(get_location=lambda self, obj: seen.append(obj) or 7, per_file=per_file)
    with pytest.raises(BuildError, match="more than 1,000 bad rows"):
        build_sitemaps()
    assert len(seen) <= 2_000


def test_one_bad_row_of_one_is_only_skipped():
    articles(1, slug="not a slug")
    model()
    model("Other", section="other", get_location=lambda self, obj: "/")
    assert build_sitemaps().skipped == 1
    assert layout() == {"other": ["/"]}


def test_strict():
    articles(50)
    spoil(7)
    model()
    with pytest.raises(BuildError, match=r"--strict allows none:\n.*row 7"):
        build_sitemaps(strict=True)
    assert not published().exists


def test_any_other_exception_fails_the_build():
    articles(50)
    model(get_location=lambda self, obj: f"/{1 // (obj.pk - 7)}")
    with pytest.raises(BuildError, match="ZeroDivisionError") as caught:
        build_sitemaps()
    assert isinstance(caught.value.__cause__.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("queryset", [Article.objects.all(), Article.objects.order_by("pk")[:9]])
def test_a_value_that_cannot_be_named_costs_no_page(queryset):
    articles(1, kind="A")
    articles(1, first=2, kind=None)
    model(queryset=queryset, section_field="kind", get_section_name=lambda self, x: x.lower())
    assert same_live_and_built() == {"a": slugs(1), "articles": slugs(2)}
    assert "get_section_name() raised AttributeError" in command()


def test_an_item_of_a_class_with_its_own_get_urls_that_cannot_tell_its_languages():
    class Articles(Sitemap):
        i18n = True

        def items(self):
            return Article.objects.order_by("pk")

        def get_languages_for_item(self, item):
            return item.kind.split()

        def get_urls(self, **options):
            return super().get_urls(**options)

    articles(2, kind="en")
    articles(1, first=3, kind=None)
    register_contrib_sitemaps({"articles": Articles})
    assert pages() == slugs(1, 2)
    assert "row 3: AttributeError" in command()


def test_a_bad_address_that_went_through_absolute():
    def provide(self, container, section):
        for each in ("/a", "http://bad host/", "/b"):
            container.add(self.url(self.absolute(each)))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    assert (build_sitemaps().skipped, pages()) == (1, ["/a", "/b"])


def test_one_line_of_code_is_one_cause_whatever_its_messages():
    def get_location(self, obj):
        if obj.pk > 3:
            return f"/{obj.pk}"
        raise ValueError(f"No page for {'abc'[obj.pk - 1]}")

    articles(5)
    model(get_location=get_location)
    assert command().count("Skipped") == 1
