from datetime import date, datetime, time, timedelta

import pytest
from django.conf import global_settings
from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.core.checks import run_checks
from django.core.management import CommandError
from django.db.models import Case, Exists, Manager, Q, When
from django.db.models.functions import Now
from django.urls import include, path
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from django_phil_sitemap import (
    BuildError,
    ModelProvider,
    UrlProvider,
    build_sitemaps,
    register_contrib_sitemaps,
)

from .helpers import BASE, NOON, command, model, plain, provider
from .testapp.models import Article, Tag
from .urls import page

OURS = include("django_phil_sitemap.urls")


def ids(deploy=False):
    messages = run_checks(tags=["sitemaps"], include_deployment_checks=deploy)
    assert all(message.hint for message in messages)
    return [message.id.removeprefix("phil_sitemap.") for message in messages]


def test_a_sound_project_has_none_and_makes_no_query():
    model(section_field="tags__name", url_name="article", url_fields=["pk"], languages=True)
    model("Late", section=None, queryset=None, get_queryset=lambda self: Article.objects.get())
    model("Made", queryset=None, __init__=lambda self: Article.objects.get())
    plain("pages", [], languages=None)
    assert ids(deploy=True) == []


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("BASE_URL", "example.com", "E001"),
        ("BASE_URL", "https://example.com/?a", "E001"),
        ("BASE_URL", "http://127.0.0.1:8000", "E001"),
        ("BASE_URL", "https://example.com/sitemap.xml", "E001"),
        ("BASE_URL", "https://example.com/,https://example.org/", "E001"),
        ("BASE_URL", "https://example.com/ https://example.org", "E001"),
        ("BASE_URL", "https://example.com/, www.example.org", "E001"),
        ("BASE_URL", "https://example.com/fr/", "W016"),
        ("BASE_URL", "https://example.com/en-us", "W016"),
        ("BASE_URL", ["https://example.com"], "E002"),
        ("SITES", BASE, "E002"),
        ("SITES", "tests.helpers.BASE", "E002"),
        ("SITES", [None], "E002"),
        ("SITES", [BASE], "W005"),
        ("SITES", "tests.helpers.crawl", "W005"),
        ("PER_FILE", 0, "E002"),
        ("PER_FILE", 50_001, "E004"),
        ("MAX_BYTES", 10**8, "E004"),
        ("STORAGE", "nope", "E003"),
        ("SERVE_BUILT", "False", "E002"),
        ("EXCLUDE_PROVIDERS", "a.B", "E002"),
        ("EXCLUDE_PROVIDERS", ["a.B"], "W008"),
        ("EXTRA_SITEMAPS", ["https://other.example/a.xml"], "E002"),
        ("INDEXNOW_KEY", "short", "E002"),
        ("PING_URLS", ["file:///etc/passwd"], "E002"),
        ("BASEURL", BASE, "W001"),
    ],
)
def test_settings(settings, name, value, code):
    setattr(settings, f"PHIL_SITEMAP_{name}", value)
    assert ids(deploy=True) == [code]


def test_a_misspelt_setting_gets_a_suggestion_and_a_wrong_key_is_not_shown(settings):
    settings.PHIL_SITEMAP_PERFILE = 5
    settings.PHIL_SITEMAP_INDEXNOW_KEY = "my secret"
    text = "".join(map(str, run_checks(tags=["sitemaps"])))
    assert "Did you mean PHIL_SITEMAP_PER_FILE?" in text and "my secret" not in text


@pytest.mark.parametrize(
    ("patterns", "code"),
    [
        (lambda: [], "W002"),
        (lambda: [path("seo/", OURS)], "W003"),
        (lambda: i18n_patterns(path("", OURS)), "W004"),
        (lambda: i18n_patterns(path("", OURS), prefix_default_language=False), "W004"),
        (lambda: [path("sitemap.xml", page), path("", OURS)], "W006"),
        (lambda: [path("sitemap-<section>.xml", page), path("", OURS)], "W006"),
    ],
)
def test_urls(settings, patterns, code):
    settings.LANGUAGE_CODE = "en"
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns()})
    assert ids() == [code]


