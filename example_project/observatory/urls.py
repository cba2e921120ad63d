from almanac import views
from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin
from django.contrib.flatpages.views import flatpage
from django.contrib.staticfiles.views import serve
from django.urls import include, path

from django_phil_sitemap import robots_txt

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("robots.txt", robots_txt),
    path("admin/", admin.site.urls),
    # The admin's styles. DEBUG is off, so that the views serve the build.
    path("static/<path:path>", serve, {"insecure": True}),
    path("about/", flatpage, {"url": "/about/"}),
    path("log/<int:pk>/", views.entry, name="entry"),
    path("charts/<slug:slug>.svg", views.chart, name="chart"),
    *i18n_patterns(
        path("", views.home, name="home"),
        path("constellations/<slug:slug>/", views.constellation, name="constellation"),
    ),
]
