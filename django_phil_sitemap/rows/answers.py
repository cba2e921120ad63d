"""A batch's unchecked values. Hooks are run a row at a time, and expressions for all at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from django.utils import translation
from django.utils.functional import Promise

from ..providers.log import BAD_ROW, BAD_VALUE
from ..providers.translations import switch_language
from ..sites.site import in_language
from .batches import RowBatch
from .reader import LASTMOD, RowReader
from .rules import OPTIONAL, Hook

# The language of a value that is the same in all of them, or of a provider that has none.
ANY_LANGUAGE = ""
_SETTLED = {type(None), str, float, date, datetime}


@dataclass(frozen=True)
class BadValue:
    """Takes the place of an optional value whose hook refused it."""

    error: Exception


class Answers:
    """A column for each name and language. A bad row is noted in the batch's errors."""

    def __init__(self, reader: RowReader, batch: RowBatch) -> None:
        self._reader = reader
        self._rules = reader.rules
        self._batch = batch
        self._columns: dict[tuple[str, str], Any] = defaultdict(lambda: [None] * len(batch))
        self._optional = [(name, reader.hooks[name]) for name in OPTIONAL if name in reader.hooks]
        self._active: dict[str, str] = {}
        if self._rules.languages.codes:
            self._in_languages()
        else:
            self._in_one_language()
        for name, expression in reader.expressions.items():
            if name != "location":
                self._columns[name, ANY_LANGUAGE] = expression.evaluate(batch)
        if reader.lastmod_column:
            self._columns["lastmod", ANY_LANGUAGE] = batch.columns[LASTMOD]

    def column(self, name: str, language: str) -> Sequence[Any] | None:
        """None if no row has such a value."""
        found: Sequence[Any] | None = self._columns.get((name, language))
        return found or self._columns.get((name, ANY_LANGUAGE))

    def _in_one_language(self) -> None:
        locate, batch = self._reader.hooks.get("location"), self._batch
        if locate is None:
            declared = self._reader.expressions["location"]
            self._columns["location", ANY_LANGUAGE] = declared.evaluate(batch)
        locations = self._columns["location", ANY_LANGUAGE]
        optional = self._optional_columns(ANY_LANGUAGE)
        for place, row in enumerate(batch.objects):
            try:
                if locate:
                    location = locate(row)
                    locations[place] = location if type(location) is str else _settled(location)
                if locations[place] is not None and locations[place] != "":
                    _ask(optional, row, place)
            except BAD_ROW as error:
                batch.errors.setdefault(place, error)

    def _in_languages(self) -> None:
        batch, default = self._batch, translation.get_language()
        places: dict[str, list[int]] = defaultdict(list)
        for place, row in enumerate(batch.objects):
            try:
                for code in self._run_in_languages(row, place, default):
                    places[code].append(place)
            except BAD_ROW as error:
                batch.errors.setdefault(place, error)
        if declared := self._reader.expressions.get("location"):
            for code in self._rules.languages.codes:
                with in_language(code):
                    if batch.objects:
                        found = declared.evaluate_at(batch, places[code], [None] * len(batch))
                    else:
                        found = declared.evaluate(batch)
                self._columns["location", code] = found

    def _run_in_languages(self, row: Any, place: int, default: Any) -> Sequence[str]:
        """Runs one row's hooks, and returns the languages in which it may have a page."""
        rules, hooks = self._rules, self._reader.hooks
        codes = rules.languages.codes
        if "languages" in hooks:
            codes = rules.languages.among(hooks["languages"](row) or ())
        if "location" in hooks:
            codes = [code for code in codes if self._locate(row, place, code, default)]
        if codes and not rules.values_by_language:
            _ask(self._optional_columns(ANY_LANGUAGE), row, place)
        return codes

    def _locate(self, row: Any, place: int, code: str, default: str) -> bool:
        """Runs the hooks of one version of a row, and says whether there is such a page."""
        if not switch_language(row, code, self._rules.chooses_languages):
            return False
        if code not in self._active:
            with in_language(code):
                self._active[code] = str(translation.get_language())
        translation.activate(self._active[code])
        try:
            location = _settled(self._reader.hooks["location"](row))
        finally:
            translation.activate(default)
        if location is None or location == "":
            return False
        self._columns["location", code][place] = location
        if self._rules.values_by_language:
            _ask(self._optional_columns(code), row, place)
        return True

    def _optional_columns(self, language: str) -> list[tuple[Hook, list[Any]]]:
        return [(hook, self._columns[name, language]) for name, hook in self._optional]


def _ask(hooks: list[tuple[Hook, list[Any]]], row: Any, place: int) -> None:
    for hook, column in hooks:
        try:
            value = hook(row)
            column[place] = value if type(value) in _SETTLED else _settled(value)
        except BAD_VALUE as error:
            column[place] = BadValue(error)


def _settled(value: Any) -> Any:
    """The value as it is now, since the next row or language could change it."""
    if isinstance(value, Promise) and hasattr(value, "encode"):
        return str(value)
    return list(value) if isinstance(value, list | Iterator) else value
