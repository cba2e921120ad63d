from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any
from urllib.parse import quote

from asgiref.sync import async_to_sync, iscoroutinefunction
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from django.urls import path, register_converter, resolve
from django.urls.converters import StringConverter
from django.utils.crypto import constant_time_compare
from django.utils.encoding import iri_to_uri

from . import views
from .conf import conf
from .rendering.index import extra_sitemaps
from .sites.resolver import UnknownSite, site_for

_stepping_aside = ContextVar("stepping_aside", default=False)


# A converter that raises ValueError leaves the address to the project's later patterns.
class FileConverter(StringConverter):
    def to_python(self, value: str) -> str:
        if _stepping_aside.get():
            raise ValueError
        return value


class KeyConverter(StringConverter):
    regex = "[A-Za-z0-9-]{8,128}"

    def to_python(self, value: str) -> str:
        with suppress(ImproperlyConfigured):
            if constant_time_compare(value, conf.indexnow_key or ""):
                return value
        raise ValueError


def _unless_extra(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Leaves the files in PHIL_SITEMAP_EXTRA_SITEMAPS to the project's own views.

    A converter cannot decide this, since it knows neither the host nor the directory.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: str) -> HttpResponse:
        return _answer_later(request) if _is_extra(request) else view(request, **kwargs)

    return wrapper


def _is_extra(request: HttpRequest) -> bool:
    name = quote(request.path.rpartition("/")[2])
    if not any(name in iri_to_uri(location) for location in conf.extra_sitemaps):
        return False
    try:
        site = site_for(request)
    except UnknownSite:
        return True
    return any(each.partition("?")[0] == site.directory + name for each in extra_sitemaps(site))


def _answer_later(request: HttpRequest) -> Any:
    with _stepping_aside.set(True):
        request.resolver_match = match = resolve(request.path_info)
    view = async_to_sync(match.func) if iscoroutinefunction(match.func) else match.func
    return view(request, *match.args, **match.kwargs)


register_converter(FileConverter, "phil_sitemap_file")
register_converter(KeyConverter, "phil_sitemap_key")
_file, _feed = _unless_extra(views.file), _unless_extra(views.feed)

app_name = "phil_sitemap"
urlpatterns = [
    path("sitemap.xml", views.index, name="index"),
    path("sitemap.xml.gz", views.index, {"extension": "xml.gz"}),
    path("sitemap.css", views.stylesheet, name="stylesheet"),
    path("<phil_sitemap_key:key>.txt", views.indexnow_key),
    path("sitemap-<phil_sitemap_file:file>.xml", _file, name="file"),
    *(
        path(f"sitemap-<phil_sitemap_file:file>.{each}", _file, {"extension": each}, name=each)
        for each in ("xml.gz", "txt", "txt.gz")
    ),
    *(
        path(
            f"sitemap-<phil_sitemap_file:section>.{each}",
            _feed,
            {"extension": each},
            name=each,
        )
        for each in ("rss", "atom")
    ),
]
