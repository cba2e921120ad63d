"""What the admin page shows: a site's status, or one of its files."""

from contextlib import suppress
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.admin.utils import quote
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest
from django.urls import NoReverseMatch, reverse

from .. import BuildError, InvalidSitemap, sitemap_status
from ..audit.entries import fields_of
from ..audit.explain import explain_among
from ..audit.rows import Row
from ..building.options import one_error
from ..building.status import SectionStatus
from ..protocol.names import is_file
from ..protocol.parsing import read_batches
from ..serving.files import SiteFiles
from ..sites.context import as_site
from ..sites.resolver import UnknownSite, site_at
from ..sites.site import Site
from .access import visible_sites

Context = dict[str, Any]
_ROWS_PER_PAGE = 100
_FEW_SECTIONS = 10
_FILES_SHOWN = 10
_PROBLEMS_SHOWN = 20


class Shortened(NamedTuple):
    """A list whose end is folded away."""

    shown: list[Any]
    rest: list[Any]

    @classmethod
    def of(cls, items: list[Any], length: int) -> "Shortened":
        return cls(items[:length], items[length:])

    @property
    def total(self) -> int:
        return len(self.shown) + len(self.rest)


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
            return "status", {**context, **_status(request, site_at(chosen)), **explanation}
    except (BuildError, UnknownSite) as error:
        return "base", {"failure": str(error)}


def _status(request: HttpRequest, site: Site) -> Context:
    # The check reads every file and runs every provider, so it waits to be asked for.
    is_checked = "check" in request.GET
    (status,) = sitemap_status(base_url=site.base_url, thorough=is_checked)
    if not (status.built or status.error or is_checked):  # Only its providers know a live site.
        (status,) = sitemap_status(base_url=site.base_url)
    wanted = request.GET.get("q", "").strip().lower()
    sections = [each for each in status.sections if wanted in each.name]
    files = {each.name: _file_names(site, each, status.problems) for each in sections}
    page = Paginator(sections, _ROWS_PER_PAGE).get_page(request.GET.get("p"))
    return {
        "status": status,
        "is_checked": is_checked,
        "problems": Shortened.of(status.problems, _PROBLEMS_SHOWN),
        "skipped": status.skipped,
        "skipped_rows": status.skipped_rows,
        "page": page,
        "sections": [(each, Shortened.of(files[each.name], _FILES_SHOWN)) for each in page],
        "wanted": wanted,
        "has_filter": len(status.sections) > _FEW_SECTIONS or bool(wanted),
        "total_pages": sum(each.pages or 0 for each in sections),
        "has_uncounted": any(each.pages is None for each in sections),
        "total_files": sum(map(len, files.values())),
    }


def _file_names(site: Site, section: SectionStatus, problems: list[str]) -> list[str]:
    """Those of a live section cost no more than the index, so they do not wait for the check."""
    if section.files or not section.live:
        return [file.name for file in section.files]
    try:
        with one_error():
            return as_site(site, lambda: list(SiteFiles(site).files(section.name)))
    except BuildError as error:
        if str(error) not in problems:
            problems.append(str(error))
        return []


def _file(request: HttpRequest, site: Site) -> Context:
    name = request.GET["file"]
    document = as_site(site, lambda: SiteFiles(site).file(name)) if is_file(name) else None
    entries: list[tuple[str, str]] = []
    for batch in read_batches(document.plain() if document else b""):
        entries += zip(batch.locs, batch.entries, strict=True)
    page = Paginator(entries, _ROWS_PER_PAGE).get_page(request.GET.get("p"))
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
