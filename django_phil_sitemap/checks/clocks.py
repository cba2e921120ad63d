"""Finds a time that was read from the clock once, and then kept in a queryset."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Lookup, QuerySet, Value
from django.db.models.sql import Query
from django.utils.timezone import get_default_timezone
from django.utils.tree import Node

# People write the start of a second or the end of a day. Any other fraction comes from a clock.
_WRITTEN_MICROSECONDS = (0, time.max.microsecond)


def clock_reading(queryset: QuerySet[Any]) -> date | None:
    """The first value that looks like now(), a day near today(), or some interval from now()."""
    zones = (UTC, get_default_timezone())
    today = {date.today(), *(datetime.now(zone).date() for zone in zones)}
    near = {day + timedelta(days) for day in today for days in (-1, 0, 1)}
    for value in _dates_in(queryset):
        if isinstance(value, datetime):
            if value.microsecond not in _WRITTEN_MICROSECONDS or value.date() in near:
                return value
        elif value in near:
            return value
    return None


def _dates_in(node: object) -> Iterator[date]:
    if isinstance(node, date):
        yield node
    for part in _parts(node):
        yield from _dates_in(part)


def _parts(node: Any) -> Iterable[object]:
    match node:
        case QuerySet():
            return [node.query]
        case Query():
            return [node.where, *node.annotations.values(), *node.combined_queries]
        case Node():
            return node.children
        case Lookup():
            return [node.lhs, node.rhs]
        case Value():
            return [node.value]
        case list() | tuple() | set():
            return node
    return node.get_source_expressions() if hasattr(node, "get_source_expressions") else ()
