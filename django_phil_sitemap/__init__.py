"""Sitemaps for Django: valid, crash-safe and fast. Every public name is imported from here."""

# Start-up pays for none of these, and the protocol's values need no Django.
lazy from .audit.explain import explain_address
lazy from .building.refresh import refresh_sitemaps
lazy from .building.running import build_sitemaps
lazy from .building.status import sitemap_status
lazy from .protocol.errors import InvalidSitemap
lazy from .protocol.memory import Sitemap, UrlContainer, XmlWriter
lazy from .protocol.pages import Alternate, Image, News, Url
lazy from .protocol.values import ChangeFrequency
lazy from .protocol.video import Video
lazy from .providers.base import UrlProvider
lazy from .providers.models import ModelProvider
lazy from .providers.registry import register, register_contrib_sitemaps, unregister
lazy from .rendering.list_urls import list_urls
lazy from .report import BuildError, Report, sitemaps_built
lazy from .views import robots_txt

__all__ = [
    "Alternate", "BuildError", "ChangeFrequency", "Image", "InvalidSitemap", "ModelProvider",
    "News", "Report", "Sitemap", "Url", "UrlContainer", "UrlProvider", "Video", "XmlWriter",
    "build_sitemaps", "explain_address", "list_urls", "refresh_sitemaps", "register",
    "register_contrib_sitemaps", "robots_txt", "sitemap_status", "sitemaps_built", "unregister",
]  # fmt: skip
