"""Runs work as a request to a site would see the project."""

from collections.abc import Callable
from typing import TypeVar

from .site import Site

T = TypeVar("T")


def as_site(site: Site, work: Callable[[], T]) -> T:
    """The result of `work`, run for this site. Calls can be nested."""
    with site.pinned():
        return work()
