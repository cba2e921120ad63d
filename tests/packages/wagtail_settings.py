from ..settings import *  # noqa: F403
from ..settings import INSTALLED_APPS

INSTALLED_APPS = [
    *INSTALLED_APPS,
    "django.contrib.sitemaps",
    "django.contrib.staticfiles",
    "taggit",
    "wagtail",
    "wagtail.admin",
    "wagtail.search",
    "wagtail.users",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
SITE_ID = 1  # For Wagtail's own view. Wagtail keeps its sites in another table.
STATIC_URL = "/static/"
ROOT_URLCONF = "tests.packages.test_wagtail"
LANGUAGE_CODE = "en"
WAGTAIL_I18N_ENABLED = True
WAGTAIL_CONTENT_LANGUAGES = LANGUAGES = [("en", "English"), ("fr", "French")]
PHIL_SITEMAP_BASE_URL = None
PHIL_SITEMAP_SITES = ["https://a.example", "https://b.example"]
