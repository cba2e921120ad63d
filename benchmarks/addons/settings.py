"""The benchmark's project, with the add-ons in place of the peers."""

from ..settings import *  # noqa: F403

ROOT_URLCONF = "benchmarks.addons.urls"
INSTALLED_APPS = [
    "django.contrib.contenttypes",
    "django.contrib.sitemaps",
    "django_phil_sitemap",
    "benchmarks.addons",
]
PHIL_SITEMAP_SERVE_BUILT = False
