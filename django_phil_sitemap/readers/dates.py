"""Has the database give a date as text.

That costs a fraction of making a datetime, and survives values that a driver cannot load, such
as PostgreSQL's infinity.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import CharField, DateField, DateTimeField, F, Func
from django.utils.dateparse import parse_date, parse_datetime

from ..protocol.rules import InvalidSitemap
from ..protocol.times import FIRST_YEAR, LAST_YEAR, UTC, aware, implausible
from ..providers.lookups import AnyQuerySet, output_field
from .rows import RowBatch, Rows

_AS_STORED = {
    "sqlite": "CAST({0} AS text)",
    "postgresql": "CAST({0} AS text)",
    "mysql": "CAST({0} AS char)",
}
# W3C text for a usual time in UTC, and any other as it is stored.
_AS_W3C = {
    "sqlite": (
        "CASE WHEN length({0}) IN (26, 19) THEN replace(substr({0}, 1, 19), ' ', 'T') || '+00:00' "
        "ELSE CAST({0} AS text) END"
    ),
    "postgresql": (
        "CASE WHEN {0} BETWEEN '1970-01-01 00:00+00' AND '9999-01-01 00:00+00' "
        """THEN to_char({0} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00') """
        "ELSE CAST({0} AS text) END"
    ),
    "mysql": "DATE_FORMAT({0}, '%%Y-%%m-%%dT%%T+00:00')",
}


class _Text(Func):
    output_field = CharField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        sql, parameters = compiler.compile(self.source_expressions[0])
        form = self.extra["form"]
        return form.format(f"({sql})"), tuple(parameters) * form.count("{0}")


class DateColumn:
    def __init__(self, queryset: AnyQuerySet, lookup: str) -> None:
        self.lookup = lookup
        connection = connections[queryset.db]
        field = output_field(queryset, lookup)
        self.is_date = isinstance(field, DateField)
        self.has_time = isinstance(field, DateTimeField)
        self._zone = connection.timezone
        # A transform such as TruncDay gives a time in the active zone.
        parts = F(lookup).resolve_expression(queryset.query.clone()).flatten()
        is_plain = not hasattr(field, "from_db_value") and not any(
            hasattr(p, "tzinfo") for p in parts
        )
        self._stored = _AS_STORED.get(connection.vendor) if self.is_date and is_plain else None
        in_utc = self.has_time and settings.USE_TZ and connection.timezone_name == "UTC"
        self._w3c = _AS_W3C[connection.vendor] if self._stored and in_utc else self._stored

    def expression(self, source: Any = None, exact: bool = False) -> Any:
        """What to select, for the column or an aggregate of it. `exact` keeps microseconds."""
        form = self._stored if exact else self._w3c
        source = source or F(self.lookup)
        return _Text(source, form=form) if form else source

    def newest_first(self, queryset: AnyQuerySet) -> AnyQuerySet:
        """The rows that have a plausible date."""
        zone = UTC if settings.USE_TZ else None
        years = (FIRST_YEAR, LAST_YEAR + 1)
        ends = [datetime(x, 1, 1, tzinfo=zone) if self.has_time else date(x, 1, 1) for x in years]
        dated = queryset.filter(**{f"{self.lookup}__gte": ends[0], f"{self.lookup}__lt": ends[1]})
        return dated.order_by(F(self.lookup).desc(), F("pk"))

    def are_written(self, values: Sequence[Any]) -> bool:
        """Whether all of these are valid W3C text already, or None."""
        texts = [value for value in values if value is not None] if None in values else values
        if not texts or not self._stored:
            return not texts
        if set(map(len, texts)) != {25 if self.has_time else 10} or " " in "".join(texts):
            return False
        with suppress(ValueError):
            deque(map(datetime.fromisoformat, texts), maxlen=0)
            return bool(str(FIRST_YEAR) <= min(texts) and max(texts) < str(LAST_YEAR + 1))
        return False

    def value(self, selected: Any) -> Any:
        """What Django would have loaded."""
        if not self._stored:
            return selected
        with suppress(ValueError):
            if not self.has_time:
                if day := parse_date(selected):
                    return day
            elif moment := parse_datetime(selected):
                return aware(moment, self._zone) if self._zone else moment
        raise implausible(selected, "lastmod")

    def value_or_last(self, selected: Any) -> Any:
        with suppress(InvalidSitemap):
            return self.value(selected)
        return datetime.max.replace(tzinfo=self._zone) if self.has_time else date.max


def with_any_dates(
    rows: Rows, expressions: Mapping[str, Any], start: Any, stop: Any
) -> Iterator[RowBatch]:
    """Instances whose dates are read as text. An impossible one becomes the last that there is."""
    fields = rows.queryset.model._meta.concrete_fields
    names = [each.name for each in fields if isinstance(each, DateField) and not each.primary_key]
    columns = {name: DateColumn(rows.queryset, name) for name in names}
    texts = {f"{name}_as_text": column.expression(exact=True) for name, column in columns.items()}
    others = {name: each for name, each in expressions.items() if name not in columns}
    for batch in Rows(rows.queryset.defer(*names)).objects(others | texts, 1_000, start, stop):
        for name, column in columns.items():
            for row, text in zip(batch.objects, batch.columns[f"{name}_as_text"], strict=True):
                vars(row)[name] = text and column.value_or_last(text)
        yield batch
