"""The small values of a page: text, numbers, priority, frequency and language."""

import enum
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

from .rules import invalid

T = TypeVar("T")

_HREFLANG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?").fullmatch
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class ChangeFrequency(str, enum.Enum):
    ALWAYS = "always"
    HOURLY = "hourly"
    DAILY = "daily"
    WEEKLY = "weekly"
    MONTHLY = "monthly"
    YEARLY = "yearly"
    NEVER = "never"

    __str__ = str.__str__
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
        if value == value and lowest - 1e-9 <= value <= highest + 1e-9:
            return float(value)
    raise invalid(what, value, f"use a number from {lowest:,} to {highest:,}")


def check_list(values: object, what: str) -> tuple[Any, ...]:
    if isinstance(values, (list, tuple)):
        return tuple(values)
    if hasattr(values, "encode") or isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise invalid(what, values, "use a list")
    return tuple(values)


def check_instances(values: object, kind: type[T], what: str) -> tuple[T, ...]:
    items = check_list(values, what)
    for item in items:
        if not isinstance(item, kind):
            raise invalid(what, item, f"each must be of the class {kind.__name__}")
    return items


def check_priority(value: object) -> float:
    if type(value) is float and value in _PRIORITIES:
        return abs(value)
    tenths = check_number(value, "priority", 0, 1) * 10
    if abs(tenths - round(tenths)) > 1e-6:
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
