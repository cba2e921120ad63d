"""Compiled routes: what reverse() would give, for whole columns of values at once."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.urls import URLResolver, get_resolver, get_script_prefix, get_urlconf, reverse
from django.urls.converters import DEFAULT_CONVERTERS
from django.urls.resolvers import get_ns_resolver
from django.utils.translation import get_language

from ..protocol.addresses import count_others, percent_encode

_SAFE = "!$&'()*+,;=/~:@"
_UNQUOTED = string.ascii_letters + string.digits + "_.-" + _SAFE
_NEEDS_NO_QUOTES = re.compile(f"(?!//)[{re.escape(_UNQUOTED)}]*").fullmatch
_SURROGATE = re.compile("[\ud800-\udfff]").search
_PARAMETER = re.compile(r"%\((\w+)\)s")
# These only call str(), as formatting does.
_PLAIN_CONVERTERS = {type(converter) for converter in DEFAULT_CONVERTERS.values()}
_PLAIN_REGEXES = "|".join(re.escape(converter.regex) for converter in DEFAULT_CONVERTERS.values())
# Literal text and those converters: what path() makes, with no re_path() above it.
_SIMPLE = re.compile(rf"(?:[\w/]|\\[-.]|\(\?P<\w+>(?:{_PLAIN_REGEXES})\))*").fullmatch
# Stands for a value that a converter refused. It sends its row to reverse().
_REFUSED = "\0"
# The names of reverse()'s `kwargs`, or the number of its `args`.
Parameters = Sequence[str] | int
Results = tuple[list[Any], dict[int, Exception]]


class Uuids(Sequence[Any]):
    """A column of UUIDs, kept as the text that a route wants, since the objects are slow."""

    def __init__(self, stored: Sequence[Any]) -> None:
        self.texts = [
            f"{x[:8]}-{x[8:12]}-{x[12:16]}-{x[16:20]}-{x[20:]}".lower() if x and len(x) == 32 else x
            for x in stored
        ]

    def __len__(self) -> int:
        return len(self.texts)

    def __contains__(self, value: object) -> bool:
        return (value and str(value)) in self.texts

    def __getitem__(self, place: Any) -> Any:
        found = self.texts[place]
        return Uuids(found) if isinstance(place, slice) else found and UUID(found)


@dataclass(frozen=True)
class Route:
    """The pattern that reverse() tries first, for one language and script prefix."""

    template: str
    pattern: re.Pattern[str]
    converters: Sequence[tuple[Any, Any]]

    def paths(self, columns: Mapping[Any, Sequence[Any]]) -> list[str | None]:
        """A path for each row, or None where reverse() has to decide.

        The columns go by name, or for `args` by place.
        """
        texts = [_convert(converter, columns[key]) for key, converter in self.converters]
        count = len(texts[0])
        values: list[Any] = [None] * (count * len(texts))
        for place, column in enumerate(texts):
            values[place :: len(texts)] = column
        lines = f"\n{self.template}" * count % tuple(values)
        others = count_others(lines, _UNQUOTED)
        if others == count or (lines.count("\n") == count and _REFUSED not in lines):
            with suppress(UnicodeEncodeError):
                if self._all_match(lines):
                    quoted = lines if others == count else percent_encode(lines, _SAFE + "\n")
                    return [*quoted.split("\n")[1:]]
        return [self._finish(self.template % row) for row in zip(*texts, strict=True)]

    def path(self, values: Any) -> str | None:
        """The same for one row's `args` or `kwargs`."""
        texts = [
            values[key] if converter is None else _to_url(converter, values[key])
            for key, converter in self.converters
        ]
        return self._finish(self.template % tuple(texts))

    def _all_match(self, lines: str) -> bool:
        if self._other_line:
            return not self._other_line(lines)
        return "\n//" not in lines and all(map(self.pattern.match, lines.split("\n")[1:]))

    @cached_property
    def _other_line(self) -> Callable[[str], object] | None:
        """Nothing in a simple pattern can cross a line, so one pass checks every path."""
        body = self.pattern.pattern.removesuffix(r"\Z")
        if body == self.pattern.pattern or not _SIMPLE(body):
            return None
        line = re.sub(r"\(\?P<\w+>", "(?:", body).replace("[^/]", r"[^/\n]")
        return re.compile(rf"\n(?!(?!//){line}(?:\n|\Z))").search

    def _finish(self, path: str) -> str | None:
        if not self.pattern.match(path):
            return None
        if _NEEDS_NO_QUOTES(path):
            return path
        if _REFUSED in path or path.startswith("//") or _SURROGATE(path):
            return None
        return percent_encode(path, _SAFE)


