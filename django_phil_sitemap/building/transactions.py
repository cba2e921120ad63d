"""Puts work off until the caller's transactions have committed."""

from collections.abc import Callable
from typing import Any

from django.db import connections

from ..conf import under_test


def open_transactions() -> list[Any]:
    """The connections that are in one."""
    return [each for each in connections.all(initialized_only=True) if each.in_atomic_block]


def after_commit(work: Callable[[], object]) -> None:
    """Runs work once every open transaction has committed, which may be now.

    A test's transaction does not count, since it never commits.
    """
    waiting = [] if under_test() else open_transactions()

    def committed() -> None:
        waiting.pop()
        if not waiting:
            work()

    if not waiting:
        work()
    for connection in list(waiting):
        connection.on_commit(committed)
