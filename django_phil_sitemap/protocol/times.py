"""Dates and times, and their W3C text."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from .rules import InvalidSitemap, invalid

UTC = timezone.utc
FIRST_YEAR, LAST_YEAR = 1970, 9998
_TWO = [f"{number:02}" for number in range(60)]
_MINUTE = timedelta(minutes=1)
_WIDEST_OFFSET = timedelta(hours=14)


def check_time(value: object, what: str) -> date:
    if isinstance(value, datetime):
        return value if value.tzinfo is UTC or value.tzinfo is None else aware(value)
    if not isinstance(value, date):
        raise invalid(what, value, "use a date or a datetime")
    return value


def check_plausible(value: date, what: str) -> date:
    """Google refuses a date before 1970, and databases write "never" as the year 9999."""
    if not FIRST_YEAR <= value.year <= LAST_YEAR:
        raise implausible(value, what)
    return value


def implausible(value: object, what: str) -> InvalidSitemap:
    return invalid(what, str(value), f"use a date from {FIRST_YEAR} to {LAST_YEAR}")


def aware(value: datetime, zone: tzinfo = UTC) -> datetime:
    """The time with an offset that XML Schema can write; a naive one is read in `zone`."""
    if value.utcoffset() is None:
        value = value.replace(tzinfo=zone)
    offset = value.utcoffset()
    if not offset or (not offset % _MINUTE and abs(offset) <= _WIDEST_OFFSET):
        return value
    try:
        return value.astimezone(UTC)
    except OverflowError:
        raise invalid("time", value, "it is out of range") from None


def w3c(value: date, zone: tzinfo = UTC) -> str:
    if not isinstance(value, datetime):
        return value.isoformat()
    if value.tzinfo is not UTC:
        return aware(value, zone).isoformat("T", "seconds")
    # The usual case, at a third of the cost of isoformat(), which is a quarter of a page's.
    day = _day(value.toordinal())
    return f"{day}T{_TWO[value.hour]}:{_TWO[value.minute]}:{_TWO[value.second]}+00:00"


@lru_cache(maxsize=16_384)
def _day(ordinal: int) -> str:
    return date.fromordinal(ordinal).isoformat()


def instant(text: str) -> datetime:
    """The moment that W3C text names. A date starts at midnight UTC."""
    return aware(datetime.fromisoformat(text))


def later(one: str | None, other: str | None) -> str | None:
    if not (one and other):
        return one or other
    return max(one, other) if one[19:] == other[19:] else newest([one, other])


def newest(texts: Iterable[str | None]) -> str | None:
    # Texts with one offset sort as their moments do, so only the last of each is parsed.
    remaining = list(filter(None, texts))
    candidates = []
    while remaining:
        last = max(remaining)
        candidates.append(last)
        offset = last[19:]
        if offset and "".join(remaining).count(offset) == len(remaining) and offset[0] == "+":
            break
        remaining = [text for text in remaining if text[19:] != offset]
    return max(candidates, key=lambda text: (instant(text), text), default=None)
