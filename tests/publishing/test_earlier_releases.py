"""Stores that earlier releases wrote. They are fixtures, and are never written again."""

from pathlib import Path

import pytest

from django_phil_sitemap import build_sitemaps, sitemap_status

from ..engine import sent
from ..helpers import (
    articles,
    command,
    crawl,
    layout,
    model,
    plain,
    published,
    refresh,
    slugs,
    store,
)
from ..testapp.models import Article, TextPage

pytestmark = pytest.mark.django_db


def load(release):
    for path in Path(__file__).parent.glob(f"{release}/*/*/*"):
        store().write(f"{path.parent.name}/{path.name}", path.read_bytes())
    plain("pages", ["/a"], name="A")
    plain("pages", ["/b"], name="B")
    plain("news", ["/n1", "/n2"])
    model(per_file=3, lastmod_field="updated")


def first_release():
    load("first_release")
    articles(7)
    Article.objects.filter(pk=2).delete()
    return {
        "articles_0": slugs(1, 3),
        "articles_1": slugs(4, 5, 6),
        "articles_2": slugs(7),
        "news": ["/n1", "/n2"],
        "pages": ["/a", "/b"],
    }


def second_release():
    """It had a full build, one with --section, and four refreshes."""
    load("second_release")
    articles(3, kind="x")
    articles(4, first=7, kind="y")
    articles(3, first=11, kind="z")
    Article.objects.filter(pk=2).delete()
    TextPage.objects.bulk_create(TextPage(key) for key in "bcdfhjl")
    model("Kinds", section="kinds", section_field="kind", url_name="article", url_fields=("pk",))
    model("Texts", section="texts", queryset=TextPage.objects.all(), per_file=3)
    plain("latest", ["/l1"], live=True)
    return {
        "articles_0": slugs(1, 3),
        "articles_2": slugs(7, 8, 9),
        "articles_3": slugs(10, 11, 12),
        "articles_4": slugs(13),
        "kinds-x": ["/a/1/", "/a/3/"],
        "kinds-y": ["/a/7/", "/a/8/", "/a/9/", "/a/10/"],
        "kinds-z": ["/a/11/", "/a/12/", "/a/13/"],
        "news": ["/n1", "/n2"],
        "pages": ["/a", "/b"],
        "texts_0": ["/k/b/", "/k/c/", "/k/d/"],
        "texts_1": ["/k/f/", "/k/h/"],
        "texts_2": ["/k/j/", "/k/l/"],
        "latest": ["/l1"],
    }


def all_pages(files):
    return sorted(page for pages in files.values() for page in pages)


@pytest.mark.parametrize("release", [first_release, second_release])
def test_it_is_served_whole_and_can_be_built_upon(release):
    expected = release()
    Article.objects.update(slug="changed")
    assert layout() == expected and sitemap_status()[0].problems == []
    for row in Article.objects.all():
        Article.objects.filter(pk=row.pk).update(slug=f"a{row.pk}")
    before = crawl()
    for section in ("articles", "pages"):
        assert build_sitemaps(sections=[section]).sites[0].warnings == [] and crawl() == before
    assert build_sitemaps().sites[0].warnings == []
    assert all_pages(layout()) == all_pages(expected)
    assert len(store().list("manifests")) == 1
    assert len(store().list("files")) == len(published().blobs())


@pytest.mark.parametrize("release", [first_release, second_release])
def test_a_refresh_changes_only_the_files_that_held_the_row(release):
    expected = release()
    Article.objects.filter(pk=3).delete()
    refresh(Article, 3)
    without = {
        name: [x for x in pages if x not in ("/s/a3/", "/a/3/")] for name, pages in expected.items()
    }
    assert layout() == without
    refresh(Article, articles(1, first=40, kind="x"))
    assert "/s/a40/" in all_pages(layout())


def test_a_refresh_of_text_keys_finds_their_stored_range():
    expected = second_release()
    refresh(TextPage, TextPage.objects.create(pk="g"))
    assert layout() == {**expected, "texts_1": ["/k/f/", "/k/g/", "/k/h/"]}


def test_a_file_that_two_providers_shared_is_rendered_whole():
    first_release()
    model("Extra", section="pages", queryset=Article.objects.filter(pk=1))
    refresh(Article, 1)
    assert layout()["pages"] == ["/a", "/b", "/s/a1/"]


def test_indexnow_hears_what_waited_and_nothing_that_only_moved(engine):
    second_release()
    build_sitemaps(sections=["news"])
    assert len(sent(engine)) == 16
    assert build_sitemaps().changed and sent(engine) == []


def test_it_can_be_unpublished():
    second_release()
    assert "is now rendered live" in command("--unpublish")
    assert not published().exists and store().list("files") == []
