"""Reads back what the writer wrote. It relies on that layout, and is no XML parser."""

import io
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from itertools import islice
from operator import itemgetter

from .limits import Limits
from .splitter import split
from .values import instant
from .writer import NEWS_TAG, Entries

_LINES_AT_ONCE = 2_000
_START = re.compile(r"<url><loc>([^<]*)</loc>(?:<lastmod>([^<]*))?")
_LOC = re.compile(r"<loc>([^<]*)")
_CDATA = re.compile(rb"<!\[CDATA\[(.*?)]]>")
_ALTERNATE = re.compile(r'<xhtml:link rel="alternate" hreflang="([^"]*)" href="([^"]*)"/>')


class Newest:
    """The most recently changed of the pages that it is shown. Undated ones come last."""

    UNDATED = datetime.min.replace(tzinfo=UTC)

    def __init__(self, size: int) -> None:
        self._size = size
        self.pages: list[tuple[datetime, str]] = []

    @property
    def floor(self) -> datetime | None:
        """What a page must be newer than, once there is no room."""
        return self.pages[-1][0] if len(self.pages) == self._size else None

    def add(self, entries: Entries) -> None:
        # Text is compared first, being far cheaper: no offset moves a time by over a day.
        is_dated = self.floor and self.floor.year > 1
        floor = (self.pages[-1][0] - timedelta(days=2)).date().isoformat() if is_dated else ""
        pages = zip(entries.lastmods, entries.locs, strict=True)
        self.merge((self.moment(text), loc) for text, loc in pages if (text or "") >= floor)

    def merge(self, pages: Iterable[tuple[datetime, str]]) -> None:
        first = {loc: moment for moment, loc in self.pages}
        for moment, loc in pages:
            first.setdefault(loc, moment)
        self.pages = nlargest(
            self._size, zip(first.values(), first, strict=True), key=itemgetter(0)
        )

    @classmethod
    def moment(cls, text: str | None) -> datetime:
        return instant(text) if text else cls.UNDATED


def read_batches(xml: bytes) -> Iterator[Entries]:
    lines = io.TextIOWrapper(io.BytesIO(_without_cdata(xml)), "utf-8", newline="\n")
    while chunk := list(islice(lines, _LINES_AT_ONCE)):
        entries = [line for line in chunk if line.startswith("<url>")]
        starts = _START.findall("".join(entries))
        locs = [_unescape(loc) if "&" in loc else loc for loc, _ in starts]
        yield Entries(locs, entries, [lastmod or None for _, lastmod in starts])


def merge_files(xmls: Sequence[bytes]) -> bytes:
    """One file with the pages of these, as far as the protocol's limits allow."""
    if len(xmls) == 1:
        return xmls[0]
    batches = (batch for xml in xmls for batch in read_batches(xml))
    head = xmls[0].partition(b"<url>")[0]
    return split(batches, io.BytesIO, head, Limits())[0].body.getvalue()


def read_locs(xml: bytes) -> str:
    """The address of each entry of a file or an index, one a line."""
    return _unescape("\n".join(_LOC.findall(_without_cdata(xml).decode()))) + "\n"


def read_alternates(entry: str) -> list[tuple[str, str]]:
    return [(hreflang, _unescape(href)) for hreflang, href in _ALTERNATE.findall(entry)]


def without_alternates(entry: str, hrefs: Container[str]) -> str:
    return _ALTERNATE.sub(lambda link: "" if _unescape(link[2]) in hrefs else link[0], entry)


def without_news(entry: str) -> str:
    return entry.partition(NEWS_TAG)[0].removesuffix("</url>\n")


def _without_cdata(xml: bytes) -> bytes:
    return _CDATA.sub(lambda match: match[1].replace(b"&", b"&amp;"), xml)


def _unescape(text: str) -> str:
    return text.replace("&apos;", "'").replace("&amp;", "&")
