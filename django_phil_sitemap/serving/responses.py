"""The one way from a document to a response."""

import gzip
import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response

from ..conf import conf, login_is_required
from ..storage.blobs import content_hash, pack

CONTENT_TYPES = {
    "xml": "application/xml; charset=utf-8",
    "txt": "text/plain; charset=utf-8",
    "rss": "application/rss+xml; charset=utf-8",
    "atom": "application/atom+xml; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "gz": "application/gzip",
}
_CODING = re.compile(r"\s*([\w*-]+)\s*(?:;\s*q\s*=\s*([0-9.]+))?")


@dataclass(frozen=True)
class Document:
    """Something to serve. Its tag is known before its bytes are read, so a 304 reads nothing."""

    tag: str
    load: Callable[[], bytes]
    is_packed: bool = False
    # The seconds since it was rendered, if it was kept from an earlier request.
    age: float | None = None

    @classmethod
    def of(cls, content: bytes, age: float | None = None) -> Document:
        return cls(content_hash(content), lambda: content, age=age)

    def plain(self) -> bytes:
        return gzip.decompress(self.load()) if self.is_packed else self.load()

    def packed(self) -> bytes:
        return self.load() if self.is_packed else pack(self.load())


def respond(request: HttpRequest, document: Document, extension: str) -> HttpResponse:
    is_archive = extension == "gz"
    encoded = not is_archive and _accepts_gzip(request)
    if not encoded:
        # GZipMiddleware would pack an archive twice, and reads "gzip;q=0" as a yes.
        request.META.pop("HTTP_ACCEPT_ENCODING", None)
    private = "private, " if not conf.public and login_is_required() else ""
    headers = {
        "ETag": f'W/"{document.tag[:32]}{"-gz" if is_archive else ""}"',
        "Cache-Control": f"{private}max-age={0 if settings.DEBUG else conf.max_age}",
        "X-Robots-Tag": "noindex",
    }
    if not is_archive:
        headers["Vary"] = "Accept-Encoding"
    if document.age is not None:
        headers["Age"] = str(int(document.age))  # Or a cache would keep it for a second max-age.
    response = get_conditional_response(request, etag=headers["ETag"])
    if response is None:
        body = document.packed() if is_archive or encoded else document.plain()
        response = HttpResponse(body, CONTENT_TYPES[extension])
        response["Content-Length"] = len(body)
        response["X-Content-Type-Options"] = "nosniff"
        if encoded:
            response["Content-Encoding"] = "gzip"
    if response.status_code == HTTPStatus.PRECONDITION_FAILED:
        # CloudFront would keep it, and give it to others.
        headers = {"Cache-Control": "no-store"}
    for name, value in headers.items():
        response[name] = value
    return response


def unavailable() -> HttpResponse:
    """Crawlers come back after a 503. After a 404 they forget the pages."""
    headers = {"Retry-After": "60", "Cache-Control": "no-store"}
    text = "The sitemap is unavailable for now.\n"
    return HttpResponse(text, CONTENT_TYPES["txt"], status=503, headers=headers)


def _accepts_gzip(request: HttpRequest) -> bool:
    # RFC 9110, section 12.5.3.
    offers = map(_CODING.match, request.META.get("HTTP_ACCEPT_ENCODING", "").lower().split(","))
    weights = {offer[1]: offer[2] or "1" for offer in offers if offer}
    return bool(weights.get("gzip", weights.get("*", "0")).strip("0."))
