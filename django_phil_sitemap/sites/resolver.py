"""The one way to find the site's address, for the command and the views."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import DisallowedHost, ImproperlyConfigured, ObjectDoesNotExist
from django.http import HttpRequest
from django.http.request import split_domain_port, validate_host
from django.utils.module_loading import import_string

from ..conf import conf, hide_password, under_test
from ..memo import Memo
from ..protocol.errors import InvalidSitemap
from .site import Site, pinned_site
from .threads import on_own_thread

logger = logging.getLogger("django_phil_sitemap")
_LOOPBACK = ("localhost", "[::1]", "0.0.0.0")
_LIST_SECONDS = 30
_hosts: Memo[dict[str, list[Site]]] = Memo(seconds=_LIST_SECONDS, size=1)


class UnknownSite(Exception):
    """The request's host cannot be a site's."""


def base_urls() -> list[str]:
    """What a command works on: the base URL of each of the project's sites."""
    if conf.sites:
        _hosts.forget("all")
        if urls := _listed_urls():
            return list(dict.fromkeys(map(_fit_to_show, urls)))
        raise ImproperlyConfigured("The callable in PHIL_SITEMAP_SITES returned no base URL.")
    if site := _from_setting() or _from_sites_framework(None):
        return [site.base_url]
    raise ImproperlyConfigured(
        'The site has no address. Set PHIL_SITEMAP_BASE_URL = "https://www.example.com" '
        "in your settings, or pass --base-url."
    )


def written_base_urls() -> list[str]:
    """Those that the settings spell out. A callable or the sites framework could make a query."""
    if isinstance(conf.sites, str):
        return []
    return conf.sites or ([conf.base_url] if conf.base_url else [])


def site_at(base_url: str) -> Site:
    site = Site.parse(base_url)
    if not conf.sites:
        return replace(site, needs_request=_has_context() or site != _own_site())
    known = _hosts.fetch("all", _sites_by_host).values()
    all_base_urls = next((sites[0].all_base_urls for sites in known), ())
    return replace(site, all_base_urls=all_base_urls, needs_request=True)


def current_site() -> Site:
    """The site being rendered. Outside the renderer, the project's first."""
    if site := pinned_site.get():
        return site
    if under_test() and not conf.base_url and not conf.sites:
        return Site.parse("http://localhost")
    return site_at(base_urls()[0])


def site_for(request: HttpRequest, is_built: Callable[[Site], bool] | None = None) -> Site:
    """The site that a request is for. Where only the request says, one that is built wins."""
    if not conf.sites and (site := _from_setting()):
        if not _has_context():
            return site
        site = replace(site, needs_request=True)
        if not _is_for(request, site):
            return site
    else:
        try:
            site = _from_host(request, is_built)
        except (DisallowedHost, InvalidSitemap) as error:
            raise UnknownSite(f"{error} Set PHIL_SITEMAP_BASE_URL to the site's address.") from None
    # With the request's own URLconf, serving a build needs no second trip through the middleware.
    urlconf = getattr(request, "urlconf", None) or settings.ROOT_URLCONF
    return replace(site, urlconf=urlconf)


def why_not_served(site: Site) -> str | None:
    """Why no request would be given this site's build, if that is so."""
    if conf.sites:
        listed = site.origin + site.prefix in site.all_base_urls
        return None if listed else "it is not in PHIL_SITEMAP_SITES"
    own = _from_setting() if site.is_localhost else _own_site()
    if own and own != site:
        return f"the site's address is {own.base_url}"
    if not own and not site.is_localhost:
        allowed = validate_host(site.host, settings.ALLOWED_HOSTS)
        return None if allowed else "its host is not in ALLOWED_HOSTS"
    return None


def sites_table_is_a_tenants() -> bool:
    """Whether django-tenants gives each tenant its own rows of the sites framework."""
    return "django.contrib.sites" in getattr(settings, "TENANT_APPS", ())


def _hosts_differ() -> bool:
    """Whether django-tenants or django-hosts gives each host its own rows or routes."""
    return any(getattr(settings, name, None) for name in ("TENANT_MODEL", "ROOT_HOSTCONF"))


