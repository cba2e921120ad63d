from django.contrib.sitemaps import views
from django.http import HttpResponse
from django.urls import include, path

from .contrib import sitemaps


def page(request, **kwargs):
    return HttpResponse("<title>A page</title>")


urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("contrib/sitemap-<section>.xml", views.sitemap, {"sitemaps": sitemaps}),
    path("articles/<int:pk>/<slug:slug>/", page, name="article"),
    path("in/<slug:category>/<slug:slug>/", page, name="filed"),
]
