"""The example project, on a real server, read by someone else's parser."""

import json

import pytest
from usp.tree import sitemap_tree_for_homepage
from usp.web_client.requests_client import RequestsWebClient

from .project import ROOT, fetch, free_port

SKY = ["orion", "taurus", "canis-major", "lyra", "cygnus"]
PAGES = {
    "/about/",
    *(f"/{language}/" for language in ("en", "fr")),
    *(f"/{language}/constellations/{slug}/" for language in ("en", "fr") for slug in SKY),
    *(f"/log/{night}/" for night in range(1, 121) if night != 13),
}


def fill_example(project, port, settings="observatory.settings"):
    project.env.update(
        DJANGO_SETTINGS_MODULE=settings,
        PYTHONPATH=str(ROOT / "example_project"),
        EXAMPLE_DATA=str(project.folder),
        EXAMPLE_BASE_URL=f"http://localhost:{port}",
    )
    project.python("""
        from django.core.management import call_command
        call_command("migrate"), call_command("fill_almanac")
    """)


def start_example(project, settings="observatory.settings"):
    fill_example(project, port := free_port(), settings)
    project.start("-m", "django", "runserver", "--noreload", f"127.0.0.1:{port}", port=port)
    return f"http://localhost:{port}"


@pytest.mark.parametrize("built", [False, True], ids=["live", "built"])
@pytest.mark.slow
def test_a_crawler_finds_exactly_the_pages_and_the_audit_is_clean(project, built, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    base = start_example(project)
    if built:
        assert project.manage("build_sitemaps").stderr == ""
    tree = sitemap_tree_for_homepage(base, RequestsWebClient(), use_known_paths=False)
    found = list(tree.all_pages())
    assert {page.url.removeprefix(base) for page in found} == PAGES
    assert sorted(page.news_story.title[:9] for page in found if page.news_story) == [
        "Night 119",
        "Night 120",
    ]
    images = {image.loc for page in found for image in page.images or ()}
    assert {fetch(url)[0] for url in images} == {200}  # The audit fetches the pages.
    audit = json.loads(
        project.manage("audit_sitemaps", "--all", "--missing", "--format=json").stdout
    )
    assert (audit["findings"], audit["fetched"]) == ([], len(found))
