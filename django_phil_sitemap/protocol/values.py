"""The small values of a page: text, numbers, priority, frequency, language and time."""

import enum
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any

from .errors import InvalidSitemap, invalid

_HREFLANG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?").fullmatch
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
FIRST_YEAR, LAST_YEAR = 1970, 9998
_TWO_DIGITS = [f"{number:02}" for number in range(60)]
# Where the offset starts in a time's text.
_OFFSET = len("2026-03-01T12:00:00")
# What arithmetic on floats may have added to a number.
_ROUNDING = 1e-9
_MINUTE = timedelta(minutes=1)
_WIDEST_OFFSET = timedelta(hours=14)


class ChangeFrequency(enum.StrEnum):
    ALWAYS = "always"
    HOURLY = "hourly"
    DAILY = "daily"
    WEEKLY = "weekly"
    MONTHLY = "monthly"
    YEARLY = "yearly"
    NEVER = "never"

    __hash__ = str.__hash__  # Enum's own runs in Python, once a page.


_PRIORITIES = {tenths / 10 for tenths in range(11)}
_FREQUENCIES = {member.value: member for member in ChangeFrequency}


def as_text(value: object, what: str) -> str:
    # A lazy string is no str, but it has the methods of one.
    if not hasattr(value, "encode"):
        raise invalid(what, value, "it must be a string")
    return str(value)


def check_text(value: object, what: str, longest: int | None = None) -> str:
    """Text for people, less the characters that XML has no way to write."""
    text = _NOT_XML.sub("", as_text(value, what)).strip()
    if not text:
        raise invalid(what, value, "it is empty")
    if longest and len(text) > longest:
        raise invalid(what, text, f"at most {longest:,} characters")
    return text


def check_number(value: object, what: str, lowest: int, highest: int) -> float:
    if isinstance(value, (float, int, Decimal)) and not isinstance(value, bool):
        if value == value and lowest - _ROUNDING <= value <= highest + _ROUNDING:
            return float(value)
    raise invalid(what, value, f"use a number from {lowest:,} to {highest:,}")


def check_list(values: object, what: str) -> tuple[Any, ...]:
    if isinstance(values, (list, tuple)):
        return tuple(values)
    if hasattr(values, "encode") or isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise invalid(what, values, "use a list")
    return tuple(values)


def check_instances[T](values: object, kind: type[T], what: str) -> tuple[T, ...]:
    items = check_list(values, what)
    for item in items:
        if not isinstance(item, kind):
            raise invalid(what, item, f"each must be of the class {kind.__name__}")
    return items


def check_priority(value: object) -> float:
    if type(value) is float and value in _PRIORITIES:
        return abs(value)
    tenths = check_number(value, "priority", 0, 1) * 10
    if abs(tenths - round(tenths)) > _ROUNDING:
        raise invalid("priority", value, "use steps of 0.1")
    return round(tenths) / 10


def round_priority(value: Any) -> float:
    """The nearest valid priority, to a number or to its text."""
    if type(value) is float and value in _PRIORITIES:
        return abs(value)
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return int(check_number(value, "priority", 0, 1) * 10 + 0.5) / 10


def check_changefreq(value: object) -> ChangeFrequency:
    if isinstance(value, str) and value in _FREQUENCIES:
        return _FREQUENCIES[value]
    try:
        return _FREQUENCIES[as_text(value, "changefreq").strip().lower()]
    except KeyError:
        raise invalid("changefreq", value, f"use one of {', '.join(_FREQUENCIES)}") from None


def language_code(value: object) -> str:
    """A language as Django spells it, however it was typed: fr_CA gives fr-ca."""
    return as_text(value, "language").strip().replace("_", "-").lower()


def check_hreflang(value: object) -> str:
    return _hreflang(as_text(value, "hreflang").strip())


@lru_cache(maxsize=1_024)
def _hreflang(text: str) -> str:
    code = text.replace("_", "-").lower()
    if code == "x-default":
        return code
    match = _HREFLANG(code)
    if not match or not text.isascii():
        rule = "use a language with an optional script and region (fr, zh-Hant-TW), or x-default"
        raise invalid("hreflang", text, rule)
    language, script, region = match.groups("")
    return "-".join(filter(None, (language, script.title(), region.upper())))


def check_time(value: object, what: str) -> date:
    if isinstance(value, str):
        value = _parse_time(value, what)
    if isinstance(value, datetime):
        return value if value.tzinfo is UTC or value.tzinfo is None else aware(value)
    if not isinstance(value, date):
        raise invalid(what, value, "use a date or a datetime")
    return value


def _parse_time(text: str, what: str) -> date:
    """The date or the time that ISO 8601 text names."""
    iso = text.strip().upper()
    try:
        return datetime.fromisoformat(iso) if ":" in iso else date.fromisoformat(iso)
    except ValueError:
        raise invalid(what, text, "use a date, a datetime or ISO 8601 text") from None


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
    day, two = _day(value.toordinal()), _TWO_DIGITS
    return f"{day}T{two[value.hour]}:{two[value.minute]}:{two[value.second]}+00:00"


def w3c_all(values: Iterable[date | None]) -> list[str | None]:
    return [w3c(value) if value else None for value in values]


@lru_cache(maxsize=16_384)
def _day(ordinal: int) -> str:
    return date.fromordinal(ordinal).isoformat()


def instant(text: str) -> datetime:
    """The moment that W3C text names. A date starts at midnight UTC."""
    return aware(datetime.fromisoformat(text))


def later(one: str | None, other: str | None) -> str | None:
    if not (one and other):
        return one or other
    return max(one, other) if one[_OFFSET:] == other[_OFFSET:] else newest([one, other])


def newest(texts: Iterable[str | None]) -> str | None:
    # Texts with one offset sort as their moments do, so only the last of each is parsed.
    remaining = list(filter(None, texts))
    candidates = []
    while remaining:
        last = max(remaining)
        candidates.append(last)
        offset = last[_OFFSET:]
        if offset and "".join(remaining).count(offset) == len(remaining) and offset[0] == "+":
            break
        remaining = [text for text in remaining if text[_OFFSET:] != offset]
    return max(candidates, key=lambda text: (instant(text), text), default=None)
