"""Compares each provider's pages with those that the same code gives in plain Django."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from ..conf import excluded_paths
from ..protocol.values import instant, w3c
from ..protocol.writer import Entries
from ..providers.log import EVERY_BAD_ROW
from ..rendering.renderer import Renderer
from ..rendering.spool import scratch_database
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import Job, Source
from .findings import Audit
from .plain import has_plain_reading, plain_pages
from .reading import READ_ERRORS

# Each row has one of the two dates, and "" stands for a page that has no date.
_SCHEMA = "CREATE TABLE page (loc, listed, plain)"
_BY_ADDRESS = "SELECT loc, max(listed), max(plain) FROM page GROUP BY loc"


def compare_site(audit: Audit, site: Site) -> None:
    for name in as_site(site, lambda: Renderer(site).names):
        try:
            as_site(site, partial(_compare, audit, site, name))
        except READ_ERRORS as error:
            audit.add("unreadable", f"{site.index_url}: {error}")


def _compare(audit: Audit, site: Site, name: str) -> None:
    started = datetime.now(UTC).replace(microsecond=0)
    # Each way has a renderer of its own, so that they share no object of the user's.
    renderer = Renderer(site)
    source = renderer.source(name)
    with closing(scratch_database(_SCHEMA)) as database:
        with renderer.running(name), source.maker.quietly():
            if not has_plain_reading(source):
                return
            database.executemany("INSERT INTO page VALUES (?, NULL, ?)", _plain_rows(source))

        def keep(section: str, entries: Entries) -> None:
            rows = zip(entries.locs, entries.lastmods, strict=True)
            database.executemany("INSERT INTO page VALUES (?, ifnull(?, ''), NULL)", rows)

        Renderer(site).read(Job(name, None), keep, EVERY_BAD_ROW)
        for loc, listed, plain in database.execute(_BY_ADDRESS):
            audit.compared += 1
            if listed is None:
                audit.add("compare-lost", f"{loc} ({name})")
            elif plain is None:
                audit.add("compare-added", f"{loc} ({name})")
            elif not _agree(listed, plain, started):
                dates = f"{listed or 'no date'} instead of {plain or 'no date'}"
                audit.add("compare-date", f"{loc} ({name}: {dates})")


def _plain_rows(source: Source) -> Iterator[tuple[str, str]]:
    exclusions = excluded_paths()
    for url in plain_pages(source):
        if not exclusions.pattern_for(url.loc):
            yield url.loc, w3c(url.lastmod, source.maker.zone) if url.lastmod else ""


def _agree(listed: str, plain: str, started: datetime) -> bool:
    if listed == plain or not (listed and plain):
        return listed == plain
    first, last = sorted([instant(listed), instant(plain)])
    # A hook that returns the present time gives another date each time that it runs.
    return first == last or started <= first <= last <= datetime.now(UTC)
