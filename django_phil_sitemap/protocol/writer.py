"""The one XML writer. It works on columns of checked values, and writes one entry a line."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import UTC, date, tzinfo
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from .errors import InvalidSitemap
from .limits import MAX_ADDRESS, MAX_BYTES, MAX_ENTRIES
from .pages import News, Url
from .values import ChangeFrequency, w3c
from .video import Video

STYLESHEET = "sitemap.css"
NEWS_TAG = "<news:news>"
# The most bytes of an entry with only an address and a date.
BARE_SIZE = MAX_ADDRESS + 100
FOOT = b"</urlset>\n"
_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
# A file is streamed, so its head is written before anyone knows which of these it will use.
_EXTENSIONS = (
    'xmlns:xhtml="http://www.w3.org/1999/xhtml" '
    'xmlns:image="http://www.google.com/schemas/sitemap-image/1.1" '
    'xmlns:video="http://www.google.com/schemas/sitemap-video/1.1" '
    'xmlns:news="http://www.google.com/schemas/sitemap-news/0.9"'
)


class Entries(NamedTuple):
    """Written pages, in columns.

    `keys` names the row that each came from, if any. `urls` makes the same pages as values.
    """

    locs: Sequence[str]
    entries: Sequence[str]
    lastmods: Sequence[str | None]
    keys: Sequence[Any] | None = None
    may_have_news: bool = True
    urls: Callable[[], Sequence[Url]] = list
    # Django's code for the language of each page, where the source knows it.
    languages: Sequence[str] = ()

    def only(self, places: Sequence[int]) -> Entries:
        """The pages at these places, which are distinct and in order."""
        if len(places) == len(self.locs):
            return self

        def pick(column: Any) -> Any:
            return column and [column[place] for place in places]

        return Entries(
            pick(self.locs),
            pick(self.entries),
            pick(self.lastmods),
            pick(self.keys),
            self.may_have_news,
            lambda: pick(self.urls()),
            pick(self.languages),
        )


def head(styled: bool = False) -> bytes:
    return f"{_prolog(styled)}<urlset {_NAMESPACE} {_EXTENSIONS}>\n".encode()


def stylesheet() -> bytes:
    return resources.files(__package__).joinpath(STYLESHEET).read_bytes()


def write_columns(
    locs: Sequence[str],
    lastmods: Sequence[str | None],
    details: Iterable[str],
    keys: Sequence[Any] | None = None,
) -> Entries:
    lines = [
        f"<url><loc>{loc}</loc><lastmod>{lastmod}</lastmod>{detail}</url>\n"
        if lastmod
        else f"<url><loc>{loc}</loc>{detail}</url>\n"
        for loc, lastmod, detail in zip(_addresses(locs), lastmods, details, strict=True)
    ]
    return Entries(locs, lines, lastmods, keys, may_have_news=False)


def write_urls(
    urls: Sequence[Url], keys: Sequence[Any] | None = None, zone: tzinfo = UTC
) -> Entries:
    """Write pages. Naive times are read in `zone`."""
    lastmods = [w3c(url.lastmod, zone) if url.lastmod else None for url in urls]
    details = [
        hints(url.changefreq, url.priority) + _extensions(url, zone)
        if url.alternates or url.images or url.videos or url.news
        else hints(url.changefreq, url.priority)
        for url in urls
    ]
    entries = write_columns([url.loc for url in urls], lastmods, details, keys)
    has_news = any(NEWS_TAG in detail for detail in set(details))
    return entries._replace(may_have_news=has_news, urls=lambda: urls)


def bare_lines(entries: Entries) -> list[str]:
    """The pages with only their addresses and dates, each in at most BARE_SIZE bytes."""
    return [
        f"<url><loc>{_shortest(loc)}</loc>{_element('lastmod', lastmod)}</url>\n"
        for loc, lastmod in zip(entries.locs, entries.lastmods, strict=True)
    ]


def write_index(files: Sequence[tuple[str, str | None]], styled: bool = False) -> bytes:
    """Write an index from each file's address and newest lastmod."""
    if not 1 <= len(files) <= MAX_ENTRIES:
        raise InvalidSitemap(f"An index lists 1 to {MAX_ENTRIES:,} files, not {len(files):,}.")
    entries = "".join(
        f"<sitemap><loc>{_address(loc)}</loc>{_element('lastmod', lastmod)}</sitemap>\n"
        for loc, lastmod in files
    )
    xml = f"{_prolog(styled)}<sitemapindex {_NAMESPACE}>\n{entries}</sitemapindex>\n".encode()
    if len(xml) > MAX_BYTES:
        raise InvalidSitemap(f"An index has at most {MAX_BYTES:,} bytes, not {len(xml):,}.")
    return xml


