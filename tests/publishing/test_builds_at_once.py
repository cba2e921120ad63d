"""Builds that overlap, and clean-up. One build runs inside another's provider, to fix the order."""

import sys
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from django_phil_sitemap import BuildError, UrlProvider, build_sitemaps
from django_phil_sitemap.building.build import Build
from django_phil_sitemap.storage.cleanup import clean_up

from ..helpers import command, layout, numbered, pages, plain, provider, published, store

HOURS = timedelta(hours=2)


@pytest.fixture
def clock():
    with time_machine.travel(datetime.now(UTC)) as traveller:
        yield traveller


@pytest.fixture
def site():
    """Sections a, b and z. z runs last, and then calls whatever is in `meanwhile`."""
    data = {"a": ["/a1"], "b": ["/b1"], "meanwhile": []}

    def provide(self, container, section):
        while data["meanwhile"]:
            work, data["meanwhile"] = data["meanwhile"], []
            for step in work:
                step()
        container.add(self.url("/z"))

    plain("a", data["a"])
    plain("b", data["b"])
    provider(UrlProvider, "z", section="z", provide=provide)
    build_sitemaps()
    return data


def edit(site, section, path):
    site[section][:] = [path]


def test_two_sections_at_once_lose_nothing(site):
    edit(site, "a", "/a2")
    edit(site, "b", "/b2")
    site["meanwhile"] = [lambda: build_sitemaps(sections=["b"])]
    build_sitemaps(sections=["a", "z"])
    assert pages() == ["/a2", "/b2", "/z"]


def test_a_section_built_during_a_full_build_stays(site):
    edit(site, "b", "/b2")
    site["meanwhile"] = [lambda: edit(site, "a", "/a2"), lambda: build_sitemaps(sections=["a"])]
    build_sitemaps()
    assert pages() == ["/a2", "/b2", "/z"]


def test_of_two_full_builds_the_one_that_started_later_stays(site):
    site["meanwhile"] = [lambda: edit(site, "a", "/a2"), build_sitemaps]
    assert "started later is already published" in command()
    assert pages() == ["/a2", "/b1", "/z"]


def test_clean_up_spares_what_a_long_build_has_written(site, clock):
    edit(site, "a", "/a2")
    site["meanwhile"] = [lambda: clock.shift(HOURS), lambda: build_sitemaps(sections=["b"])]
    build_sitemaps()
    assert pages() == ["/a2", "/b1", "/z"]


def test_a_long_build_beside_a_section_every_quarter_of_an_hour(site, clock):
    def quarter():
        clock.shift(timedelta(minutes=15))
        edit(site, "a", site["a"][0] + "x")
        build_sitemaps(sections=["a"])

    site["meanwhile"] = [quarter] * 6
    edit(site, "b", "/b2")
    assert build_sitemaps().sites[0].warnings == []
    assert pages() == ["/a1xxxxxx", "/b2", "/z"]
    clock.shift(HOURS)
    clean_up(store())
    assert len(store().list("files")) == 3 and store().list("running") == []


def test_a_build_whose_clock_is_behind_a_running_one_still_wins(site, clock):
    site["meanwhile"] = [
        lambda: clock.shift(-timedelta(minutes=10)),
        lambda: edit(site, "a", "/a2"),
        lambda: build_sitemaps(sections=["a"]),
    ]
    build_sitemaps()
    assert pages()[0] == "/a2"


def test_a_build_of_over_a_day_is_refused(site, clock):
    edit(site, "a", "/a2")
    site["meanwhile"] = [lambda: clock.shift(timedelta(hours=25))]
    with pytest.raises(BuildError, match="over a day"):
        build_sitemaps()


def test_a_clock_that_is_behind_still_publishes(site, clock):
    clock.shift(-timedelta(minutes=10))
    edit(site, "a", "/a2")
    build_sitemaps()
    assert pages()[0] == "/a2"


@pytest.mark.parametrize("sections", [[], ["news"]], ids=["full", "partial"])
def test_old_parts_leave_the_index_and_the_storage_at_once(clock, sections):
    plain("news", locations := numbered(6), per_file=2)
    build_sitemaps()
    foreign = ["files/notes.txt", "manifests/notes.json.gzip", "sitemap.xml"]
    for name in foreign:
        store().write(name, b"theirs")
    clock.shift(timedelta(days=30))
    del locations[1:]
    build_sitemaps(sections=sections)
    assert layout() == {"news": ["/p/0"]}
    assert len(store().list("files")) == 2
    assert layout() == {"news": ["/p/0"]}
    assert [store().read(name) for name in foreign] == [b"theirs"] * 3


def test_manifests_do_not_pile_up(site, clock):
    for number in range(6):
        edit(site, "ab"[number % 2], f"/{number}")
        build_sitemaps(sections=["ab"[number % 2]])
        clock.shift(HOURS)
    clean_up(store())
    assert (len(store().list("manifests")), len(store().list("files"))) == (1, 3)
    assert pages() == ["/4", "/5", "/z"]


def test_a_killed_builds_file_goes_once_its_mark_has_expired(site, clock, monkeypatch):
    edit(site, "a", "/a2")
    site["meanwhile"] = [sys.exit]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Build, "abandon", lambda self: None)
        build_sitemaps()
    edit(site, "a", "/a1")
    clock.shift(HOURS)
    build_sitemaps()
    assert len(store().list("files")) == 4 and pages()[0] == "/a1"
    clock.shift(timedelta(days=1))
    build_sitemaps()
    assert len(store().list("files")) == 3 and store().list("running") == []


def test_a_later_build_that_found_no_change_still_wins(site):
    edit(site, "a", "/a2")
    site["meanwhile"] = [lambda: edit(site, "a", "/a1"), build_sitemaps]
    assert "started later is already published" in command()
    assert pages()[0] == "/a1" and len(store().list("files")) == 3


def test_unpublishing_frees_the_files_and_outranks_a_running_build(site):
    edit(site, "a", "/a2")
    site["meanwhile"] = [lambda: command("--unpublish")]
    build_sitemaps()
    assert not published().exists and store().list("files") == []


def test_a_clock_that_is_behind_a_build_that_found_no_change_still_publishes(site, clock):
    clock.shift(timedelta(minutes=10))
    build_sitemaps()
    clock.shift(-timedelta(minutes=5))
    edit(site, "a", "/a2")
    build_sitemaps()
    assert pages()[0] == "/a2"
