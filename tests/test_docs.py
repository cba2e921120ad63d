"""The manual's examples give what it shows, and its tables name what the code has."""

import re
from inspect import Signature, signature
from pathlib import Path

import pytest
from django.core.management import load_command_class
from django.core.management.base import BaseCommand

import django_phil_sitemap
from django_phil_sitemap.audit.findings import KINDS
from django_phil_sitemap.audit.reasons import WORDS
from django_phil_sitemap.conf import NAMES, PREFIX

from .helpers import locs
from .manual import BLOCKS, PAGES, URLS, apply, block_with, follow_the_readme, run_with_rows, shell
from .project import ROOT, fetch, free_port, wait_until

REFERENCE = PAGES[ROOT / "docs/reference.md"]
SOURCE = Path(django_phil_sitemap.__file__).parent
HELLO = "https://www.example.com/blog/hello/"
PRINT_FILES = """
for path in ["/sitemap.xml", *locs("/sitemap.xml", "www.example.com"), "/robots.txt"]:
    if (response := get(path)).status_code == 200:
        print(response.text, end="\\0")
"""
# What must hold after an example for which the manual shows no output, by a text that only it has.
PROMISES = {
    "# blog/refreshing.py": f"""
        from blog.refreshing import withdraw
        Article.objects.create(slug="new", published=True, **row)
        call_command("build_sitemaps")
        withdraw(Article.objects.get(slug="new"))
        Article.objects.update(slug="unseen")
        assert pages() == [{HELLO!r}]
    """,
    "# blog/tasks.py": f"""
        from blog.tasks import rebuild_sitemaps
        assert rebuild_sitemaps.enqueue().return_value == 1
        Article.objects.all().delete()
        assert pages() == [{HELLO!r}]
    """,
    "CELERY_BEAT_SCHEDULE": f"""
        from celery import Celery
        app = Celery(broker="memory://", backend="cache+memory://")
        app.config_from_object("django.conf:settings", namespace="CELERY")
        app.conf.task_always_eager = True
        app.autodiscover_tasks(["django_phil_sitemap"], force=True)
        [entry] = app.conf.beat_schedule.values()
        app.tasks[entry["task"]].apply(kwargs=entry["kwargs"], throw=True)
        Article.objects.all().delete()
        assert pages() == [{HELLO!r}]
    """,
    "PHIL_SITEMAP_SITES = [": f"""
        assert pages() == [{HELLO!r}]
        assert pages("docs.example.com") == ["https://docs.example.com/blog/hello/"]
        assert get("/sitemap.xml", "other.example.com").status_code == 404
    """,
    '# settings.py\nPHIL_SITEMAP_BASE_URL = "': f"assert pages('localhost') == [{HELLO!r}]",
    "PHIL_SITEMAP_EXCLUDE_PATHS = [": f"""
        from django_phil_sitemap import UrlProvider, register

        @register
        class Pages(UrlProvider):
            section = "pages"

            def provide(self, container, section):
                for path in ["/search/a", "/a.pdf", "/a?page=2"]:
                    container.add(self.url(path))

        assert pages() == [{HELLO!r}]
    """,
    "PHIL_SITEMAP_INDEXNOW_KEY": 'assert get("/a-dummy-key.txt").text.strip() == "a-dummy-key"',
}
# Examples that need other packages or servers, and the files that run them.
ELSEWHERE = {
    "home/sitemaps.py": "packages/test_wagtail_refresh.py",
    "recipes/sitemaps.py": "packages/test_translations.py",
    "ROBOTS_SITEMAP_VIEW_NAME": "packages/test_robots.py",
    "customers/sites.py": "packages/tenants/test_tenants.py",
    "customers/context.py": "packages/tenants/test_tenants.py",
    "S3Storage": "services/test_storage_recipe.py",
}


def examples(*languages, wanted=lambda block: True):
    return [
        pytest.param(block, id=f"{block.page}-{number}")
        for number, block in enumerate(BLOCKS)
        if block.language in languages and block.page != "tutorial" and wanted(block)
    ]


@pytest.fixture
def blog(project):
    return follow_the_readme(project)


def test_every_python_example_is_run():
    for text, file in ELSEWHERE.items():
        assert f'"{text}"' in (ROOT / "tests" / file).read_text("utf-8")
    known = [block_with(text) for text in [*PROMISES, *ELSEWHERE]]
    others = [each for each in BLOCKS if each.page not in ("README", "tutorial")]
    assert [b for b in others if b.language == "python" and not b.shown and b not in known] == []


@pytest.mark.slow
@pytest.mark.parametrize("block", examples("python", wanted=lambda b: b.shown and b.file))
def test_what_an_example_serves(blog, block):
    if "register_contrib_sitemaps" in block.code:  # It takes the place of the README's steps.
        blog.write("urls.py", URLS)
        blog.write("blog/sitemaps.py", "")
    apply(blog, block)
    clock = "import time_machine; time_machine.travel(1772370000).start()"  # An hour after the row.
    served = run_with_rows(blog, clock * ("timezone.now" in block.code) + PRINT_FILES)
    block.assert_shown_in(served)
    files = [file for file in served.split("\0") if file.startswith("<?xml")]
    assert not [loc for file in files for loc in locs(file) if "draft" in loc]


