"""What a provider says of its rows, and the cheapest way to ask it that gives the same answers."""

import dis
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from django.db import DataError
from django.db.models import F, Model
from django.utils.functional import Promise

from ..providers.languages import Languages
from ..providers.log import BAD_ROW, BAD_VALUE
from ..providers.lookups import AnyQuerySet, alias, is_translated, load_translations
from ..providers.pages import page_address
from ..sites.site import Site, in_language
from .dates import DateColumn, with_any_dates
from .querysets import RowBatch, Rows, yields_instances
from .related import load_by_batch
from .routes import Results
from .shortcuts import NeedsInstances, Shortcut, shortcut

LASTMOD = "as_lastmod"
# Shortcuts are compared with real instances on this many rows, and again after this many.
_SAMPLE, _TRUSTED_FOR = 3, 5_000


@dataclass
class RowRules:
    """How rows become pages, whatever kind of class declared it."""

    languages: Languages
    # Functions of a row: location, lastmod, images, changefreq, priority, languages or urls.
    hooks: dict[str, Callable[[Any], Any]]
    # The lastmod, changefreq and priority of rows that have no hook for them.
    constants: dict[str, Any] = field(default_factory=dict)
    url_name: str | None = None
    url_fields: Mapping[str, str] = field(default_factory=dict)
    lastmod_field: str | None = None
    image_field: str | None = None
    locate: Callable[[Any], Any] = str  # The location of a value of the image field.
    # The fields to read beside each row, as they are.

    lookups: Sequence[str] = ()
    languages_vary: bool = False  # Whether a row can name languages beyond `languages`.
    chooses_languages: bool = False  # Whether a row is listed in a language that it lacks.
    prepare: Callable[[Sequence[Any]], object] | None = None
    # The address of a location that is not simply a path.
    address: Callable[[Site, Any], str] = page_address


