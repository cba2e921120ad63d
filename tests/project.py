"""A throwaway Django project, run in processes of its own."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = """
from pathlib import Path
BASE_DIR = Path(__file__).parent
SECRET_KEY = "tests"
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "example.com"]
ROOT_URLCONF = "urls"
INSTALLED_APPS = ["django_phil_sitemap", "tests.testapp"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db"}}
PHIL_SITEMAP_BASE_URL = "https://example.com"
"""
ARTICLES = """
from django_phil_sitemap import ModelProvider, register
from tests.testapp.models import Article

@register
class Articles(ModelProvider):
    section = "articles"
    queryset = Article.objects.all()
    lastmod_field = "updated"
    url_name = "by-slug"
    url_fields = ("slug",)
"""
# The process's own high-water mark. ru_maxrss would include that of the process it came from.
PEAK = "print([int(l.split()[1]) for l in open('/proc/self/status') if 'VmHWM' in l][0] / 1024)"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@cache
def opener():
    return urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, **headers):
    try:
        with opener().open(urllib.request.Request(url, headers=headers), timeout=60) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        folder.mkdir()
        self.write("settings.py", SETTINGS)
        self.write("urls.py", "from tests.urls import urlpatterns")
        self.write("sitemaps.py", ARTICLES)
        # Only the tests' own folder is added, so that the package still comes from its install.
        (folder / "tests").symlink_to(ROOT / "tests")
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "settings",
            "PYTHONPATH": str(folder),
            "PYTHONDONTWRITEBYTECODE": "",
        }

    def write(self, name, text, mode="w"):
        with (self.folder / name).open(mode) as file:
            file.write(dedent(text) + "\n")

    def configure(self, **settings):
        self.write("settings.py", "\n".join(f"{k} = {v!r}" for k, v in settings.items()), "a")

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "db", timeout=60)) as database, database:
            database.execute(statement)

    def fill(self, count):
        self.manage("migrate", "--run-syncdb")
        self.sql("DELETE FROM testapp_article")
        self.sql(
            f"""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
            INSERT INTO testapp_article (id, slug, updated, photo)
            SELECT i, 'a' || i, datetime(1700000000 + i, 'unixepoch'), '' FROM n
            """
        )

    def run(self, *args, check=True):
        done = subprocess.run(
            [sys.executable, *args], cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def manage(self, *args, check=True):
        return self.run("-m", "django", *args, check=check)

    def python(self, code, check=True):
        return self.run("-c", "import django; django.setup()\n" + dedent(code), check=check)

    def start(self, *args, port=None):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *args],
                cwd=self.folder,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        if port:
            wait_until(lambda: is_listening(port))
        return process

    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
