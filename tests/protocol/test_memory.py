import io
from datetime import date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from django_phil_sitemap import Alternate, Image, InvalidSitemap, Sitemap, Url, XmlWriter
from django_phil_sitemap.protocol.limits import Limits
from django_phil_sitemap.protocol.splitter import split
from django_phil_sitemap.protocol.writer import head, write_urls

from ..helpers import BASE, NOON, find, locs


def urls(count):
    return [Url(f"{BASE}/{number}") for number in range(count)]


def filled(pages, section="news"):
    sitemap = Sitemap()
    for url in pages:
        sitemap.add(url, section)
    return sitemap


def test_files_are_numbered_only_when_split():
    three = urls(3)
    assert filled(three).files() == {"news": three}
    assert filled(three).files(per_file=2) == {"news_0": three[:2], "news_1": three[2:]}
    assert Sitemap().files() == {}


def test_a_sitemap_for_one_section_keeps_only_that():
    sitemap = Sitemap("b")
    for section in ("a", "b", None):
        sitemap.add(Url(f"{BASE}/{section}"), section)
    assert sitemap.sections() == ["b"]
    assert [url.loc for url in sitemap.files()["b"]] == [BASE + "/b", BASE + "/None"]


def test_bad_additions():
    with pytest.raises(InvalidSitemap, match="needs a section"):
        Sitemap().add(Url(BASE))
    with pytest.raises(InvalidSitemap, match="give a Url"):
        Sitemap().add(BASE, "a")


@pytest.mark.parametrize(
    "name", ["", "News", "-a", "a b", "news_1", "news_01", "a" * 65, "a\n", None]
)
def test_bad_section(name):
    with pytest.raises(InvalidSitemap, match="section"):
        Sitemap.check_section(name)


def test_names():
    assert Sitemap.check_section("2026-a_b") == "2026-a_b"
    assert Sitemap.section_of_file("news_1") == Sitemap.section_of_file("news") == "news"
    assert Sitemap.section_named("news_2026") == "news-2026"


@pytest.mark.parametrize("per_file", [0, 50_001, 1.5, True])
def test_bad_per_file(per_file):
    with pytest.raises(InvalidSitemap, match="per_file"):
        Sitemap().files(per_file)


def test_subclassing_explains_the_mix_up():
    with pytest.raises(TypeError, match=r"not django\.contrib\.sitemaps\.Sitemap"):
        type("Blog", (Sitemap,), {})


def test_an_address_is_written_once_a_file():
    a, b, c = urls(3)
    assert locs(XmlWriter.urlset([a, b, a])) == [a.loc, b.loc]
    assert filled([a, a, b, a, c, a]).files(2) == {"news_0": [a, b], "news_1": [c, a]}


def test_near_twins_stay_apart():
    given_paths = ["/a", "/a/", "/A/?b=2&a=1"]
    assert locs(XmlWriter.urlset(Url(BASE + p) for p in given_paths)) == [
        BASE + p for p in given_paths
    ]


def test_addresses_read_back_canonical():
    typed = BASE + "/it's?a=1&b='2'"
    xml = XmlWriter.urlset([Url(typed, alternates=[Alternate("fr", typed)], images=[Image(typed)])])
    found = find(xml, "//s:loc/text() | //@href | //image:loc/text()")
    assert found == [BASE + "/it's?a=1&b=%272%27"] * 3


def test_the_index_has_each_files_newest_lastmod():
    tokyo = (NOON - timedelta(hours=1)).astimezone(timezone(timedelta(hours=9)))
    mixed = [date(2026, 3, 1), tokyo, datetime(2026, 3, 1, 11, 30), None]
    dated = [Url(f"{BASE}/{n}", lastmod=value) for n, value in enumerate(mixed)]
    xml = XmlWriter.index({BASE + "/a.xml": dated, BASE + "/b.xml?x&y": urls(1)})
    assert locs(xml) == [BASE + "/a.xml", BASE + "/b.xml?x&y"]
    assert find(xml, "//s:lastmod/text()") == ["2026-03-01T11:30:00+00:00"]
    assert len(find(XmlWriter.urlset(dated), "//s:lastmod")) == 3


def test_the_index_checks_its_addresses():
    with pytest.raises(InvalidSitemap, match="localhost"):
        XmlWriter.index({"http://localhost/a.xml": []})
    assert locs(XmlWriter.index({"http://localhost/a.xml": []}, allow_localhost=True))


@pytest.mark.slow
def test_the_protocols_limits():
    many = urls(50_001)
    assert [len(each) for each in filled(many).files().values()] == [50_000, 1]
    long = [Url(f"{BASE}/{number:02000}") for number in range(26_000)]
    first, second = filled(long).files().values()
    assert 52_428_800 - 2_100 < len(XmlWriter.urlset(first)) <= 52_428_800
    assert first + second == long
    for wrong in ([], many, long):
        with pytest.raises(InvalidSitemap):
            XmlWriter.urlset(wrong)
        with pytest.raises(InvalidSitemap, match="An index"):
            XmlWriter.index({url.loc: [] for url in wrong})


@given(
    rows=st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=4), max_size=12),
    limits=st.builds(Limits, st.integers(1, 6), st.integers(800, 2000)),
    batch=st.integers(1, 5),
)
def test_the_splitter_keeps_limits_order_and_rows(rows, limits, batch):
    made = [
        [Url(f"{BASE}/{key}/{n}/{'x' * length}") for n, length in enumerate(row)]
        for key, row in enumerate(rows)
    ]
    batches = [
        write_urls(
            [url for row in made[at : at + batch] for url in row],
            [at + n for n, row in enumerate(made[at : at + batch]) for _ in row],
        )
        for at in range(0, len(made), batch)
    ]
    parts = split(batches, io.BytesIO, head(), limits)
    files = [locs(part.body.getvalue()) for part in parts]
    assert [loc for file in files for loc in file] == [url.loc for row in made for url in row]
    for part, file in zip(parts, files, strict=True):
        assert 0 < len(file) == part.count <= limits.entries
        assert len(part.body.getvalue()) == part.size <= limits.size
    for row in made:
        if limits.allow(len(row), len(XmlWriter.urlset(row)), 0):
            assert any({url.loc for url in row} <= set(file) for file in files)
