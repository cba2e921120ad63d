"""A site's files, from its build if it has one and else rendered now."""

from functools import partial

from ..conf import conf
from ..memo import Memo
from ..protocol.names import number_of_file, section_of_file
from ..publishing.blobs import content_hash, pack, read_packed
from ..publishing.errors import Damaged
from ..publishing.published import Published, recently_published
from ..publishing.store import Store, storage_options
from ..rendering.index import site_index
from ..rendering.live import Live
from ..sites.site import Site
from .documents import Document

_indexes: Memo[tuple[Published, list[str], Document]] = Memo(seconds=3_600, size=1_024)
# The built index never runs a live section, but can list the parts that requests have found.
_live_parts: Memo[list[str]] = Memo(seconds=86_400, size=1_024)


class SiteFiles:
    """One request's view of a site. Close it afterwards."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.published: Published | None = None
        self._live: Live | None = None
        if conf.serve_built and storage_options():
            self._store = Store(site)
            published = recently_published(self._store)
            if published.exists:
                self.published = published
            elif published.faults:
                # Rendering a built site live could cost more than its database can bear.
                raise Damaged(published.faults[0])

    def close(self) -> None:
        if self._live:
            self._live.close()

    def listing(self) -> dict[str, str | None]:
        """The names and lastmods in the index, for someone who will read the files too."""
        if self.published:
            return self.published.listing(self._live_files(self.published))
        return self._render().index(keep=True)

    def index(self) -> Document | None:
        published = self.published
        if not published:
            xml = site_index(self.site, self._render().index())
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

    def files(self, section: str, dated: bool = False) -> dict[str, str | None]:
        """A section's file names in number order, with their newest lastmods if `dated`."""
        if self.published and self.is_built(section):
            files = self.published.sections.get(section, [])
            ordered = sorted(files, key=lambda file: number_of_file(file.name) or 0)
            return {file.name: file.lastmod for file in ordered}
        lastmods = self._render().files(section, dated)
        if self.published:
            _live_parts.set((self.site, section), list(lastmods))
        return lastmods

    def file(self, name: str) -> Document | None:
        section = section_of_file(name)
        if self.published and self.is_built(section):
            if file := self.published.files.get(name):
                load = partial(read_packed, self._store, file.blob)
                return Document(file.blob.hash, load, is_packed=True)
            return None
        xml = self._render().read(name)
        self.files(section)
        return Document.of(xml) if xml else None

    def is_built(self, section: str) -> bool:
        return self.published is not None and section not in self.published.live

    def _render(self) -> Live:
        # In a built site only live sections get here, and their providers declare them.
        self._live = self._live or Live(self.site, declared_only=self.published is not None)
        return self._live

    def _live_files(self, published: Published) -> list[str]:
        return [
            name
            for section in sorted(published.live)
            for name in _live_parts.get((self.site, section)) or [section]
        ]
