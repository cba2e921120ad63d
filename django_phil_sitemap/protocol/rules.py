"""What one file may hold, by sitemaps.org and Google, and the one error for bad data."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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


_forgiving = ContextVar("forgiving", default=False)


@contextmanager
def forgiving() -> Iterator[None]:
    """Within this, an Extra keeps its faults and does not raise them."""
    token = _forgiving.set(True)
    try:
        yield
    finally:
        _forgiving.reset(token)


class Extra:
    """An optional part of a page. Hooks make these before the page, which must outlive a bad one.

    Url refuses one that has faults, so it is written only by those who mend it or leave it out.
    """

    faults: tuple[InvalidSitemap, ...] = ()
    is_usable = True

    def _fault(self, error: InvalidSitemap, *, fatal: bool = True) -> None:
        if not _forgiving.get():
            raise error
        vars(self).update(faults=(*self.faults, error), is_usable=self.is_usable and not fatal)


@dataclass(frozen=True)
class Limits:
    entries: int = MAX_ENTRIES
    size: int = MAX_BYTES

    def __post_init__(self) -> None:
        if type(self.entries) is not int or not 1 <= self.entries <= MAX_ENTRIES:
            raise invalid("per_file", self.entries, f"use a whole number from 1 to {MAX_ENTRIES:,}")

    def allow(self, entries: float, size: float, news: float) -> bool:
        return entries <= self.entries and size <= self.size and news <= MAX_NEWS
