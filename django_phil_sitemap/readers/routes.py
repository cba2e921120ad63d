"""Compiled routes: what reverse() would give, for whole columns of values at once."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django.urls import URLResolver, get_resolver, get_script_prefix, get_urlconf
from django.urls.converters import DEFAULT_CONVERTERS
from django.urls.resolvers import get_ns_resolver

from ..protocol.addresses import count_others

_SAFE = "!$&'()*+,;=/~:@"
_UNQUOTED = string.ascii_letters + string.digits + "_.-" + _SAFE
_TWO_SLASHES = re.compile("\n//").search
_PARAMETER = re.compile(r"%\((\w+)\)s")
# These only call str(), as formatting does.
_PLAIN_CONVERTERS = {type(converter) for converter in DEFAULT_CONVERTERS.values()}
_PLAIN_REGEXES = "|".join(re.escape(converter.regex) for converter in DEFAULT_CONVERTERS.values())
# Literal text and those converters: what path() makes, with no re_path() above it.
_SIMPLE = re.compile(rf"(?:[\w/]|\\[-.]|\(\?P<\w+>(?:{_PLAIN_REGEXES})\))*").fullmatch
# Stands for a value that a converter refused. It sends its row to reverse().
_REFUSED = "\0"


@dataclass(frozen=True)
class Route:
    """The pattern that reverse() tries first, for one language and script prefix."""

    template: str
    pattern: re.Pattern[str]
    converters: Sequence[tuple[str, Any]]

    def paths(self, columns: Mapping[str, Sequence[Any]]) -> list[str | None]:
        """A path for each row, or None where reverse() has to decide."""
        texts = [_convert(converter, columns[name]) for name, converter in self.converters]
        paths: list[Any] = list(map(self.template.__mod__, zip(*texts, strict=True)))
        lines = "\n" + "\n".join(paths)
        if count_others(lines, _UNQUOTED) == len(paths) and not _TWO_SLASHES(lines):
            if self._all_match(paths, lines):
                return paths
        return list(map(self._finish, paths))

    def _all_match(self, paths: list[str], lines: str) -> bool:
        body = self.pattern.pattern.removesuffix(r"\Z")
        if body == self.pattern.pattern or not _SIMPLE(body):
            return all(map(self.pattern.match, paths))
        # Nothing in a simple pattern can then cross a line, so one pass checks every path.
        line = re.sub(r"\(\?P<\w+>", "(?:", body).replace("[^/]", r"[^/\n]")
        return not re.search(rf"\n(?!{line}(?:\n|\Z))", lines)

    def _finish(self, path: str) -> str | None:
        if _REFUSED in path or path.startswith("//") or not self.pattern.match(path):
            return None
        return quote(path, _SAFE)


def compile_route(name: str, parameters: Sequence[str]) -> Route | None:
    """Compile a URL name, or return None if only reverse() can handle it."""
    for template, wanted, pattern, defaults, converters in _candidates(name):
        if set(parameters).symmetric_difference(wanted).difference(defaults):
            continue
        in_order = _PARAMETER.findall(template)
        if not in_order or set(in_order) != set(parameters) or template.count("%") > len(in_order):
            return None
        prefix = get_script_prefix()
        return Route(
            prefix.replace("%", "%%") + _PARAMETER.sub("%s", template),
            re.compile(re.escape(prefix) + pattern),
            [(parameter, converters.get(parameter)) for parameter in in_order],
        )
    return None


def route_exists(name: str, parameters: Sequence[str]) -> bool:
    return any(
        not set(parameters).symmetric_difference(wanted).difference(defaults)
        for _, wanted, _, defaults, _ in _candidates(name)
    )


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
    if converter is None or type(converter) in _PLAIN_CONVERTERS:
        return values
    texts = []
    for value in values:
        try:
            texts.append(converter.to_url(value))
        except ValueError:
            texts.append(_REFUSED)
    return texts
