"""Reads a queryset in short queries by primary key, with no cursor held open."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

from django.db.models import F, IntegerField, TextField, UUIDField
from django.db.models.functions import Cast

from ..providers.lookups import AnyQuerySet, alias
from .batches import RowBatch, Uuids
from .internals import (
    for_questions,
    joins_many,
    may_hide_rows,
    selected_names,
    selects_from_joins,
    shape_of,
    with_columns,
    with_first_bounds,
)

_KEY = "phil_sitemap_row_key"
# Some databases take few parameters.
_KEYS_IN_A_QUERY = 400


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
        self.own_queryset = queryset.order_by(F("pk") if self.key_field.is_relation else "pk")
        while self.key_field.is_relation:
            self.key_field = self.key_field.target_field

    @cached_property
    def queryset(self) -> AnyQuerySet:
        """For questions about keys and columns. Only `own_queryset` gives the provider's rows."""
        return for_questions(self.own_queryset)

    @property
    def keys_grow(self) -> bool:
        return isinstance(self.key_field, IntegerField) and self.has_plain_keys

    @property
    def has_plain_keys(self) -> bool:
        return not hasattr(self.key_field, "from_db_value")

    @property
    def is_composite(self) -> bool:
        return bool(self.own_queryset.model._meta.is_composite_pk)

    @property
    def repeats_differ(self) -> bool:
        """Whether the rows of one key may be different pages."""
        queryset = self.own_queryset
        if queryset.query.group_by:
            annotations = queryset.query.annotation_select.values()
            return joins_many(queryset) and not all(x.contains_aggregate for x in annotations)
        return joins_many(queryset) and selects_from_joins(queryset)

    def key(self, plain: Any) -> Any:
        return tuple(plain) if isinstance(plain, (list, tuple)) else self.key_field.to_python(plain)

    def with_keys(self, keys: Sequence[Any]) -> Iterator[Rows]:
        for at in range(0, len(keys), _KEYS_IN_A_QUERY):
            some = list(map(self.key, keys[at : at + _KEYS_IN_A_QUERY]))
            yield Rows(self.own_queryset.filter(pk__in=some))

    def count(self, start: Any = None, stop: Any = None) -> int:
        return self.within(self._keys, start, stop).count()

    def count_to(self, most: int) -> int:
        return self._keys.order_by()[:most].count()

    def first_keys(self, count: int, ordered: AnyQuerySet | None = None) -> list[Any]:
        keys = self._keys if ordered is None else ordered.values_list("pk", flat=True)
        return list(map(plain_key, keys[:count]))

    def key_at(self, offset: int, start: Any = None, stop: Any = None) -> Any:
        """The key at this offset in a range, or None. The database counts, over bare keys."""
        keys = self.within(self._keys, start, stop)
        found = list(keys.reverse()[:1] if offset < 0 else keys[offset : offset + 1])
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
        return with_first_bounds(queryset, self._bounds(start, stop))

    def between(self, first: Any, last: Any) -> AnyQuerySet:
        """The rows from one key that has been read to another, with both."""
        return with_first_bounds(self.queryset, {"pk__gte": first, "pk__lte": last})

    def columns(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[RowBatch]:
        """Batches of keys and named columns, with no instance made."""
        others = self._beside_the_key(expressions)
        wanted = {_KEY: F("pk"), **others}
        uuids = [name for name, value in wanted.items() if self._is_uuid(value)]
        others |= {name: Cast(wanted[name], TextField()) for name in uuids}
        names = (name if name in others else "pk" for name in wanted)
        queryset = with_columns(self.queryset, others).values_list(*names)
        for rows in self._read(queryset, itemgetter(0), size, start, stop):
            # Not zip(*rows), whose thousands of iterators set off the garbage collector.
            found: Any = {name: list(map(itemgetter(n), rows)) for n, name in enumerate(wanted)}
            found |= {name: Uuids(found[name]) for name in uuids}
            keys = found[_KEY].texts if _KEY in uuids else found[_KEY]
            columns = {name: found.get(alias(name), found[_KEY]) for name in expressions}
            yield RowBatch(keys, columns)

    def objects(
        self, expressions: Mapping[str, Any], size: int, start: Any, stop: Any
    ) -> Iterator[RowBatch]:
        """Batches of keys, named columns and the queryset's own rows."""
        others = self._beside_the_key(expressions)
        queryset, shape = with_columns(self.own_queryset, others), shape_of(self.own_queryset)
        getter: Callable[[Any], Callable[[Any], Any]] = attrgetter
        columns: dict[str, Any] = {_KEY: "pk", **{name: name for name in others}}
        if shape:
            names = selected_names(self.own_queryset)
            queryset = queryset.annotate(**{_KEY: F("pk")}).values_list(*names, *columns)
            getter, columns = itemgetter, {name: n for n, name in enumerate(columns, len(names))}
        for rows in self._read(queryset, getter(columns[_KEY]), size, start, stop):
            found = {name: list(map(getter(where), rows)) for name, where in columns.items()}
            if shape:
                rows = [shape(names, row[: len(names)]) for row in rows]
            named = {name: found.get(alias(name), found[_KEY]) for name in expressions}
            yield RowBatch(found[_KEY], named, rows)

    def _read(
        self, queryset: AnyQuerySet, key_of: Callable[[Any], Any], size: int, start: Any, stop: Any
    ) -> Iterator[list[Any]]:
        if may_hide_rows(queryset):
            yield from self._read_between_edges(queryset, size, start, stop)
            return
        remaining = self.within(queryset, start, stop)
        while len(rows := list(remaining[: size + 1])) > size:
            # A join may repeat the last key beyond this batch, so the next one starts with it.
            last = key_of(rows[-1])
            while rows and key_of(rows[-1]) == last:
                rows.pop()
            bound = "pk__gte" if rows else "pk__gt"
            yield rows or list(queryset.filter(pk=last))
            remaining = with_first_bounds(queryset, {bound: last, **self._bounds(None, stop)})
        if rows:
            yield rows

    def _read_between_edges(
        self, queryset: AnyQuerySet, size: int, start: Any, stop: Any
    ) -> Iterator[list[Any]]:
        """Here a short batch may not be the last, so the database says where each one ends."""
        for first, end in pairwise([start, *self.edges(size, start, stop), stop]):
            if rows := list(self.within(queryset, first, end)[:]):
                yield rows

    def _bounds(self, start: Any, stop: Any) -> dict[str, Any]:
        bounds = {"pk__gte": start, "pk__lt": stop}
        return {name: self.key(key) for name, key in bounds.items() if key is not None}

    @cached_property
    def _keys(self) -> AnyQuerySet:
        keys = self.queryset.values_list("pk", flat=True)
        return keys.distinct() if joins_many(keys) else keys

    def _beside_the_key(self, expressions: Mapping[str, Any]) -> dict[str, Any]:
        """What to annotate. The key is read anyway, and a composite one cannot be annotated."""
        key = (F("pk"), F(self.own_queryset.model._meta.pk.name))
        return {alias(name): value for name, value in expressions.items() if value not in key}

    def _is_uuid(self, expression: Any) -> bool:
        """Whether it is just a UUID field of the model's own."""
        fields = self.own_queryset.model._meta.concrete_fields
        named = {"pk": self.key_field, **{each.name: each for each in fields}}
        return any(type(each) is UUIDField and expression == F(n) for n, each in named.items())
