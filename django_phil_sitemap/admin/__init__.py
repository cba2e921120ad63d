"""A read-only page in Django's admin. Every process loads this module, so it imports little."""

from typing import Any

from django.apps import apps as project_apps
from django.apps.registry import Apps
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse_lazy
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

lazy from .screens import screen_for


class SitemapStatus(models.Model):
    """The admin's index lists only models."""

    class Meta:
        # In a registry of its own, it gets no migration, table, content type or permission.
        apps = Apps()
        app_label = "django_phil_sitemap"
        managed = False
        verbose_name = verbose_name_plural = _("sitemap status")


# Admin themes ask for the model's app, which only the project's registry knows.
SitemapStatus._meta.apps = project_apps


@admin.register(SitemapStatus)
class SitemapStatusAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        view: Any = self.admin_site.admin_view(require_safe(self.changelist_view))
        # LoginRequiredMiddleware sends visitors here.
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
        """There is no table, and some add-ons search every model."""
        return super().get_queryset(request).none()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        request.current_app = self.admin_site.name
        template, own = screen_for(request)
        context = {
            **self.admin_site.each_context(request),
            "title": _("Sitemap status"),
            "opts": self.opts,
            **own,
            **(extra_context or {}),
        }
        return TemplateResponse(request, f"admin/django_phil_sitemap/{template}.html", context)
