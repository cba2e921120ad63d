"""Runs a function that takes a model instance on columns instead.

The function is rewritten to take a tuple: `self.category.slug` becomes `self[2]`, and a related
row is that same tuple, or None. The methods, properties and helpers that get the row are rewritten
likewise. All else runs as it was written, and any other use of the row raises NeedsInstances.
"""

from collections.abc import Callable, Mapping, Sequence
from types import GeneratorType
from typing import Any

from django.db.models import QuerySet

from ..routes import Gist, Results, each_of, finish_reversals
from .rewriter import may_switch, rewrite
from .scope import NeedsInstances, Plan, Row, loads_plainly

__all__ = ["NeedsInstances", "Shortcut", "loads_plainly", "shortcut"]


def shortcut(function: Callable[[Any], Any], queryset: "QuerySet[Any, Any]") -> "Shortcut":
    """What gives `function(row)` for each row of the queryset. Raises NeedsInstances."""
    loads_plainly(queryset)
    plan = Plan(queryset, steady=True)
    row = Row("row", queryset.model)
    rewritten, gist = rewrite(plan, function, [row], {}, last=True)
    if plan.reverses and may_switch(plan):
        plan = Plan(queryset, steady=False)
        rewritten, gist = rewrite(plan, function, [row], {}, last=True)
    return Shortcut(plan, rewritten, gist)


class Shortcut:
    """Serves one thread. `returns` has the lookups of a mere `return row.a` or `row.a or row.b`."""

    def __init__(self, plan: Plan, function: Callable[[Any], Any], gist: Gist) -> None:
        self.lookups = plan.lookups
        self.returns = [gist] if isinstance(gist, str) else gist if isinstance(gist, list) else []
        self._plan, self._function, self._gist = plan, function, gist

    def run(self, columns: Mapping[str, Sequence[Any]], count: int) -> Results:
        """A result for each row, and by place the errors of those whose result is ""."""
        if isinstance(self._gist, str):
            return list(columns[self._gist]), {}
        if isinstance(self._gist, tuple):
            return self._gist[0].run([columns[lookup] for lookup in self._gist[1]])
        self._plan.reverser.forget()
        rows = zip(*[columns[lookup] for lookup in self.lookups] or [range(count)], strict=True)
        results, errors = each_of(self._function, rows)
        kinds = set(map(type, results))
        if GeneratorType in kinds:
            results, more = each_of(lambda r: list(r) if type(r) is GeneratorType else r, results)
            errors |= more
        if tuple in kinds:
            finish_reversals(results, errors)
        self._plan.check_assumptions()
        return results, errors
