"""Reads back what the writer wrote. It relies on that layout, and is no XML parser."""

import io
import re
from collections.abc import Iterator
from itertools import islice

from .writer import NEWS_TAG, Entries

_START = re.compile(r"<url><loc>([^<]*)</loc>(?:<lastmod>([^<]*))?")
_LOC = re.compile(r"<loc>([^<]*)")
_ALTERNATE = re.compile(r' hreflang="([^"]*)" href="([^"]*)"/>')


def read_batches(xml: bytes) -> Iterator[Entries]:
    lines = io.TextIOWrapper(io.BytesIO(xml), "utf-8", newline="\n")
    while chunk := list(islice(lines, 2_000)):
        entries = [line for line in chunk if line.startswith("<url>")]
        starts = _START.findall("".join(entries))
        locs = [_unescape(loc) if "&" in loc else loc for loc, _ in starts]
        yield Entries(locs, entries, [lastmod or None for _, lastmod in starts])


def read_locs(xml: bytes) -> str:
    """The address of each entry of a file or an index, one a line."""
    return _unescape("\n".join(_LOC.findall(xml.decode()))) + "\n"


def read_alternates(entry: str) -> list[tuple[str, str]]:
    return [(hreflang, _unescape(href)) for hreflang, href in _ALTERNATE.findall(entry)]


def without_news(entry: str) -> str:
    return entry.partition(NEWS_TAG)[0].removesuffix("</url>\n")


def _unescape(text: str) -> str:
    return text.replace("&apos;", "'").replace("&amp;", "&")
