"""Chooses between the two ways of getting rows' values, and reads what that way needs.

If every hook is recognised as a declaration, only columns are read. If one must be run, all are.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.contrib.sitemaps import GenericSitemap
from django.db import DataError
from django.db.models import F, Model

from ..providers.lookups import AnyQuerySet, alias, read
from .batches import RowBatch
from .dates import DateColumn, with_any_dates
from .expressions import Constant, Expression
from .internals import INSTANCES_AT_ONCE, own_fetching, yields_instances
from .members import MustRun, check_loading
from .querysets import Rows
from .recogniser import recognise
from .related import load_by_batch
from .rules import Hook, RowRules

# The column that holds what a DateColumn selects.
LASTMOD = "as_lastmod"
_RECOGNISABLE = ("location", "lastmod", "changefreq", "priority")
_ROWS_AT_ONCE = 4_000
_PAGES_AT_ONCE = 8_000
# Instances that are dropped this soon cost little memory, and little garbage collection.
_RUN_AT_ONCE = 400


class RowReader:
    def __init__(self, rules: RowRules, queryset: AnyQuerySet | None) -> None:
        """`queryset` is None for a stream, whose rows come as objects."""
        self.rules = rules
        self._queryset = queryset
        # What is run on each row, and what is worked out for the whole batch.
        self.hooks: dict[str, Hook] = {}
        self.expressions = dict(rules.declared)
        # The lastmod's column, if the pages take their dates from it.
        self.lastmod_column: DateColumn | None = None
        self._obstacle = ""
        try:
            self._use(self._recognised())
        except MustRun as obstacle:
            self._run_instead(str(obstacle))

    @property
    def needs_objects(self) -> bool:
        return bool(self._obstacle)

    @property
    def method(self) -> str:
        if self._queryset is None:
            return "in its own order, as one stream"
        if self._obstacle:
            return f"by key, as whole rows, since {self._obstacle}"
        return "by key, as columns"

    @cached_property
    def dates(self) -> DateColumn | None:
        """The rows' dates, if the database can give them. The other hooks may still have to run."""
        lastmod = self._lastmod
        return self._date_column(lastmod) if lastmod else None

    @property
    def dates_are_known(self) -> bool:
        """Whether the rows' dates, if they have any, can be told without running a hook."""
        if self.dates or self._lastmod == Constant(None):
            return True
        return not {*self.rules.hooks, *self.rules.declared} & {"lastmod", "urls"}

    def batches(
        self, rows: Rows, start: Any, stop: Any, also: Mapping[str, Any]
    ) -> Iterator[RowBatch]:
        """The rows of a range. `also` names more expressions to select."""
        size = min(_ROWS_AT_ONCE, _PAGES_AT_ONCE // max(len(self.rules.languages.codes), 1))
        read_batches = rows.columns
        if self.needs_objects:
            size = min(size, INSTANCES_AT_ONCE if self.rules.prepare else _RUN_AT_ONCE)
            read_batches = rows.objects
        read_to = None
        try:
            for batch in read_batches({**self._selected(), **also}, size, start, stop):
                start = read_to = batch.keys[-1]
                yield batch
        except DataError, ValueError:
            # The driver may have met a date that Python cannot hold, which must cost only itself.
            if not yields_instances(rows.own_queryset):
                raise
            self._run_instead("a row has an impossible date")
            for batch in with_any_dates(rows, {**self._selected(), **also}, start, stop):
                new = [n for n, key in enumerate(batch.keys) if str(key) != str(read_to)]
                yield batch.only(new)

    def stream_batch(self, positions: Sequence[int], objects: Sequence[Any]) -> RowBatch:
        """Some rows of a stream, prepared."""
        columns: dict[str, Sequence[Any]] = {}
        batch = RowBatch(positions, columns, objects, is_stream=True)
        self.prepare(batch)
        for lookup in self._lookups(self.expressions):
            columns[lookup] = [read(row, lookup) for row in objects]
        return batch

    def prepare(self, batch: RowBatch) -> None:
        if not batch.objects:
            return
        if isinstance(batch.objects[0], dict):
            # An instance has these as annotations, where a hook that calls super() finds them.
            for lookup in batch.columns.keys() & self.rules.lookups:
                for row, value in zip(batch.objects, batch.columns[lookup], strict=True):
                    row[alias(lookup)] = value
        load_by_batch([row for row in batch.objects if isinstance(row, Model)])
        if self.rules.prepare:
            self.rules.prepare(list(batch.objects))

    def _recognised(self) -> dict[str, Expression]:
        rules, queryset = self.rules, self._queryset
        if queryset is None:
            raise MustRun("it is a stream")
        if rules.prepare:
            raise MustRun("prepare() takes the rows")
        if method := own_fetching(queryset):
            raise MustRun(f"{method}() fetches the rows")
        for name, hook in rules.hooks.items():
            if name not in _RECOGNISABLE:
                raise MustRun(f"{getattr(hook, '__name__', name)}() is asked about each row")
        if rules.hooks:
            check_loading(queryset)
        return {name: recognise(hook, queryset) for name, hook in rules.hooks.items()}

    def _use(self, recognised: dict[str, Expression]) -> None:
        self.expressions = {**self.rules.declared, **recognised}
        lastmod = self.expressions.get("lastmod")
        self.lastmod_column = self._date_column(lastmod) if lastmod else None
        if self.lastmod_column:
            del self.expressions["lastmod"]

    def _run_instead(self, obstacle: str) -> None:
        self._obstacle = obstacle
        self.hooks = {**self.rules.constant_readers, **self.rules.hooks}
        self._use({})

    @cached_property
    def _lastmod(self) -> Expression | None:
        hook, queryset = self.rules.hooks.get("lastmod"), self._queryset
        if hook is None or queryset is None:
            return self.rules.declared.get("lastmod")
        with suppress(MustRun):
            # GenericSitemap's own index takes its date from the column, whatever the model is like.
            is_generic = getattr(hook, "__func__", None) is GenericSitemap.lastmod
            if not (is_generic and yields_instances(queryset)):
                check_loading(queryset)
            if not self.rules.prepare:
                return recognise(hook, queryset)
        return None

    def _date_column(self, lastmod: Expression) -> DateColumn | None:
        if self._queryset is None or not lastmod.fields:
            return None
        dates = DateColumn(self._queryset, *lastmod.fields)
        return dates if dates.is_date else None

    def _selected(self) -> dict[str, Any]:
        selected: dict[str, Any] = {each: F(each) for each in self._lookups(self.expressions)}
        selected |= {each: F(each) for each in self.rules.lookups}
        if self.lastmod_column:
            selected[LASTMOD] = self.lastmod_column.expression()
        return selected

    @staticmethod
    def _lookups(expressions: Mapping[str, Expression]) -> list[str]:
        return list(dict.fromkeys(x for each in expressions.values() for x in each.lookups))
