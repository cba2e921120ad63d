"""What one file may hold, by sitemaps.org and Google, and the one error for bad data."""

from dataclasses import dataclass

MAX_ENTRIES = 50_000
MAX_BYTES = 52_428_800
MAX_NEWS = 1_000
MAX_IMAGES = 1_000
MAX_ADDRESS = 2_048


class InvalidSitemap(ValueError):
    """A value that a sitemap cannot hold."""


def invalid(what: str, value: object, rule: str) -> InvalidSitemap:
    shown = repr(value[:200] if isinstance(value, str) else value)
    if len(shown) > 120:
        shown = shown[:117] + "..."
    return InvalidSitemap(f"Invalid {what} {shown}: {rule}.")


@dataclass(frozen=True)
class Limits:
    entries: int = MAX_ENTRIES
    size: int = MAX_BYTES

    def __post_init__(self) -> None:
        if type(self.entries) is not int or not 1 <= self.entries <= MAX_ENTRIES:
            raise invalid("per_file", self.entries, f"use a whole number from 1 to {MAX_ENTRIES:,}")

    def allow(self, entries: int, size: int, news: int) -> bool:
        return entries <= self.entries and size <= self.size and news <= MAX_NEWS
