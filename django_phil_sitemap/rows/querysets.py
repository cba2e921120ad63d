"""Reads a queryset in short queries by primary key, with no cursor held open."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

from django.db.models import F, IntegerField, TextField, UUIDField
from django.db.models.functions import Cast
from django.db.models.query import (
    FlatValuesListIterable,
    ModelIterable,
    NamedValuesListIterable,
    ValuesIterable,
    ValuesListIterable,
)
from django.db.models.utils import create_namedtuple_class

from ..providers.lookups import AnyQuerySet, alias
from .routes import Uuids

_KEY = "phil_sitemap_row_key"


@dataclass
class RowBatch:
    """Some rows: their keys, named columns, and the queryset's own objects if they were read."""

    keys: Sequence[Any]
    columns: Mapping[str, Sequence[Any]]
    objects: Sequence[Any] = ()
    # The rows that lost their pages, by place.
    errors: dict[int, Exception] = field(default_factory=dict)

    def only(self, places: Sequence[int]) -> "RowBatch":
        if len(places) == len(self.keys):
            return self
        columns = {name: pick(values, places) for name, values in self.columns.items()}
        return RowBatch(
            pick(self.keys, places), columns, self.objects and pick(self.objects, places)
        )


def pick(values: Sequence[Any], places: Sequence[int]) -> Sequence[Any]:
    return values if len(places) == len(values) else [values[place] for place in places]


def yields_instances(queryset: AnyQuerySet) -> bool:
    return issubclass(queryset._iterable_class, ModelIterable)


def yields_dicts(queryset: AnyQuerySet) -> bool:
    return issubclass(queryset._iterable_class, ValuesIterable)


def is_loaded(items: object) -> bool:
    return getattr(items, "_result_cache", None) is not None


