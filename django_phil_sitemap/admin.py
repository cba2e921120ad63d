"""A read-only page in Django's admin: each site's status, and a box that explains an address."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.apps.registry import Apps
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.core.paginator import Paginator
from django.db import connections, models
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse_lazy
from django.views.decorators.http import require_safe

if TYPE_CHECKING:
    from .building.status import SiteStatus

_SECTIONS_PER_PAGE = 2_000
_LINKS_PER_SECTION = 10


class SitemapStatus(models.Model):
    """The admin's index lists only models."""

    class Meta:
        # In a registry of its own, it gets no migration, table, content type or permission.
        apps = Apps()
        app_label = "django_phil_sitemap"
        managed = False
        verbose_name = verbose_name_plural = "sitemap status"


@admin.register(SitemapStatus)
class SitemapStatusAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        view: Any = self.admin_site.admin_view(require_safe(self.changelist_view))
        # For LoginRequiredMiddleware.
        view.login_url = reverse_lazy("admin:login", current_app=self.admin_site.name)
        return [path("", view, name=f"{self.opts.app_label}_{self.opts.model_name}_changelist")]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.is_active and getattr(request.user, "is_superuser", False))

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).none()  # For add-ons that search every model.

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        request.current_app = self.admin_site.name
        context = {"title": "Sitemap status", "opts": self.opts, **_site_context(request)}
        context = {**self.admin_site.each_context(request), **context, **(extra_context or {})}
        return TemplateResponse(request, "admin/django_phil_sitemap/status.html", context)


# Every process of the project loads this module, so the rest of the app is imported on use.
def _site_context(request: HttpRequest) -> dict[str, Any]:
    from . import BuildError, InvalidSitemap, sitemap_status
    from .sites.resolver import UnknownSite

    try:
        urls = _base_urls(request)
        if (chosen := request.GET.get("site", urls[0])) not in urls:
            raise Http404("There is no such site.")
        # The full check reads every file and runs providers, so it waits to be asked for.
        thorough = "check" in request.GET
        (status,) = sitemap_status(base_url=chosen, thorough=thorough)
        if not (status.built or status.error or thorough):  # Only its providers know a live site.
            (status,) = sitemap_status(base_url=chosen)
        elif not thorough:
            _add_live_files(status)
    except (BuildError, ImproperlyConfigured, InvalidSitemap, UnknownSite) as error:
        return {"failure": str(error)}
    return {
        "base_urls": urls,
        "chosen": chosen,
        "status": status,
        "thorough": thorough,
        "sections": Paginator(status.sections, _SECTIONS_PER_PAGE).get_page(request.GET.get("p")),
        "links": _LINKS_PER_SECTION,
        **_explanation(request.GET.get("address", ""), [chosen, *urls]),
    }


def _add_live_files(status: "SiteStatus") -> None:
    """They cost what the index costs, so they need not wait for the full check."""
    from .building.status import FileStatus
    from .rendering.live import Live
    from .rendering.renderer import ProviderError
    from .sites.resolver import site_at

    site = site_at(status.base_url)
    live = Live(site, only_live=True)
    for section in (each for each in status.sections if each.live):
        try:
            section.files = [FileStatus(x, site.file_url(x)) for x in live.files(section.name)]
        except ProviderError as error:
            status.problems.append(str(error))


def _base_urls(request: HttpRequest) -> list[str]:
    """The sites that this superuser may see, the request's own first."""
    from .conf import conf
    from .sites.context import as_site
    from .sites.resolver import UnknownSite, base_urls, site_for

    tenant, public = (
        getattr(request, "tenant", None),
        getattr(settings, "PUBLIC_SCHEMA_NAME", "public"),
    )
    if tenant and getattr(tenant, "schema_name", None) != public:
        # Each tenant has superusers of its own, and a host can be given another tenant's sitemap.
        site, own = site_for(request), _schemas()
        if as_site(site, _schemas) != own:
            raise UnknownSite("This tenant has no sitemap.")
        return [site.base_url]
    if not conf.sites:
        return [site_for(request).base_url]
    urls = base_urls()
    with suppress(UnknownSite):
        here = site_for(request).base_url
        urls.sort(key=lambda url: url.rstrip("/") != here)
    return urls


def _schemas() -> list[str | None]:
    return [getattr(each, "schema_name", None) for each in connections.all()]


def _explanation(address: str, base_urls: list[str]) -> dict[str, Any]:
    from . import InvalidSitemap
    from .audit.explain import explain_among

    try:
        result = explain_among(address, base_urls) if address.strip() else None
    except InvalidSitemap as error:
        return {"address": address, "address_error": str(error)}
    return {"address": address, "explanation": result}
