"""Which providers a project has."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..memo import forget_everything
from ..protocol.rules import InvalidSitemap
from ..sites.context import as_site
from ..sites.site import Site, SitePattern, site_patterns
from .base import UrlProvider, dotted_path
from .discovery import Origin
from .discovery import discover as discover

P = TypeVar("P", bound=type[UrlProvider])
M = TypeVar("M", bound=Mapping[Any, Any])


class ContribEntry(NamedTuple):
    """One entry of a mapping of django.contrib.sitemaps classes."""

    key: Any
    sitemap: Any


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
