from contextlib import suppress

from django.core.exceptions import ImproperlyConfigured
from django.urls import path, register_converter
from django.urls.converters import StringConverter
from django.utils.crypto import constant_time_compare

from . import views
from .conf import conf


# A converter that raises ValueError leaves the address to the project's later patterns.
class FileConverter(StringConverter):
    def to_python(self, value: str) -> str:
        if any(f"/sitemap-{value}." in f"/{location}" for location in conf.extra_sitemaps):
            raise ValueError
        return value


class KeyConverter(StringConverter):
    regex = "[A-Za-z0-9-]{8,128}"

    def to_python(self, value: str) -> str:
        with suppress(ImproperlyConfigured):
            if constant_time_compare(value, conf.indexnow_key or ""):
                return value
        raise ValueError


register_converter(FileConverter, "phil_sitemap_file")
register_converter(KeyConverter, "phil_sitemap_key")

app_name = "phil_sitemap"
urlpatterns = [
    path("sitemap.xml", views.index, name="index"),
    path("sitemap.xml.gz", views.index, {"extension": "xml.gz"}),
    path("sitemap.css", views.stylesheet, name="stylesheet"),
    path("<phil_sitemap_key:key>.txt", views.indexnow_key),
    path("sitemap-<phil_sitemap_file:file>.xml", views.file, name="file"),
    *(
        path(f"sitemap-<phil_sitemap_file:file>.{each}", views.file, {"extension": each}, name=each)
        for each in ("xml.gz", "txt", "txt.gz")
    ),
    *(
        path(
            f"sitemap-<phil_sitemap_file:section>.{each}",
            views.feed,
            {"extension": each},
            name=each,
        )
        for each in ("rss", "atom")
    ),
]
