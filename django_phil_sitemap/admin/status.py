"""A site's status, its sections, and what a check against today's data found."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from ..building.check import SiteCheck, check_site
from ..building.options import one_error
from ..building.status import SectionStatus, SiteStatus, sitemap_status
from ..report import BuildError, SectionReport
from ..serving.files import SiteFiles
from ..sites.context import as_site
from ..sites.site import Site
from ..storage.comparison import ADDED, CHANGED, REMOVED
from .lists import Folded, page_of

_FEW_SECTIONS = 10


def status_context(request: HttpRequest, site: Site) -> dict[str, Any]:
    # The check reads every file and runs every provider, so it waits to be asked for.
    check = check_site(site.base_url) if "check" in request.GET else None
    (status,) = sitemap_status(base_url=site.base_url, thorough=check is not None)
    if not (status.built or status.error or check):  # Only its providers know a live site.
        (status,) = sitemap_status(base_url=site.base_url)
    context = {"skipped": status.skipped, "skipped_rows": Folded.of(status.skipped_rows)}
    found = {}
    if check:
        context.update(_check(check))
        found = {each.name: each for each in check.report.sections}
        if problem := check.report.error or check.refusal:
            status.problems.insert(0, problem)
    context.update(_sections(request, site, status, found))
    return {**context, "status": status, "problems": Folded.of([*dict.fromkeys(status.problems)])}


def _check(check: SiteCheck) -> dict[str, Any]:
    report = check.report
    return {
        "check": check,
        "changes": list(_changes(check)),
        "warnings": Folded.of(report.warnings),
        "skipped": sum(each.skipped for each in report.sections),
        "skipped_rows": Folded.of(report.skipped_rows),
        "dropped": sum(each.dropped for each in report.sections),
        "dropped_values": Folded.of(report.dropped_values),
    }


def _changes(check: SiteCheck) -> Iterator[dict[str, Any]]:
    for sign, label, count in [
        (ADDED, _("Pages to add"), check.added),
        (REMOVED, _("Pages to remove"), check.removed),
        (CHANGED, _("Pages to change"), check.changed),
    ]:
        examples = [address for its_sign, address in check.examples if its_sign == sign]
        yield {"label": label, "count": count, "examples": examples, "more": count - len(examples)}


def _sections(
    request: HttpRequest, site: Site, status: SiteStatus, found: dict[str, SectionReport]
) -> dict[str, Any]:
    wanted = request.GET.get("q", "").strip().lower()
    sections = [each for each in status.sections if wanted in each.name]
    for section in sections:
        if section.live and section.name in found:
            section.pages = found[section.name].pages
    files = {each.name: _file_names(site, each, status.problems) for each in sections}
    page = page_of(sections, request)
    return {
        "page": page,
        "sections": [(each, Folded.of(files[each.name]), found.get(each.name)) for each in page],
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
        problems.append(str(error))
        return []
