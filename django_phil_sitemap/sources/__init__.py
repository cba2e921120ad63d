"""A source for each kind of provider: its problems, its sections and its pages."""

from typing import Any

from django.contrib.sitemaps import Sitemap

from ..providers.models import ModelProvider
from ..providers.pages import PageMaker
from ..providers.registry import ContribEntry, Registration
from .base import Source
from .contrib import ItemSource
from .hosts import stock_base
from .model import ModelSource
from .paged import PagedSource, keeps_stock
from .plain import PlainSource

# A class that changes any of these makes its pages in a way of its own.
_MACHINERY = ("get_urls", "_urls", "paginator", "_items", "_location", "_get", "get_domain")


def source_for(registration: Registration, maker: PageMaker) -> Source:
    """The one place that asks what kind a provider is. It reads no row."""
    if isinstance(registration, ContribEntry):
        return _contrib_source(registration, maker)
    provider = registration()
    provider.phil_sitemap_pages = maker
    if isinstance(provider, ModelProvider):
        return ModelSource(provider, maker)
    return PlainSource(provider, maker)


def _contrib_source(entry: ContribEntry, maker: PageMaker) -> Source:
    sitemap: Any = entry.sitemap
    if callable(sitemap) and not isinstance(sitemap, type):
        entry = entry._replace(sitemap=(sitemap := sitemap()))
    if stock_base(sitemap, "wagtail.contrib.sitemaps.sitemap_generator"):
        from .wagtail import wagtail_source

        return wagtail_source(entry, maker)
    if keeps_stock(sitemap, Sitemap, _MACHINERY):
        return ItemSource(entry, maker)
    return PagedSource(entry, maker)
