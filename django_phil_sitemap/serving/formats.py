"""The other formats. Each is derived from the XML on request, so a build never pays for them."""

from datetime import UTC, datetime

from django.utils.feedgenerator import Atom1Feed, Rss201rev2Feed

from ..conf import conf
from ..protocol.limits import MAX_ENTRIES
from ..protocol.parsing import Newest, read_batches, read_locs
from ..rendering.index import Listing
from ..rendering.keeping import keep
from ..sites.site import Site
from ..storage.blobs import content_hash
from .files import SiteFiles
from .responses import Document

Page = tuple[datetime, str]


def as_text(xml: Document) -> Document:
    tag = content_hash(f"txt {xml.tag}".encode())
    return Document(tag, lambda: read_locs(xml.plain()).encode(), age=xml.age)


def feed(files: SiteFiles, section: str, kind: str) -> Document | None:
    """A section's most recently changed pages, as "rss" or "atom"."""
    size = min(conf.feed_size, MAX_ENTRIES)
    if not files.is_built(section):
        content = _write_feed(files.site, section, kind, list(files.live.recent(section, size)))
        return Document.of(content, files.live.keeper.age) if content else None
    lastmods = files.files(section)
    if not (any(lastmods.values()) if kind == "atom" else lastmods):
        return None
    tags = [file.tag for name in lastmods if (file := files.file(name))]
    tag = content_hash(repr([files.site.base_url, section, kind, size, tags]).encode())

    def write() -> bytes:
        pages = keep(tag, lambda: _most_recent(files, lastmods, size))
        return _write_feed(files.site, section, kind, list(pages))

    return Document(tag, write)


def _write_feed(site: Site, section: str, kind: str, pages: list[Page]) -> bytes:
    if kind == "atom":  # Every Atom entry needs a date, and we invent none.
        pages = [page for page in pages if page[0] > Newest.UNDATED]
    if not pages:
        return b""
    writer = (Atom1Feed if kind == "atom" else Rss201rev2Feed)(
        title=f"{site.domain}: {section}",
        link=site.directory,
        description=f"Recently changed pages of {site.domain}",
        feed_url=f"{site.directory}sitemap-{section}.{kind}",
        feed_guid=f"{site.directory}sitemap-{section}.{kind}",
        author_name=site.domain,
    )
    for moment, loc in pages:
        when = moment if moment > Newest.UNDATED else None
        writer.add_item(loc, loc, loc, unique_id=loc, pubdate=when, updateddate=when)
    # Left to itself, a feed with no dates would carry the time of the request.
    newest = max(pages[0][0], datetime.fromtimestamp(0, UTC))
    writer.latest_post_date = lambda: newest  # type: ignore[method-assign]
    return writer.writeString("utf-8").encode()


def _most_recent(files: SiteFiles, lastmods: Listing, size: int) -> list[Page]:
    """Reads the newest files first, and stops when the rest cannot have a newer page."""
    best = Newest(size)
    for name in sorted(lastmods, key=lambda name: Newest.moment(lastmods[name]), reverse=True):
        if best.floor and Newest.moment(lastmods[name]) <= best.floor:
            break
        if file := files.file(name):
            for entries in read_batches(file.plain()):
                best.add(entries)
    return best.pages
