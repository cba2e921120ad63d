import os
import signal
import uuid

import pytest
from django.apps import apps
from django.db import connections
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from django_phil_sitemap.memo import forget_everything
from django_phil_sitemap.providers import registry

from .engine import engine  # noqa: F401
from .project import Project

pytest.register_assert_rewrite("tests.helpers")
hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what is worth running again on each database."""
    for item in items:
        by_fixture = {"db", "transactional_db"} & {*item.fixturenames}
        if by_fixture or item.get_closest_marker("django_db"):
            item.add_marker("database")


def s3_storage(**options):
    return {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {
            "endpoint_url": f"http://127.0.0.1:{os.environ['TEST_S3_PORT']}",
            "access_key": "test",
            "secret_key": "test",
            "region_name": "us-east-1",
            "bucket_name": "sitemaps",
            "location": uuid.uuid4().hex,
            **options,
        },
    }


@pytest.fixture(autouse=True)
def fresh_site(settings, tmp_path):
    """No providers, nothing remembered, and an empty storage."""
    kind = os.environ.get("TEST_STORAGE", "files")
    local = {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": tmp_path / "storage"},
    }
    storage = local if kind == "files" else s3_storage(gzip=kind == "s3-gzip")
    settings.STORAGES = {**settings.STORAGES, "sitemaps": storage}
    apps.get_model("sites.Site").objects.clear_cache()
    yield
    registry.classes.clear()
    registry.mappings.clear()
    forget_everything()


@pytest.fixture(autouse=True)
def no_stray_connection(request):
    """A test with no database must not meet a connection that the one before it left open."""
    if not request.node.get_closest_marker("database"):
        connections.close_all()


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.stop()
