"""Sitemaps for Django: valid, crash-safe and fast. Every public name is imported from here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .audit.explain import explain_address
    from .building.refresh import refresh_sitemaps
    from .building.running import build_sitemaps
    from .building.status import sitemap_status
    from .protocol.errors import InvalidSitemap
    from .protocol.memory import Sitemap, UrlContainer, XmlWriter
    from .protocol.pages import Alternate, Image, News, Url
    from .protocol.values import ChangeFrequency
    from .protocol.video import Video
    from .providers.base import UrlProvider
    from .providers.models import ModelProvider
    from .providers.registry import register, register_contrib_sitemaps, unregister
    from .rendering.listing import list_urls
    from .report import BuildError, Report, sitemaps_built
    from .views import robots_txt

# Loaded on first use: start-up pays for none of it, and the protocol needs no Django.
_MODULES = {
    "Alternate": "protocol.pages",
    "BuildError": "report",
    "ChangeFrequency": "protocol.values",
    "Image": "protocol.pages",
    "InvalidSitemap": "protocol.errors",
    "ModelProvider": "providers.models",
    "News": "protocol.pages",
    "Report": "report",
    "Sitemap": "protocol.memory",
    "Url": "protocol.pages",
    "UrlContainer": "protocol.memory",
    "UrlProvider": "providers.base",
    "Video": "protocol.video",
    "XmlWriter": "protocol.memory",
    "build_sitemaps": "building.running",
    "explain_address": "audit.explain",
    "list_urls": "rendering.listing",
    "refresh_sitemaps": "building.refresh",
    "register": "providers.registry",
    "register_contrib_sitemaps": "providers.registry",
    "robots_txt": "views",
    "sitemap_status": "building.status",
    "sitemaps_built": "report",
    "unregister": "providers.registry",
}
__all__ = [
    "Alternate", "BuildError", "ChangeFrequency", "Image", "InvalidSitemap", "ModelProvider",
    "News", "Report", "Sitemap", "Url", "UrlContainer", "UrlProvider", "Video", "XmlWriter",
    "build_sitemaps", "explain_address", "list_urls", "refresh_sitemaps", "register",
    "register_contrib_sitemaps", "robots_txt", "sitemap_status", "sitemaps_built", "unregister",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_MODULES[name]}", __name__), name)
        return value
