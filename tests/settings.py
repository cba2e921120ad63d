"""The suite's project. tox.ini sets the variables that choose real back ends."""

import os
import tempfile

SECRET_KEY = "tests"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "tests.urls"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.sites",
    "django.contrib.flatpages",
    "django_phil_sitemap",
    "tests.testapp",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates"}]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "Europe/Paris"
LANGUAGE_CODE = "en-us"
LANGUAGES = [("en", "English"), ("fr", "French"), ("de", "German")]
MEDIA_URL = "/media/"
PHIL_SITEMAP_BASE_URL = "https://example.com"

_POSTGRESQL = {
    "ENGINE": "django.db.backends.postgresql",
    "HOST": "127.0.0.1",
    "PORT": os.environ.get("TEST_POSTGRESQL_PORT"),
    "USER": "postgres",
    "NAME": "postgres",
}
_MYSQL = {
    "ENGINE": "django.db.backends.mysql",
    "HOST": "127.0.0.1",
    "USER": "root",
    "NAME": "mysql",
}
DATABASES = {
    "default": {
        # A file, so that worker processes can open it.
        "sqlite": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": ":memory:",
            "OPTIONS": {"init_command": "PRAGMA synchronous = OFF"},
            "TEST": {"NAME": f"{tempfile.gettempdir()}/phil-sitemap-{os.getpid()}.sqlite3"},
        },
        "postgresql": _POSTGRESQL,
        "postgresql-no-cursors": {**_POSTGRESQL, "DISABLE_SERVER_SIDE_CURSORS": True},
        "mariadb": {
            **_MYSQL,
            "PORT": os.environ.get("TEST_MARIADB_PORT"),
            "TEST": {"CHARSET": "utf8mb4"},
        },
        "mysql": {
            **_MYSQL,
            "PORT": os.environ.get("TEST_MYSQL_PORT"),
            "TEST": {"CHARSET": "utf8mb4", "COLLATION": "utf8mb4_unicode_ci"},
        },
    }[os.environ.get("TEST_DATABASE", "sqlite")],
    "other": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "TEST": {"NAME": f"{tempfile.gettempdir()}/phil-sitemap-{os.getpid()}-other.sqlite3"},
    },
}
