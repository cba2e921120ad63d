"""Which providers a project has, and which of them each site would import.

A process imports a host's URLconf only once that host is asked for. So what such a URLconf
registers must count only for the sites that have it, or the others' pages would come and go.
"""

import ast
import inspect
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from operator import itemgetter
from traceback import walk_stack
from typing import Any, NamedTuple, TypeVar

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import URLResolver, get_urlconf
from django.utils.module_loading import module_has_submodule

from ..conf import conf
from ..memo import forget_everything
from ..protocol.errors import InvalidSitemap
from ..sites.context import as_site
from ..sites.site import Site, SitePattern, site_patterns
from .base import UrlProvider, dotted_path

P = TypeVar("P", bound=type[UrlProvider])
M = TypeVar("M", bound=Mapping[Any, Any])
_searching = ContextVar("searching_beside_a_urlconf", default=False)


class ContribEntry(NamedTuple):
    """One entry of a mapping of django.contrib.sitemaps classes."""

    key: Any
    sitemap: Any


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


class _Call(NamedTuple):
    """One call that registered something. Two hosts' URLconfs may each make their own."""

    origin: Origin
    sites: object


Registration = type[UrlProvider] | ContribEntry
classes: list[type[UrlProvider]] = []
mappings: list[Mapping[Any, Any]] = []
_calls: dict[int, list[_Call]] = {}  # By id(), since a mapping has no hash.


def register(provider: P) -> P:
    """List a provider's pages. Use it as a class decorator."""
    if not (isinstance(provider, type) and issubclass(provider, UrlProvider)):
        raise TypeError(
            f"register() takes a subclass of UrlProvider or ModelProvider, not {provider!r}. "
            "For django.contrib.sitemaps classes, use register_contrib_sitemaps()."
        )
    _add(classes, provider)
    return provider


def register_contrib_sitemaps(mapping: M, sites: Iterable[str] | None = None) -> M:
    """List the pages of a mapping of django.contrib.sitemaps classes. It is read at each use.

    `sites` limits it to those hosts or base URLs.
    """
    if not hasattr(mapping, "items") or isinstance(mapping, type) or hasattr(mapping, "get_urls"):
        raise TypeError(
            'register_contrib_sitemaps() takes a mapping such as {"blog": BlogSitemap}, '
            f"not {mapping!r}."
        )
    _add(mappings, mapping, list(sites) if isinstance(sites, Iterator) else sites)
    return mapping


def unregister(provider: type[UrlProvider] | Mapping[Any, Any]) -> None:
    """Stop listing a provider, or a mapping of contrib classes."""
    classes[:] = [each for each in classes if each is not provider]
    mappings[:] = [each for each in mappings if each is not provider]
    forget_everything()


def providers(site: Site) -> dict[str, Registration]:
    """The site's providers, by name, in the order in which they run."""
    left_out = conf.exclude_providers
    named: dict[str, Registration] = {}
    for name, _, make in sorted(as_site(site, lambda: list(_found(site))), key=itemgetter(0, 1)):
        if name not in left_out and name.partition("[")[0] not in left_out:
            while name in named:  # Classes made in a loop share a path.
                name += "+"
            named[name] = make
    return named


def sites_problems(known: Collection[Site] = ()) -> Iterator[tuple[str, str, bool]]:
    """For a system check: a registration's name, what is wrong with its `sites`, and whether
    that is an error. An entry that matches none of the `known` sites is only suspect."""
    for each in [*classes, *mappings]:
        for call in _calls[id(each)]:
            try:
                patterns = _patterns(each, call) or ()
            except InvalidSitemap as error:
                yield _name(each), str(error), True
                continue
            for pattern in patterns:
                if known and not any(map(pattern.matches, known)):
                    problem = f"sites has {pattern.text!r}, which is none of the project's sites."
                    yield _name(each), problem, False


def _add(registered: list[Any], each: Any, sites: object = None) -> None:
    if not any(each is other for other in registered):
        registered.append(each)
        _calls[id(each)] = []
    _calls[id(each)].append(_Call(Origin.here(), sites))
    forget_everything()


def _found(site: Site) -> Iterator[tuple[str, str, Registration]]:
    """Each name, with the registering module to break ties whatever the order of imports."""
    roots = discover()
    each: Any
    for each in [*classes, *mappings]:
        modules = [
            "".join(call.origin.modules[:1])
            for call in _calls[id(each)]
            if call.origin.is_among(roots) and _is_for(site, each, call)
        ]
        if modules and isinstance(each, type):
            yield dotted_path(each), min(modules), each
        elif modules:
            for key, entry in each.items():
                path = dotted_path(entry if hasattr(entry, "__qualname__") else type(entry))
                yield f"{path}[{key}]", min(modules), ContribEntry(key, entry)


def _is_for(site: Site, each: Any, call: _Call) -> bool:
    if _name(each) in conf.exclude_providers:
        return False
    try:
        patterns = _patterns(each, call)
    except InvalidSitemap as error:
        raise ImproperlyConfigured(f"{_name(each)} is wrong. {error}") from None
    return patterns is None or any(pattern.matches(site) for pattern in patterns)


def _patterns(each: Any, call: _Call) -> list[SitePattern] | None:
    return site_patterns(getattr(each, "sites", None) if isinstance(each, type) else call.sites)


def _name(each: Any) -> str:
    return dotted_path(each) if isinstance(each, type) else "register_contrib_sitemaps()"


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
