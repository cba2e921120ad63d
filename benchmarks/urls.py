from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import views
from django.http import HttpResponse
from django.urls import include, path

from django_phil_sitemap import robots_txt

from .shop import contrib


def page(request, **kwargs):
    return HttpResponse("<title>A page</title>")


def contrib_urls(prefix, sitemaps):
    options = {"sitemaps": sitemaps}
    return [
        path(f"{prefix}/sitemap.xml", views.index, {**options, "sitemap_url_name": prefix}),
        path(f"{prefix}/sitemap-<section>.xml", views.sitemap, options, name=prefix),
    ]


urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("robots.txt", robots_txt),
    path("icv/", include("icv_sitemaps.urls")),
    *contrib_urls("contrib", contrib.sitemaps),
    *contrib_urls("tuned", {"articles": contrib.TunedSitemap}),
    *contrib_urls("languages", {"articles": contrib.LanguageSitemap}),
    path("articles/<int:pk>/<slug:slug>/", page, name="article"),
    path("in/<slug:category>/<slug:slug>/", page, name="filed"),
    path("wiki/<str:title>/", page, name="wiki"),
    path("items/<uuid:pk>/", page, name="item"),
    *i18n_patterns(path("articles/<int:pk>/<slug:slug>/", page, name="translated")),
]
