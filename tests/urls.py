from django.conf.urls.i18n import i18n_patterns
from django.http import HttpResponse
from django.urls import include, path


def page(request, **kwargs):
    return HttpResponse("<title>A page</title>")


urlpatterns = [
    path("", include("django_phil_sitemap.urls")),
    path("a/<int:pk>/", page, name="article"),
    path("s/<slug:slug>/", page, name="by-slug"),
    path("c/<slug:category>/<slug:slug>/", page, name="in-category"),
    path("k/<path:pk>/", page, name="by-key"),
    *i18n_patterns(
        path("a/", page, name="about"),
        path("t/<int:pk>/", page, name="translated"),
    ),
]
