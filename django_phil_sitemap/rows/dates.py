"""Has the database give a date as text.

That costs a fraction of making a datetime, and survives values that a driver cannot load, such
as PostgreSQL's infinity.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import CharField, DateField, DateTimeField, F, Func
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThanOrEqual, LessThan
from django.utils.dateparse import parse_date, parse_datetime

from ..protocol.errors import InvalidSitemap
from ..protocol.values import FIRST_YEAR, LAST_YEAR, aware, implausible, w3c_all
from ..providers.lookups import AnyQuerySet, output_field
from ..providers.maker import PageMaker
from .batches import RowBatch
from .internals import INSTANCES_AT_ONCE
from .querysets import Rows

_AS_STORED = {
    "sqlite": "CAST({0} AS text)",
    "postgresql": "CAST({0} AS text)",
    "mysql": "CAST({0} AS char)",
}
# The lengths of a date and of a time as text.
_W3C_DAY, _W3C_TIME = len("2026-03-01"), len("2026-03-01T12:00:00+00:00")
_STORED_TIMES = {len("2026-03-01 12:00:00"), len("2026-03-01 12:00:00.000001")}


class _Text(Func):
    output_field = CharField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        sql, parameters = compiler.compile(self.source_expressions[0])
        form = self.extra["form"]
        return form.format(f"({sql})"), tuple(parameters) * form.count("{0}")


class DateColumn:
    """A row's date: the first of these lookups that is not NULL."""

    def __init__(self, queryset: AnyQuerySet, *lookups: str) -> None:
        connection = connections[queryset.db]
        fields = [output_field(queryset, lookup) for lookup in lookups]
        self.column: Any = F(lookups[0])
        if lookups[1:]:
            self.column = Coalesce(*lookups, output_field=fields[0])
        self.has_time = isinstance(fields[0], DateTimeField)
        self._zone = connection.timezone
        # A transform such as TruncDay gives a time in the active zone.
        parts = self.column.resolve_expression(queryset.query.clone()).flatten()
        is_plain = not any(hasattr(field, "from_db_value") for field in fields) and not any(
            hasattr(part, "tzinfo") for part in parts
        )
        self.is_date = (is_plain or not lookups[1:]) and all(
            isinstance(field, DateField) and isinstance(field, DateTimeField) == self.has_time
            for field in fields
        )
        self._stored = _AS_STORED.get(connection.vendor) if self.is_date and is_plain else None
        self._in_utc = settings.USE_TZ and connection.timezone_name == "UTC"
        self._offset = "+00" if connection.vendor == "postgresql" else ""

    @property
    def is_stored(self) -> bool:
        return bool(self._stored)

    def expression(self, aggregate: Any = None) -> Any:
        """What to select, for the column or an aggregate of it."""
        selected = aggregate or self.column
        return _Text(selected, form=self._stored) if self._stored else selected

    def newest_first(self, queryset: AnyQuerySet) -> AnyQuerySet:
        """The rows that have a plausible date."""
        zone = UTC if settings.USE_TZ else None
        years = (FIRST_YEAR, LAST_YEAR + 1)
        ends = [datetime(x, 1, 1, tzinfo=zone) if self.has_time else date(x, 1, 1) for x in years]
        dated = queryset.filter(
            GreaterThanOrEqual(self.column, ends[0]), LessThan(self.column, ends[1])
        )
        return dated.order_by(self.column.desc(), F("pk"))

    def read(
        self, selected: Sequence[Any], locs: Sequence[str], maker: PageMaker
    ) -> tuple[Sequence[str | None], Callable[[], Sequence[date | None]]]:
        """The dates of these pages as W3C text, and what gives them as values."""
        if (texts := self._written(selected)) is not None:
            return texts, lambda: [self.value(text) if text else None for text in selected]
        values = map(partial(maker.attempt, self.value), selected, locs)
        moments = list(map(maker.lastmod, values, locs))
        return w3c_all(moments), lambda: moments

    def _written(self, selected: Sequence[Any]) -> Sequence[str | None] | None:
        """W3C text cut from the stored text, if each is None or a usual date, or time in UTC."""
        stored = list(filter(None, selected))
        if not self._stored or not stored or (self.has_time and not self._in_utc):
            return None
        texts = selected
        if self.has_time:
            if not self._have_usual_offset(stored):
                return None
            texts = [text and f"{text[:10]}T{text[11:19]}+00:00" for text in selected]
        dated = texts if len(stored) == len(texts) else list(filter(None, texts))
        if set(map(len, dated)) != {_W3C_TIME if self.has_time else _W3C_DAY}:
            return None
        with suppress(ValueError):
            deque(map(datetime.fromisoformat, dated), maxlen=0)
            if str(FIRST_YEAR) <= min(dated) and max(dated) < str(LAST_YEAR + 1):
                return texts
        return None

    def _have_usual_offset(self, stored: list[str]) -> bool:
        if self._offset:
            return "\n".join([*stored, ""]).count(f"{self._offset}\n") == len(stored)
        return set(map(len, stored)) <= _STORED_TIMES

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
    texts = {f"{name}_as_text": column.expression() for name, column in columns.items()}
    others = {name: each for name, each in expressions.items() if name not in columns}
    undated = Rows(rows.own_queryset.defer(*names))
    for batch in undated.objects(others | texts, INSTANCES_AT_ONCE, start, stop):
        for name, column in columns.items():
            for row, text in zip(batch.objects, batch.columns[f"{name}_as_text"], strict=True):
                vars(row)[name] = text and column.value_or_last(text)
        yield batch
