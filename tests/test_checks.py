import pytest
from django.conf import global_settings
from django.conf.urls.i18n import i18n_patterns
from django.core.checks import run_checks
from django.urls import include, path

from django_phil_sitemap import ModelProvider, UrlProvider

from .helpers import BASE, model, plain, provider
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
