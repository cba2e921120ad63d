"""Which providers a project has, and which of them each site lists."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..memo import forget_everything
from ..protocol.errors import InvalidSitemap
from ..sites.context import as_site
from ..sites.patterns import site_patterns
from ..sites.site import Site
from ..sites.urlconfs import import_sitemaps, is_for_this_host
from .base import UrlProvider, dotted_path


class ContribEntry(NamedTuple):
    """One entry of a mapping of django.contrib.sitemaps classes."""

    key: Any
    sitemap: Any

    @property
    def name(self) -> str:
        named = self.sitemap if hasattr(self.sitemap, "__qualname__") else type(self.sitemap)
        return f"{dotted_path(named)}[{self.key}]"


class _Call(NamedTuple):
    """One call that registered something. Two hosts' URLconfs may each make their own."""

    # The module whose top level made the call. It is empty for a call inside a function.
    module: str
    sites: object


Registration = type[UrlProvider] | ContribEntry
classes: list[type[UrlProvider]] = []
mappings: list[Mapping[Any, Any]] = []
_calls: dict[int, list[_Call]] = {}  # By id(), since a mapping has no hash.


def register[P: type[UrlProvider]](provider: P) -> P:
    """List a provider's pages. Use it as a class decorator."""
    if not (isinstance(provider, type) and issubclass(provider, UrlProvider)):
        raise TypeError(
            f"register() takes a subclass of UrlProvider or ModelProvider, not {provider!r}. "
            "For django.contrib.sitemaps classes, use register_contrib_sitemaps()."
        )
    _add(classes, provider, _Call(_calling_module(), sites=None))
    return provider


def register_contrib_sitemaps[M: Mapping[Any, Any]](
    mapping: M, sites: Iterable[str] | None = None
) -> M:
    """List the pages of a mapping of django.contrib.sitemaps classes. It is read at each use.

    `sites` limits it to those hosts or base URLs.
    """
    if not hasattr(mapping, "items") or isinstance(mapping, type) or hasattr(mapping, "get_urls"):
        raise TypeError(
            'register_contrib_sitemaps() takes a mapping such as {"blog": BlogSitemap}, '
            f"not {mapping!r}."
        )
    if isinstance(sites, Iterator):
        sites = list(sites)
    _add(mappings, mapping, _Call(_calling_module(), sites))
    return mapping


def unregister(provider: type[UrlProvider] | Mapping[Any, Any]) -> None:
    """Stop listing a provider, or a mapping of contrib classes."""
    classes[:] = [each for each in classes if each is not provider]
    mappings[:] = [each for each in mappings if each is not provider]
    forget_everything()


def providers(site: Site) -> dict[str, Registration]:
    """The site's providers, by name, in the order in which they run."""
    named: dict[str, Registration] = {}
    for name, _, make in sorted(as_site(site, lambda: list(_found(site))), key=itemgetter(0, 1)):
        if not is_excluded(name):
            while name in named:  # Classes made in a loop share a path.
                name += "+"
            named[name] = make
    return named


def is_excluded(name: str) -> bool:
    """The setting can name a contrib class with its key, or under every key."""
    left_out = conf.exclude_providers
    return name in left_out or name.partition("[")[0] in left_out


def declared_sites() -> Iterator[tuple[str, object]]:
    """The name and the `sites` of each registration that has some."""
    for each in [*classes, *mappings]:
        for call in _calls[id(each)]:
            if (sites := _sites(each, call)) is not None and not is_excluded(_name(each)):
                yield _name(each), sites


def _calling_module() -> str:
    frame = sys._getframe(2)
    return frame.f_globals.get("__name__", "") if frame.f_code.co_name == "<module>" else ""


def _add(registered: list[Any], each: Any, call: _Call) -> None:
    if not any(each is other for other in registered):
        registered.append(each)
        _calls[id(each)] = []
    _calls[id(each)].append(call)
    forget_everything()


def _found(site: Site) -> Iterator[tuple[str, str, Registration]]:
    """Each name, with the registering module to break ties whatever the order of imports."""
    import_sitemaps()
    each: Any
    for each in [*classes, *mappings]:
        modules = [call.module for call in _calls[id(each)] if _is_for(site, each, call)]
        if modules and isinstance(each, type):
            yield dotted_path(each), min(modules), each
        elif modules:
            for entry in map(ContribEntry._make, each.items()):
                yield entry.name, min(modules), entry


def _is_for(site: Site, each: Any, call: _Call) -> bool:
    if is_excluded(_name(each)) or not is_for_this_host(call.module):
        return False
    sites = _sites(each, call)
    try:
        return sites is None or any(pattern.matches(site) for pattern in site_patterns(sites))
    except InvalidSitemap as error:
        raise ImproperlyConfigured(f"{_name(each)} is wrong. {error}") from None


def _sites(each: Any, call: _Call) -> object:
    return getattr(each, "sites", None) if isinstance(each, type) else call.sites


def _name(each: Any) -> str:
    return dotted_path(each) if isinstance(each, type) else "register_contrib_sitemaps()"
