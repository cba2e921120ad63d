"""What the admin page shows: a site's status, or one of its files."""

from contextlib import suppress
from typing import Any

from django.apps import apps
from django.contrib.admin.utils import quote
from django.http import Http404, HttpRequest
from django.urls import NoReverseMatch, reverse

from ..audit.entries import fields_of
from ..audit.explain import explain_among
from ..audit.reading import xml_of
from ..audit.rows import Row
from ..building.options import one_error
from ..protocol.errors import InvalidSitemap
from ..protocol.names import is_file
from ..protocol.parsing import read_batches
from ..report import BuildError
from ..serving.files import SiteFiles
from ..sites.context import as_site
from ..sites.resolver import UnknownSite, site_at
from ..sites.site import Site
from .access import visible_sites
from .lists import page_of
from .status import status_context

Context = dict[str, Any]


def screen_for(request: HttpRequest) -> tuple[str, Context]:
    """The name of a template, and its context."""
    try:
        with one_error():
            urls = visible_sites(request)
            if (chosen := request.GET.get("site", urls[0])) not in urls:
                raise Http404("There is no such site.")
            context = {"base_urls": urls, "chosen": chosen}
            if "file" in request.GET:
                return "file", {**context, **_file(request, site_at(chosen))}
            explanation = _explanation(request, chosen, urls)
            return "status", {**context, **status_context(request, site_at(chosen)), **explanation}
    except (BuildError, UnknownSite) as error:
        return "base", {"failure": str(error)}


def _file(request: HttpRequest, site: Site) -> Context:
    name = request.GET["file"]
    xml = as_site(site, lambda: xml_of(SiteFiles(site), name)) if is_file(name) else b""
    entries: list[tuple[str, str]] = []
    for batch in read_batches(xml):
        entries += zip(batch.locs, batch.entries, strict=True)
    page = page_of(entries, request)
    return {
        "file_url": site.file_url(name),
        "page": page,
        "entries": [(address, fields_of(entry)) for address, entry in page],
    }


def _explanation(request: HttpRequest, chosen: str, urls: list[str]) -> Context:
    address = request.GET.get("address", "")
    if not address.strip():
        return {}
    try:
        result = explain_among(address, [chosen, *urls])
    except InvalidSitemap as error:
        return {"address": address, "address_error": str(error)}
    today, shown = result.today, [each.entry for each in result.published]
    # The same key means another row in another tenant's schema.
    has_own_rows = not hasattr(request, "tenant") or len(urls) == 1
    return {
        "address": address,
        "explanation": result,
        "rows": [(row, _link(request, row) if has_own_rows else "") for row in result.rows],
        "published": [(each, fields_of(each.entry)) for each in result.published],
        "today": [(each, [] if each.entry in shown else fields_of(each.entry)) for each in today],
    }


def _link(request: HttpRequest, row: Row) -> str:
    """The address of the row's form, or "" if this admin has none."""
    options = apps.get_model(row.model)._meta
    name = f"admin:{options.app_label}_{options.model_name}_change"
    with suppress(NoReverseMatch):
        return reverse(name, args=[quote(row.key)], current_app=request.current_app)
    return ""
