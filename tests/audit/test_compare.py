"""audit_sitemaps --compare."""

import sys
from datetime import date, datetime, timedelta
from itertools import count

import pytest
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db.models import QuerySet
from django.db.models.functions import Upper
from django.urls import reverse

from django_phil_sitemap import register_contrib_sitemaps
from django_phil_sitemap.rows.routes import Route

from ..helpers import NOON, articles, command, model, plain
from ..project import PEAK
from ..testapp.models import Article
from .helpers import audit, audit_json

pytestmark = pytest.mark.django_db


def differences():
    found = audit("--compare", "--sample=0")
    return {code: examples for code, examples in found.items() if code.startswith(("com", "unr"))}


def compared():
    return audit_json("--compare", "--sample=0")["compared"]


def contrib(**members):
    members.setdefault("items", lambda self: Article.objects.order_by("pk"))
    cls = type("Articles", (Sitemap,), {"__module__": "site", **members})
    register_contrib_sitemaps({"articles": cls})


class Hiding(QuerySet):
    def _fetch_all(self):
        super()._fetch_all()
        self._result_cache = [x for x in self._result_cache if getattr(x, "slug", "") != "a2"]


def own_urls(self, **options):
    return Sitemap.get_urls(self, **options)


def translated(self, obj):
    return reverse("translated", args=[obj.pk])


CLASSES = {
    "stock": (3, {"lastmod": lambda self, obj: obj.updated}),
    "another scheme": (3, {"protocol": "http"}),
    "own get_urls": (3, {"get_urls": own_urls, "limit": 2}),
    "languages": (9, {"i18n": True, "alternates": True, "location": translated}),
    "names": (1, {"items": lambda self: ["about"], "location": lambda self, x: reverse(x)}),
    "tuples": (
        3,
        {
            "items": lambda self: Article.objects.values_list("slug", "updated"),
            "location": lambda self, row: f"/é/{row[0]}#top",
            "lastmod": lambda self, row: row[1].replace(tzinfo=None),
        },
    ),
    "a bad row": (2, {"location": lambda self, obj: {1: "/1", 3: "/3"}[obj.pk]}),
    "a row with no page": (2, {"location": lambda self, obj: {1: "/1", 3: "/3"}.get(obj.pk, "")}),
    "a bad date": (3, {"lastmod": date(1900, 1, 1)}),
    "the present time": (3, {"lastmod": lambda self, obj: datetime.now()}),
}


@pytest.mark.parametrize("name", CLASSES)
def test_what_the_migration_must_change_is_no_difference(name):
    pages, members = CLASSES[name]
    articles(3)
    contrib(**members)
    assert differences() == {}
    assert compared() == pages


def test_model_providers_are_compared_and_plain_ones_are_not():
    def prepare(self, rows):
        for row in rows:
            row.path = f"/prepared/{row.pk}"

    articles(3, photo="a.png")
    model("Declared", url_name="by-slug", url_fields=["slug"], lastmod_field="updated")
    model("Languages", section="b", languages=True, get_location=translated, image_field="photo")
    model("Prepared", section="c", prepare=prepare, get_location=lambda self, obj: obj.path)
    model(
        "Annotated",
        queryset=Article.objects.annotate(loud=Upper("slug")),
        url_name="by-slug",
        url_fields={"slug": "loud"},
        section_field="kind",
    )
    plain("pages", ["/a"])
    assert differences() == {}
    assert "compared with plain Django: 18." in command(
        "--compare", "--sample=0", name="audit_sitemaps"
    )


