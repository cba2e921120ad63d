"""Compiled routes: what reverse() would give, for whole columns of values at once."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django.urls import URLResolver, get_resolver, get_script_prefix, get_urlconf
from django.urls.converters import DEFAULT_CONVERTERS
from django.urls.resolvers import get_ns_resolver

from ..protocol.addresses import count_others, percent_encode
from .batches import Uuids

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


def compile_route(name: str, parameters: Parameters) -> Route | None:
    """Compile a URL name, or return None if only reverse() can handle it."""
    return first_route(_candidates_named(name), parameters, get_script_prefix())


def route_exists(name: str, parameters: Sequence[str]) -> bool:
    return any(each.takes(parameters) for each in _candidates_named(name))


class Candidate(NamedTuple):
    """One form of a URL pattern, as Django keeps it for reverse()."""

    template: str
    parameters: list[str]
    pattern: str
    defaults: dict[str, Any]
    converters: dict[str, Any]

    def takes(self, parameters: Parameters) -> bool:
        if isinstance(parameters, int):
            return parameters == len(self.parameters)
        return not set(parameters).symmetric_difference(self.parameters).difference(self.defaults)


def first_route(found: Sequence[Candidate], parameters: Parameters, prefix: str) -> Route | None:
    first = next((each for each in found if each.takes(parameters)), None)
    if first is None:
        return None
    given = first.parameters if isinstance(parameters, int) else parameters
    in_order = _PARAMETER.findall(first.template)
    if sorted(in_order) != sorted(given) or first.template.count("%") > len(given):
        return None
    keys = map(first.parameters.index, in_order) if isinstance(parameters, int) else in_order
    custom = {
        k: each for k, each in first.converters.items() if type(each) not in _PLAIN_CONVERTERS
    }
    return Route(
        prefix.replace("%", "%%") + _PARAMETER.sub("%s", first.template),
        re.compile(re.escape(prefix) + first.pattern),
        list(zip(keys, map(custom.get, in_order), strict=True)),
    )


def candidates(resolver: URLResolver, view: Any) -> list[Candidate]:
    """The patterns of a name or a view, in the order in which reverse() tries them."""
    return [
        Candidate(*form, *rest)
        for forms, *rest in resolver.reverse_dict.getlist(view)
        for form in forms
    ]


def namespace_resolver(root: URLResolver, instances: Sequence[str]) -> URLResolver:
    """What reverse() asks about the names within these nested instance namespaces."""
    resolver, outer, converters = root, "", {}
    for instance in instances:
        pattern, resolver = resolver.namespace_dict[instance]
        outer += pattern
        converters.update(resolver.pattern.converters)
    return get_ns_resolver(outer, resolver, tuple(converters.items())) if outer else resolver


def _candidates_named(name: str) -> list[Candidate]:
    urlconf = get_urlconf()
    # A plain str names the project's own URLconf, also while a stand-in for it is active.
    root = resolver = get_resolver(str(urlconf) if isinstance(urlconf, str) else urlconf)
    *namespaces, view = name.split(":")
    instances = []
    for namespace in namespaces:
        of_the_app = resolver.app_dict.get(namespace, [namespace])
        instances.append(namespace if namespace in of_the_app else of_the_app[0])
        if instances[-1] not in resolver.namespace_dict:
            return []
        _, resolver = resolver.namespace_dict[instances[-1]]
    return candidates(namespace_resolver(root, instances), view)


def _convert(converter: Any, values: Sequence[Any]) -> Sequence[Any]:
    if converter is None:
        return values.texts if isinstance(values, Uuids) else values
    return [_to_url(converter, value) for value in values]


def _to_url(converter: Any, value: Any) -> Any:
    try:
        return converter.to_url(value)
    except Exception:  # reverse() will raise it again, for this row alone.
        return _REFUSED
