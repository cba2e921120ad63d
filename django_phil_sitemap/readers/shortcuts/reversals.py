"""Calls of reverse() that wait until a whole batch can go through the compiled route."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from ..routes import compile_route

Results = tuple[list[Any], dict[int, Exception]]


@dataclass(frozen=True, eq=False)
class Reversal:
    """A `return reverse(...)`. Rows return it with their values, to be reversed all at once."""

    name: str
    keys: list[Any] | None  # None for `args`.

    def run(self, columns: Sequence[Sequence[Any]]) -> Results:
        route = compile_route(self.name, self.keys or len(columns))
        by_key = dict(zip(self.keys or range(len(columns)), columns, strict=True))
        paths = route.paths(by_key) if route else [None] * len(columns[0])
        if all(paths):
            return paths, {}
        rows = zip(paths, *columns, strict=True)
        return each_of(lambda row: row[0] or self._reverse(row[1:]), rows)

    def _reverse(self, values: Sequence[Any]) -> str:
        if self.keys:
            return reverse(self.name, kwargs=dict(zip(self.keys, values, strict=True)))
        return reverse(self.name, args=values)


# All that a function does, if that is to return one column or to reverse some. It need not run.
Gist = str | tuple[Reversal, list[str]] | None


def each_of(function: Callable[[Any], Any], values: Iterable[Any]) -> Results:
    results, errors = [], {}
    for value in values:
        try:
            results.append(function(value))
        except Exception as error:
            errors[len(results)] = error
            results.append("")
    return results, errors


def finish_reversals(results: list[Any], errors: dict[int, Exception]) -> None:
    waiting = defaultdict(list)
    for place, result in enumerate(results):
        if type(result) is tuple and result and type(result[0]) is Reversal:
            waiting[result[0]].append(place)
    for reversal, places in waiting.items():
        _, *columns = zip(*map(results.__getitem__, places), strict=True)
        paths, failed = reversal.run(columns)
        for place, path in zip(places, paths, strict=True):
            results[place] = path
        errors.update({places[at]: error for at, error in failed.items()})