def test_login_required(settings):
    settings.MIDDLEWARE = ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
    assert ids() == ["W007"]
    settings.PHIL_SITEMAP_PUBLIC = True
    assert ids() == []


def test_deploy(settings):
    settings.STORAGES = global_settings.STORAGES
    del settings.PHIL_SITEMAP_BASE_URL
    assert (ids(), ids(deploy=True)) == ([], ["W010", "W011"])


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"section": "news_1"}, "E101"),
        ({"priority": 2}, "W013"),
        ({"changefreq": "often"}, "W013"),
        ({"per_file": 60_000}, "E102"),
        ({"languages": "en"}, "E102"),
        ({"languages": ["en"], "x_default": "fr"}, "E102"),
        ({"languages": ["en", "es"]}, "W018"),
        ({"languages": map(str, ["en"])}, "E102"),
        ({"sites": ["exmaple.com"]}, "W015"),
        ({"sites": []}, "W015"),
        ({"sites": map(str, ["example.com"])}, "E111"),
        ({"section": ["articles"]}, "E101"),
        ({"lastmod_field": ("updated",)}, "E107"),
        ({"lastmod_field": ["updated"], "get_queryset": lambda self: None}, "E107"),
        ({"section_field": ("category",)}, "E107"),
        ({"image_field": Article.photo.field}, "E107"),
        ({"url_name": ("article",), "url_fields": ["pk"]}, "E107"),
        ({"url_name": "article", "url_fields": map(str, ["pk"])}, "E107"),
        ({"queryset": None}, "E104"),
        ({"queryset": Article, "section": None}, "E104"),
        ({"location": lambda self, obj: "/"}, "W012"),
        ({"url_name": "nope"}, "E106"),
        ({"url_name": "article", "url_fields": ["slug"]}, "E106"),
        ({"url_fields": ["slug"]}, "E106"),
        ({"lastmod_field": "modified"}, "E107"),
        ({"lastmod_field": "slug"}, "E107"),
        ({"section_field": "category__nope"}, "E107"),
        ({"image_field": "tags__name"}, "E108"),
        ({"url_name": "by-slug", "url_fields": {"slug": "category__article__slug"}}, "E108"),
        ({"queryset": Tag.objects.all()}, "E109"),
    ],
)
def test_model_providers(settings, members, code):
    model(**members)
    assert ids() == [code]
    settings.PHIL_SITEMAP_EXCLUDE_PROVIDERS = ["site.Articles"]
    assert ids() == []


def test_djangos_hundred_languages(settings):
    settings.LANGUAGES = global_settings.LANGUAGES
    model(languages=True)
    assert ids() == ["E103"]


def test_plain_providers():
    provider(UrlProvider, "Empty", live=True)
    assert ids() == ["E104", "E105"]


def test_shared_sections():
    for name in "AB":
        provider(ModelProvider, name, queryset=Article.objects.all(), live=name == "A")
    assert ids() == ["W009", "E110"]


@pytest.mark.parametrize("name", ["EXCLUDE_PROVIDERS", "EXTRA_SITEMAPS", "PING_URLS", "SITES"])
def test_a_list_that_can_be_read_only_once_is_refused(settings, name):
    plain("pages", ["/a"])
    values = ["site.pages"] if name == "EXCLUDE_PROVIDERS" else [BASE]
    setattr(settings, f"PHIL_SITEMAP_{name}", map(str, values))
    assert ids() == ["E002"]
    with pytest.raises(Exception, match=f"{name} must be a list, which can be read more than once"):
        build_sitemaps()


@pytest.mark.parametrize(
    "members", [{"languages": map(str, ["en"])}, {"lastmod_field": ("updated",)}]
)
def test_a_build_names_such_a_slip_too(db, members):
    model(**members)
    with pytest.raises(BuildError, match=f"{next(iter(members))}.*(a list|not a name)"):
        build_sitemaps()


