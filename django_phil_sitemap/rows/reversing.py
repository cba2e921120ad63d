"""Makes Django's reverse() answer from compiled routes, in whichever module calls it.

reverse() asks the resolver of the active URLconf. So a stand-in for that URLconf is made active,
for this thread only, and its resolver is ours. The project's own resolver is never changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from django.conf import settings
from django.urls import URLResolver, get_resolver, get_urlconf, set_urlconf
from django.utils.translation import get_language

from .routes import Route, candidates, first_route, namespace_resolver


@contextmanager
def quick_reverse() -> Iterator[None]:
    """A URLconf that is an object, and not a dotted path, keeps Django's own reverse()."""
    active = get_urlconf()
    name = active or getattr(settings, "ROOT_URLCONF", None)
    if type(name) is str:
        set_urlconf(_stand_in_for(name))
    try:
        yield
    finally:
        set_urlconf(active)


class _StandIn(str):
    """It equals the real name, for code that compares it, but Django caches its resolver apart."""

    __slots__ = ()


def _stand_in_for(name: str) -> str:
    stand_in = _StandIn(name)
    real, resolver = get_resolver(name), get_resolver(stand_in)
    if resolver is not real and not isinstance(resolver, _QuickResolver):
        # Django only ever makes a plain URLResolver, so the one that it made for us is converted.
        vars(resolver).update(root=real, real=real, instances=())
        resolver.__class__ = _QuickResolver
    return stand_in


class _QuickResolver(URLResolver):
    """Stands for `real`, which lies within these `instances` of namespaces under `root`."""

    root: URLResolver
    real: URLResolver
    instances: tuple[str, ...]

    @cached_property
    def app_dict(self) -> Any:
        return self.real.app_dict

    @cached_property
    def namespace_dict(self) -> Any:
        """Each has an empty prefix, or reverse() would wrap it in a resolver of Django's own."""
        namespaces = {}
        for instance, (_, real) in self.real.namespace_dict.items():
            inner = _QuickResolver(real.pattern, real.urlconf_name)
            inner.root, inner.real, inner.instances = self.root, real, (*self.instances, instance)
            namespaces[instance] = ("", inner)
        return namespaces

    @cached_property
    def _routes(self) -> dict[tuple[Any, ...], Route | None]:
        return {}

    def _reverse_with_prefix(self, view: Any, prefix: str, /, *args: Any, **kwargs: Any) -> str:
        parameters = len(args) or tuple(kwargs)
        key = (view, parameters, prefix, get_language())
        try:
            route = self._routes[key]
        except KeyError:
            found = candidates(namespace_resolver(self.root, self.instances), view)
            route = first_route(found, parameters, prefix)
            if found:  # Names can come from rows, so the unknown ones are not kept.
                self._routes[key] = route
        if route and not (args and kwargs) and (path := route.path(args or kwargs)):
            return path
        resolver: Any = namespace_resolver(self.root, self.instances)
        return str(resolver._reverse_with_prefix(view, prefix, *args, **kwargs))
