"""A source for each kind of provider: its problems, its sections and its pages."""

from typing import cast

from django.contrib.sitemaps import Sitemap

from ..providers.maker import PageMaker
from ..providers.models import ModelProvider
from ..providers.registry import ContribEntry, Registration
from .base import Source
from .contrib import ItemSource
from .hosts import stock_base
from .model import ModelSource
from .paged import PagedSource, keeps_stock
from .per_language import PerLanguage
from .plain import PlainSource
lazy from .wagtail import wagtail_source

# A class that changes any of these makes its pages in a way of its own.
_MACHINERY = ("get_urls", "_urls", "paginator", "_items", "_location", "_get", "get_domain")


def source_for(registration: Registration, maker: PageMaker) -> Source:
    """The one place that asks what kind a provider is. It reads no row."""
    source: Source
    if isinstance(registration, ContribEntry):
        declared = registration.sitemap
        if callable(declared) and not isinstance(declared, type):
            declared = declared()
        source = _contrib_source(registration._replace(sitemap=declared), maker)
    else:
        declared = registration()
        declared.phil_sitemap_maker = maker
        if not isinstance(declared, ModelProvider):
            return PlainSource(declared, maker)
        source = ModelSource(declared, maker)
    if getattr(declared, "section_per_language", False):
        return cast(Source, PerLanguage(source))
    return source


def _contrib_source(entry: ContribEntry, maker: PageMaker) -> Source:
    sitemap = entry.sitemap
    if stock_base(sitemap, "wagtail.contrib.sitemaps.sitemap_generator"):
        return wagtail_source(entry, maker)
    if keeps_stock(sitemap, Sitemap, _MACHINERY):
        return ItemSource(entry, maker)
    return PagedSource(entry, maker)
