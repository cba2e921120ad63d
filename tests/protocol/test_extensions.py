from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from django_phil_sitemap import (
    Alternate,
    Image,
    InvalidSitemap,
    News,
    Sitemap,
    Url,
    Video,
    XmlWriter,
)

from ..helpers import BASE, NOON, find, parse, schema


def video(**fields):
    required = {"thumbnail_loc": BASE + "/t.jpg", "title": "T", "description": "D"}
    return Video(**{**required, "content_loc": BASE + "/v.mp4", **fields})


def news(**fields):
    required = {"publication_name": "P", "language": "en", "publication_date": NOON, "title": "T"}
    return News(**{**required, **fields})


def test_a_page_with_everything_is_valid_and_in_order():
    full = video(
        player_loc=BASE + "/play?a=1&b=2",
        duration=timedelta(minutes=2),
        expiration_date=date(2030, 1, 1),
        rating=4.25,
        view_count=0,
        publication_date=NOON,
        tags=["a", "b & c"],
        family_friendly=False,
        restriction=("Allow", ["fr", "CA"]),
        requires_subscription=True,
        uploader="Us",
        platform=("deny", ["TV"]),
        live=False,
    )
    url = Url(
        BASE,
        lastmod=NOON,
        changefreq="daily",
        priority=0.5,
        alternates=[Alternate("fr", BASE)],
        images=[Image(BASE + "/i.jpg")],
        videos=[full, video()],
        news=news(),
    )
    xml = XmlWriter.urlset([url])
    schema().assertValid(parse(xml))
    schema().assertValid(parse(XmlWriter.index({BASE + "/sitemap-a.xml": [url]})))
    assert find(xml, "//video:video[1]/*/text()")[4:] == [
        BASE + "/play?a=1&b=2", "120", "2030-01-01", "4.2", "0", "2026-03-01T12:00:00+00:00",
        "a", "b & c", "no", "FR CA", "yes", "Us", "tv", "no",
    ]  # fmt: skip
    assert find(xml, "//@relationship") == ["allow", "deny"]


@pytest.mark.parametrize(
    "fields",
    [
        {"content_loc": None},
        {"thumbnail_loc": None},
        {"title": "x" * 101},
        {"title": " \x0b"},
        {"description": "x" * 2049},
        {"duration": 0},
        {"duration": 28_801},
        {"rating": 5.1},
        {"view_count": -1},
        {"tags": "one"},
        {"tags": ["t"] * 33},
        {"live": "yes"},
        {"uploader": "x" * 256},
        {"restriction": ("allow", ["France"])},
        {"restriction": ("maybe", ["FR"])},
        {"platform": ("allow", [])},
        {"publication_date": "today"},
    ],
)
def test_bad_video(fields):
    with pytest.raises(InvalidSitemap):
        video(**fields)


def test_a_video_is_not_its_page():
    with pytest.raises(InvalidSitemap, match="must differ"):
        Url(BASE + "/v.mp4", videos=[video()])


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("pt-br", "pt"),
        ("zh-hans", "zh-cn"),
        ("zh-hant", "zh-tw"),
        ("zh_TW", "zh-tw"),
        ("AST", "ast"),
    ],
)
def test_news_language(typed, code):
    assert news(language=typed).language == code


@pytest.mark.parametrize(
    "fields", [{"language": "x-default"}, {"title": ""}, {"publication_date": None}]
)
def test_bad_news(fields):
    with pytest.raises(InvalidSitemap):
        news(**fields)


@given(st.lists(st.sampled_from([*"<>&'\"\n\r\t é", "]]>", "&amp;", "<news:news>", "</url>"])))
def test_text_stays_text(parts):
    title = f"a{''.join(parts)[:90]}z"
    url = Url(BASE, videos=[video(title=title + "\x0b\ufffe\ud800")], news=news(title=title))
    xml = XmlWriter.urlset([url])
    assert find(xml, "//video:title/text() | //news:title/text()") == [title, title]
    assert xml.count("\n") == 4


def test_a_file_holds_a_thousand_news_pages():
    sitemap = Sitemap("news")
    for number in range(1500):
        sitemap.add(Url(f"{BASE}/{number}", news=news() if number >= 200 else None))
    assert [len(urls) for urls in sitemap.files().values()] == [1200, 300]