class Reverser:
    """Stands in for reverse(), and compiles each route at its first use.

    Asking for the language, URLconf and prefix costs more than all the rest. A `steady` one
    does not ask, so it must be told to `forget` when they may have changed.
    """

    def __init__(self, steady: bool) -> None:
        self._steady = steady
        self._known: dict[Any, Callable[[Any], str | None]] = {}

    def forget(self) -> None:
        self._known.clear()

    def reverse(
        self,
        viewname: Any,
        urlconf: Any = None,
        args: Any = None,
        kwargs: Any = None,
        *more: Any,
        **options: Any,
    ) -> str:
        values = args or kwargs or ()
        usual = type(values) in (list, tuple) if args else type(values) is dict or not values
        if usual and type(viewname) is str and urlconf is None:
            if not (more or options or (args and kwargs)):
                shape = len(args) if args else tuple(values)
                state = self._steady or (get_language(), get_urlconf(), get_script_prefix())
                key = (viewname, shape, state)
                if key not in self._known:
                    self._known[key] = _path_maker(viewname, shape)
                if path := self._known[key](values):
                    return path
        return reverse(viewname, urlconf, args, kwargs, *more, **options)


def compile_route(name: str, parameters: Parameters) -> Route | None:
    """Compile a URL name, or return None if only reverse() can handle it."""
    for template, wanted, pattern, defaults, converters in _candidates(name):
        if not _takes(parameters, wanted, defaults):
            continue
        given = wanted if isinstance(parameters, int) else parameters
        in_order = _PARAMETER.findall(template)
        if not in_order or sorted(in_order) != sorted(given) or template.count("%") > len(given):
            return None
        keys = map(wanted.index, in_order) if isinstance(parameters, int) else in_order
        custom = {k: each for k, each in converters.items() if type(each) not in _PLAIN_CONVERTERS}
        prefix = get_script_prefix()
        return Route(
            prefix.replace("%", "%%") + _PARAMETER.sub("%s", template),
            re.compile(re.escape(prefix) + pattern),
            list(zip(keys, map(custom.get, in_order), strict=True)),
        )
    return None


def route_exists(name: str, parameters: Sequence[str]) -> bool:
    return any(_takes(parameters, each[1], each[3]) for each in _candidates(name))


def _takes(parameters: Parameters, wanted: list[str], defaults: dict[str, Any]) -> bool:
    if isinstance(parameters, int):
        return parameters == len(wanted)
    return not set(parameters).symmetric_difference(wanted).difference(defaults)


def _path_maker(name: str, parameters: Parameters) -> Callable[[Any], str | None]:
    if route := compile_route(name, parameters):
        return route.path
    path = None if parameters else reverse(name)
    return lambda values: path


def _candidates(name: str) -> list[tuple[str, list[str], str, dict[str, Any], dict[str, Any]]]:
    """The patterns with this name, in the order in which reverse() tries them."""
    *namespaces, view = name.split(":")
    resolver: URLResolver = get_resolver(get_urlconf())
    outer, converters = "", {}
    for namespace in namespaces:
        instances = resolver.app_dict.get(namespace, [namespace])
        found = resolver.namespace_dict.get(namespace if namespace in instances else instances[0])
        if found is None:
            return []
        outer, resolver = outer + found[0], found[1]
        converters.update(resolver.pattern.converters)
    if outer:
        resolver = get_ns_resolver(outer, resolver, tuple(converters.items()))
    return [
        (template, wanted, *rest)
        for forms, *rest in resolver.reverse_dict.getlist(view)
        for template, wanted in forms
    ]


def _convert(converter: Any, values: Sequence[Any]) -> Sequence[Any]:
    if converter is None:
        return values.texts if isinstance(values, Uuids) else values
    return [_to_url(converter, value) for value in values]


def _to_url(converter: Any, value: Any) -> Any:
    try:
        return converter.to_url(value)
    except Exception:  # reverse() will raise it again, for this row alone.
        return _REFUSED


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


# All that a function does, if that is to return a column, the first true one of several, or a
# reversal of some.
Gist = str | list[str] | tuple[Reversal, list[str]] | None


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
