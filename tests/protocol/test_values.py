import dataclasses
import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.conf import global_settings
from django.utils import translation
from hypothesis import given
from hypothesis import strategies as st

from django_phil_sitemap import Alternate, ChangeFrequency, Image, InvalidSitemap, Url, XmlWriter
from django_phil_sitemap.protocol.values import instant, newest, w3c

from ..helpers import BASE, NOON, find


def written(tag, **fields):
    return find(XmlWriter.urlset([Url(BASE, **fields)]), f"//s:{tag}/text()")


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0.0"), (-0.0, "0.0"), (1, "1.0"), (1 - 0.2 * 3, "0.4"), (Decimal("0.7"), "0.7")],
)
def test_priority_has_one_decimal_in_every_locale(value, text):
    with translation.override("fr"):
        assert written("priority", priority=value) == [text]


@pytest.mark.parametrize(
    "value", [0.25, 1.1, -0.1, float("nan"), float("inf"), True, "0.5", Decimal("NaN"), 10**400, []]
)
def test_bad_priority(value):
    Url(BASE, priority=1)
    with pytest.raises(InvalidSitemap, match="priority"):
        Url(BASE, priority=value)


def test_changefreq():
    assert written("changefreq", changefreq=ChangeFrequency.DAILY) == ["daily"]
    assert Url(BASE, changefreq=" Weekly").changefreq is ChangeFrequency.WEEKLY
    with pytest.raises(InvalidSitemap, match=r"'sometimes'.*always, hourly"):
        Url(BASE, changefreq="sometimes")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2026, 3, 1), "2026-03-01"),
        (NOON.replace(microsecond=999_999), "2026-03-01T12:00:00+00:00"),
        (datetime(2026, 3, 1, 12), "2026-03-01T12:00:00+00:00"),
        (NOON.astimezone(ZoneInfo("Asia/Kolkata")), "2026-03-01T17:30:00+05:30"),
        # Offsets that XML Schema cannot write.
        (datetime(1900, 1, 1, 12, tzinfo=ZoneInfo("Europe/Paris")), "1900-01-01T11:50:39+00:00"),
        (NOON.astimezone(timezone(timedelta(hours=20))), "2026-03-01T12:00:00+00:00"),
        (datetime(1, 1, 1), "0001-01-01T00:00:00+00:00"),
    ],
)
def test_lastmod(value, text):
    assert written("lastmod", lastmod=value) == [text]


@pytest.mark.parametrize(
    "value", ["1 March", "2026-13-01", 0, datetime(1, 1, 1, tzinfo=ZoneInfo("Europe/Paris"))]
)
def test_bad_lastmod(value):
    with pytest.raises(InvalidSitemap):
        Url(BASE, lastmod=value)


ZONES = st.sampled_from([None, UTC, ZoneInfo("America/St_Johns"), ZoneInfo("Asia/Tokyo")])
TIMES = st.datetimes(datetime(2026, 1, 1), datetime(2026, 1, 3), timezones=ZONES)


@given(st.lists(st.one_of(TIMES, TIMES.map(datetime.date)), min_size=1))
def test_newest_compares_moments(values):
    texts = [w3c(value) for value in values]
    assert instant(newest([None, *texts])) == max(map(instant, texts))


@given(st.datetimes(timezones=st.just(UTC)))
def test_utc_times_are_written_as_python_writes_them(value):
    assert w3c(value) == value.isoformat(timespec="seconds")


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("fr_CA", "fr-CA"),
        ("zh-hant-tw", "zh-Hant-TW"),
        ("X-Default", "x-default"),
        ("ES-419", "es-419"),
    ],
)
def test_hreflang(typed, code):
    assert Alternate(typed, BASE).hreflang == code


def test_all_of_djangos_languages_are_accepted():
    for code, _ in global_settings.LANGUAGES:
        assert Alternate(code, BASE).hreflang.lower() == code


@pytest.mark.parametrize("code", ["", "f", "french", "fr-", "fr-CA-x", "\u212aa", 'fr"', None])
def test_bad_hreflang(code):
    with pytest.raises(InvalidSitemap, match="hreflang"):
        Alternate(code, BASE)


def test_one_hreflang_has_one_address():
    french = Alternate("fr", BASE + "/fr")
    assert Url(BASE, alternates=[french, french]).alternates == (french,)
    with pytest.raises(InvalidSitemap, match="two addresses"):
        Url(BASE, alternates=[french, Alternate("FR", BASE + "/other")])


def test_images():
    image = Image(BASE + "/a.jpg")
    assert len(Url(BASE, images=(image for _ in range(1000))).images) == 1000
    for wrong, rule in [([image] * 1001, "1,000"), (["a.jpg"], "class Image"), (image, "a list")]:
        with pytest.raises(InvalidSitemap, match=rule):
            Url(BASE, images=wrong)


def test_urls_are_values():
    url = Url("http://localhost/", lastmod=NOON, images=[Image(BASE)], allow_localhost=True)
    assert {url, pickle.loads(pickle.dumps(url)), dataclasses.replace(url)} == {url}
    with pytest.raises(dataclasses.FrozenInstanceError):
        url.loc = BASE
    with pytest.raises(InvalidSitemap):
        dataclasses.replace(url, priority=3)
