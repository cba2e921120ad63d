"""A site's files, from its build if it has one and else rendered now."""

import logging
import re
import time
from functools import partial

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.http import HttpRequest

from ..conf import conf
from ..protocol.names import (
    PartNumber,
    file_name,
    is_file,
    is_section,
    number_of_file,
    section_of_file,
)
from ..protocol.parsing import merge_files
from ..providers.models import as_section
from ..providers.registry import ContribEntry, providers
from ..rendering.index import Listing, site_index
from ..rendering.live import Live
from ..rendering.shares import OUTGROWN
from ..sites.resolver import UnknownSite, current_site, site_for
from ..sites.site import Site
from ..storage import blobs
from ..storage.published import Published
from ..storage.recent import FRESH_FOR, recent
from ..storage.store import Damaged, StorageFault, Store, storage_options
from .responses import Document

logger = logging.getLogger("django_phil_sitemap")
_PAGE_NUMBER = re.compile("0{0,8}[1-9][0-9]{0,8}").fullmatch


class SiteFiles:
    """One request's view of a site."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.published: Published | None = None
        self.live = Live(site)
        if conf.serve_built and storage_options():
            self._store = Store(site)
            self._read(since=time.monotonic() - FRESH_FOR)

    def catch_up(self) -> bool:
        """Lists a built site's storage again, and says whether anything new is published."""
        earlier = self.published
        if earlier:
            self._read(since=time.monotonic())
        return (earlier and earlier.manifest) != (self.published and self.published.manifest)

    def listing(self) -> Listing:
        if self.published:
            return self.published.listing(self._live_files(self.published))
        return self.live.index()

    def index(self) -> Document | None:
        if not self.published:
            return self._rendered(site_index(self.site, self.live.index()))
        live, kept = self._live_files(self.published), recent(self.site)
        made_from, document = kept.index
        if made_from == (self.published, live) and isinstance(document, Document):
            return document
        if not (xml := site_index(self.site, self.published.listing(live))):
            return None
        packed = blobs.pack(xml)
        document = Document(blobs.content_hash(xml), lambda: packed, is_packed=True)
        kept.index = (self.published, live), document
        return document

    def files(self, section: str) -> Listing:
        """A section's file names in the index's order. Built ones have their lastmods."""
        if self.published and self.is_built(section):
            return {file.name: file.lastmod for file in self.published.sections.get(section, ())}
        return self.live.files(section)

    def file(self, name: str) -> Document | None:
        published, section = self.published, section_of_file(name)
        if not published or not self.is_built(section):
            return self._rendered(self.live.read(name))
        if file := published.files.get(name):
            return Document(file.tag, partial(file.packed, self._store), is_packed=True)
        if not published.was_just_renamed(section):
            return None
        if name == section:
            return self._outgrown(published, section)
        return self._former_part(published, name)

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
        if not _PAGE_NUMBER(page):
            return None
        return next(iter(list(self.files(as_section(key)))[int(page) - 1 :]), None)

    def _read(self, since: float) -> None:
        published = recent(self.site).published(self._store, since)
        self.published = published if published.exists else None
        self.live = Live(self.site, published.live_sources if published.exists else None)
        is_lost = published.faults and not published.manifest.newest_id
        # Rendering a built site live could cost more than its database can bear. But a first
        # build that is still writing its first manifest has no files yet.
        if is_lost and self._store.list(blobs.FOLDER):
            raise Damaged(next(iter(published.faults.values())))

    def _rendered(self, xml: bytes | None) -> Document | None:
        return Document.of(xml, self.live.keeper.age) if xml else None

    def _outgrown(self, published: Published, section: str) -> Document | None:
        """A section as one file, for a crawler whose index is from before it was split."""
        shares, files = published.shares.get(section, []), published.sections.get(section, [])
        if not any(share.has_keys for share in shares):
            return None
        per_file = min(share.limits.entries for share in shares)
        keys_grow = any(
            x.keys_grow for unit, x in published.units.items() if unit.section == section
        )
        lowest_has_all = keys_grow and len(shares) == 1 and files[0].count >= per_file
        if (
            lowest_has_all
            or len(files) == 1
            or sum(file.count for file in files) > OUTGROWN * per_file
        ):
            return None
        stored = [each.blob for file in files for each in file.stored]
        return Document.of(merge_files([blobs.read_xml(self._store, blob) for blob in stored]))

    def _former_part(self, published: Published, name: str) -> Document | None:
        """A name says which keys it holds, so it can be rendered after it has left the index."""
        section, part = section_of_file(name), PartNumber.of(number_of_file(name) or 0)
        shares = published.shares.get(section, ())
        if not part or not any(each.has_keys and each.lane == part.lane for each in shares):
            return None
        if part.number == 0 and section in published.files:
            return None  # The whole section has all that it held.
        manifest = published.manifest
        sources = {unit.source for unit in published.units if unit.section == section}
        layouts = {each: manifest.layout(manifest.served, section, each) for each in sources}
        self.live = Live(self.site)
        return self._rendered(self.live.read(name, layouts))

    def _live_files(self, published: Published) -> list[str]:
        names: list[str] = []
        for section in sorted(published.live):
            try:
                names += self.live.files(section)
            except Exception:
                # The rest of the index must still be served. Crawlers will try this name again.
                logger.exception("The live section %s could not be asked for its files.", section)
                names.append(section)
        return names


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
