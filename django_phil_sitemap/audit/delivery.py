"""Checks that the index, and each sitemap that it lists, reaches a crawler whole."""

import gzip
from codecs import BOM_UTF8
from collections.abc import Collection
from http import HTTPStatus
from xml.parsers import expat

from ..protocol.parsing import read_locs
from .crawler import GZIP_ERRORS, Answer, Crawler
from .findings import Audit

_INDEX = "sitemapindex"
_SITEMAPS = ("urlset", "rss", "feed", "text")
_GZIP_MAGIC = b"\x1f\x8b"


def check_index(audit: Audit, crawler: Crawler, own_files: Collection[str]) -> list[str]:
    """Returns the extra sitemaps that it lists, and checks those too."""
    site = crawler.site
    answer = crawler.get(site.index_url)
    if _kind_of(answer) != _INDEX:
        _report(audit, crawler, answer, [_INDEX])
        return []
    listed = read_locs(answer.body).split()
    extras = [each for each in listed if each not in own_files and site.owns(each)]
    for answer in map(crawler.get, extras):
        if answer.status == HTTPStatus.NOT_FOUND:
            # This is only a warning, since the file may not be Django's to serve.
            audit.add("extra-not-found", answer.address)
        elif _kind_of(answer) not in _SITEMAPS:
            _report(audit, crawler, answer, _SITEMAPS)
    return extras


def check_file(audit: Audit, crawler: Crawler, address: str) -> None:
    answer = crawler.get(address)
    if _kind_of(answer) not in _SITEMAPS:
        _report(audit, crawler, answer, _SITEMAPS)


def _report(audit: Audit, crawler: Crawler, answer: Answer, wanted: Collection[str]) -> None:
    if _kind_of(crawler.get(answer.address, encoding="identity")) in wanted:
        audit.add("gzip", f"{answer.address} ({answer.outcome})")
    elif not answer.is_ok:
        audit.add("sitemap-status", f"{answer.address} ({answer.outcome})")
    elif _kind_of(answer) == _INDEX:
        audit.add("nested-index", answer.address)
    else:
        audit.add("not-a-sitemap", answer.address)


def _kind_of(answer: Answer) -> str | None:
    """The name of its root element, or "text" for a list of addresses. None if it is neither."""
    if not answer.is_ok:
        return None
    names: list[str] = []
    parser = expat.ParserCreate()

    def note_root(name: str, attributes: object) -> None:
        names.append(name.rpartition(":")[2])
        parser.StartElementHandler = None

    parser.StartElementHandler = note_root
    try:
        body = _unpacked(answer).removeprefix(BOM_UTF8)
        if body.lstrip().startswith((b"http://", b"https://")):
            return "text"
        parser.Parse(body, True)
    except (expat.ExpatError, *GZIP_ERRORS):
        return None
    return names[0]


def _unpacked(answer: Answer) -> bytes:
    is_archive = ".gz" in answer.address and answer.body.startswith(_GZIP_MAGIC)
    return gzip.decompress(answer.body) if is_archive else answer.body
