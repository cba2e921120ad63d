"""Which sites a superuser may look at."""

from contextlib import suppress

from django.conf import settings
from django.db import connections
from django.http import HttpRequest
from django.utils.translation import gettext as _

from ..conf import conf
from ..protocol.errors import InvalidSitemap
from ..sites.context import as_site
from ..sites.resolver import UnknownSite, base_urls, site_for
from ..sites.site import Site


def visible_sites(request: HttpRequest) -> list[str]:
    """Their base URLs, with the request's own first."""
    tenant = getattr(request, "tenant", None)
    public = getattr(settings, "PUBLIC_SCHEMA_NAME", "public")
    if tenant and getattr(tenant, "schema_name", None) != public:
        # Each tenant has superusers of its own, and a host can be given another tenant's sitemap.
        site, own = site_for(request), _schemas()
        if as_site(site, _schemas) != own:
            raise UnknownSite(_("This tenant has no sitemap."))
        return [site.base_url]
    if not conf.sites:
        return [site_for(request).base_url]
    urls = []
    for url in base_urls():
        with suppress(InvalidSitemap):  # The views leave such an entry out too.
            urls.append(Site.parse(url).base_url)
    with suppress(UnknownSite):
        here = site_for(request).base_url
        urls.sort(key=lambda url: url != here)
    return urls or base_urls()


def _schemas() -> list[str | None]:
    return [getattr(each, "schema_name", None) for each in connections.all()]
