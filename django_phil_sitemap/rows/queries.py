"""Counts a provider's queries, and finds the lines of its code that make one for each row."""

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections

from ..providers.frames import users_line
from ..providers.log import RowLog

# A line's queries grow with the rows if it makes at least this many, and one for this many rows.
_FEWEST_REPEATS = 3
_ROWS_FOR_A_QUERY = 100


class QueryCounter:
    def __init__(self) -> None:
        self._by_line: Counter[str] = Counter()

    @contextmanager
    def counting(self) -> Iterator[None]:
        with ExitStack() as stack:
            for connection in connections.all():
                if self not in connection.execute_wrappers:
                    # A project may add a wrapper for good as it connects, so ours is not the last.
                    connection.execute_wrappers.append(self)
                    stack.callback(connection.execute_wrappers.remove, self)
            yield

    def __call__(self, execute: Callable[..., Any], *query: Any) -> Any:
        self._by_line[users_line(traceback.walk_stack(_caller_of_the_cursor()))] += 1
        return execute(*query)

    def report(self, log: RowLog) -> None:
        """Move what has been counted so far to the log."""
        fewest = max(_FEWEST_REPEATS, log.rows / _ROWS_FOR_A_QUERY)
        repeated = {line: n for line, n in self._by_line.items() if line and n >= fewest}
        log.add_queries(self._by_line.total(), repeated)
        self._by_line.clear()


def _caller_of_the_cursor() -> Any:
    """The frames within Django's cursor are those of other wrappers, which make no query."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") != "django.db.backends.utils":
        frame = frame.f_back
    return frame
