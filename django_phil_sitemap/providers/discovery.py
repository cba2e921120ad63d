"""Imports the modules that register providers, and tells which of them a site would import.

A process imports a host's URLconf only once that host is asked for. So what such a URLconf
registers must count only for the sites that have it, or the others' pages would come and go.
"""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from traceback import walk_stack
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.urls import URLResolver, get_urlconf
from django.utils.module_loading import module_has_submodule

_searching = ContextVar("searching_beside_a_urlconf", default=False)


class Origin(NamedTuple):
    """Where something was registered."""

    modules: tuple[str, ...]  # Those that were being imported, innermost first.
    under_urlconf: bool

    @classmethod
    def here(cls) -> "Origin":
        frames = [
            frame
            for frame, _ in walk_stack(inspect.currentframe())
            if frame.f_code.co_name == "<module>"
            and not frame.f_globals.get("__name__", "__").startswith("__")
        ]
        names = (name for frame in frames for name in (*frame.f_code.co_names, *frame.f_globals))
        modules = tuple(frame.f_globals["__name__"] for frame in frames)
        return cls(modules, _searching.get() or "urlpatterns" in names)

    def is_among(self, roots: frozenset[str]) -> bool:
        """Whether a process that imported only these modules would have the registration too."""
        if not self.under_urlconf or roots.intersection(self.modules):
            return True
        # Another host's URLconf got there first. It may be a module that they share.
        return self.modules[0] in _reached(roots, _package(self.modules[0]))


def discover() -> frozenset[str]:
    """Imports the root URLconf, the active one, the sitemaps.py beside each, and that of each
    app. Returns their names."""
    names = map(_module_name, (getattr(settings, "ROOT_URLCONF", None), get_urlconf()))
    return _discover(tuple(filter(None, names)), tuple(apps.app_configs))


def _module_name(urlconf: object) -> str | None:
    """None for a URLconf that was made at run time, which has nothing to import."""
    if inspect.ismodule(urlconf) and sys.modules.get(urlconf.__name__) is urlconf:
        return urlconf.__name__
    return urlconf if isinstance(urlconf, str) else None


@cache
def _discover(urlconfs: tuple[str, ...], labels: tuple[str, ...]) -> frozenset[str]:
    roots = [name for urlconf in urlconfs for name in _import_urlconf(urlconf)]
    for config in map(apps.get_app_config, labels):
        if module_has_submodule(config.module, "sitemaps"):
            roots.append(import_module(f"{config.name}.sitemaps").__name__)
    return frozenset(roots)


def _import_urlconf(urlconf: str) -> list[str]:
    import_module(urlconf)
    beside = f"{urlconf.rpartition('.')[0]}.sitemaps".lstrip(".")
    if not find_spec(beside):
        return [urlconf]
    token = _searching.set(True)
    try:
        import_module(beside)
    finally:
        _searching.reset(token)
    return [urlconf, beside]


@lru_cache(maxsize=256)
def _reached(roots: frozenset[str], package: str) -> set[str]:
    """What these modules import and include, following only the project's own packages."""
    urlconfs = (name for name in roots if hasattr(sys.modules[name], "urlpatterns"))
    packages = {package, *map(_package, urlconfs)}
    found, waiting = set(roots), list(roots)
    while waiting:
        module = sys.modules[waiting.pop()]
        included = set(_included(getattr(module, "urlpatterns", ())))
        for name in {*included, *_imported(module)} - found:
            if name in sys.modules and (name in included or _package(name) in packages):
                found.add(name)
                waiting.append(name)
    return found


def _included(patterns: Iterable[Any]) -> Iterator[str]:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield getattr(pattern.urlconf_module, "__name__", "")
            yield from _included(pattern.url_patterns)


def _imported(module: Any) -> Iterator[str]:
    yield module.__name__.rpartition(".")[0]
    nodes: list[ast.AST] = []
    with suppress(OSError, TypeError):
        nodes.append(ast.parse(inspect.getsource(module)))
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))
        elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            nodes += ast.iter_child_nodes(node)


def _package(name: str) -> str:
    return name.partition(".")[0]