@pytest.mark.parametrize("register", [contrib, model])
def test_it_names_the_pages_and_dates_that_differ(register):
    def location(self, obj):
        return f"/{obj.slug}-{reading(self)}" if obj.pk == 1 else f"/{obj.slug}"

    def lastmod(self, obj):
        return NOON.date() + timedelta(days=reading(self) if obj.pk == 2 else 0)

    def reading(sitemap):
        """A number that is different for each object that the class makes."""
        if not hasattr(sitemap, "number"):
            sitemap.number = next(numbers)
        return sitemap.number

    numbers = count()
    articles(3)
    register(location=location, lastmod=lastmod, get_location=location, get_lastmod=lastmod)
    found = differences()
    assert list(found) == ["compare-lost", "compare-added", "compare-date"]
    (lost,), (added,), (dated,) = found.values()
    assert lost.startswith("/a1-") and added.startswith("/a1-") and "site.Articles" in lost
    assert dated.startswith("/a2 (site.Articles") and " instead of 2026-03-" in dated


def test_the_truth_is_what_a_querysets_own_loading_gives():
    articles(3)
    contrib(items=lambda self: Hiding(Article))
    assert differences() == {} and compared() == 2


SIGNED = "/f?Expires=1&Signature=S&Key-Pair-Id=K"
PROVIDERS = {
    "one Url": (3, {"get_urls": lambda self, obj: self.url(f"/{obj.pk}")}),
    "a bad image": (3, {"get_images": lambda self, obj: [reverse("article", args=["x"])]}),
    "a date as text": (3, {"get_lastmod": lambda self, obj: "2026-03-01"}),
    "signed": (1, {"get_location": lambda self, obj: SIGNED if obj.pk == 1 else "/f"}),
    "excluded": (1, {"get_location": lambda self, obj: "/private" if obj.pk == 1 else "/f"}),
    "no instances": (0, {"queryset": Article.objects.values("pk"), "get_location": lambda *_: "/"}),
}


@pytest.mark.parametrize("name", PROVIDERS)
def test_what_a_provider_may_give_is_no_difference(settings, name):
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/private"]
    pages, members = PROVIDERS[name]
    articles(3)
    model(**members)
    assert differences() == {} and compared() == pages


@pytest.mark.parametrize("register", [contrib, model])
def test_a_fault_in_the_quick_ways_is_found(register, monkeypatch):
    """Compiled routes serve recognised hooks and the quick reverse(), but not the plain reading."""
    monkeypatch.setattr(Route, "path", lambda self, values: "/wrong/")
    monkeypatch.setattr(Route, "paths", lambda self, columns: ["/wrong/"])
    articles(1)
    register()
    found = {code: examples[0].split()[0] for code, examples in differences().items()}
    assert found == {"compare-lost": "/s/a1/", "compare-added": "/wrong/"}


def test_a_provider_that_fails_does_not_hide_the_others():
    articles(3)
    register_contrib_sitemaps({"z": GenericSitemap({"queryset": Article.objects.all()})})
    command()
    model("Broken", section="broken", get_queryset=lambda self: 1 / 0)
    result = audit_json("--compare", "--sample=0")
    assert result["compared"] == 3 and "ZeroDivisionError" in str(result["findings"][0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_memory_is_flat(project):
    project.write(
        "sitemaps.py",
        """
        from django.contrib.sitemaps import GenericSitemap
        from django_phil_sitemap import register_contrib_sitemaps
        from tests.testapp.models import Article

        info = {"queryset": Article.objects.all(), "date_field": "updated"}
        register_contrib_sitemaps({"articles": GenericSitemap(info)})
        """,
    )
    code = "from django.core.management import call_command as run; "
    peaks = []
    for rows in (100_000, 400_000):
        project.fill(rows)
        out = project.python(f"{code}run('audit_sitemaps', '--compare'); {PEAK}").stdout
        assert f"plain Django: {rows:,}." in out
        peaks.append(float(out.splitlines()[-1]))
    assert peaks[1] < peaks[0] + 25


def test_a_bad_row_of_a_class_with_its_own_get_urls():
    articles(3)
    Article.objects.filter(pk=2).update(slug="not a slug")
    contrib(get_urls=lambda self, **options: Sitemap.get_urls(self, **options))
    assert (differences(), compared()) == ({}, 2)
