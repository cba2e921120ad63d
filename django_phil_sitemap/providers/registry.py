"""Which providers a project has."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from django.apps import apps
from django.conf import settings
from django.utils.module_loading import module_has_submodule

from ..conf import conf
from ..memo import forget_everything
from ..sites.site import Site
from .base import UrlProvider, dotted_path

P = TypeVar("P", bound=type[UrlProvider])
M = TypeVar("M", bound=Mapping[Any, Any])


class ContribEntry(NamedTuple):
    """One entry of a mapping of django.contrib.sitemaps classes."""

    key: Any
    sitemap: Any


Registration = type[UrlProvider] | ContribEntry
classes: list[type[UrlProvider]] = []
mappings: list[Mapping[Any, Any]] = []


def register(provider: P) -> P:
    """List a provider's pages. Use it as a class decorator."""
    if not (isinstance(provider, type) and issubclass(provider, UrlProvider)):
        raise TypeError(
            f"register() takes a subclass of UrlProvider or ModelProvider, not {provider!r}. "
            "For django.contrib.sitemaps classes, use register_contrib_sitemaps()."
        )
    if provider not in classes:
        classes.append(provider)
    forget_everything()
    return provider


def register_contrib_sitemaps(mapping: M) -> M:
    """List the pages of a mapping of django.contrib.sitemaps classes. It is read at each use."""
    if not hasattr(mapping, "items") or isinstance(mapping, type) or hasattr(mapping, "get_urls"):
        raise TypeError(
            'register_contrib_sitemaps() takes a mapping such as {"blog": BlogSitemap}, '
            f"not {mapping!r}."
        )
    unregister(mapping)
    mappings.append(mapping)
    return mapping


def unregister(provider: type[UrlProvider] | Mapping[Any, Any]) -> None:
    """Stop listing a provider, or a mapping of contrib classes."""
    classes[:] = [each for each in classes if each is not provider]
    mappings[:] = [each for each in mappings if each is not provider]
    forget_everything()


def providers(site: Site) -> dict[str, Registration]:
    """The site's providers, by name, in the order in which they run."""
    discover()
    found: list[tuple[str, Registration]] = [(dotted_path(c), c) for c in classes]
    for key, entry in contrib_entries():
        path = dotted_path(entry if hasattr(entry, "__qualname__") else type(entry))
        found.append((f"{path}[{key}]", ContribEntry(key, entry)))
    left_out = conf.exclude_providers
    named: dict[str, Registration] = {}
    for name, make in sorted(found, key=lambda pair: pair[0]):
        if name not in left_out and name.partition("[")[0] not in left_out:
            while name in named:  # Classes made in a loop share a path.
                name += "+"
            named[name] = make
    return named


def contrib_entries() -> list[tuple[Any, Any]]:
    # A comprehension, since list() would ask a lazy mapping for its length.
    return [(key, entry) for mapping in mappings for key, entry in mapping.items()]


def discover() -> None:
    _discover(getattr(settings, "ROOT_URLCONF", None), tuple(apps.app_configs))


@cache
def _discover(urlconf: object, labels: tuple[str, ...]) -> None:
    if isinstance(urlconf, str):
        import_module(urlconf)
        beside = f"{urlconf.rpartition('.')[0]}.sitemaps".lstrip(".")
        if find_spec(beside):
            import_module(beside)
    for config in map(apps.get_app_config, labels):
        if module_has_submodule(config.module, "sitemaps"):
            import_module(f"{config.name}.sitemaps")
