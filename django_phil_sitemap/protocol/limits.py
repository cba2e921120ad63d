"""What a file may hold, by sitemaps.org and Google."""

from dataclasses import dataclass

from .errors import invalid

MAX_ENTRIES = 50_000
MAX_BYTES = 52_428_800
MAX_NEWS = 1_000
MAX_IMAGES = 1_000
MAX_ADDRESS = 2_048


@dataclass(frozen=True)
class Limits:
    entries: int = MAX_ENTRIES
    size: int = MAX_BYTES

    def __post_init__(self) -> None:
        if type(self.entries) is not int or not 1 <= self.entries <= MAX_ENTRIES:
            raise invalid("per_file", self.entries, f"use a whole number from 1 to {MAX_ENTRIES:,}")

    def allow(self, entries: float, size: float, news: float) -> bool:
        return entries <= self.entries and size <= self.size and news <= MAX_NEWS
