import os
import shutil
from pathlib import Path

import pytest

import django_phil_sitemap

FETCH = """
    import django_phil_sitemap
    from django.test import Client

    assert ".zip" in django_phil_sitemap.__file__
    print(Client().get("/sitemap.css", headers={"host": "localhost"}).text)
"""


@pytest.mark.slow
def test_it_is_served_from_a_zip(project):
    package = Path(django_phil_sitemap.__file__).parent
    archive = shutil.make_archive(project.folder / "app", "zip", package.parent, package.name)
    project.env["PYTHONPATH"] += os.pathsep + archive
    assert "@namespace" in project.python(FETCH).stdout
