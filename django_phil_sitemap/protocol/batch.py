"""Many pages as checked columns. A Url for each would cost more than the rest of a build."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import repeat
from operator import add
from typing import Any

from . import writer
from .pages import Alternate, Image, Url, checked_url
from .parsing import read_alternates
from .values import ChangeFrequency


@dataclass
class Pages:
    """Each column has a value for each page. An optional one is empty if no page has a value."""

    locs: Sequence[str]
    # The key of the row that each page came from.
    keys: Sequence[Any]
    # As W3C text. `moments` gives the dates themselves, and is only called to make Urls.
    lastmods: Sequence[str | None]
    moments: Callable[[], Sequence[date | None]]
    changefreqs: Sequence[ChangeFrequency | None] = ()
    priorities: Sequence[float | None] = ()
    # As XML, which all the versions of a row share.
    alternates: Sequence[str] = ()
    images: Sequence[Sequence[str]] = ()
    languages: Sequence[str] = ()
    allow_localhost: bool = False

    def entries(self) -> writer.Entries:
        details = self._hints()
        if self.alternates:
            details = map(add, details, self.alternates)
        if self.images:
            details = map(add, details, map(writer.images, self.images))
        entries = writer.write_columns(self.locs, self.lastmods, details, self.keys)
        return entries._replace(urls=self.urls, languages=self.languages)

    def _hints(self) -> Iterable[str]:
        count = len(self.locs)
        changefreqs, priorities = self.changefreqs or [None], self.priorities or [None]
        if all(column.count(column[0]) == len(column) for column in (changefreqs, priorities)):
            return repeat(writer.hints(changefreqs[0], priorities[0]), count)
        return map(writer.hints, self.changefreqs or repeat(None), self.priorities or repeat(None))

    def urls(self) -> list[Url]:
        links = {xml: _alternates(xml) for xml in set(self.alternates)}
        urls = map(
            checked_url,
            self.locs,
            self.moments(),
            self.changefreqs or repeat(None),
            self.priorities or repeat(None),
            map(links.__getitem__, self.alternates) if links else repeat(()),
            map(as_images, self.images) if self.images else repeat(()),
            repeat(()),
            repeat(None),
            repeat(self.allow_localhost),
        )
        return list(urls)


def as_images(addresses: Sequence[str]) -> tuple[Image, ...]:
    return tuple(Image(address, allow_localhost=True) for address in addresses)


def _alternates(xml: str) -> tuple[Alternate, ...]:
    return tuple(Alternate(*link, allow_localhost=True) for link in read_alternates(xml))
