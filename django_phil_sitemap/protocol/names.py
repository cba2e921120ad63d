"""What sections and their files are called."""

import re
from typing import NamedTuple

from .errors import invalid

MAX_SECTION = 64
# A long number has this many digits before its window's, and its level is raised to have no sign.
_FIXED_DIGITS, _LEVEL_OFFSET = 12, 100
_SHORT = 10**_FIXED_DIGITS
_LONG = re.compile("[0-9]([0-9]{3})([0-9]{3})([0-9]{5})([0-9]+)")
_SECTION = re.compile(rf"[a-z0-9][a-z0-9_-]{{0,{MAX_SECTION - 1}}}").fullmatch
_PART_SUFFIX = re.compile(r"_([0-9]+)\Z")
_NUMBERED = re.compile(r"(.+)_(0|[1-9][0-9]{0,59})").fullmatch


class PartNumber(NamedTuple):
    """What the number in a part's name says.

    The first source's windows of level 0 are simply counted. Any other part has a long number: 1,
    then the source's lane, the window's level, the spill, and the window.
    """

    lane: int
    level: int
    window: int
    spill: int

    @property
    def number(self) -> int:
        if not (self.lane or self.level or self.spill) and 0 <= self.window < _SHORT:
            return self.window
        unsigned = 2 * self.window if self.window >= 0 else -2 * self.window - 1
        return int(f"1{self.lane:03}{self.level + _LEVEL_OFFSET:03}{self.spill:05}{unsigned}")

    @classmethod
    def of(cls, number: int) -> PartNumber | None:
        if (long := _LONG.fullmatch(str(number))) is None:
            return cls(0, 0, number, 0)
        lane, level, spill, unsigned = map(int, long.groups())
        window = -(unsigned + 1) // 2 if unsigned % 2 else unsigned // 2
        part = cls(lane, level - _LEVEL_OFFSET, window, spill)
        return part if part.number == number else None


def is_section(name: object) -> bool:
    return isinstance(name, str) and bool(_SECTION(name)) and not _PART_SUFFIX.search(name)


def check_section(name: str) -> str:
    """Return the name if it can be a section's, or raise InvalidSitemap."""
    if not is_section(name):
        raise invalid(
            "section",
            name,
            f"use 1 to {MAX_SECTION} of a-z, 0-9, - and _, starting with a letter or digit and "
            "not ending in _ and digits, which name the parts of a section",
        )
    return name


def section_named(key: str) -> str:
    """The section for a key that may look like a part: news_2026 gives news-2026."""
    return _PART_SUFFIX.sub(r"-\1", key)


def section_of_file(name: str) -> str:
    """The section that a file belongs to: news for both news and news_1."""
    return _PART_SUFFIX.sub("", name)


def number_of_file(name: str) -> int | None:
    match = _NUMBERED(name)
    return int(match[2]) if match else None


def file_name(section: str, number: int | None) -> str:
    return section if number is None else f"{section}_{number}"


def file_names(section: str, count: int) -> list[str]:
    return [file_name(section, number if count > 1 else None) for number in range(count)]


def is_file(name: str) -> bool:
    section = section_of_file(name)
    return is_section(section) and name == file_name(section, number_of_file(name))


def public_name(name: str) -> str:
    return f"sitemap-{name}.xml"