class Hooks:
    """Reads batches with what the hooks need, and runs the hooks on them."""

    def __init__(self, rules: RowRules, queryset: AnyQuerySet | None) -> None:
        """`queryset` is None for a stream, whose rows come as objects."""
        self.rules = rules
        self._queryset = queryset
        self._shortcuts: dict[str, Shortcut] = {}
        self._obstacles: dict[str, str] = {}
        self._trusted = 0
        # One hook may leave something for the next, so they must take each row together.
        self.share_state = len(rules.hooks) > 1 and any(map(_writes_to_self, rules.hooks.values()))
        self.translated = [
            x for x in rules.lookups if queryset is not None and is_translated(queryset.model, x)
        ]
        for name, hook in rules.hooks.items() if queryset is not None else ():
            try:
                self._shortcuts[name] = self._shortcut(name, hook)
            except NeedsInstances as reason:
                self._obstacles[name] = str(reason)
        self.dates = self._date_column()

    @property
    def method(self) -> str:
        if self._queryset is None:
            return "in its own order, as one stream"
        if not (reasons := self.reasons()):
            return "by key, as columns"
        return f"by key, as whole rows, since {'; '.join(dict.fromkeys(reasons))}"

    @property
    def dates_are_known(self) -> bool:
        """Whether the rows' dates, if they have any, can be told without running a hook."""
        return bool(self.dates) or not self.rules.hooks.keys() & {"lastmod", "urls"}

    def batches(
        self, rows: Rows, start: Any, stop: Any, also: Mapping[str, Any]
    ) -> Iterator[RowBatch]:
        """`also` names more expressions to read."""
        size = 8_000 // max(len(self.rules.languages.codes), 2)
        # A hook's images and pages have no bound, and whole rows can be large.
        size = min(size, 500) if self.rules.hooks.keys() & {"images", "urls"} else size
        try:
            if self._shortcuts and self._trusted <= 0:
                self._compare(rows, start, stop)
            read, size = (
                (rows.objects, min(size, 1_000)) if self.reasons() else (rows.columns, size)
            )
            for batch in read({**self._expressions(), **also}, size, start, stop):
                self._trusted -= len(batch.keys)
                start = batch.keys[-1]
                yield batch
        except (DataError, ValueError):
            # The driver may have met a date that Python cannot hold, which must cost only itself.
            if not yields_instances(rows.queryset):
                raise
            self._shortcuts, self._obstacles["dates"] = {}, "a row has an impossible date"
            yield from with_any_dates(rows, {**self._expressions(), **also}, start, stop)

    def prepare(self, batch: RowBatch) -> None:
        instances = [each for each in batch.objects if isinstance(each, Model)]
        load_by_batch(instances)
        load_translations(instances)
        for lookup in self.rules.lookups if self._queryset is not None else ():
            for row, value in zip(batch.objects, batch.columns.get(lookup, ()), strict=False):
                if isinstance(row, dict):
                    row[alias(lookup)] = value
        if self.rules.prepare:
            self.rules.prepare(list(batch.objects))

    def run(self, name: str, batch: RowBatch) -> Results:
        """A hook's result for each row, and the errors that cost only a row or a value."""
        if name not in self._shortcuts:
            return each(self.rules.hooks[name], batch.objects)
        count = len(batch.keys)
        try:
            results, errors = self._shortcuts[name].run(batch.columns, count)
        except NeedsInstances as reason:
            results, errors = [None] * count, dict.fromkeys(range(count), reason)
        for place in [place for place, error in errors.items() if not isinstance(error, BAD_VALUE)]:
            # Only the real row can say whether this is the hook's own failure.
            del errors[place]
            real = self._queryset.filter(pk=batch.keys[place])[:1]  # type: ignore[union-attr]
            found, failed = each(self.rules.hooks[name], list(real))
            results[place] = found[0] if found else None
            errors.update((place, error) for error in failed.values())
        return results, errors

    def _shortcut(self, name: str, hook: Callable[[Any], Any]) -> Shortcut:
        if self._queryset is None or not yields_instances(self._queryset):
            raise NeedsInstances("the queryset gives values of its own")
        if self.rules.prepare:
            raise NeedsInstances("prepare() takes the rows")
        if self.share_state:
            raise NeedsInstances("a hook writes to self")
        if name == "urls":
            raise NeedsInstances("get_urls() makes each row's pages itself")
        return shortcut(hook, self._queryset)

    def _date_column(self) -> DateColumn | None:
        found = self._shortcuts.get("lastmod")
        lookups = found.returns if found else list(filter(None, [self.rules.lastmod_field]))
        if self._queryset is None or not lookups:
            return None
        if not (dates := DateColumn(self._queryset, *lookups)).is_date:
            return None
        self._shortcuts.pop("lastmod", None)
        return dates

    def reasons(self) -> list[str]:
        reasons = [*self._obstacles.values(), *(f"{x} is translated" for x in self.translated)]
        return reasons or ["prepare() takes the rows"] * bool(self.rules.prepare)

    def _expressions(self) -> dict[str, Any]:
        rules = self.rules
        lookups = [*rules.lookups, *(x for s in self._shortcuts.values() for x in s.lookups)]
        expressions = {lookup: F(lookup) for lookup in lookups if lookup not in self.translated}
        if self.dates:
            expressions[LASTMOD] = self.dates.expression()
        return expressions

    def _compare(self, rows: Rows, start: Any, stop: Any) -> None:
        """Give up each shortcut whose results for a few rows are not those of real instances."""
        batch = next(rows.objects(self._expressions(), _SAMPLE, start, stop), None)
        if batch is None:
            return
        self._trusted = _TRUSTED_FOR
        self.prepare(batch)
        codes = self.rules.languages.codes
        for name in list(self._shortcuts):
            if not all(
                self._agrees(name, batch, x) for x in (name == "location" and codes) or [""]
            ):
                del self._shortcuts[name]
                self._obstacles[name] = f"its {name} hook gave other results without them"

    def _agrees(self, name: str, batch: RowBatch, language: str) -> bool:
        with in_language(language) if language else nullcontext(), suppress(NeedsInstances):
            real = each(self.rules.hooks[name], batch.objects, (Exception,))
            quick = self._shortcuts[name].run(batch.columns, len(batch.keys))
            return _comparable(quick) == _comparable(real)
        return False


def each(
    function: Callable[[Any], Any],
    values: Sequence[Any],
    forgiven: tuple[type[Exception], ...] = BAD_ROW,
) -> Results:
    """A result for each value, with None and an error for those that fail."""
    results, errors = [], {}
    for value in values:
        try:
            result = function(value)
            results.append(list(result) if isinstance(result, Iterator) else result)
        except forgiven as error:
            errors[len(results)] = error
            results.append(None)
    return results, errors


def _writes_to_self(hook: Any) -> bool:
    code = getattr(hook, "__code__", None)
    steps = pairwise(dis.get_instructions(code)) if code else ()
    # Newer Pythons load two variables in one step.
    return any(b.opname == "STORE_ATTR" and a.argrepr.endswith("self") for a, b in steps)


def _comparable(outcome: Results) -> list[Any]:
    def settled(value: Any) -> Any:
        if isinstance(value, (Iterator, list, tuple)):
            return list(map(settled, value))
        return str(value) if isinstance(value, Promise) else value

    results, errors = each(settled, outcome[0], (Exception,))
    errors.update(outcome[1])
    return [type(errors[n]) if n in errors else result for n, result in enumerate(results)]
