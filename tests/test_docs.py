"""The manual's examples run, and its tables name what the code has."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from django.core.management import load_command_class
from django.core.management.base import BaseCommand

import django_phil_sitemap
from django_phil_sitemap.audit.findings import KINDS
from django_phil_sitemap.conf import NAMES, PREFIX

from .project import ROOT

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
README, REFERENCE = PAGES[ROOT / "README.md"], PAGES[ROOT / "docs/reference.md"]
SOURCE = Path(django_phil_sitemap.__file__).parent
MODELS = """
    from django.db import models
    from django.urls import reverse

    class Category(models.Model):
        slug = models.SlugField()

    class Article(models.Model):
        slug = models.SlugField()
        title = models.CharField(max_length=100)
        published = models.BooleanField()
        updated_at = models.DateTimeField(auto_now=True)
        photo = models.FileField()
        category = models.ForeignKey(Category, models.CASCADE, null=True)

        def get_absolute_url(self):
            return reverse("blog:article", args=[self.slug])
"""
URLS = """
    from django.conf.urls.i18n import i18n_patterns
    from django.urls import include, path

    blog = [
        path("<slug>/", print, name="article"),
        path("<category>/<slug>/", print, name="in-category"),
    ]
    urlpatterns = [
        path("blog/", include((blog, "blog"))),
        *i18n_patterns(
            path("about/", print, name="about"),
            path("<slug>/", print, name="translated"),
        ),
    ]
"""
START = """
import io
from django.core.management import call_command
from blog.models import Article, Category
call_command("migrate", run_syncdb=True, verbosity=0)
food = Category.objects.create(slug="food")
Article.objects.create(slug="hello", title="Hello", published=True, category=food)
call_command("check", fail_level="WARNING", stdout=io.StringIO())
"""


def blocks(text, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def file_of(block):
    match = re.match(r"# (\S+\.py)\n", block)
    return match and match[1]


@pytest.fixture
def blog(project):
    """A project that has followed the README."""
    (project.folder / "blog").mkdir()
    project.write("blog/__init__.py", "")
    project.write("blog/models.py", MODELS)
    project.write("urls.py", URLS)
    project.write("sitemaps.py", "")
    project.configure(INSTALLED_APPS=["blog"], LANGUAGES=[("en", "English"), ("fr", "French")])
    for block in blocks(README):
        project.write(file_of(block), block, "a")
    return project


def test_the_readme(blog):
    show = """
from django.test import Client
Article.objects.update(updated_at="2026-03-01T12:00:00Z")
print(Client().get("/sitemap-articles.xml", HTTP_HOST="localhost").text, end="")
"""
    start, _, end = blocks(README, "xml")[0].partition("...")
    xml = blog.python(START + show).stdout
    assert start in xml and xml.endswith(end)
    assert "Ran 1 test" in blog.manage("test", "blog").stderr


EXAMPLES = [
    pytest.param(block, id=f"{path.stem}-{number}")
    for path, text in list(PAGES.items())[1:]
    for number, block in enumerate(blocks(text))
    # tests/packages/test_wagtail.py runs the Wagtail one, and django.tasks came with 6.0.
    if "wagtail" not in block and (find_spec("django.tasks") or "django.tasks" not in block)
]


@pytest.mark.parametrize("block", EXAMPLES)
def test_example(blog, block):
    name = file_of(block)
    if name in ("settings.py", "urls.py"):
        if "django_phil_sitemap.urls" in block:
            blog.write("urls.py", URLS)
            blog.write("blog/sitemaps.py", "")
        blog.write(name, block, "a")
    elif name:
        blog.write(name, block)
    result = {
        None: f"{block}\nprint(1)",
        "blog/tasks.py": "from blog.tasks import *; print(rebuild_sitemaps.enqueue().return_value)",
    }.get(name, "from django_phil_sitemap import list_urls; print(len(list_urls()))")
    assert int(blog.python(START + result).stdout.splitlines()[-1]) > 0


def first_cells(heading):
    section = REFERENCE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([^` ]+)[^`]*`", cell)}


def options(command):
    return set(re.findall(r"--[a-z-]+", command.create_parser("", "").format_usage()))


def test_settings():
    settings = {PREFIX + name.upper() for name in NAMES}
    assert first_cells("Settings") == settings
    assert set(re.findall(r"PHIL_SITEMAP_[A-Z_]+", "".join(PAGES.values()))) == settings


@pytest.mark.parametrize(("name", "more"), [("build_sitemaps", ()), ("audit_sitemaps", KINDS)])
def test_options_and_findings(name, more):
    own = options(load_command_class("django_phil_sitemap", name)) - options(BaseCommand())
    assert first_cells(name) == own - {"--skip-checks"} | set(more)


def test_check_ids():
    ids = set(re.findall(r'"([EW]\d{3})"', (SOURCE / "checks.py").read_text()))
    numbers = re.findall(r"\b1[01]\d\b", (SOURCE / "providers/problems.py").read_text())
    assert first_cells("System checks") == ids | {f"E{number}" for number in numbers}


def test_every_public_name_imports_and_is_documented():
    assert django_phil_sitemap.__all__ == list(django_phil_sitemap._MODULES)
    for name in django_phil_sitemap.__all__:
        assert getattr(django_phil_sitemap, name)
        assert any(re.search(rf"\b{name}\b", text) for text in PAGES.values()), name


def test_links():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            page = (path.parent / target).resolve() if target else path
            assert page.exists(), f"{path.name} links to {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(page, ""), re.MULTILINE)
            assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings]
