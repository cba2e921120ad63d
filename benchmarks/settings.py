"""The benchmark's project. The runner chooses the database and the folder."""

import os
from pathlib import Path

from django.conf import global_settings

BASE_DIR = Path(os.environ["BENCH_FOLDER"])
SECRET_KEY = "benchmark"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "benchmarks.urls"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sitemaps",
    "django_phil_sitemap",
    "icv_sitemaps",
    "static_sitemaps",
    "benchmarks.shop",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), *(each for each in global_settings.LANGUAGES if len(each[0]) == 2)][
    :20
]
DATABASES = {
    "default": {
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3"},
        "postgresql": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": "127.0.0.1",
            "PORT": os.environ.get("TEST_POSTGRESQL_PORT"),
            "USER": "postgres",
            "NAME": "postgres",
        },
    }[os.environ["BENCH_DATABASE"]]
}
MEDIA_ROOT = BASE_DIR / "output"
MEDIA_URL = "/media/"
STORAGES = {
    **global_settings.STORAGES,
    "sitemaps": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
}

PHIL_SITEMAP_BASE_URL = ICV_SITEMAPS_BASE_URL = STATICSITEMAPS_URL = "https://example.com"
ICV_SITEMAPS_ASYNC_GENERATION = False
STATICSITEMAPS_ROOT_SITEMAP = "benchmarks.shop.contrib.sitemaps"
STATICSITEMAPS_ROOT_DIR = ""  # Django 6.1 refuses the absolute paths that it would otherwise make.
STATICSITEMAPS_MOCK_SITE = True
STATICSITEMAPS_MOCK_SITE_NAME = "example.com"
STATICSITEMAPS_MOCK_SITE_PROTOCOL = "https"