def reads_by_key(queryset: AnyQuerySet) -> bool:
    """Whether ordering and filtering by key leave the rows as they are."""
    query: Any = queryset.query
    if query.is_sliced or query.distinct_fields or query.combinator or query.extra_tables:
        return False
    if any(part.contains_over_clause for part in (query.where, *query.annotations.values())):
        return False
    if yields_instances(queryset):
        return True
    # Reading the key as well would change what is distinct or grouped.
    return _shape(queryset) is not None and not (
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
        self.key_field = queryset.model._meta.pk
        # By name, a key that is a link would be ordered as the model that it links to is.
        self.queryset = queryset.order_by(F("pk") if self.key_field.is_relation else "pk")
        while self.key_field.is_relation:
            self.key_field = self.key_field.target_field

    @property
    def keys_grow(self) -> bool:
        return isinstance(self.key_field, IntegerField) and self.has_plain_keys

    @property
    def has_plain_keys(self) -> bool:
        return not hasattr(self.key_field, "from_db_value")

    @property
    def is_composite(self) -> bool:
        return bool(self.queryset.model._meta.is_composite_pk)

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

    def key(self, plain: Any) -> Any:
        return tuple(plain) if isinstance(plain, (list, tuple)) else self.key_field.to_python(plain)

    def with_keys(self, keys: Sequence[Any]) -> Iterator["Rows"]:
        for at in range(0, len(keys), 400):  # Some databases take few parameters.
            yield Rows(self.queryset.filter(pk__in=list(map(self.key, keys[at : at + 400]))))

    def count(self, start: Any = None, stop: Any = None) -> int:
        return self.within(self._keys, start, stop).count()

    def count_to(self, most: int) -> int:
        return self._keys.order_by()[:most].count()

    def first_keys(self, count: int, ordered: AnyQuerySet | None = None) -> list[Any]:
        keys = (
            self._keys
            if ordered is None
            else ordered.prefetch_related(None).values_list("pk", flat=True)
        )
        return list(map(plain_key, keys[:count]))

    def key_at(self, place: int, start: Any = None, stop: Any = None) -> Any:
        """The key at this place in a range, or None. The database counts, over bare keys."""
        keys = self.within(self._keys, start, stop)
        found = list(keys.reverse()[:1] if place < 0 else keys[place : place + 1])
        return plain_key(found[0]) if found else None

    def edges(self, step: int, start: Any = None, stop: Any = None) -> Iterator[Any]:
        """Every step-th key of a range."""
        while (start := self.key_at(step, start, stop)) is not None:
            yield start

    def in_order(self, keys: Sequence[Any]) -> bool:
        """Whether ranges that start at these keys share no row. A new collation can undo that."""
        if self.keys_grow:
            return True
        return not any(self.within(self._keys, b, a).exists() for a, b in pairwise(keys))

    def within(self, queryset: AnyQuerySet, start: Any, stop: Any) -> AnyQuerySet:
        return _bounded(queryset, self._bounds(start, stop))

    def between(self, first: Any, last: Any) -> AnyQuerySet:
        """The rows from one key that has been read to another, with both."""
        return _bounded(self.queryset, {"pk__gte": first, "pk__lte": last})

    def columns(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[RowBatch]:
        """Batches of keys and named columns, with no instance made."""
        others = {alias(n): value for n, value in expressions.items() if not self._is_key(value)}
        wanted = {_KEY: F("pk"), **others}
        uuids = [name for name, value in wanted.items() if self._is_uuid(value)]
        others |= {name: Cast(wanted[name], TextField()) for name in uuids}
        queryset = self.queryset.prefetch_related(None).annotate(**others)
        queryset = queryset.values_list(*(name if name in others else "pk" for name in wanted))
        for rows in self._read(queryset, itemgetter(0), size, start, stop):
            # Not zip(*rows), whose thousands of iterators set off the garbage collector.
            found: Any = {name: list(map(itemgetter(n), rows)) for n, name in enumerate(wanted)}
            found |= {name: Uuids(found[name]) for name in uuids}
            keys = found[_KEY].texts if _KEY in uuids else found[_KEY]
            yield RowBatch(
                keys, {name: found.get(alias(name), found[_KEY]) for name in expressions}
            )

    def objects(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[RowBatch]:
        """Batches of keys, named columns and the queryset's own rows."""
        # A composite key cannot be annotated.
        others = {alias(n): value for n, value in expressions.items() if not self._is_key(value)}
        if yields_instances(self.queryset):
            for rows in self._read(
                self.queryset.annotate(**others), attrgetter("pk"), size, start, stop
            ):
                keys = list(map(attrgetter("pk"), rows))
                found = {name: list(map(attrgetter(name), rows)) for name in others}
                yield RowBatch(keys, {n: found.get(alias(n), keys) for n in expressions}, rows)
            return
        names, shape = _names(self.queryset), _shape(self.queryset)
        queryset = self.queryset.annotate(**{_KEY: F("pk")}, **others).values_list(
            *names, _KEY, *others
        )
        for rows in self._read(queryset, itemgetter(len(names)), size, start, stop):
            keys, *columns = (
                list(map(itemgetter(len(names) + n), rows)) for n in range(1 + len(others))
            )
            found = dict(zip(others, columns, strict=True))
            objects = [shape(names, row[: len(names)]) for row in rows if shape]
            yield RowBatch(keys, {n: found.get(alias(n), keys) for n in expressions}, objects)

    def _read(
        self, queryset: AnyQuerySet, key_of: Callable[[Any], Any], size: int, start: Any, stop: Any
    ) -> Iterator[list[Any]]:
        remaining = self.within(queryset, start, stop)
        while len(rows := list(remaining[: size + 1])) > size:
            # A join may repeat the last key beyond this batch, so the next one starts with it.
            last = key_of(rows[-1])
            while rows and key_of(rows[-1]) == last:
                rows.pop()
            bound = "pk__gte" if rows else "pk__gt"
            yield rows or list(queryset.filter(pk=last))
            remaining = _bounded(queryset, {bound: last, **self._bounds(None, stop)})
        if rows:
            yield rows

    def _bounds(self, start: Any, stop: Any) -> dict[str, Any]:
        bounds = {"pk__gte": start, "pk__lt": stop}
        return {name: self.key(key) for name, key in bounds.items() if key is not None}

    @cached_property
    def _keys(self) -> AnyQuerySet:
        keys = self.queryset.prefetch_related(None).values_list("pk", flat=True)
        return keys.distinct() if self.joins_many else keys

    def _is_uuid(self, expression: Any) -> bool:
        """Whether it is just a UUID field of the model's own."""
        fields = self.queryset.model._meta.concrete_fields
        named = {"pk": self.key_field, **{each.name: each for each in fields}}
        return any(type(each) is UUIDField and expression == F(n) for n, each in named.items())

    def _is_key(self, expression: Any) -> bool:
        return expression in (F("pk"), F(self.queryset.model._meta.pk.name))


def _bounded(queryset: AnyQuerySet, bounds: Mapping[str, Any]) -> AnyQuerySet:
    if bounds:
        queryset = queryset.filter(**bounds)
        # SQLite goes by the first bound on each side, and the queryset may have a wider one.
        terms = queryset.query.where.children
        terms[:] = terms[-len(bounds) :] + terms[: -len(bounds)]
    return queryset


def _names(queryset: Any) -> Sequence[str]:
    """What a values() or values_list() queryset selects, in its order."""
    query = queryset.query
    return list(
        query.selected or [*query.extra_select, *query.values_select, *query.annotation_select]
    )


def _shape(queryset: AnyQuerySet) -> Callable[[Sequence[str], tuple[Any, ...]], Any] | None:
    """What gives a row the form that the queryset would. None if that form is a package's own."""
    shapes: dict[type, Callable[[Sequence[str], tuple[Any, ...]], Any]] = {
        ValuesIterable: lambda names, row: dict(zip(names, row, strict=True)),
        ValuesListIterable: lambda names, row: row,
        FlatValuesListIterable: lambda names, row: row[0],
        NamedValuesListIterable: lambda names, row: create_namedtuple_class(*names)(*row),
    }
    return shapes.get(queryset._iterable_class)
