"""A made-up request to a site, and its way through the project's middleware."""

import io
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception
from django.db import InterfaceError, OperationalError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, ResolverMatch, set_script_prefix
from django.utils.cache import add_never_cache_headers

from ..memo import Memo

if TYPE_CHECKING:
    from .site import Site

# Some middleware is slow to load: WhiteNoise lists every static file.
_handlers: Memo["_Handler"] = Memo(seconds=float("inf"), size=1)


class SiteRequest(WSGIRequest):
    """An anonymous GET of a site's index, whether or not ALLOWED_HOSTS has its host."""

    def __init__(self, site: "Site", query: str = "") -> None:
        self._site = site
        script = site.prefix[:-1]
        environ = {
            "REQUEST_METHOD": "GET",
            "SCRIPT_NAME": unquote(script, "latin-1"),
            "PATH_INFO": unquote(site.index_url.removeprefix(site.base_url), "latin-1"),
            "QUERY_STRING": query,
            "HTTP_HOST": site.domain,
            "HTTP_USER_AGENT": "django-phil-sitemap",
            "REMOTE_ADDR": "127.0.0.1",
            "SERVER_NAME": site.host,
            "SERVER_PORT": site.port or ("443" if site.scheme == "https" else "80"),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "wsgi.input": io.BytesIO(),
            "wsgi.url_scheme": site.scheme,
        }
        super().__init__(environ)

    def get_host(self) -> str:
        return self._site.domain

    @property
    def scheme(self) -> str:
        return self._site.scheme


class _RequestWithWork(SiteRequest):
    """A request that brings its own view."""

    def __init__(self, site: "Site", work: Callable[[], None]) -> None:
        # No cache has seen this query, so none can answer.
        super().__init__(replace(site, needs_request=False), f"phil_sitemap={uuid4().hex}")
        self.work = work
        self.arrived = False
        self.error: BaseException | None = None

    def is_secure(self) -> bool:
        return bool(settings.SECURE_SSL_REDIRECT) or super().is_secure()


def through_middleware(site: "Site", work: Callable[[], None]) -> None:
    """Calls `work` in place of the index's view."""
    request = _RequestWithWork(site, work)
    set_script_prefix(unquote(site.prefix))
    handler = _handlers.fetch("all", _Handler)
    try:
        response = handler.get_response(request)
        target = response.get("Location", "").partition("?")[0]
        answer = f"answered {response.status_code} {target}".strip()
    except Exception as error:  # An error page can fail too.
        request.error = request.error or error
    if request.arrived:
        return
    if isinstance(request.error, (OperationalError, InterfaceError)):
        raise request.error
    if request.error:
        answer = f"raised {request.error!r}"
    raise ImproperlyConfigured(
        f"An anonymous request for {site.origin}{request.path} did not get through the project's "
        f"middleware, which {answer}. Let it pass, or set "
        "PHIL_SITEMAP_SITE_CONTEXT to a context manager that takes the middleware's place."
    ) from request.error


class _Handler(BaseHandler):
    def __init__(self) -> None:
        self.load_middleware()

    def make_view_atomic(self, view: Any) -> Any:
        return view  # Inside a transaction, a build could not start workers.

    def resolve_request(self, request: HttpRequest) -> ResolverMatch:
        match = ResolverMatch(_view, (), {}, "index", ["phil_sitemap"], ["phil_sitemap"])
        try:
            super().resolve_request(request)
        except Resolver404:  # A project that only exports its files need not include the URLs.
            request.resolver_match = match
        return match


def _view(request: _RequestWithWork) -> HttpResponse:
    request.arrived = True
    request.work()
    response = HttpResponse(content_type="application/xml")
    add_never_cache_headers(response)
    return response


# A sitemap that is private must still be built.
_view.login_required = False  # type: ignore[attr-defined]


@receiver(got_request_exception)
def _keep_error(request: object = None, **kwargs: object) -> None:
    if isinstance(request, _RequestWithWork):
        request.error = request.error or sys.exc_info()[1]
