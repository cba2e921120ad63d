from django.urls import include, path

from ....urls import page

urlpatterns = [
    path("v1/", include("django_phil_sitemap.urls")),
    path("v1/read/<slug:slug>/", page, name="by-slug"),
    path("v1/contents/", page, name="contents"),
]
