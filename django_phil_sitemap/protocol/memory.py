"""Sitemaps held in memory: the container, and its files as strings."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Protocol

from . import names
from .addresses import canonical
from .errors import InvalidSitemap
from .limits import MAX_BYTES, MAX_ENTRIES, MAX_NEWS, Limits
from .pages import Url, check_url
from .splitter import Body, Nowhere, OpenFile, split
from .values import check_instances, newest, w3c
from .writer import head, write_index, write_urls

_BATCH = 2_000


class UrlContainer(Protocol):
    """What a provider adds its pages to."""

    def add(self, url: Url, section: str | None = None) -> None: ...


class Sitemap:
    """Pages by section. Given a section, it keeps only that one."""

    check_section = staticmethod(names.check_section)
    section_of_file = staticmethod(names.section_of_file)
    section_named = staticmethod(names.section_named)

    def __init_subclass__(cls) -> None:
        raise TypeError(
            f"{cls.__name__} subclasses django_phil_sitemap.Sitemap, which is a container of pages "
            "and not django.contrib.sitemaps.Sitemap. Subclass ModelProvider or UrlProvider, or "
            "pass django.contrib.sitemaps classes to register_contrib_sitemaps()."
        )

    def __init__(self, section: str | None = None) -> None:
        self._only = None if section is None else names.check_section(section)
        self._pages: dict[str, list[Url]] = {}

    def add(self, url: Url, section: str | None = None) -> None:
        check_url(url)
        section = self._only if section is None else section
        if section is None:
            raise InvalidSitemap(f"The page {url.loc} needs a section: use add(url, section).")
        if section in self._pages:
            self._pages[section].append(url)
        elif self._only in (names.check_section(section), None):
            self._pages[section] = [url]

    def sections(self) -> list[str]:
        return list(self._pages)

    def files(self, per_file: int = MAX_ENTRIES) -> dict[str, list[Url]]:
        limits = Limits(per_file)
        files = {}
        for section, urls in self._pages.items():
            starts = [part.start or 0 for part in _split(urls, Nowhere, limits)]
            ranges = pairwise([*starts, len(urls)])
            for name, (start, stop) in zip(
                names.file_names(section, len(starts)), ranges, strict=True
            ):
                first: dict[str, Url] = {}
                for url in urls[start:stop]:
                    first.setdefault(url.loc, url)
                files[name] = list(first.values())
        return files


class XmlWriter:
    """Writes one file as a string."""

    @staticmethod
    def urlset(urls: Iterable[Url]) -> str:
        parts = _split(check_instances(urls, Url, "pages"), io.BytesIO, Limits())
        if not parts:
            raise InvalidSitemap("A sitemap file needs at least one page.")
        if len(parts) > 1:
            raise InvalidSitemap(
                f"A sitemap file holds at most {MAX_ENTRIES:,} pages, {MAX_NEWS:,} of them news, "
                f"and {MAX_BYTES:,} bytes. Sitemap.files() splits a section to fit."
            )
        return parts[0].body.getvalue().decode()

    @staticmethod
    def index(files: Mapping[str, Iterable[Url]], *, allow_localhost: bool = False) -> str:
        lastmods: dict[str, str | None] = {}
        for address, urls in files.items():
            loc = canonical(address, allow_localhost)
            texts = [w3c(url.lastmod) for url in urls if url.lastmod]
            lastmods[loc] = newest([lastmods.get(loc), *texts])
        return write_index(list(lastmods.items())).decode()


def _split[B: Body](
    urls: Sequence[Url], new_body: Callable[[], B], limits: Limits
) -> list[OpenFile[B]]:
    places = range(len(urls))
    batches = (
        write_urls(urls[start : start + _BATCH], places[start : start + _BATCH])
        for start in places[::_BATCH]
    )
    return split(batches, new_body, head(), limits)
