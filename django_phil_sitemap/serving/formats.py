"""The other formats. Each is derived from the XML on request, so a build never pays for them."""

from datetime import datetime, timedelta
from heapq import nlargest
from operator import itemgetter

from django.utils.feedgenerator import Atom1Feed, Rss201rev2Feed

from ..conf import conf
from ..memo import Memo
from ..protocol.reader import read_batches, read_locs
from ..protocol.rules import MAX_ENTRIES
from ..protocol.times import UTC, instant
from ..publishing.blobs import content_hash
from .documents import Document
from .files import SiteFiles

_UNDATED = datetime.min.replace(tzinfo=UTC)
_feeds: Memo[bytes] = Memo(seconds=3_600, size=128)

Page = tuple[datetime, str]


def as_text(xml: Document) -> Document:
    return Document(
        content_hash(f"txt {xml.tag}".encode()), lambda: read_locs(xml.plain()).encode()
    )


def feed(source: SiteFiles, section: str, kind: str) -> Document | None:
    """A section's most recently changed pages, as "rss" or "atom"."""
    lastmods = source.files(section, dated=True)
    if not source.is_built(section):
        content = _write_feed(source, section, kind, lastmods)
        return Document.of(content) if content else None
    if not (any(lastmods.values()) if kind == "atom" else lastmods):
        return None
    tags = [file.tag for name in lastmods if (file := source.file(name))]
    tag = content_hash(repr([source.site.base_url, section, kind, conf.feed_size, tags]).encode())
    return Document(
        tag, lambda: _feeds.fetch(tag, lambda: _write_feed(source, section, kind, lastmods))
    )


def _write_feed(
    source: SiteFiles, section: str, kind: str, lastmods: dict[str, str | None]
) -> bytes:
    pages = _most_recent(source, lastmods, min(conf.feed_size, MAX_ENTRIES))
    if kind == "atom":  # Every Atom entry needs a date, and we invent none.
        pages = [page for page in pages if page[0] > _UNDATED]
    if not pages:
        return b""
    site = source.site
    writer = (Atom1Feed if kind == "atom" else Rss201rev2Feed)(
        title=f"{site.domain}: {section}",
        link=site.directory,
        description=f"Recently changed pages of {site.domain}",
        feed_url=f"{site.directory}sitemap-{section}.{kind}",
        feed_guid=f"{site.directory}sitemap-{section}.{kind}",
        author_name=site.domain,
    )
    for moment, loc in pages:
        when = moment if moment > _UNDATED else None
        writer.add_item(loc, loc, loc, unique_id=loc, pubdate=when, updateddate=when)
    # Left to itself, a feed with no dates would carry the time of the request.
    newest = max(pages[0][0], datetime.fromtimestamp(0, UTC))
    writer.latest_post_date = lambda: newest  # type: ignore[method-assign]
    return writer.writeString("utf-8").encode()


def _most_recent(source: SiteFiles, lastmods: dict[str, str | None], size: int) -> list[Page]:
    """Reads the newest files first, and stops when the rest cannot have a newer page."""
    best: list[Page] = []
    for name in sorted(lastmods, key=lambda name: _moment(lastmods[name]), reverse=True):
        if len(best) == size and lastmods[name] and _moment(lastmods[name]) <= best[-1][0]:
            break
        file = source.file(name)
        for batch in read_batches(file.plain() if file else b""):
            # Text is compared first, being far cheaper: no offset moves a time by over a day.
            full = len(best) == size and best[-1][0] > _UNDATED + timedelta(days=2)
            floor = (best[-1][0] - timedelta(days=2)).date().isoformat() if full else ""
            known = {loc for _, loc in best}
            pages = zip(batch.lastmods, batch.locs, strict=True)
            found = [
                (_moment(t), loc) for t, loc in pages if (t or "") >= floor and loc not in known
            ]
            best = nlargest(size, best + found, key=itemgetter(0))
    return best


def _moment(text: str | None) -> datetime:
    return instant(text) if text else _UNDATED
