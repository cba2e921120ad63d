"""One project with every package but django-tenants, which needs a database of its own."""

from pathlib import Path

from ..settings import *  # noqa: F403
from ..settings import INSTALLED_APPS

INSTALLED_APPS = [
    "modeltranslation",
    *INSTALLED_APPS,
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.messages",
    "django.contrib.sitemaps",
    "django.contrib.staticfiles",
    "cms",
    "menus",
    "sekizai",
    "treebeard",
    "taggit",
    "wagtail",
    "wagtail.admin",
    "wagtail.search",
    "wagtail.users",
    "parler",
    "tests.packages.content",
]
MIGRATION_MODULES = dict.fromkeys(
    [
        *("admin", "auth", "cms", "contenttypes", "flatpages", "menus", "sessions", "sites"),
        *("taggit", "wagtailadmin", "wagtailcore", "wagtailsearch", "wagtailusers"),
    ]
)
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "DIRS": [Path(__file__).parent],
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
SITE_ID = 1
STATIC_URL = "/static/"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("fr", "French")]

CMS_TEMPLATES = [("page.html", "Page")]
CMS_CONFIRM_VERSION4 = True
WAGTAIL_I18N_ENABLED = True
WAGTAIL_CONTENT_LANGUAGES = LANGUAGES
WAGTAILSEARCH_BACKENDS = {
    "default": {"BACKEND": "wagtail.search.backends.database.fallback", "AUTO_UPDATE": False}
}
ROOT_HOSTCONF = "tests.packages.hosts.hostconf"
DEFAULT_HOST = "www"
PARENT_HOST = "example.com"
