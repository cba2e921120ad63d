import io
import json
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.files.storage import storages
from django.core.management import CommandError, call_command

from django_phil_sitemap import UrlProvider, build_sitemaps, sitemap_status

from ..helpers import BASE, articles, command, get, model, numbered, plain, provider, store
from ..testapp.models import Article


def later(**delta):
    return time_machine.travel(datetime.now(UTC) + timedelta(**delta))


def test_a_built_site():
    plain("a", numbered(3), per_file=2)
    plain("news", numbered(3, "n"), live=True, per_file=2)
    build_sitemaps()
    (site,) = sitemap_status()
    built, live = site.sections
    assert (site.built, site.served, site.problems, site.indexnow) == (True, True, [], None)
    assert datetime.now(UTC) - site.built_at < timedelta(minutes=1)
    assert [(file.name, file.pages) for file in built.files] == [("a_0", 2), ("a_1", 1)]
    assert built.size == sum(len(get(file.url).content) for file in built.files)
    assert live.live and [file.url for file in live.files] == [
        f"{BASE}/sitemap-news_{number}.xml" for number in (0, 1)
    ]


def test_a_live_site():
    plain("a", ["/a"])
    plain("empty", [])
    (site,) = sitemap_status()
    assert not site.built and not site.problems
    assert [(section.name, section.live) for section in site.sections] == [("a", True)]
    with pytest.raises(CommandError, match="no published build"):
        command("--status", "--max-age", "26h")


def test_the_cheap_mode_reads_no_file_and_runs_no_provider():
    only = plain("a", ["/a"])
    build_sitemaps()
    only.get_sections = lambda self: 1 / 0
    store().delete("files/" + store().list("files")[0])
    (site,) = sitemap_status(thorough=False)
    assert (site.sections[0].pages, site.problems) == (1, [])
    (site,) = sitemap_status()
    assert site.damage[0].startswith("https://example.com/sitemap-a.xml is damaged")
    assert "Run build_sitemaps" in site.damage[0] and "ZeroDivisionError" in site.error


def test_each_section_has_its_own_age():
    plain("a", ["/a"])
    plain("b", ["/b"])
    build_sitemaps()
    with later(hours=25):
        build_sitemaps(sections=["a"])
        command("--status", "--max-age", "26h")
    with later(hours=27):
        command("--status")
        with pytest.raises(CommandError, match=r"too long ago, as early as .* UTC: b\.$"):
            command("--status", "--max-age", "26h")


@pytest.mark.parametrize("age", ["36h", " 36 Hours", "1.5", "1d12h", "1 day 12 hrs", "2160min"])
def test_ages_as_people_type_them(age):
    plain("a", ["/a"])
    build_sitemaps()
    with later(hours=35.9):
        command("--status", "--max-age", age)
    with later(hours=36.1), pytest.raises(CommandError, match="too long ago"):
        command("--status", "--max-age", age)


@pytest.mark.parametrize("age", ["", "h", "-1h", "1 month", "5ms", "1h30", "1e9d", "9999999999d"])
def test_what_is_no_age(age):
    with pytest.raises(CommandError, match="--max-age takes"):
        command("--status", f"--max-age={age}")


def test_its_options_need_it():
    with pytest.raises(CommandError, match="go with --status"):
        command("--max-age", "1h")


def test_a_section_with_pages_that_is_not_built_fails_and_json_says_so():
    plain("a", ["/a"])
    build_sitemaps()
    plain("empty", [])
    plain("b", ["/b"])
    provider(UrlProvider, "Undeclared", provide=lambda s, c, _: c.add(s.url("/c"), "c"))
    with pytest.raises(CommandError, match=r"not in the build: b, c\.$"):
        call_command("build_sitemaps", "--status", "--format=json", stdout=(out := io.StringIO()))
    (site,) = json.loads(out.getvalue())["sites"]
    assert site["missing"] == ["b", "c"] and site["sections"][0]["files"][0]["pages"] == 1


def test_a_storage_that_is_down_is_data(monkeypatch):
    def listdir(path):
        raise TimeoutError("timed out")

    monkeypatch.setattr(storages["sitemaps"], "listdir", listdir)
    (site,) = sitemap_status()
    assert "timed out" in site.error and site.problems == [site.error]
    with pytest.raises(CommandError, match="timed out"):
        command("--status")


@pytest.mark.django_db
def test_skipped_rows_are_those_of_what_is_published():
    articles(2)
    articles(3, first=3, slug="not a slug")
    model(per_file=3)
    plain("other", ["/"])
    build_sitemaps()
    build_sitemaps(sections=["other"])
    (site,) = sitemap_status(thorough=False)
    assert site.skipped == 3 and len(site.skipped_rows) == 2
    assert "Skipped site.Articles, row 3" in command("--status", "-v2")
    Article.objects.filter(pk__gt=2).delete()
    build_sitemaps(sections=["articles"])
    assert sitemap_status()[0].skipped_rows == []
