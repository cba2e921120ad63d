"""A site's files, from its build if it has one and else rendered now."""

import logging
from functools import partial

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.http import HttpRequest

from ..conf import conf, under_test
from ..memo import Memo
from ..protocol.names import file_name, is_file, is_section, number_of_file, section_of_file
from ..providers.models import as_section
from ..providers.registry import ContribEntry, providers
from ..rendering.live import Listing, Live
from ..rendering.renderer import site_index
from ..sites.resolver import UnknownSite, current_site, site_for
from ..sites.site import Site
from ..storage.blobs import content_hash, pack
from ..storage.published import Published, read_file, recently_published
from ..storage.store import Damaged, StorageFault, Store, storage_options
from .responses import Document

logger = logging.getLogger("django_phil_sitemap")
_indexes: Memo[tuple[Published, list[str], Document]] = Memo(seconds=3_600, size=1_024)
_live_names: Memo[list[str]] = Memo(seconds=2, size=1_024)


class SiteFiles:
    """One request's view of a site."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.published: Published | None = None
        if conf.serve_built and storage_options():
            self._store = Store(site)
            published = recently_published(self._store)
            if published.exists:
                self.published = published
            elif published.faults:
                # Rendering a built site live could cost more than its database can bear.
                raise Damaged(published.faults[0])
        self.live = Live(site, only_live=self.published is not None)

    def listing(self) -> Listing:
        """The names and lastmods in the index."""
        if self.published:
            return self.published.listing(self._live_files(self.published))
        return self.live.index()

    def index(self) -> Document | None:
        published = self.published
        if not published:
            xml = site_index(self.site, self.live.index())
            return Document.of(xml) if xml else None
        live = self._live_files(published)
        known = _indexes.get(self.site)
        if known and known[0] is published and known[1] == live:
            return known[2]
        xml = site_index(self.site, published.listing(live))
        if not xml:
            return None
        packed = pack(xml)
        document = Document(content_hash(xml), lambda: packed, is_packed=True)
        _indexes.set(self.site, (published, live, document))
        return document

    def files(self, section: str) -> Listing:
        """A section's file names in the index's order. Built ones have their lastmods."""
        if self.published and self.is_built(section):
            files = self.published.sections.get(section, [])
            ordered = sorted(files, key=lambda file: number_of_file(file.name) or 0)
            return {file.name: file.lastmod for file in ordered}
        return self.live.files(section)

    def file(self, name: str) -> Document | None:
        if self.published and self.is_built(section_of_file(name)):
            if file := self.published.files.get(name):
                load = partial(read_file, self._store, file)
                return Document(file.blob.hash, load, is_packed=True)
            return None
        xml = self.live.read(name)
        return Document.of(xml) if xml else None

    def is_built(self, section: str) -> bool:
        return self.published is not None and section not in self.published.live

    def successor(self, name: str) -> str | None:
        """news leads to its lowest part once it is split, and news_0 back when it is whole."""
        section = section_of_file(name)
        if not is_file(name):
            return self.contrib_page(name, "1")
        if name in (section, file_name(section, 0)):
            first = next(iter(self.files(section)), None)
            if first != name and section in (name, first):
                return first
        return None if name == section else self.contrib_page(name, "1")

    def contrib_page(self, key: str, page: str) -> str | None:
        """The file for an address of django.contrib.sitemaps, sitemap-<key>.xml?p=<page>."""
        if not is_section(key):
            entries = (x for x in providers(self.site).values() if isinstance(x, ContribEntry))
            if key not in (str(entry.key) for entry in entries):
                return None
        if not (page.isascii() and page.isdigit() and len(page) < 10 and int(page)):
            return None
        return next(iter(list(self.files(as_section(key)))[int(page) - 1 :]), None)

    def _live_files(self, published: Published) -> list[str]:
        def names_of(section: str) -> list[str]:
            try:
                return list(self.live.files(section))
            except Exception:
                # The rest of the index must still be served. Crawlers will try this name again.
                logger.exception("The live section %s could not be asked for its files.", section)
                return [section]

        def names() -> list[str]:
            return [name for section in sorted(published.live) for name in names_of(section)]

        if not published.live or settings.DEBUG or under_test():
            return names()
        return _live_names.fetch((self.site, frozenset(published.live)), names)


def site_of(request: HttpRequest) -> Site:
    return site_for(request, lambda site: SiteFiles(site).published is not None)


def sitemap_line(request: HttpRequest | None) -> str:
    """The line of robots.txt that names the index."""
    try:
        site = current_site() if request is None else site_of(request)
        return f"Sitemap: {site.index_url}"
    except (UnknownSite, ImproperlyConfigured, DatabaseError, StorageFault) as error:
        # A 5xx on robots.txt forbids all crawling, which is far worse than a missing line.
        logger.warning("robots.txt has no Sitemap line. %s", error)
        return ""
