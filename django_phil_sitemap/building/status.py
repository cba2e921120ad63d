"""sitemap_status(): what each site has published, and whether it is sound."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ..conf import conf, hide_password
from ..notify.outbox import IndexNowStatus, Outbox
from ..rendering.live import Live
from ..report import BuildError, some_of
from ..sites.context import as_site
from ..sites.resolver import site_at
from ..sites.site import Site
from ..storage.blobs import read_packed
from ..storage.ids import is_refresh, started
from ..storage.published import Published, read_published
from ..storage.stamps import EVERY_SECTION, read_stamps
from ..storage.store import Damaged, Store, storage_options
from ..storage.updating import Outset
from .options import chosen_sites, one_error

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
    status, is_new = SiteStatus(hide_password(base_url)), False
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
        status.problems.append(f"With pages, but not in the build: {some_of(status.missing)}.")
    if max_age is not None and not is_new:
        _check_age(status, max_age)
    return status


def _fill_in(status: SiteStatus, site: Site, thorough: bool) -> None:
    status.base_url, status.index_url = site.base_url, site.index_url
    status.served = conf.serve_built
    status.indexnow = IndexNowStatus() if conf.indexnow_key else None
    published = Published()
    if storage_options():
        store = Store(site)
        outset = Outset.of(store)
        published, status.damage, status.location = (
            outset.published,
            outset.faults,
            store.describe(),
        )
        if published.exists:
            _describe_build(status, store, published)
        if status.indexnow:
            status.indexnow = Outbox(store).status()
        if thorough:
            status.damage += _damaged_files(store, published)
    if thorough and (published.exists or not status.damage):
        _ask_providers(status, site, published)


def _describe_build(status: SiteStatus, store: Store, published: Published) -> None:
    stamps, plan = read_stamps(store), published.manifest.served
    status.built, status.built_at = (
        True,
        max(started(plan), stamps.get(EVERY_SECTION, started(plan))),
    )
    # A build that was killed at its very end left no stamp, but its units have its id.
    built_by: dict[str, str] = {}
    refreshed_by = ""
    for unit, stored in published.units.items():
        if is_refresh(stored.id):
            refreshed_by = max(refreshed_by, stored.id)
        else:
            built_by[unit.section] = max(built_by.get(unit.section, plan), stored.id)
    if refreshed_by and started(refreshed_by) > status.built_at:
        status.refreshed_at = started(refreshed_by)
    for name, files in published.sections.items():
        times = (
            status.built_at,
            stamps.get(name, status.built_at),
            started(built_by.get(name, plan)),
        )
        entries = [
            FileStatus(
                file.name, store.site.file_url(file.name), file.count, file.size, file.lastmod
            )
            for file in files
        ]
        totals = sum(file.count for file in files), sum(file.size for file in files)
        status.sections.append(SectionStatus(name, False, entries, *totals, max(times)))
    status.sections += [SectionStatus(name, True, []) for name in sorted(published.live)]
    units = [published.units[unit] for unit in sorted(published.units)]
    status.skipped = sum(stored.skipped for stored in units)
    reasons = dict.fromkeys(reason for stored in units for reason in stored.reasons)
    status.skipped_rows = list(reasons)[:_REASONS_SHOWN]
    if len(reasons) > _REASONS_SHOWN:
        status.skipped_rows.append(f"There are {len(reasons) - _REASONS_SHOWN:,} more reasons.")


def _damaged_files(store: Store, published: Published) -> list[str]:
    damaged = []
    for file in published.files.values():
        try:
            for stored in file.stored:
                read_packed(store, stored.blob)
        except Damaged:
            damaged.append(file)
    # A refresh may have replaced a file meanwhile, and deleted the old one.
    now = read_published(store, published).files if damaged else {}
    return [
        f"{store.site.file_url(file.name)} is damaged. Run build_sitemaps to repair it."
        for file in damaged
        if now.get(file.name) == file
    ]


def _ask_providers(status: SiteStatus, site: Site, published: Published) -> None:
    """Finds the files of live sections, and the sections that a build lacks."""
    live = Live(site)
    known = {section.name: section for section in status.sections}
    for name in sorted((live.sections() | published.live) - published.sections.keys()):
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
        status.problems.append(f"Built too long ago, as early as {since}: {some_of(status.stale)}.")
    elif not status.built and not status.problems:
        status.problems.append("There is no published build, so none is recent enough.")
