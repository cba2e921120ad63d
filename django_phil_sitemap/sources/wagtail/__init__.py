"""Reads Wagtail's Sitemap. This folder is imported only for a project that registers one."""

from functools import partial

from django.core.exceptions import ImproperlyConfigured
from wagtail.contrib.sitemaps import Sitemap

from ...providers.maker import PageMaker
from ...providers.registry import ContribEntry
from ..base import Source
from ..paged import PagedSource, keeps_stock
from .source import WagtailSource
from .trees import sitemap_of_site, with_listed_translations

# A class that changes any of these makes its pages in a way of its own.
_MACHINERY = (
    "get_urls", "_urls", "paginator", "_items",
    "get_translations", "prefetch_translated_objects", "translated_iterator",
)  # fmt: skip


def wagtail_source(entry: ContribEntry, maker: PageMaker) -> Source:
    if not hasattr(Sitemap, "get_translations"):
        raise ImproperlyConfigured("Wagtail's pages can be listed only with Wagtail 8.1 or later.")
    given = entry.sitemap
    own = partial(sitemap_of_site, given, maker)
    if not keeps_stock(given, Sitemap, _MACHINERY):
        return PagedSource(entry._replace(sitemap=lambda: with_listed_translations(own())), maker)
    entry = entry._replace(sitemap=own)
    return WagtailSource(entry, maker, has_own_items=not keeps_stock(given, Sitemap, ["items"]))
