"""Counts a job's rows and queries, and keeps the causes of what it leaves out."""

import logging
import re
import sys
import traceback
from dataclasses import dataclass, field
from typing import TypedDict

from django.core.exceptions import ObjectDoesNotExist
from django.urls import NoReverseMatch

from ..conf import is_path_excluded
from ..protocol.errors import InvalidSitemap
from .frames import users_line

logger = logging.getLogger("django_phil_sitemap")
# These cost a row its page if they are about its address, and otherwise cost one value.
BAD_VALUE = (InvalidSitemap, NoReverseMatch)
# What one row's odd data can make a hook raise. Any of these makes it a bad row.
BAD_ROW = (*BAD_VALUE, AttributeError, LookupError, TypeError, ValueError, ObjectDoesNotExist)
# A provider may have this many bad rows, or one in so many if that is more, up to the most.
_FEW_BAD_ROWS, _ONE_BAD_ROW_IN, MOST_BAD_ROWS = 10, 100, 1_000
# As a tolerance, it reads past any number of bad rows and logs none of them.
EVERY_BAD_ROW = sys.maxsize
_MOST_CAUSES = 50
_EXAMPLES_KEPT = 50
_EXAMPLES_NAMED = 5
_LONGEST_MESSAGE = 400
_VALUES_IN_A_MESSAGE = re.compile(r"'.*'|\".*\"|\d+")


class GaveUp(Exception):
    """A job met more bad rows or values than its build will accept."""


class Cause(TypedDict):
    count: int
    # Each is a row or a page, and the message for it.
    examples: list[list[str]]


@dataclass
class RowLog:
    """Its fields go through JSON unchanged."""

    provider: str
    # How many bad rows to put up with. None is for live rendering: any number, with a warning.
    tolerance: int | None = None
    rows: int = 0
    skipped: int = 0
    # The skipped rows whose hook raised an exception that is not about a bad value.
    raised: int = 0
    # Rows that say they have no page, which is no error.
    pageless: int = 0
    # Optional values that were left out of their pages.
    dropped: int = 0
    skip_causes: dict[str, Cause] = field(default_factory=dict)
    drop_causes: dict[str, Cause] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # How the rows were read, and what kept them from a faster way.
    method: str = ""
    # The label_lower of each model whose rows were listed.
    models: list[str] = field(default_factory=list)
    queries: int = 0
    # How many queries each "file:line" made, of those whose queries grow with the rows.
    repeated_queries: dict[str, int] = field(default_factory=dict)

    @property
    def reasons(self) -> list[str]:
        """A line for each cause of skipped rows, with its count and an example."""
        return [self._summary(cause) for cause in self.skip_causes.values()]

    @property
    def dropped_reasons(self) -> list[str]:
        """A line for each cause of dropped values, with its count and an example."""
        return [self._summary(cause) for cause in self.drop_causes.values()]

    @property
    def skipped_rows(self) -> list[str]:
        """A line for each of the first rows that each cause cost their pages."""
        causes = self.skip_causes.values()
        return [self._line(*example) for cause in causes for example in cause["examples"]]

    def skip(self, key: object, error: Exception) -> None:
        """A row lost its page."""
        self.skipped += 1
        if not isinstance(error, BAD_VALUE):
            self.raised += 1
        self._record(self.skip_causes, f"row {key}", error, "Skipped %s")
        if self.tolerance is not None and self.skipped > self.tolerance:
            raise GaveUp

    def drop(self, page: str, error: Exception) -> None:
        """A page lost an optional value."""
        if page and is_path_excluded(page):
            return
        self.dropped += 1
        self._record(self.drop_causes, page, error, "Left out a value of %s")
        if self.tolerance == 0:
            raise GaveUp

    def note(self, message: str) -> None:
        line = self._line("", _printable(message))
        if line not in self.notes and len(self.notes) < _MOST_CAUSES:
            self.notes.append(line)
            if self.tolerance is None:
                logger.warning("%s", line)

    def add_models(self, labels: list[str]) -> None:
        self.models = sorted({*self.models, *labels})

    def add_queries(self, count: int, repeated: dict[str, int]) -> None:
        self.queries += count
        for line, times in repeated.items():
            self.repeated_queries[line] = self.repeated_queries.get(line, 0) + times

    def merge(self, other: RowLog) -> None:
        """Add the log of another of the provider's jobs to this one."""
        self.rows += other.rows
        self.skipped += other.skipped
        self.raised += other.raised
        self.pageless += other.pageless
        self.dropped += other.dropped
        for name, cause in other.skip_causes.items():
            _add_cause(self.skip_causes, name, cause)
        for name, cause in other.drop_causes.items():
            _add_cause(self.drop_causes, name, cause)
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        # A job that had to leave the fast way has more to say than those that kept to it.
        self.method = max(self.method, other.method, key=len)
        self.add_models(other.models)
        self.add_queries(other.queries, other.repeated_queries)

    def _record(self, causes: dict[str, Cause], subject: str, error: Exception, form: str) -> None:
        example = [_printable(subject), _printable(_message(error))]
        cause = _add_cause(causes, _cause_of(error), Cause(count=1, examples=[example]))
        if self.tolerance is None and cause["count"] <= _EXAMPLES_NAMED:
            logger.warning(form, self._line(*example))

    def _line(self, subject: str, message: str) -> str:
        where = f"{self.provider}, {subject}" if subject else self.provider
        return f"{where}: {message}"

    def _summary(self, cause: Cause) -> str:
        first, *others = cause["examples"][:_EXAMPLES_NAMED]
        if cause["count"] == 1:
            return self._line(*first)
        subjects = dict.fromkeys(subject for subject, _ in others if subject != first[0])
        also = f", also for {', '.join(subjects)}" if subjects else ""
        return f"{self._line(*first)} ({cause['count']:,} times in all{also})"


def are_too_many(bad_rows: int, rows: int) -> bool:
    """Whether so many bad rows show a fault in the code, and not in some of the data."""
    if bad_rows >= rows >= 2:
        return True
    return bad_rows > min(max(_FEW_BAD_ROWS, rows / _ONE_BAD_ROW_IN), MOST_BAD_ROWS)


def _add_cause(causes: dict[str, Cause], name: str, more: Cause) -> Cause:
    if name not in causes and len(causes) >= _MOST_CAUSES:
        name = "other causes"
    cause = causes.setdefault(name, Cause(count=0, examples=[]))
    cause["count"] += more["count"]
    cause["examples"] += more["examples"][: _EXAMPLES_KEPT - len(cause["examples"])]
    return cause


def _cause_of(error: Exception) -> str:
    """What the errors of one mistake have in common, whatever values they name."""
    if isinstance(error, InvalidSitemap) and error.rule:
        return error.rule
    if isinstance(error, NoReverseMatch):
        return str(error).partition(" with ")[0]
    if origin := _origin(error):
        return f"{type(error).__name__} {origin}"
    message = _VALUES_IN_A_MESSAGE.sub("", str(error)[:_LONGEST_MESSAGE])
    return f"{type(error).__name__} {message}"


def _message(error: Exception) -> str:
    text = str(error)[:_LONGEST_MESSAGE]
    if isinstance(error, BAD_VALUE):
        return text
    origin = _origin(error)
    return (
        f"{type(error).__name__}: {text}, at {origin}"
        if origin
        else f"{type(error).__name__}: {text}"
    )


def _origin(error: Exception) -> str:
    return users_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def _printable(text: str) -> str:
    """Keys are users' text, and must not steer a terminal or forge a line of a log."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
