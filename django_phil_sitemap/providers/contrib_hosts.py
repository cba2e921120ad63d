"""Tells the sites framework, flatpages and Wagtail which site is being rendered."""

import copy
from functools import cache
from types import SimpleNamespace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.http import HttpRequest

from ..conf import conf
from ..sites.site import Site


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
    if conf.sites or not getattr(settings, "SITE_ID", None):
        return matching or rows.filter(domain__iexact=site.host).first()
    # A project with one site serves the pages of SITE_ID, whatever that row's domain says.
    if matching and not (conf.base_url and Site.parse(conf.base_url) == site):
        return matching
    return rows.filter(pk=settings.SITE_ID).first()


def adapted_bases(cls: type) -> tuple[type, ...]:
    """The class, over a FlatPageSitemap that reads the right site if it is one."""
    stock = _base_from(cls, "django.contrib.flatpages.sitemaps")
    if stock is None:
        return (cls,)
    return (_site_flatpages(stock),) if cls is stock else (cls, _site_flatpages(stock))


@cache
def _site_flatpages(stock: type) -> type:
    def items(self: Any) -> Any:
        # The stock class reads SITE_ID, which would put its pages under every domain.
        pages = apps.get_model("flatpages.FlatPage")._default_manager
        site_id = self._phil_sitemap_row.pk
        return pages.filter(sites=site_id, registration_required=False) if site_id else pages.none()

    return type(stock.__name__, (stock,), {"items": items})


def wagtail_options(cls: type, site: Site, instance: Any = None) -> dict[str, Any]:
    """What Wagtail's own view gives its class. Without a request it lists the default site."""
    if _base_from(cls, "wagtail.contrib.sitemaps.sitemap_generator") is None:
        return {}
    options: dict[str, Any] = {"request": SiteRequest(site)}
    if instance is None and hasattr(cls, "get_translations"):
        options["alternates"] = getattr(settings, "WAGTAIL_I18N_ENABLED", False)
    return options


class SiteRequest(HttpRequest):
    """An anonymous GET of a site's index, whether or not ALLOWED_HOSTS has its host."""

    def __init__(self, site: Site) -> None:
        from django.contrib.auth.models import AnonymousUser

        super().__init__()
        self._site = site
        port = site.domain.partition(":")[2] or ("443" if site.scheme == "https" else "80")
        self.method = "GET"
        self.path = self.path_info = site.index_url.removeprefix(site.origin)
        self.META.update(HTTP_HOST=site.domain, SERVER_NAME=site.host, SERVER_PORT=port)
        self.user = AnonymousUser()

    def get_host(self) -> str:
        return self._site.domain

    @property
    def scheme(self) -> str:
        return self._site.scheme


def _base_from(cls: type, module: str) -> type | None:
    return next((base for base in cls.__mro__ if base.__module__ == module), None)
