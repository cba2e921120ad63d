"""Has the database write a time as W3C text, at a fraction of the cost of a datetime."""

from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import CharField, DateTimeField, F, Func

from .lookups import AnyQuerySet, output_field

# Percent signs pass through two rounds of formatting: Django's, then the driver's.
_TEMPLATES = {
    "sqlite": "replace(datetime(substr(%(expressions)s, 1, 19)), ' ', 'T') || '+00:00'",
    "postgresql": (
        """to_char((%(expressions)s) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')"""
    ),
    "mysql": "DATE_FORMAT(%(expressions)s, '%%%%Y-%%%%m-%%%%dT%%%%T+00:00')",
}


def stamp(queryset: AnyQuerySet, lookup: str) -> Any:
    """The expression, or None where Python's result could differ."""
    connection = connections[queryset.db]
    template = _TEMPLATES.get(connection.vendor)
    field = output_field(queryset, lookup)
    if not template or not settings.USE_TZ or connection.timezone_name != "UTC":
        return None
    if not isinstance(field, DateTimeField) or hasattr(field, "from_db_value"):
        return None
    # A transform such as TruncDay gives a time in the active zone.
    expression = F(lookup).resolve_expression(queryset.query.clone())
    if any(hasattr(part, "tzinfo") for part in expression.flatten()):
        return None
    return Func(F(lookup), template=template, output_field=CharField())
