"""What a declaration or a recognised hook says of a row, worked out for a whole batch at once.

A row for which an expression fails is noted in the batch's errors, and its value means nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from .batches import RowBatch
from .routes import compile_route


class Expression:
    @property
    def lookups(self) -> list[str]:
        """The columns that it needs."""
        return []

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        raise NotImplementedError

    def evaluate_at(self, batch: RowBatch, places: Sequence[int], others: Sequence[Any]) -> Any:
        """A copy of `others`, with its own values at these places."""
        some, values = batch.only(places), list(others)
        for place, value in zip(places, self.evaluate(some), strict=True):
            values[place] = value
        for at, error in some.errors.items():
            batch.errors.setdefault(places[at], error)
        return values

    @property
    def fields(self) -> list[str]:
        """Its lookups, if all that it does is give the first of them that has a value."""
        return []


@dataclass(frozen=True)
class Constant(Expression):
    value: Any

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        return [self.value] * len(batch)


@dataclass(frozen=True)
class Column(Expression):
    lookup: str

    @property
    def lookups(self) -> list[str]:
        return [self.lookup]

    @property
    def fields(self) -> list[str]:
        return [self.lookup]

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        return batch.columns[self.lookup]


@dataclass(frozen=True)
class Call(Expression):
    """A function of one or more values."""

    function: Callable[..., Any]
    operands: Sequence[Expression]

    @property
    def lookups(self) -> list[str]:
        return [lookup for operand in self.operands for lookup in operand.lookups]

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        return batch.map(self.function, *(operand.evaluate(batch) for operand in self.operands))


@dataclass(frozen=True)
class Either(Expression):
    """`first or second`."""

    first: Expression
    second: Expression

    @property
    def lookups(self) -> list[str]:
        return self.first.lookups + self.second.lookups

    @property
    def fields(self) -> list[str]:
        first, second = self.first.fields, self.second.fields
        return first + second if first and second else []

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        values = self.first.evaluate(batch)
        lacking = [place for place, value in enumerate(values) if not value]
        return self.second.evaluate_at(batch, lacking, values) if lacking else values


@dataclass(frozen=True)
class Requiring(Expression):
    """An expression that fails with this error for a row whose `lookup` is NULL."""

    lookup: str
    error: Exception
    expression: Expression

    @property
    def lookups(self) -> list[str]:
        return [self.lookup, *self.expression.lookups]

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        column = batch.columns[self.lookup]
        if None not in column:
            return self.expression.evaluate(batch)
        sound = []
        for place, value in enumerate(column):
            if value is None:
                batch.errors.setdefault(place, self.error)
            else:
                sound.append(place)
        return self.expression.evaluate_at(batch, sound, [None] * len(batch))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Reverse(Expression):
    """reverse(), with `kwargs` of these names, or with `args` if there are no names."""

    url_name: str
    names: Sequence[str]
    operands: Sequence[Expression]

    @property
    def lookups(self) -> list[str]:
        return [lookup for operand in self.operands for lookup in operand.lookups]

    def evaluate(self, batch: RowBatch) -> Sequence[Any]:
        columns = [operand.evaluate(batch) for operand in self.operands]
        paths: Sequence[str | None] = [None] * len(batch)
        if route := compile_route(self.url_name, self.names or len(columns)):
            if not columns:
                paths = [route.path(())] * len(batch)
            elif batch:
                keys = self.names or range(len(columns))
                paths = route.paths(dict(zip(keys, columns, strict=True)))
        return paths if all(paths) else batch.map(self._reverse_if_refused, paths, *columns)

    def _reverse_if_refused(self, path: str | None, *values: Any) -> str:
        if path:
            return path
        if self.names:
            return reverse(self.url_name, kwargs=dict(zip(self.names, values, strict=True)))
        return reverse(self.url_name, args=values)
