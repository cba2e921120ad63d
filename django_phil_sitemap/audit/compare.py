"""Compares each provider's pages with those that the same code gives in plain Django."""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import Any

from django.utils import timezone

from ..protocol.errors import InvalidSitemap
from ..protocol.values import UTC, check_plausible, check_time, instant, w3c
from ..protocol.writer import Entries
from ..providers.base import overrides
from ..providers.models import ModelProvider
from ..rendering.renderer import Renderer
from ..rendering.spool import scratch_database
from ..sites.context import as_site
from ..sites.site import Site
from ..sources.base import Job
from .findings import Audit
from .plain import PlainPage, contrib_pages, provider_pages
from .reading import READ_ERRORS, read

# Each row has one of the two dates, and "" stands for a page that has no date.
_SCHEMA = "CREATE TABLE page (loc, listed, plain)"
_BY_ADDRESS = "SELECT loc, max(listed), max(plain) FROM page GROUP BY loc"


def compare_site(audit: Audit, site: Site) -> None:
    for name in as_site(site, lambda: Renderer(site, datetime.now(UTC)).names):
        try:
            as_site(site, partial(_compare, audit, site, name))
        except READ_ERRORS as error:
            audit.add("unreadable", f"{site.index_url}: {error}")


def _compare(audit: Audit, site: Site, name: str) -> None:
    started = datetime.now(UTC).replace(microsecond=0)
    # Each way has a renderer of its own, so that they share no object of the user's.
    renderer = Renderer(site, started)
    source = renderer.reader(name)
    with closing(scratch_database(_SCHEMA)) as database:
        with renderer.running(name), source.pages.quietly():
            if (pages := _plain_pages(source, site)) is None:
                return
            rows = ((loc, _as_text(lastmod)) for loc, lastmod in pages if site.owns(loc))
            database.executemany("INSERT INTO page VALUES (?, NULL, ?)", rows)

        def keep(section: str, entries: Entries) -> None:
            rows = zip(entries.locs, entries.lastmods, strict=True)
            database.executemany("INSERT INTO page VALUES (?, ifnull(?, ''), NULL)", rows)

        read(Renderer(site, started), Job(name, None), keep)
        for loc, listed, plain in database.execute(_BY_ADDRESS):
            audit.compared += 1
            if listed is None:
                audit.add("compare-lost", f"{loc} ({name})")
            elif plain is None:
                audit.add("compare-added", f"{loc} ({name})")
            elif not _agree(listed, plain, started):
                dates = f"{listed or 'no date'} instead of {plain or 'no date'}"
                audit.add("compare-date", f"{loc} ({name}: {dates})")


def _plain_pages(source: Any, site: Site) -> Iterator[PlainPage] | None:
    """None for a provider that writes its own provide(), since there is only one way to run it."""
    if hasattr(source, "sitemap"):
        return contrib_pages(source.sitemap, site)
    provider = source.provider
    if isinstance(provider, ModelProvider) and not overrides(provider, ModelProvider, "provide"):
        return provider_pages(provider)
    return None


def _as_text(lastmod: Any) -> str:
    with suppress(InvalidSitemap):
        moment = check_plausible(check_time(lastmod, "lastmod"), "lastmod")
        return w3c(moment, timezone.get_default_timezone())
    return ""


def _agree(listed: str, plain: str, started: datetime) -> bool:
    if listed == plain or not (listed and plain):
        return listed == plain
    first, last = sorted([instant(listed), instant(plain)])
    # A hook that returns the present time gives another date each time that it runs.
    return first == last or started <= first <= last <= datetime.now(UTC)
