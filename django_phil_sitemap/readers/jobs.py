"""A unit of work, and what it gives. Both are small and go through JSON unchanged."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Job:
    """A provider's whole stream, or the range from `start` up to `stop` of one section."""

    provider: str
    sections: list[str] | None
    start: Any = None
    stop: Any = None
    # A range kept from the last build is halved if it overflows, so that both halves have room.
    kept: bool = False
    # Only the rows with these keys.
    keys: list[Any] | None = None


@dataclass(frozen=True)
class RenderedFile:
    """What would be one file, before it is numbered or merged with others of its section.

    Its range runs from `start` to the next different start of the same provider.
    """

    provider: str
    section: str
    start: Any
    key_type: str
    per_file: int
    count: int
    lastmod: str | None = None
    size: int = 0
    news: int = 0


class Window(NamedTuple):
    """The rows of one live file: the nth stretch of keys, at a level that doubles its width."""

    level: int
    number: int


def range_jobs(provider: str, section: str, edges: Iterable[Any], kept: bool = False) -> list[Job]:
    return [Job(provider, [section], start, stop, kept) for start, stop in pairwise(edges)]


def distinct(starts: Iterable[Any]) -> list[Any]:
    return [start for start, _ in groupby(starts)]
