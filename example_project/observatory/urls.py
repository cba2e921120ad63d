from almanac import views
from django.conf.urls.i18n import i18n_patterns
from django.contrib.flatpages.views import flatpage
from django.urls import include, path

from django_phil_sitemap import robots_txt

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("robots.txt", robots_txt),
    path("about/", flatpage, {"url": "/about/"}),
    path("log/<int:pk>/", views.entry, name="entry"),
    path("charts/<slug:slug>.svg", views.chart, name="chart"),
    *i18n_patterns(
        path("", views.home, name="home"),
        path("constellations/<slug:slug>/", views.constellation, name="constellation"),
    ),
]
