"""Finds the modules that register providers, and says which hosts each of them speaks for.

A module with URL patterns, or the sitemaps.py beside a host's URLconf, speaks for the hosts whose
URL tree holds those patterns. Any other module speaks for all. So the order in which a process
imported them makes no difference.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from django.apps import apps
from django.conf import settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils.module_loading import module_has_submodule

_SITEMAPS = "sitemaps"


def import_sitemaps() -> None:
    """Imports each known URLconf, the sitemaps.py beside it, and that of each app."""
    _import_once(tuple(_known_urlconfs()), tuple(apps.app_configs))


def import_urlconfs() -> None:
    for urlconf in _known_urlconfs():
        import_module(urlconf)


def is_for_this_host(module: str) -> bool:
    """Whether what a module registers counts for the active URLconf."""
    if patterns := _patterns(module):
        return _tree_holds(patterns)
    if module.rpartition(".")[2] == _SITEMAPS and (urlconfs := _urlconfs_beside(module)):
        return any(_tree_holds(_patterns(urlconf)) for urlconf in urlconfs)
    return True


def has_other_urlconfs() -> bool:
    """Whether django-hosts or django-tenants may give a site a URLconf that is not the root one."""
    return any(getattr(settings, name, None) for name in ("ROOT_HOSTCONF", "PUBLIC_SCHEMA_URLCONF"))


def _known_urlconfs() -> list[str]:
    """The names of those in the settings and of the active one. Middleware may have others."""
    urlconfs = [getattr(settings, name, None) for name in ("ROOT_URLCONF", "PUBLIC_SCHEMA_URLCONF")]
    if hostconf := getattr(settings, "ROOT_HOSTCONF", None):
        urlconfs += [host.urlconf for host in import_module(hostconf).host_patterns]
    return list(dict.fromkeys(filter(None, map(_module_name, [*urlconfs, get_urlconf()]))))


def _module_name(urlconf: object) -> str:
    """Empty for a URLconf that was made at run time, which has nothing to import."""
    if isinstance(urlconf, ModuleType) and sys.modules.get(urlconf.__name__) is urlconf:
        return urlconf.__name__
    return str(urlconf) if isinstance(urlconf, str) else ""


@cache
def _import_once(urlconfs: tuple[str, ...], app_labels: tuple[str, ...]) -> None:
    for urlconf in urlconfs:
        import_module(urlconf)
        if find_spec(beside := f"{_package(urlconf)}.{_SITEMAPS}".lstrip(".")):
            import_module(beside)
    for config in map(apps.get_app_config, app_labels):
        if module_has_submodule(config.module, _SITEMAPS):
            import_module(f"{config.name}.{_SITEMAPS}")


def _urlconfs_beside(module: str) -> list[str]:
    package = _package(module)
    known = [name for name in _known_urlconfs() if _package(name) == package]
    if known or apps.is_installed(package):
        return known
    # Outside an app, a neighbour with patterns is the URLconf that middleware gave another host.
    return [name for name in list(sys.modules) if _package(name) == package and _patterns(name)]


def _package(module: str) -> str:
    return module.rpartition(".")[0]


def _patterns(module: str) -> Any:
    # A lazy module may import anything when it is asked for an attribute.
    return getattr(sys.modules.get(module), "__dict__", {}).get("urlpatterns", ())


def _tree_holds(patterns: Iterable[Any]) -> bool:
    """A pattern is the same object wherever include() or += has put it."""
    missing = set(map(id, patterns))
    urlconf = get_urlconf()
    if urlconf:
        for level in _levels(get_resolver(urlconf)):
            missing.difference_update(map(id, level))
            if not missing:
                return True
    return False


def _levels(resolver: URLResolver) -> Iterator[Iterable[Any]]:
    yield resolver.url_patterns
    for pattern in resolver.url_patterns:
        if isinstance(pattern, URLResolver):
            yield from _levels(pattern)
