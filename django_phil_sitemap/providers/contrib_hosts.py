"""Tells the sites framework, flatpages, django CMS and Wagtail which site is being rendered."""

import copy
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..sites.requests import SiteRequest
from ..sites.resolver import current_site
from ..sites.site import Site

WAGTAIL = "wagtail.contrib.sitemaps.sitemap_generator"


def sitemap_for(entry: Any, site: Site) -> Any:
    """A mapping's entry as an object of the caller's own, which lists this site's items.

    Make it and use it with the site pinned.
    """
    if isinstance(entry, type):
        sitemap = _site_aware(entry)(**wagtail_options(entry, site))
    else:
        sitemap = copy.copy(entry() if callable(entry) else entry)
        cls: type = type(sitemap)
        if _site_aware(cls) is not cls:
            mended: Any = object.__new__(_site_aware(cls))
            mended.__dict__.update(vars(sitemap))
            sitemap = mended
        for name, value in wagtail_options(cls, site, sitemap).items():
            setattr(sitemap, name, value)
    return sitemap


def site_row(site: Site) -> Any:
    """The `site` argument of get_urls(): a real row if there is one, which django CMS needs."""
    row = _find_row(site) if apps.is_installed("django.contrib.sites") else None
    if row is None:
        return SimpleNamespace(domain=site.domain, name=site.domain, pk=None, id=None)
    row = copy.copy(row)
    row.domain = site.domain
    return row


def _find_row(site: Site) -> Any:
    rows: Any = apps.get_model("sites.Site")._default_manager
    matching = rows.filter(domain__iexact=site.domain).first()
    # Under django-tenants the table can be the tenant's own, and then all its rows are this site's.
    is_shared = conf.sites and "django.contrib.sites" not in getattr(settings, "TENANT_APPS", ())
    if is_shared or not getattr(settings, "SITE_ID", None):
        return matching or rows.filter(domain__iexact=site.host).first()
    # A project with one site serves the pages of SITE_ID, whatever that row's domain says.
    if matching and not (conf.base_url and Site.parse(conf.base_url) == site):
        return matching
    return rows.filter(pk=settings.SITE_ID).first()


@cache
def _site_aware(cls: type) -> type:
    bases = adapted_bases(cls)
    if bases == (cls,):
        return cls
    # It passes for the user's class, or super(self.__class__, self) would never end.
    members = {"__module__": cls.__module__, "__class__": property(lambda self: cls)}
    return type(cls.__name__, bases, members)


def adapted_bases(cls: type) -> tuple[type, ...]:
    """The class, over a stock class that reads the right site and not SITE_ID."""
    for module, make_items in _STOCK_ITEMS.items():
        if stock := base_from(cls, module):
            mended = _mended(stock, make_items)
            return (mended,) if cls is stock else (cls, mended)
    return (cls,)


@cache
def _mended(stock: Any, items: Callable[[Any, Any], Any]) -> type:
    return type(stock.__name__, (stock,), {"items": lambda self: items(stock.items, self)})


def _flatpages(stock_items: Any, sitemap: Any) -> Any:
    pages = apps.get_model("flatpages.FlatPage")._default_manager
    site_id = site_row(current_site()).pk
    return pages.filter(sites=site_id, registration_required=False) if site_id else pages.none()


def _cms_pages(stock_items: Any, sitemap: Any) -> Any:
    row = sitemap.site = site_row(current_site())
    if row.pk is None:
        raise ImproperlyConfigured(
            f"django CMS needs a Site row with the domain {row.domain}. Add one, or limit the "
            "class to its own hosts with register_contrib_sitemaps(..., sites=[...])."
        )
    # Before 5.1 it asks get_current_site(), so a copy of the method gets one that knows.
    names = {**stock_items.__globals__, "get_current_site": lambda: row}
    return FunctionType(stock_items.__code__, names, closure=stock_items.__closure__)(sitemap)


_STOCK_ITEMS = {
    "django.contrib.flatpages.sitemaps": _flatpages,
    "cms.sitemaps.cms_sitemap": _cms_pages,
}


def wagtail_options(cls: type, site: Site, instance: Any = None) -> dict[str, Any]:
    """What Wagtail's own view gives its class. Without a request it lists the default site."""
    if base_from(cls, WAGTAIL) is None:
        return {}
    from django.contrib.auth.models import AnonymousUser

    request = SiteRequest(site)
    request.user = AnonymousUser()
    options: dict[str, Any] = {"request": request}
    if instance is None and hasattr(cls, "get_translations"):
        options["alternates"] = getattr(settings, "WAGTAIL_I18N_ENABLED", False)
    return options


def base_from(cls: type, module: str) -> type | None:
    """The stock class, which is the last to claim its module."""
    return next((base for base in reversed(cls.__mro__) if base.__module__ == module), None)
