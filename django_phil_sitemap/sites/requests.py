"""A made-up request to a site, and its way through the project's middleware."""

import io
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception, setting_changed
from django.db import InterfaceError, OperationalError
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, ResolverMatch, set_script_prefix, set_urlconf
from django.utils.cache import add_never_cache_headers

from ..conf import conf, has_async_middleware
from .base_url import BaseUrl, index_path
from .threads import settle, use_a_lasting_event_loop


class TurnedAway(ImproperlyConfigured):
    """The project's middleware answered the request itself, or raised."""


class SiteRequest(WSGIRequest):
    """An anonymous GET of a site's index, whether or not ALLOWED_HOSTS has its host."""

    def __init__(self, site: BaseUrl, query: str = "") -> None:
        self._site = site
        path = site.address(index_path()).removeprefix(site.base_url)
        environ = {
            "REQUEST_METHOD": "GET",
            "SCRIPT_NAME": unquote(site.prefix[:-1], "latin-1"),
            "PATH_INFO": unquote(path, "latin-1"),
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
    """A request that brings the work to be done in place of its view."""

    def __init__(self, site: BaseUrl, work: Callable[[], None]) -> None:
        # No cache has seen this query, so none can answer.
        super().__init__(site, f"phil_sitemap={uuid4().hex}")
        self.work = work

    def is_secure(self) -> bool:
        return bool(settings.SECURE_SSL_REDIRECT) or super().is_secure()


def as_request[T](site: BaseUrl, work: Callable[[], T]) -> Future[T]:
    """Runs work in place of the index's view, or raises TurnedAway. It needs a thread of its own.

    What the work raises is in the future. The middleware would answer it with a 500.
    """
    outcome: Future[T] = Future()
    if context := conf.site_context:
        with context(site.base_url):
            settle(outcome, work)
    elif settings.MIDDLEWARE and getattr(settings, "ROOT_URLCONF", None):
        _through_middleware(site, work, outcome)
    else:
        settle(outcome, work)
    return outcome


def _through_middleware[T](site: BaseUrl, work: Callable[[], T], outcome: Future[T]) -> None:
    set_script_prefix(unquote(site.prefix))
    request = _RequestWithWork(site, lambda: settle(outcome, work))
    try:
        response = _handler().get_response(request)
    except Exception as error:
        if outcome.done():
            return
        if isinstance(error, (OperationalError, InterfaceError)):
            raise
        raise _turned_away(site, request, f"raised {error!r}") from error
    if not outcome.done():
        target = response.get("Location", "").partition("?")[0]
        raise _turned_away(site, request, f"answered {response.status_code} {target}".strip())


def _turned_away(site: BaseUrl, request: HttpRequest, answer: str) -> TurnedAway:
    return TurnedAway(
        f"An anonymous request for {site.origin}{request.path} did not get through the project's "
        f"middleware, which {answer}. Let it pass, or set "
        "PHIL_SITEMAP_SITE_CONTEXT to a context manager that takes the middleware's place."
    )


class _Handler(BaseHandler):
    _middleware_chain: Callable[[HttpRequest], HttpResponse]

    def __init__(self) -> None:
        self.load_middleware()
        self._is_async = has_async_middleware()

    def get_response(self, request: HttpRequest) -> HttpResponse:
        """Unlike Django's, it logs no refusal, since no visitor was refused."""
        if self._is_async:
            use_a_lasting_event_loop()
        set_urlconf(settings.ROOT_URLCONF)
        return self._middleware_chain(request)

    def make_view_atomic(self, view: Any) -> Any:
        return view  # Inside a transaction, a build could not start workers.

    def resolve_request(self, request: HttpRequest) -> ResolverMatch:
        match = ResolverMatch(_view, (), {}, "index", ["phil_sitemap"], ["phil_sitemap"])
        try:
            super().resolve_request(request)
        except Resolver404:  # A project that only exports its files need not include the URLs.
            request.resolver_match = match
        return match


@cache
def _handler() -> _Handler:
    """Loaded once, as a server's is. WhiteNoise, for one, lists every static file."""
    return _Handler()


@receiver(setting_changed)
def _reload_middleware(**kwargs: object) -> None:
    _handler.cache_clear()


def _view(request: _RequestWithWork) -> HttpResponse:
    request.work()
    response = HttpResponse(content_type="application/xml")
    add_never_cache_headers(response)
    return response


# A sitemap that is private must still be built.
_view.login_required = False  # type: ignore[attr-defined]


@receiver(got_request_exception)
def _raise_again(request: object = None, **kwargs: object) -> None:
    """Django would mail the middleware's exception to the admins, and give us only a 500."""
    if isinstance(request, _RequestWithWork):
        raise