@cache
def hints(changefreq: ChangeFrequency | None, priority: float | None) -> str:
    return _element("changefreq", changefreq) + _element("priority", priority)


def alternate_columns(links: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Many pages' alternates, from each hreflang's column of addresses. "" is no address."""
    columns = []
    for hreflang, hrefs in links:
        start = _alternate_start(hreflang)
        columns.append([href and f'{start}{href}"/>' for href in _addresses(hrefs)])
    return list(map("".join, zip(*columns, strict=True)))


def images(locs: Iterable[str]) -> str:
    tags = [f"<image:image><image:loc>{loc}</image:loc></image:image>" for loc in locs]
    return _address("".join(tags))


def _prolog(styled: bool) -> str:
    style = f'<?xml-stylesheet type="text/css" href="{STYLESHEET}"?>\n' if styled else ""
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{style}'


def _extensions(url: Url, zone: tzinfo) -> str:
    parts = [f'{_alternate_start(a.hreflang)}{_address(a.href)}"/>' for a in url.alternates]
    parts.append(images([each.loc for each in url.images]))
    parts += [_video(each, zone) for each in url.videos]
    if url.news:
        parts.append(_news(url.news, zone))
    return "".join(parts)


def _video(video: Video, zone: tzinfo) -> str:
    parts = []
    for field in fields(video):  # They are declared in the schema's order.
        name, value = field.name, getattr(video, field.name)
        if name == "tags":
            parts += [_element("video:tag", tag) for tag in value or ()]
        elif isinstance(value, tuple):
            names = " ".join(value[1])
            parts.append(f'<video:{name} relationship="{value[0]}">{names}</video:{name}>')
        elif isinstance(value, date):
            parts.append(_element(f"video:{name}", w3c(value, zone)))
        elif name != "allow_localhost":
            text = ("yes" if value else "no") if isinstance(value, bool) else value
            parts.append(_element(f"video:{name}", text))
    return f"<video:video>{''.join(parts)}</video:video>"


def _news(news: News, zone: tzinfo) -> str:
    published = w3c(news.publication_date, zone)
    return (
        f"{NEWS_TAG}<news:publication>{_element('news:name', news.publication_name)}"
        f"<news:language>{news.language}</news:language></news:publication>"
        f"<news:publication_date>{published}</news:publication_date>"
        f"{_element('news:title', news.title)}</news:news>"
    )


def _element(tag: str, value: object) -> str:
    if value is None:
        return ""
    text = _address(str(value)).replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    text = text.replace("\n", "&#10;").replace("\r", "&#13;")
    return f"<{tag}>{text}</{tag}>"


def _alternate_start(hreflang: str) -> str:
    return f'<xhtml:link rel="alternate" hreflang="{hreflang}" href="'


def _shortest(address: str) -> str:
    escaped = _address(address)
    return escaped if len(escaped) <= MAX_ADDRESS else f"<![CDATA[{address}]]>"


def _addresses(addresses: Sequence[str]) -> Iterable[str]:
    joined = "".join(addresses)
    return map(_address, addresses) if "&" in joined or "'" in joined else addresses


def _address(address: str) -> str:
    # The only two that a canonical address can hold.
    return address.replace("&", "&amp;").replace("'", "&apos;")
