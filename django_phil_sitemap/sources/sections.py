"""The sections that a section_field makes of a queryset."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from django.db.models import Count, F, JSONField, Q, Value

from ..providers.lookups import AnyQuerySet, is_to_many, output_field
from ..rows.batches import RowBatch
from ..rows.querysets import Rows

_VALUE = "phil_sitemap_section"
_COLUMN = "as_section"
# A section with more values than this is narrowed by its first and last, and then in Python.
_MOST_VALUES = 100
# Reading this many rows costs about as much as one more query.
_ROWS_FOR_A_QUERY = 2_000
_NAMES_KEPT = 32_768


@dataclass
class _Section:
    values: list[Any] = field(default_factory=list)  # In the database's order.
    last: Any = None
    has_null: bool = False
    rows: int = 0


def can_filter(queryset: AnyQuerySet, lookup: str) -> bool:
    """Whether filtering on a value of the lookup gives just the rows that have it."""
    # JSON's null reads as None and "12" as 12. A new join would change what an aggregate counts.
    is_regrouped = queryset.query.group_by and is_to_many(queryset.model, lookup)
    return not is_regrouped and not isinstance(output_field(queryset, lookup), JSONField)


class SectionField:
    def __init__(self, rows: Rows, lookup: str, name_for: Callable[[Any], str]) -> None:
        self._rows = rows
        self._lookup = lookup
        self.name_for = lru_cache(_NAMES_KEPT, typed=True)(name_for)
        # Rows that are grouped already cannot be grouped again.
        self.can_group = not rows.queryset.query.group_by

    @cached_property
    def sections(self) -> Mapping[str, _Section]:
        found: dict[str, _Section] = {}
        for value, count in self.grouped(rows=Count("*") if self.can_group else Value(0)):
            section = found.setdefault(self.name_for(value), _Section())
            section.rows += count
            if value is None:
                section.has_null = True
                continue
            section.last = value
            if len(section.values) <= _MOST_VALUES:
                section.values.append(value)
        return found

    def grouped(self, **aggregates: Any) -> AnyQuerySet:
        """A tuple for each value: the value, then these aggregates of its rows."""
        named = {self.name_of(name): each for name, each in aggregates.items()}
        queryset = self._rows.queryset.prefetch_related(None).order_by()
        values = queryset.annotate(**{_VALUE: F(self._lookup)}).values(_VALUE).annotate(**named)
        groups: AnyQuerySet = values.values_list(_VALUE, *named).order_by(_VALUE)
        return groups if self.can_group else groups.distinct()

    @property
    def has_small_sections(self) -> bool:
        """Whether a query for each section would cost about as much as its rows."""
        rows = sum(each.rows for each in self.sections.values())
        return rows < _ROWS_FOR_A_QUERY * len(self.sections)

    def names_between(self, first: Any, last: Any) -> Mapping[Any, set[str]]:
        """The sections of each row from one key to another."""
        queryset = self._rows.between(first, last).prefetch_related(None)
        names = defaultdict(set)
        for key, value in queryset.annotate(**{_VALUE: F(self._lookup)}).values_list("pk", _VALUE):
            names[key].add(self.name_for(value))
        return names

    def name_of(self, aggregate: str) -> str:
        return f"{_VALUE}_{aggregate}"

    def within(self, rows: Rows) -> SectionField:
        return SectionField(rows, self._lookup, self.name_for)

    def most_rows(self, name: str) -> int | None:
        if not self.can_group:
            return None
        return self.sections[name].rows if name in self.sections else 0

    def rows_of(self, name: str) -> Rows:
        """The section's rows. There can be others among them if it `needs_sifting()`."""
        section = self.sections.get(name) or _Section()
        match = Q(**{f"{_VALUE}__in": section.values})
        if self.needs_sifting(name):
            match = Q(**{f"{_VALUE}__gte": section.values[0], f"{_VALUE}__lte": section.last})
        if section.has_null:
            match |= Q(**{f"{_VALUE}__isnull": True})
        return Rows(self._rows.own_queryset.alias(**{_VALUE: F(self._lookup)}).filter(match))

    def needs_sifting(self, name: str) -> bool:
        return name in self.sections and len(self.sections[name].values) > _MOST_VALUES

    def columns_to_sift(self, name: str) -> dict[str, Any]:
        return {_COLUMN: F(_VALUE)} if self.needs_sifting(name) else {}

    def sift(self, batch: RowBatch, name: str) -> RowBatch:
        if _COLUMN not in batch.columns:
            return batch
        names = map(self.name_for, batch.columns[_COLUMN])
        return batch.only([place for place, found in enumerate(names) if found == name])
