"""Fetches a site's addresses as an anonymous crawler does, but inside this process.

Django's test client would do the same, but it changes the process's signals while it runs, and
the admin page fetches from inside a web server.
"""

import gzip
import logging
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception
from django.dispatch import receiver
from django.urls import set_script_prefix

from ..sites.requests import SiteRequest
from ..sites.site import Site
from ..sites.threads import on_own_thread, use_a_lasting_event_loop

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
_FAILED = HTTPStatus.INTERNAL_SERVER_ERROR.value


@dataclass(frozen=True)
class Answer:
    address: str
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    charset: str = "utf-8"
    error: str = ""  # The kind of exception that answering or unpacking raised.

    @property
    def is_ok(self) -> bool:
        return self.status == HTTPStatus.OK and not self.error

    @property
    def redirect(self) -> str:
        is_redirect = HTTPStatus.MULTIPLE_CHOICES <= self.status < HTTPStatus.BAD_REQUEST
        return self.headers.get("Location", "") if is_redirect else ""

    @property
    def text(self) -> str:
        return self.body.decode(self.charset, "replace")

    @property
    def outcome(self) -> str:
        if self.redirect:
            return f"{self.status} to {self.redirect}"
        return f"{self.status}, {self.error}" if self.error else str(self.status)


class Crawler:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._handler = BaseHandler()
        self._handler.load_middleware()

    def get(self, address: str, content_type: str = "", encoding: str = "gzip") -> Answer:
        """The body is read only if its type contains `content_type`: a stream may never end."""
        request = _Request(self.site, address, encoding)
        # On a thread of its own, the page sees nothing of the caller's user, language or tenant.
        return on_own_thread(partial(self._answer, request, address, content_type))

    def _answer(self, request: _Request, address: str, content_type: str) -> Answer:
        use_a_lasting_event_loop()
        set_script_prefix(request.META["SCRIPT_NAME"])
        try:
            response: Any = self._handler.get_response(request)
            try:
                is_wanted = content_type in response.get("Content-Type", "")
                body = b"".join(response) if is_wanted else b""
            finally:
                # close() would also close the database connection, which may be the caller's.
                for close in response._resource_closers:
                    close()
        except Exception as error:  # An error page or a stream can fail too.
            return Answer(address, _FAILED, error=request.error or type(error).__name__)
        answer = partial(Answer, address, response.status_code, response.headers)
        try:
            body = gzip.decompress(body) if response.get("Content-Encoding") == "gzip" else body
        except GZIP_ERRORS as error:
            return answer(error=type(error).__name__)
        return answer(body, response.charset, request.error)


class _Request(WSGIRequest):
    error = ""

    def __init__(self, site: Site, address: str, encoding: str) -> None:
        path, _, query = address.removeprefix(site.origin).partition("?")
        script = site.prefix[:-1] if path.startswith(site.prefix) else ""
        own = {
            "SCRIPT_NAME": unquote(script, "latin-1"),
            "PATH_INFO": unquote(path.removeprefix(script), "latin-1"),
            "QUERY_STRING": query,
            "HTTP_ACCEPT_ENCODING": encoding,
        }
        super().__init__({**SiteRequest(site).META, **own})

    def get_host(self) -> str:
        """Behind a proxy or in CI, ALLOWED_HOSTS may lack the site's public host."""
        return str(self.META["HTTP_HOST"])


@receiver(got_request_exception)
def _keep_error(request: object = None, **kwargs: object) -> None:
    if isinstance(request, _Request):
        request.error = type(sys.exc_info()[1]).__name__


def _is_a_visitors(record: logging.LogRecord) -> bool:
    return not isinstance(getattr(record, "request", None), _Request)


# Whoever fetched a failing page reports it, so it is not also logged, or mailed to the admins.
logging.getLogger("django.request").addFilter(_is_a_visitors)
