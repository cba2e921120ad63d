"""Google's video extension."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from .errors import InvalidSitemap, invalid
from .extras import Extra, address_of_extra, on_localhost
from .values import as_text, check_list, check_number, check_text, check_time

Rule = tuple[str, Sequence[str]]
_REQUIRED = ("thumbnail_loc", "title", "description")
_LONGEST = {"title": 100, "description": 2_048}
_MOST_TAGS, _MOST_SECONDS, _LONGEST_UPLOADER, _BEST_RATING = 32, 28_800, 255, 5


@dataclass(frozen=True, kw_only=True)
class Video(Extra):
    """A video that a page shows."""

    thumbnail_loc: str
    title: str
    description: str
    content_loc: str | None = None
    player_loc: str | None = None
    duration: int | timedelta | None = None
    expiration_date: date | None = None
    rating: float | None = None
    view_count: int | None = None
    publication_date: date | None = None
    tags: Sequence[str] = ()
    family_friendly: bool | None = None
    restriction: Rule | None = None
    requires_subscription: bool | None = None
    uploader: str | None = None
    platform: Rule | None = None
    live: bool | None = None
    allow_localhost: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        fields = vars(self)
        fields["allow_localhost"] = self.allow_localhost or on_localhost.get()
        for name, value in list(fields.items()):
            if value is None and name not in _REQUIRED:
                continue
            try:
                if name.endswith("_loc"):
                    fields[name] = address_of_extra(value, self.allow_localhost)
                elif name in _CHECKS:
                    fields[name] = _CHECKS[name](value, f"video {name}")
            except InvalidSitemap as error:
                fields[name] = _what_fits(name, value)
                self._fault(error, fatal=name in _REQUIRED and not fields[name])
        if self.content_loc is None and self.player_loc is None:
            self._fault(
                InvalidSitemap(f"The video {self.title!r} needs content_loc or player_loc.")
            )


def _what_fits(name: str, value: object) -> object:
    """What is left of a wrong value: the start of a text, the first good tags, or nothing."""
    with suppress(InvalidSitemap):
        if name in _LONGEST:
            return check_text(value, name)[: _LONGEST[name]].rstrip()
        if name == "tags":
            tags = [tag for tag in check_list(value, name) if isinstance(tag, str) and tag.strip()]
            return _tags(tags[:_MOST_TAGS], name)
    return () if name == "tags" else None


def _duration(value: object, what: str) -> int:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return round(check_number(seconds, what, 1, _MOST_SECONDS))


def _count(value: object, what: str) -> int:
    if type(value) is not int or value < 0:
        raise invalid(what, value, "use a whole number, 0 or more")
    return value


def _tags(values: object, what: str) -> tuple[str, ...]:
    tags = tuple(check_text(tag, what) for tag in check_list(values, what))
    if len(tags) > _MOST_TAGS:
        raise invalid(what, tags, f"a video has at most {_MOST_TAGS}")
    return tags


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise invalid(what, value, "use True or False")
    return value


def _rule(pattern: str, case: Callable[[str], str], example: str) -> Callable[[Any, str], Rule]:
    def check(value: Any, what: str) -> Rule:
        pair = check_list(value, what)
        if len(pair) == 2 and (relationship := as_text(pair[0], what).lower()) in ("allow", "deny"):
            names = tuple(case(as_text(name, what).strip()) for name in check_list(pair[1], what))
            if names and all(re.fullmatch(pattern, name) for name in names):
                return relationship, names
        raise invalid(what, value, f'use ("allow", {example}) or ("deny", {example})')

    return check


_CHECKS: dict[str, Callable[[Any, str], object]] = {
    "title": lambda value, what: check_text(value, what, _LONGEST["title"]),
    "description": lambda value, what: check_text(value, what, _LONGEST["description"]),
    "duration": _duration,
    "expiration_date": check_time,
    "rating": lambda value, what: abs(round(check_number(value, what, 0, _BEST_RATING), 1)),
    "view_count": _count,
    "publication_date": check_time,
    "tags": _tags,
    "family_friendly": _flag,
    "restriction": _rule("[A-Z]{2}", str.upper, '["FR", "CA"]'),
    "requires_subscription": _flag,
    "uploader": lambda value, what: check_text(value, what, _LONGEST_UPLOADER),
    "platform": _rule("web|mobile|tv", str.lower, '["web", "mobile", "tv"]'),
    "live": _flag,
}