@pytest.mark.parametrize(("base", "codes"), [("/seo", ["W016", "W003"]), ("/shop", ["W003"])])
def test_a_base_url_that_repeats_the_prefix_of_the_include(settings, base, codes):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("seo/", OURS)]})
    settings.PHIL_SITEMAP_BASE_URL = BASE + base
    assert ids() == codes


def test_a_site_that_is_mounted_under_a_languages_code(settings):
    settings.PHIL_SITEMAP_BASE_URL, settings.FORCE_SCRIPT_NAME = BASE + "/fr", "/fr"
    assert ids() == []


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@example.com",
        "me:secret@example.com",
        "https://me:secret/?#@ secret@example.com/sitemap.xml",
        "https://me:secret" + "x" * 200 + "@example.com",
    ],
)
@pytest.mark.parametrize("name", ["BASE_URL", "SITES"])
@pytest.mark.parametrize("in_a_list", [False, True])
def test_a_password_is_never_shown(settings, client, caplog, url, name, in_a_list):
    settings.PHIL_SITEMAP_BASE_URL = None
    setattr(settings, f"PHIL_SITEMAP_{name}", [url] if in_a_list else url)
    [problem] = run_checks(tags=["sitemaps"])
    with pytest.raises(CommandError) as caught:
        command()
    client.raise_request_exception = False
    client.get("/sitemap.xml")
    assert "example.com" in problem.msg
    assert "secret" not in f"{problem} {caught.value} {caplog.text}"


class Published(Manager):
    def get_queryset(self):
        return Article.objects.filter(updated__lte=timezone.now())


def until_now():
    return Q(updated__lte=timezone.now())


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: rows.filter(until_now()),
        lambda rows: Published().all(),
        lambda rows: rows.exclude(~until_now() | Q(slug="")),
        lambda rows: rows.filter(updated__date__lte=date.today()),
        lambda rows: rows.filter(updated__gte=timezone.now() - timedelta(days=2)),
        lambda rows: rows.filter(updated__range=(NOON, timezone.now().replace(microsecond=0))),
        lambda rows: rows.filter(day__lt=timezone.localdate() + timedelta(days=1)),
        lambda rows: rows.filter(Exists(rows.filter(until_now()))),
        lambda rows: rows.filter(pk__in=rows.filter(until_now())),
        lambda rows: rows.annotate(shown=Case(When(until_now(), then=True))),
        lambda rows: rows.union(rows.filter(until_now())),
    ],
)
def test_a_frozen_clock(make):
    queryset = make(Article.objects)
    model(queryset=queryset)
    own = type("Own", (Sitemap,), {"rows": queryset})
    register_contrib_sitemaps({"generic": GenericSitemap({"queryset": queryset}), "own": own})
    assert ids() == ["W017"] * 3
    ours, generic, _ = map(str, run_checks(tags=["sitemaps"]))
    assert "site.Articles" in ours and "Now()" in ours and "get_queryset()" in ours
    assert "GenericSitemap[generic]" in generic and "items()" in generic


@pytest.mark.parametrize(
    "make",
    [
        lambda: Article.objects.filter(updated__lte=Now()),
        lambda: Article.objects.filter(updated__gte=NOON, updated__date__gte=date(2020, 1, 1)),
        lambda: Article.objects.filter(updated__lte=datetime.combine(NOON, time.max, NOON.tzinfo)),
        Published,
        lambda: SimpleLazyObject(Article.objects.get),
    ],
)
def test_a_clock_that_runs_or_a_date_that_was_written(make):
    register_contrib_sitemaps({"generic": GenericSitemap({"queryset": make()})})
    assert ids() == []


@pytest.mark.parametrize(
    ("languages", "codes"), [(["en", "fr_CA"], []), (["es"], ["W018"]), (iter(["en"]), ["E102"])]
)
def test_the_languages_of_a_contrib_class(languages, codes):
    register_contrib_sitemaps({"a": type("A", (Sitemap,), {"i18n": True, "languages": languages})})
    assert ids() == codes
