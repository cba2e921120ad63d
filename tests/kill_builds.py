"""Kills builds at random moments, and checks what is served after each.

The suite runs a few rounds. For many: python -m tests.kill_builds 200
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from .project import Project

ROWS = 20_000
BUILD = """
import pathlib, sys, django
django.setup()
from django_phil_sitemap import build_sitemaps
pathlib.Path("started").touch()
build_sitemaps(parallel=sys.argv[1])
"""
CRAWL = """
import re
from django.test import Client
from lxml import etree

def locs(path):
    response = Client().get(path, HTTP_HOST="example.com")
    assert response.status_code == 200, path
    return etree.fromstring(response.content).xpath("//*[local-name()='loc']/text()")

pages = [page for file in locs("/sitemap.xml") for page in locs(file)]
print(len(set(pages)), *{re.search("/s/v([0-9]+)-", page)[1] for page in pages})
"""


def kill_builds(project, rounds):
    """Returns how often the old build was served afterwards, and how often the new."""
    rng, outcomes = random.Random(0), Counter()
    project.configure(PHIL_SITEMAP_PER_FILE=500)
    project.fill(ROWS)
    marker = project.folder / "started"

    def start(version):
        project.sql(f"UPDATE testapp_article SET slug = 'v{version}-' || id")
        marker.unlink(missing_ok=True)
        process = project.start("-c", BUILD, rng.choice("12"))
        while not marker.exists() and process.poll() is None:
            time.sleep(0.001)
        return process

    process, began = start(0), time.monotonic()
    assert process.wait() == 0, project.log()
    duration, served = time.monotonic() - began, "0"
    for version in range(1, rounds + 1):
        process = start(version)
        time.sleep(rng.uniform(0, duration * 1.1))
        process.kill()
        process.wait()
        count, *versions = project.python(CRAWL).stdout.split()
        assert int(count) == ROWS and versions in ([served], [str(version)])
        outcomes["old" if versions == [served] else "new"] += 1
        (served,) = versions
    assert start(rounds + 1).wait() == 0, project.log()
    assert project.python(CRAWL).stdout.split() == [str(ROWS), str(rounds + 1)]
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(dict(kill_builds(Project(Path(folder, "project")), int(sys.argv[1]))))
