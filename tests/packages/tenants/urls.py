from django.urls import include, path

from ...urls import page

urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("s/<slug:slug>/", page, name="by-slug"),
]
