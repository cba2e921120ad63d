"""Reads a queryset in short queries by primary key, with no cursor held open."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any

from django.db.models import AutoField, F, IntegerField, Max
from django.db.models.query import ModelIterable, ValuesIterable

from .lookups import AnyQuerySet, alias


def yields_instances(queryset: AnyQuerySet) -> bool:
    return issubclass(queryset._iterable_class, ModelIterable)


def reads_by_key(queryset: AnyQuerySet) -> bool:
    """Whether ordering and filtering by key leave the rows as they are."""
    query: Any = queryset.query
    if query.is_sliced or query.distinct_fields or query.combinator:
        return False
    if any(part.contains_over_clause for part in (query.where, *query.annotations.values())):
        return False
    if yields_instances(queryset):
        return True
    # Reading the key as well would reshape a tuple, or change what is distinct or grouped.
    return issubclass(queryset._iterable_class, ValuesIterable) and not (
        query.distinct or query.group_by or queryset.model._meta.is_composite_pk
    )


def plain_key(key: Any) -> Any:
    """A key as JSON can carry it."""
    if key is None or type(key) in (int, str):
        return key
    if isinstance(key, (tuple, list)):
        return [plain_key(part) for part in key]
    return b64encode(key).decode() if isinstance(key, (bytes, memoryview)) else str(key)


class Rows:
    """The rows of a queryset. A range runs from the key `start` up to, but not with, `stop`."""

    def __init__(self, queryset: AnyQuerySet) -> None:
        if not queryset.query.standard_ordering:
            queryset = queryset.reverse()
        self.queryset = queryset.order_by("pk")
        self._pk = queryset.model._meta.pk
        while self._pk.is_relation:
            self._pk = self._pk.target_field

    @property
    def key_type(self) -> str:
        """Ranges stored for one type of key mean nothing for another."""
        kind = "integer" if self.keys_grow else self._pk.get_internal_type()
        return f"{self.queryset.model._meta.label_lower}:{kind}"

    @property
    def keys_grow(self) -> bool:
        return isinstance(self._pk, (AutoField, IntegerField))

    @cached_property
    def joins_many(self) -> bool:
        """Whether a join can repeat a key."""
        joins = (
            getattr(table, "join_field", None) for table in self.queryset.query.alias_map.values()
        )
        return any(join and (join.one_to_many or join.many_to_many) for join in joins)

    @property
    def repeats_differ(self) -> bool:
        """Whether the rows of one key may be different pages."""
        query = self.queryset.query
        selects_more = bool(query.annotation_select) or not yields_instances(self.queryset)
        return self.joins_many and selects_more and not query.group_by

    def count(self, start: Any = None, stop: Any = None) -> int:
        return self._within(self._keys, start, stop).count()

    def newest(self, lookup: str, start: Any, stop: Any) -> Any:
        return self._within(self.queryset, start, stop).aggregate(newest=Max(lookup))["newest"]

    def edges(self, step: int, start: Any = None, stop: Any = None) -> Iterator[Any]:
        """Every step-th key of a range. The database does the counting, over bare keys."""
        while found := list(self._within(self._keys, start, stop)[step : step + 1]):
            start = plain_key(found[0])
            yield start

    def columns(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[tuple[list[Any], dict[str, list[Any]]]]:
        """Batches of keys and named columns, with no instance made."""
        others = {name: value for name, value in expressions.items() if not self._is_key(value)}
        queryset = self.queryset.prefetch_related(None).annotate(**others)
        for rows in self._read(
            queryset.values_list("pk", *others), itemgetter(0), size, start, stop
        ):
            # Not zip(*rows), whose thousands of iterators set off the garbage collector.
            keys, *columns = (list(map(itemgetter(n), rows)) for n in range(1 + len(others)))
            yield keys, dict.fromkeys(expressions, keys) | dict(zip(others, columns, strict=True))

    def objects(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[tuple[list[Any], dict[str, list[Any]], list[Any]]]:
        """Batches of keys, named columns and the queryset's own rows."""
        getter: Any = attrgetter
        key = "pk"
        if not yields_instances(self.queryset):
            getter, key = itemgetter, alias("pk")
            expressions = {**expressions, key: F("pk")}
        for rows in self._read(
            self.queryset.annotate(**expressions), getter(key), size, start, stop
        ):
            columns = {name: list(map(getter(name), rows)) for name in expressions}
            yield list(map(getter(key), rows)), columns, rows

    def _read(
        self, queryset: AnyQuerySet, key_of: Callable[[Any], Any], size: int, start: Any, stop: Any
    ) -> Iterator[list[Any]]:
        # One lower bound only: with two, SQLite scans from the older one.
        remaining = self._within(queryset, start, stop)
        while len(rows := list(remaining[: size + 1])) > size:
            # A join may repeat the last key beyond this batch, so the next one starts with it.
            last = key_of(rows[-1])
            while rows and key_of(rows[-1]) == last:
                rows.pop()
            bound = "pk__gte" if rows else "pk__gt"
            yield rows or list(queryset.filter(pk=last))
            remaining = self._within(queryset, None, stop).filter(**{bound: last})
        if rows:
            yield rows

    @cached_property
    def _keys(self) -> AnyQuerySet:
        keys = self.queryset.prefetch_related(None).values_list("pk", flat=True)
        return keys.distinct() if self.joins_many else keys

    def _is_key(self, expression: Any) -> bool:
        return expression in (F("pk"), F(self.queryset.model._meta.pk.name))

    def _within(self, queryset: AnyQuerySet, start: Any, stop: Any) -> AnyQuerySet:
        bounds = {"pk__gte": start, "pk__lt": stop}
        return queryset.filter(
            **{name: self._key(key) for name, key in bounds.items() if key is not None}
        )

    def _key(self, plain: Any) -> Any:
        return tuple(plain) if isinstance(plain, list) else self._pk.to_python(plain)
