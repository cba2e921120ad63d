"""The views. Each finds a document and hands it to the one response path."""

import logging
from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.functional import lazy
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from .conf import conf
from .protocol import writer
from .protocol.names import is_file, is_section, section_of_file
from .rendering.renderer import ProviderError
from .serving import formats
from .serving.files import SiteFiles, site_of, sitemap_line
from .serving.responses import CONTENT_TYPES, Document, respond, unavailable
from .sites.resolver import UnknownSite
from .storage.store import Damaged, StorageFault

logger = logging.getLogger("django_phil_sitemap")
View = Callable[..., HttpResponse]
_DATABASE_DOWN = (OperationalError, InterfaceError)


def _read_only(view: View) -> View:
    guarded: Any = csrf_exempt(require_safe(view))
    for alias in settings.DATABASES:
        guarded = transaction.non_atomic_requests(using=alias)(guarded)
    guarded.login_required = lazy(lambda: not conf.public, bool)()
    return guarded  # type: ignore[no-any-return]


def _with_files(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: str) -> HttpResponse:
        try:
            files = SiteFiles(site_of(request))
            return _from_the_newest(files, partial(view, request, files, **kwargs))
        except UnknownSite as error:
            logger.warning("No sitemap for this request. %s", error)
            raise Http404(str(error)) from None
        except (StorageFault, *_DATABASE_DOWN) as error:
            logger.error("The sitemap is unavailable. %s", error, exc_info=True)
        except ProviderError as error:
            if settings.DEBUG or not isinstance(error.__cause__, _DATABASE_DOWN):
                raise
            logger.error("The sitemap is unavailable. %s", error, exc_info=True)
        return unavailable()

    return wrapper


def _from_the_newest(files: SiteFiles, answer: Callable[[], HttpResponse]) -> HttpResponse:
    """Another process may have just replaced a file, and deleted the one that was known."""
    while True:
        try:
            return answer()
        except Damaged:
            if not files.catch_up():
                raise


@_read_only
@_with_files
def index(request: HttpRequest, files: SiteFiles, extension: str = "xml") -> HttpResponse:
    if "p" in request.GET:
        return _redirect(request, f"sitemap.{extension}")
    document = files.index()
    if document is None:
        raise Http404("The site has no pages. Is a provider registered, and has it any rows?")
    return respond(request, document, extension.rpartition(".")[2])


@_read_only
@_with_files
def file(request: HttpRequest, files: SiteFiles, file: str, extension: str = "xml") -> HttpResponse:
    if (
        files.published
        and files.is_built(section_of_file(file))
        and file not in files.published.files
    ):
        files.catch_up()  # Or it could be led to another name by an index that is out of date.
    if "p" in request.GET and (not is_file(file) or is_section(file)):
        target = files.contrib_page(file, request.GET["p"])
    elif document := is_file(file) and files.file(file):
        document = formats.as_text(document) if extension.startswith("txt") else document
        return respond(request, document, extension.rpartition(".")[2])
    else:
        target = files.successor(file)
    if target is None:
        raise Http404("There is no such sitemap file.")
    return _redirect(request, f"sitemap-{target}.{extension}")


@_read_only
@_with_files
def feed(request: HttpRequest, files: SiteFiles, section: str, extension: str) -> HttpResponse:
    document = is_section(section) and formats.feed(files, section, extension)
    if not document:
        raise Http404("There is no such feed.")
    return respond(request, document, extension)


@_read_only
def stylesheet(request: HttpRequest) -> HttpResponse:
    return respond(request, Document.of(writer.stylesheet()), "css")


@_read_only
def indexnow_key(request: HttpRequest, key: str) -> HttpResponse:
    return respond(request, Document.of(key.encode()), "txt")


@_read_only
def robots_txt(request: HttpRequest) -> HttpResponse:
    """Allows everything and names the index. Add it to your own URLconf to use it."""
    text = f"User-agent: *\nDisallow:\n\n{sitemap_line(request)}\n"
    return HttpResponse(text, CONTENT_TYPES["txt"])


def _redirect(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponseRedirect(f"{quote(request.path.rpartition('/')[0])}/{name}")
