"""Tells the sites framework, flatpages and django CMS which site is being rendered."""

import copy
from collections.abc import Callable
from functools import cache, cached_property, partial
from types import FunctionType, SimpleNamespace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.db.models.sql.where import WhereNode
from django.utils import functional

from ..conf import conf
from ..sites.resolver import current_site, sites_table_is_a_tenants
from ..sites.site import Site

# A stock class, and what takes the place of its items(), given that method and the object.
Mend = tuple[Any, Callable[[Any, Any], Any]]
_METHODS = (FunctionType, property, cached_property, functional.cached_property)


def sitemap_for(entry: Any) -> Any:
    """A mapping's entry as an object of the caller's own, which lists the pinned site's items."""
    if callable(entry) and not isinstance(entry, type):
        entry = entry()
    for module, items in _READ_SITE_ID.items():
        if stock := stock_base(entry, module):
            return own_sitemap(entry, (stock, items))
    return own_sitemap(entry)


def own_sitemap(entry: Any, mend: Mend | None = None, **options: Any) -> Any:
    """An object of a class, or a copy of an object, with these options and a mended stock class."""
    if isinstance(entry, type):
        cls = _mended(entry, *mend) if mend else entry
        return cls(**options)
    sitemap = copy.copy(entry)
    if mend:
        sitemap.__class__ = _mended(entry.__class__, *mend)
    for name, value in options.items():
        setattr(sitemap, name, value)
    return sitemap


def stock_base(entry: Any, module: str) -> type | None:
    """The base from this module of a class or an object."""
    cls = entry if isinstance(entry, type) else type(entry)
    return next((base for base in reversed(cls.__mro__) if base.__module__ == module), None)


def site_row(site: Site) -> Any:
    """The `site` argument of get_urls(): a real row if there is one, which django CMS needs."""
    row = _find_row(site) if apps.is_installed("django.contrib.sites") else None
    if row is None:
        return SimpleNamespace(domain=site.domain, name=site.domain, pk=None, id=None)
    row = copy.copy(row)
    row.domain = site.domain
    return row


def own_rows[T](items: T, site: Site) -> T:
    """Refuses a queryset that asks for the rows of SITE_ID while another site is being rendered.

    Only a guess could say what its author would want for this site, and its own rows would be
    published under this site's domain.
    """
    site_id = getattr(settings, "SITE_ID", None)
    if not (conf.sites and site_id and isinstance(items, QuerySet)):
        return items
    if _asks_for(items.query.where, site_id) and site_row(site).pk not in (None, site_id):
        raise ImproperlyConfigured(
            f"Its queryset has the rows of SITE_ID, which are not those of {site.domain}. "
            "Limit it to its own host with sites=[...], or filter it by the site's domain."
        )
    return items


def _asks_for(condition: Any, site_id: object) -> bool:
    if isinstance(condition, WhereNode):
        is_certain = condition.connector == "AND" or len(condition.children) == 1
        if condition.negated or not is_certain:
            return False
        return any(_asks_for(child, site_id) for child in condition.children)
    field = getattr(getattr(condition, "lhs", None), "target", None)
    model = field and (field.model if field.primary_key else field.related_model)
    is_site = model is not None and model._meta.label == "sites.Site"
    return is_site and condition.lookup_name == "exact" and condition.rhs == site_id


def _find_row(site: Site) -> Any:
    rows: Any = apps.get_model("sites.Site")._default_manager
    matching = rows.filter(domain__iexact=site.domain).first()
    if (conf.sites and not sites_table_is_a_tenants()) or not getattr(settings, "SITE_ID", None):
        return matching or rows.filter(domain__iexact=site.host).first()
    # A project with one site serves the pages of SITE_ID, whatever that row's domain says.
    if matching and not (conf.base_url and Site.parse(conf.base_url) == site):
        return matching
    return rows.filter(pk=settings.SITE_ID).first()


@cache
def _mended(cls: type, stock: Any, items: Callable[[Any, Any], Any]) -> type:
    """A subclass with a new stock class behind it, so that its super().items() is mended too."""
    new_stock = type(stock.__name__, (stock,), {"items": lambda self: items(stock.items, self)})
    if cls is stock:
        return type(cls.__name__, (new_stock,), {"__module__": cls.__module__})
    # In a plain subclass, super(self.__class__, self) would find the same method for ever. So the
    # subclass repeats the methods, and the next class in line leads past them.
    methods = {name: member for name, member in vars(cls).items() if isinstance(member, _METHODS)}
    skip = type("Skip", (), {name: property(partial(_inherited, cls, name)) for name in methods})
    return type(cls.__name__, (skip, cls, new_stock), {**methods, "__module__": cls.__module__})


def _inherited(cls: type, name: str, sitemap: Any) -> Any:
    return getattr(super(cls, sitemap), name)


def _flatpages(stock_items: Any, sitemap: Any) -> Any:
    pages = apps.get_model("flatpages.FlatPage")._default_manager
    site_id = site_row(current_site()).pk
    return pages.filter(sites=site_id, registration_required=False) if site_id else pages.none()


def _cms_pages(stock_items: Any, sitemap: Any) -> Any:
    if "get_current_site" in stock_items.__globals__:
        # It would list the pages of SITE_ID under every site's domain.
        raise ImproperlyConfigured("Its pages can be listed only with django CMS 5.1 or later.")
    row = sitemap.site = site_row(current_site())
    if row.pk is None:
        raise ImproperlyConfigured(
            f"django CMS needs a Site row with the domain {row.domain}. Add one, or limit the "
            "class to its own hosts with register_contrib_sitemaps(..., sites=[...])."
        )
    return stock_items(sitemap)


_READ_SITE_ID = {
    "django.contrib.flatpages.sitemaps": _flatpages,
    "cms.sitemaps.cms_sitemap": _cms_pages,
}