def _has_context() -> bool:
    """Whether even a project's only site must be entered, since the caller may be in another."""
    return bool(conf.site_context) or _hosts_differ()


def _is_for(request: HttpRequest, site: Site) -> bool:
    folder = request.path.rpartition("/")[0] + "/"
    with suppress(DisallowedHost):
        return (request.get_host(), folder) == (site.domain, site.prefix)
    return False


def _own_site() -> Site | None:
    """The address that a project with one site has given itself."""
    with suppress(InvalidSitemap):
        return _from_setting() or (
            None if sites_table_is_a_tenants() else _from_sites_framework(None)
        )
    return None


def _from_host(request: HttpRequest, is_built: Callable[[Site], bool] | None) -> Site:
    host, port = split_domain_port(request.get_host())
    if conf.sites and (site := _from_list(host, port, request.path)):
        return site
    # ALLOWED_HOSTS vouches for no port, and each that a client made up would be a new site.
    port = port if settings.DEBUG or port == request.get_port() else ""
    script = request.META.get("SCRIPT_NAME", "")
    is_test = host == "testserver" and (under_test() or not conf.sites)
    if is_test or (settings.DEBUG and _is_loopback(host)):
        return Site.parse(f"http://localhost:{port}{script}")
    if conf.sites:
        raise UnknownSite(f"The host {host!r} is not in PHIL_SITEMAP_SITES.")
    site = _from_sites_framework(request)
    if site and site.host != host and _hosts_differ():
        site = None  # SITE_ID names one domain, and this host's pages are not that domain's.
    if not site and is_built:
        usual = (Site.parse(f"{scheme}://{host}{script}") for scheme in (request.scheme, "https"))
        site = next(filter(is_built, usual), None)
    site = site or Site.parse(f"{request.scheme}://{host}:{port}{script}")
    return replace(site, needs_request=_has_context())


def _is_loopback(host: str) -> bool:
    return host in _LOOPBACK or (host.startswith("127.") and host.replace(".", "").isdigit())


def _from_setting() -> Site | None:
    try:
        return Site.parse(conf.base_url) if conf.base_url else None
    except InvalidSitemap as error:
        raise ImproperlyConfigured(f"PHIL_SITEMAP_BASE_URL is wrong. {error}") from None


def _from_sites_framework(request: HttpRequest | None) -> Site | None:
    if not apps.is_installed("django.contrib.sites"):
        return None
    if request is None and not getattr(settings, "SITE_ID", None):
        return None
    model: Any = apps.get_model("sites.Site")
    try:
        row = model.objects.get_current(request)
    except ObjectDoesNotExist:
        return None
    if row.domain == row.name == "example.com":
        return None  # The row that migrate makes, which nobody has filled in.
    return Site.parse(row.domain if "://" in row.domain else f"https://{row.domain.strip()}")


def _listed_urls() -> list[str]:
    sites = conf.sites
    if isinstance(sites, str):
        # The list is kept for everyone, so it must not depend on who asked.
        return on_own_thread(lambda: list(import_string(sites)()))
    return sites or []


def _fit_to_show(url: str) -> str:
    """A report names each site by its base URL, even if that is wrong and has a password in it."""
    try:
        Site.parse(url)
    except InvalidSitemap:
        return hide_password(str(url))
    return url


def _sites_by_host() -> dict[str, list[Site]]:
    sites = []
    for url in _listed_urls():
        try:
            sites.append(Site.parse(url))
        except InvalidSitemap as error:
            logger.warning("An entry of PHIL_SITEMAP_SITES is left out. %s", error)
    all_base_urls = tuple(site.origin + site.prefix for site in sites)
    by_host: dict[str, list[Site]] = {}
    for site in sites:
        listed = replace(site, all_base_urls=all_base_urls, needs_request=True)
        by_host.setdefault(site.host.removesuffix("."), []).append(listed)
    return by_host


def _from_list(host: str, port: str, path: str) -> Site | None:
    def closeness(site: Site) -> tuple[bool, bool, int]:
        return site.port == port, path.startswith(site.prefix), len(site.prefix)

    return max(_hosts.fetch("all", _sites_by_host).get(host, ()), key=closeness, default=None)
