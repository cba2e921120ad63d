"""sitemap_status(): what each site has published, and whether it is sound."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..conf import conf
from ..notify.outbox import IndexNowStatus, Outbox
from ..protocol.values import UTC
from ..rendering.live import Live
from ..rendering.renderer import Renderer
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site
from ..storage.published import Published, read_file, read_published
from ..storage.report import BuildError
from ..storage.store import Damaged, Store, storage_options
from . import chosen_sites, one_error

_REASONS_SHOWN = 200


@dataclass
class FileStatus:
    name: str
    url: str
    # Only a built file has these.
    pages: int | None = None
    size: int | None = None
    lastmod: str | None = None


@dataclass
class SectionStatus:
    name: str
    live: bool
    files: list[FileStatus]
    pages: int | None = None
    size: int | None = None
    # When a build last made all of it. A refresh does not count, so that it hides no stopped cron.
    built_at: datetime | None = None


@dataclass
class SiteStatus:
    base_url: str
    index_url: str = ""
    location: str = ""
    built: bool = False
    served: bool = False  # Whether the views serve a build, if there is one.
    built_at: datetime | None = None
    refreshed_at: datetime | None = None
    sections: list[SectionStatus] = field(default_factory=list)
    skipped: int = 0
    skipped_rows: list[str] = field(default_factory=list)
    indexnow: IndexNowStatus | None = None
    stale: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    error: str | None = None
    # A sentence for each thing that is wrong.
    problems: list[str] = field(default_factory=list)


def sitemap_status(
    *, base_url: str | None = None, max_age: timedelta | None = None, thorough: bool = True
) -> list[SiteStatus]:
    """The state of each site. Unless it is thorough, it reads no file and runs no provider."""
    with one_error():
        urls = chosen_sites(base_url)
    return [_site_status(url, max_age, thorough) for url in urls]


def _site_status(base_url: str, max_age: timedelta | None, thorough: bool) -> SiteStatus:
    status, is_new = SiteStatus(base_url), False
    try:
        with one_error():
            site = site_at(base_url)
            as_site(site, lambda: _fill_in(status, site, thorough))
            # A build leaves such a site live.
            is_new = thorough and site.is_one_of_several and not status.sections
    except BuildError as error:
        status.error = str(error)
    status.problems = [*filter(None, [status.error]), *status.damage]
    if status.missing:
        status.problems.append(f"With pages, but not in the build: {_some(status.missing)}.")
    if max_age is not None and not is_new:
        _check_age(status, max_age)
    return status


def _fill_in(status: SiteStatus, site: Site, thorough: bool) -> None:
    status.base_url, status.index_url = site.base_url, site.index_url
    status.served = conf.serve_built
    status.indexnow = IndexNowStatus() if conf.indexnow_key else None
    published = Published([])
    if storage_options():
        store = Store(site)
        status.location = store.describe()
        published = read_published(store)
        status.damage = list(published.faults)
        if published.exists:
            _describe_build(status, site, published)
        if status.indexnow:
            status.indexnow = Outbox(store).status()
        for file in published.files.values() if thorough else ():
            try:
                read_file(store, file)
            except Damaged as error:
                status.damage.append(str(error))
    if thorough and (published.exists or not published.faults):
        _ask_providers(status, site, published)


def _describe_build(status: SiteStatus, site: Site, published: Published) -> None:
    status.built, status.built_at = True, published.manifests[0].finished
    if published.patches:
        status.refreshed_at = max(each.finished for each in published.refreshes)
    files: dict[str, list[FileStatus]] = {}
    for name, file in published.files.items():
        entry = FileStatus(name, site.file_url(name), file.count, file.size, file.lastmod)
        files.setdefault(file.section, []).append(entry)
    for name, entries in files.items():
        parts = published.sections[name]
        totals = sum(file.count for file in parts), sum(file.size for file in parts)
        built_at = published.sources[name].finished
        status.sections.append(SectionStatus(name, False, entries, *totals, built_at))
    status.sections += [SectionStatus(name, True, []) for name in sorted(published.live)]
    skipped = [job for jobs in published.skipped.values() for job in jobs]
    status.skipped = sum(job.count for job in skipped)
    reasons = dict.fromkeys(reason for job in skipped for reason in job.reasons)
    status.skipped_rows = list(reasons)[:_REASONS_SHOWN]


def _ask_providers(status: SiteStatus, site: Site, published: Published) -> None:
    """Finds the files of live sections, and the sections that a build lacks."""
    renderer, live = Renderer(site, datetime.now(UTC)), Live(site)
    names = {section for name in renderer.names for section in renderer.sections(name) or ()}
    names.update(live.undeclared_sections(), published.live)
    known = {section.name: section for section in status.sections}
    for name in sorted(names - published.sections.keys()):
        files = [FileStatus(file, site.file_url(file)) for file in live.files(name)]
        if name in known:
            known[name].files = files
        elif files and published.exists:
            status.missing.append(name)
        elif files:
            status.sections.append(SectionStatus(name, True, files))


def _check_age(status: SiteStatus, max_age: timedelta) -> None:
    now = datetime.now(UTC)
    old = {s.name: s.built_at for s in status.sections if s.built_at and now - s.built_at > max_age}
    status.stale = list(old)
    if old:
        since = f"{min(old.values()):%F %T} UTC"
        status.problems.append(f"Built too long ago, as early as {since}: {_some(status.stale)}.")
    elif not status.built and not status.problems:
        status.problems.append("There is no published build, so none is recent enough.")


def _some(names: list[str]) -> str:
    return ", ".join(names[:20]) + f" and {len(names) - 20:,} more" * (len(names) > 20)