@pytest.mark.slow
@pytest.mark.parametrize("block", examples("python", wanted=lambda b: b.shown and not b.file))
def test_what_an_example_prints(blog, block):
    block.assert_shown_in(run_with_rows(blog, block.code))


@pytest.mark.slow
@pytest.mark.parametrize("text", PROMISES)
def test_what_an_example_promises(blog, text):
    block = block_with(text)
    if "INDEXNOW_KEY" in block.code:
        blog.env["INDEXNOW_KEY"] = "a-dummy-key"
    apply(blog, block)
    run_with_rows(blog, PROMISES[text])


@pytest.mark.slow
def test_the_signal_recipe_of_an_earlier_manual_still_works(blog):
    blog.write("blog/signals.py", (ROOT / "tests/recipes/blog_signals.py").read_text("utf-8"))
    code = f"""
        import blog.signals
        from django.db import transaction
        call_command("build_sitemaps")
        with transaction.atomic():
            new = Article.objects.create(slug="new", published=True, **row)
        Article.objects.update(slug="unseen")  # It sends no signal, so this is what was built.
        assert pages() == [{HELLO!r}, "https://www.example.com/blog/new/"]
        Article.objects.filter(pk=1).update(slug="hello")
        new.delete()
        assert pages() == [{HELLO!r}]
    """
    run_with_rows(blog, code)


@pytest.mark.slow
def test_the_line_that_keeps_the_sitemap_fresh(blog):
    run_with_rows(blog, "")
    _, *arguments = block_with("sitemaps: python manage.py").code.partition(": ")[2].split()
    process = blog.start(*arguments)
    wait_until(lambda: "Published" in blog.log())
    process.terminate()
    assert process.wait(10) == 0


def commands_of(block):
    return re.sub(r"(?m)^.* cd /srv/site && \.venv/bin/", "", block.code)


@pytest.mark.slow
@pytest.mark.parametrize("block", examples("sh", "cron", wanted=lambda b: "manage.py" in b.code))
def test_commands(blog, block):
    run_with_rows(blog, 'call_command("build_sitemaps")' * ("--status" in block.code))
    output = shell(blog, commands_of(block))
    assert bool(output) == (block.language == "sh")  # Cron mails whatever is printed.
    if block.shown:
        block.assert_shown_in(output)


@pytest.mark.slow
def test_the_tutorial(project):
    for path in project.folder.iterdir():
        path.unlink()
    del project.env["DJANGO_SETTINGS_MODULE"]
    output = {}
    for block in [each for each in BLOCKS if each.page == "tutorial"]:
        if block.language == "python":
            apply(project, block)
        else:
            output[block] = shell(project, commands_of(block))
        if block.shown:
            block.assert_shown_in(output[block])
    assert "Ran 1 test" in output[block_with("manage.py test", "tutorial")]
    assert output[block_with("--status", "tutorial")] == ""
    assert (project.folder / ".sitemaps").is_dir()
    port = free_port()
    project.start("manage.py", "runserver", "--noreload", f"127.0.0.1:{port}", port=port)
    index, notes, robots = (
        fetch(f"http://127.0.0.1:{port}/{name}")[1]
        for name in ("sitemap.xml", "sitemap-notes.xml", "robots.txt")
    )
    assert locs(index) == ["https://www.example.com/sitemap-notes.xml"]
    assert locs(notes) == ["https://www.example.com/notes/first/"]
    assert fetch(f"http://127.0.0.1:{port}/notes/first/") == (200, b"<h1>first</h1>\n")
    assert b"Sitemap: https://www.example.com/sitemap.xml" in robots


def first_cells(heading):
    section = REFERENCE.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([^` ]+)[^`]*`", cell)}


def options(command):
    return set(re.findall(r"--[a-z-]+", command.create_parser("", "").format_usage()))


def test_settings():
    settings = {PREFIX + name.upper() for name in NAMES}
    assert first_cells("Settings") == settings
    assert set(re.findall(r"PHIL_SITEMAP_[A-Z_]+", "".join(PAGES.values()))) == settings


@pytest.mark.parametrize(
    ("name", "more"), [("build_sitemaps", ()), ("explain_sitemap", ()), ("audit_sitemaps", KINDS)]
)
def test_options_and_findings(name, more):
    own = options(load_command_class("django_phil_sitemap", name)) - options(BaseCommand())
    assert first_cells(name) == own - {"--skip-checks"} | set(more)


def test_reasons():
    table = REFERENCE.partition("| Code of a reason |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([a-z-]+)`", table)) == set(WORDS)


def test_check_ids():
    code = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    assert first_cells("System checks") == set(re.findall(r'"([EW]\d{3})"', code))


def test_signatures():
    rows = re.findall(r"^\| `(\w+)(\(.*?\))` \|", REFERENCE, re.MULTILINE)
    assert {name for name, _ in rows} >= {"list_urls", "refresh_sitemaps"}
    for name, shown in rows:
        each = signature(getattr(django_phil_sitemap, name)).parameters.values()
        assert str(Signature([one.replace(annotation=one.empty) for one in each])) == shown


def test_every_public_name_imports_and_is_documented():
    for name in django_phil_sitemap.__all__:
        assert getattr(django_phil_sitemap, name)
        assert any(re.search(rf"\b{name}\b", text) for text in PAGES.values()), name


def test_links():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            page = (path.parent / target).resolve() if target else path
            assert page.exists(), f"{path.name} links to {target}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(page, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{path.name} links to {target}#{anchor}"
