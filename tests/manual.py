"""The manual's code blocks, and a project in which to run them."""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from typing import NamedTuple

from .project import ROOT

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MODELS = """
    from django.db import models
    from django.urls import reverse

    class Category(models.Model):
        slug = models.SlugField()

    class Article(models.Model):
        slug = models.SlugField()
        title = models.CharField(max_length=100)
        published = models.BooleanField()
        updated_at = models.DateTimeField()
        photo = models.FileField()
        category = models.ForeignKey(Category, models.CASCADE, null=True)

        def get_absolute_url(self):
            return reverse("blog:article", args=[self.slug])

    class Photo(models.Model):
        article = models.ForeignKey(Article, models.CASCADE, related_name="photos")
        file = models.FileField()
"""
URLS = """
    from django.conf.urls.i18n import i18n_patterns
    from django.http import HttpResponse
    from django.urls import include, path

    def page(request, **kwargs):
        return HttpResponse("<title>A page</title>")

    blog = [
        path("<slug>/", page, name="article"),
        path("<category>/<slug>/", page, name="in-category"),
    ]
    urlpatterns = [
        path("blog/", include((blog, "blog"))),
        *i18n_patterns(
            path("about/", page, name="about"),
            path("<slug>/", page, name="translated"),
        ),
    ]
"""
# Checks the project, and gives it a published article and a draft.
START = """
import io, re
from django.core.management import call_command
from django.test import Client
from blog.models import Article, Category, Photo

call_command("check", fail_level="WARNING", stdout=io.StringIO())
call_command("migrate", run_syncdb=True, verbosity=0)
row = {"category": Category.objects.create(slug="food"), "updated_at": "2026-03-01T12:00:00Z"}
hello = Article(slug="hello", title="Hello", published=True, photo="hello.jpg", **row)
Article.objects.bulk_create([hello, Article(slug="draft", published=False, **row)])
Photo.objects.create(article_id=1, file="kitchen.jpg")

def get(path, host="www.example.com"):
    return Client(headers={"host": host}).get(path, secure=True)

def locs(path, host):
    return re.findall("<loc>(.*?)</loc>", get(path, host).text)

def pages(host="www.example.com"):
    return [loc for file in locs("/sitemap.xml", host) for loc in locs(file, host)]
"""


class Block(NamedTuple):
    page: str
    language: str
    code: str
    shown: Block | None  # What the manual says comes of it: the next block, if that is output.

    @property
    def file(self):
        match = re.match(r"# (\S+\.py)\n", self.code)
        return match and match[1]

    def assert_shown_in(self, output):
        """XML is one stretch of the output, however it is wrapped. Text is lines, in order."""
        is_xml = self.shown.language == "xml"
        text = self.shown.code.replace("\n", "") if is_xml else self.shown.code
        parts = text.split("...") if is_xml else text.splitlines()
        rest = output.replace("\n", "") if is_xml else output
        for part in parts:
            assert part in rest, f"{self.page}.md shows\n{part}\nwhich is not in\n{output}"
            rest = rest.partition(part)[2]


def blocks_of(path):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[path], re.DOTALL | re.MULTILINE)
    blocks = []
    for language, code in found:
        block = Block(path.stem, language, code, None)
        if language in ("xml", "text") and blocks:
            assert not blocks[-1].shown, f"{path.name} has two outputs for one example"
            blocks[-1] = blocks[-1]._replace(shown=block)
        else:
            blocks.append(block)
    return blocks


BLOCKS = [block for path in PAGES for block in blocks_of(path)]


def block_with(text, page=None):
    [block] = [each for each in BLOCKS if text in each.code and page in (None, each.page)]
    return block


def import_recipe(monkeypatch, file, package=""):
    """Runs the manual's `file` as a module of that name. `.models` is looked for in `package`."""
    module = ModuleType(file.removesuffix(".py").replace("/", "."))
    module.__package__ = package
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(block_with(f"# {file}\n").code, vars(module))
    return module


def apply(project, block):
    """Settings and URLconfs are added to, and any other file is replaced."""
    project.write(
        block.file, block.code, "a" if block.file.endswith(("settings.py", "urls.py")) else "w"
    )


def follow_the_readme(project):
    (project.folder / "blog").mkdir()
    project.write("blog/__init__.py", "")
    project.write("blog/models.py", MODELS)
    project.write("urls.py", URLS)
    project.write("sitemaps.py", "")
    project.write("manage.py", "import runpy; runpy.run_module('django', run_name='__main__')")
    project.configure(
        INSTALLED_APPS=["blog"],
        ALLOWED_HOSTS=["*"],
        LANGUAGE_CODE="en",
        LANGUAGES=[("en", "English"), ("fr", "French")],
        MEDIA_URL="/media/",
    )
    for block in BLOCKS:
        if block.page == "README" and block.language == "python":
            apply(project, block)
    return project


def run_with_rows(project, code):
    return project.python(START + dedent(code)).stdout


def shell(project, code):
    """Runs commands as typed in a terminal where this environment is active."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", code],
        cwd=project.folder,
        env={**project.env, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout
