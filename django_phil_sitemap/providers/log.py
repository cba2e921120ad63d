"""Counts a job's rows, and keeps the reasons of those it skips."""

import logging
from dataclasses import dataclass, field

from django.urls import NoReverseMatch

from ..protocol.rules import InvalidSitemap

logger = logging.getLogger("django_phil_sitemap")
BAD_ROW = (InvalidSitemap, NoReverseMatch)
_REASONS_KEPT = 50


class GaveUp(Exception):
    """A job met more bad rows than its build will accept."""


@dataclass
class RowLog:
    provider: str
    # How many bad rows to put up with. None is for live rendering: any number, each logged.
    tolerance: int | None = None
    rows: int = 0
    skipped: int = 0
    # Rows that say they have no page, which is no error.
    pageless: int = 0
    # Optional values that were left out of their pages, and why.
    dropped: int = 0
    dropped_reasons: list[str] = field(default_factory=list)
    # How the rows were read, and what kept them from a faster way.
    method: str = ""
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, key: object, error: Exception) -> None:
        self.skipped += 1
        if len(self.reasons) < _REASONS_KEPT:
            self.reasons.append(f"{self.provider}, row {key}: {str(error)[:400]}")
            if self.tolerance is None:
                logger.warning("Skipped %s", self.reasons[-1])
        if self.tolerance is not None and self.skipped > self.tolerance:
            raise GaveUp

    def note(self, message: str) -> None:
        message = f"{self.provider}: {message}"
        if len(self.notes) < _REASONS_KEPT and message not in self.notes:
            self.notes.append(message)
            if self.tolerance is None:
                logger.warning(message)
