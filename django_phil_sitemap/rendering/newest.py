"""Asks the database for the date of the newest page in a window."""

from typing import Any

from django.db import connections
from django.db.models import BigIntegerField, ExpressionWrapper, F, Max

from ..protocol.errors import InvalidSitemap
from ..protocol.values import check_plausible, check_time, w3c
from ..rows.querysets import Rows
from ..sources.base import Source
from ..sources.sections import SectionField
from .grid import Bounds, Window
from .layouts import GridLayout, Layout
from .shares import Share

# SQLite compares dates as text, so a few that pass for plausible may not be.
_TRIES = 10
_WINDOW = "phil_sitemap_window"


class NewestDates:
    """Each date is W3C text, or None if the index is to give none."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def latest(self) -> Any:
        """The aggregate that gives the newest date of some rows, if they have a column of them."""
        dates = self._source.dates
        return dates.expression(Max(dates.column)) if dates else None

    def text(self, latest: Any) -> str | None:
        dates = self._source.dates
        try:
            value = latest and dates.value(latest) if dates else self._source.constant_lastmod
            return w3c(check_plausible(check_time(value, ""), ""), self._source.maker.zone)
        except InvalidSitemap:
            return None

    def is_doubtful(self, latest: Any) -> bool:
        """Whether the last date is impossible, or is made by an expression whose zone Max loses."""
        dates = self._source.dates
        if not dates or latest is None:
            return False
        return not dates.is_stored or not self.text(latest)

    def within(self, share: Share, bounds: Bounds) -> str | None:
        dates = self._source.dates
        if not dates:
            return self.text(None) or self._source.newest_lastmod(share.section, *bounds)
        queryset = share.rows.within(share.rows.queryset, *bounds)
        if dates.is_stored:
            latest = queryset.aggregate(latest=self.latest)["latest"]
            if not self.is_doubtful(latest):
                return self.text(latest)
        found = dates.newest_first(queryset).prefetch_related(None).values_list(dates.expression())
        return next(filter(None, (self.text(latest) for (latest,) in found[:_TRIES])), None)

    def by_window(
        self, share: Share, layout: Layout, windows: list[Window]
    ) -> dict[Window, str | None]:
        found = self._at_once(share, layout, windows)
        for window in windows:
            if window not in found:
                found[window] = self.within(share, layout.bounds(window) or (None, None))
        return found

    def _at_once(
        self, share: Share, layout: Layout, windows: list[Window]
    ) -> dict[Window, str | None]:
        """PostgreSQL scans a table twice as fast as it reads it by key. SQLite would sort it."""
        if not self._source.dates or not isinstance(layout, GridLayout) or layout.grid.has_uuids:
            return {}
        queryset, grid = share.rows.queryset, layout.grid
        if connections[queryset.db].vendor != "postgresql" or queryset.query.group_by:
            return {}
        if any(window.level or window.number < 0 for window in windows):
            return {}
        number = ExpressionWrapper((F("pk") - grid.origin) / grid.width, BigIntegerField())
        numbers = SectionField(Rows(queryset.annotate(**{_WINDOW: number})), _WINDOW, str)
        return {
            Window(0, number): self.text(latest)
            for number, latest in numbers.grouped(latest=self.latest).order_by()
            if not self.is_doubtful(latest)
        }
