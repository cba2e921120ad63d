"""Counts a job's rows, and keeps the reasons for what it leaves out."""

import logging
from dataclasses import dataclass, field

from django.urls import NoReverseMatch

from ..protocol.errors import InvalidSitemap

logger = logging.getLogger("django_phil_sitemap")
BAD_ROW = (InvalidSitemap, NoReverseMatch)
_REASONS_KEPT = 50


class GaveUp(Exception):
    """A job met more bad rows or values than its build will accept."""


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
        """A row lost its page."""
        self.skipped += 1
        self._keep(self.reasons, f", row {key}: {str(error)[:400]}", "Skipped %s")
        if self.tolerance is not None and self.skipped > self.tolerance:
            raise GaveUp

    def drop(self, page: str, error: Exception) -> None:
        """A page lost an optional value."""
        self.dropped += 1
        where = f", {page}" if page else ""
        self._keep(self.dropped_reasons, f"{where}: {str(error)[:400]}", "Left out a value of %s")
        if self.tolerance == 0:
            raise GaveUp

    def note(self, message: str) -> None:
        self._keep(self.notes, f": {message}", "%s")

    def _keep(self, reasons: list[str], text: str, template: str) -> None:
        if len(reasons) >= _REASONS_KEPT:
            return
        # Keys are users' text, and must not steer a terminal or forge a line of a log.
        reason = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in self.provider + text)
        if reason not in reasons:
            reasons.append(reason)
            if self.tolerance is None:
                logger.warning(template, reason)
