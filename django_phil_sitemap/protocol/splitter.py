"""The one splitter: cuts written pages into files, on count, bytes and news."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, Protocol

from .errors import InvalidSitemap, invalid
from .limits import Limits
from .values import newest
from .writer import FOOT, NEWS_TAG, Entries, bare_lines

_NEWS_TAG = NEWS_TAG.encode()


class Body(Protocol):
    def write(self, data: bytes, /) -> object: ...


class OpenFile[B: Body]:
    """One file, streamed into `body`. It holds the rows from the key `start` on."""

    def __init__(self, body: B, head: bytes, limits: Limits, start: Any) -> None:
        self.body = body
        self.limits = limits
        self.start = start
        self.is_full = False  # Whether another file takes over from it.
        self.count = self.news = 0
        self.size = len(head) + len(FOOT)
        self.lastmod: str | None = None
        self._seen: set[str] = set()
        body.write(head)

    def take(self, batch: Entries) -> bool:
        """Add the whole batch if it fits, and none of it if not."""
        locs, entries = batch.locs, batch.entries
        if not self._seen.isdisjoint(locs):
            locs, entries = _first_of_each(batch, self._seen)
        self._seen.update(locs)
        if len(self._seen) < self.count + len(locs):
            self._seen.difference_update(locs)
            locs, entries = _first_of_each(batch, self._seen)
            self._seen.update(locs)
        data = "".join(entries).encode() if len(self._seen) <= self.limits.entries else b""
        news = data.count(_NEWS_TAG) if batch.may_have_news else 0
        totals = self.count + len(entries), self.size + len(data), self.news + news
        if not self.limits.allow(*totals):
            self._seen.difference_update(locs)
            return False
        self.count, self.size, self.news = totals
        self.lastmod = newest([self.lastmod, *batch.lastmods])
        self.body.write(data)
        return True

    def close(self) -> OpenFile[B]:
        self._seen = set()
        self.body.write(FOOT)
        return self


class Splitter[B: Body]:
    """Passes full files to `keep`, never an empty one. A row's pages stay together if they can.

    A page too large for any file is an error. Given `too_large`, it is passed there with its key,
    and with whether its address and date alone could be written.
    """

    def __init__(
        self,
        new_body: Callable[[], B],
        head: bytes,
        limits: Limits,
        keep: Callable[[OpenFile[B]], object],
        too_large: Callable[[Any, InvalidSitemap, bool], None] | None = None,
    ) -> None:
        self._open: Callable[[Any], OpenFile[B]] = lambda key: OpenFile(
            new_body(), head, limits, key
        )
        self._keep = keep
        self._room = limits.size - len(head) - len(FOOT)
        self._too_large = too_large
        self._file = self._open(None)

    def add(self, batch: Entries) -> None:
        file = self._file
        if file.take(batch):
            return
        key = batch.keys[0] if batch.keys else None
        if edges := _row_edges(batch):
            middle = edges[len(edges) // 2]
            self.add(part_of(batch, slice(middle)))
            self.add(part_of(batch, slice(middle, None)))
        elif len(batch.locs) == 1 and not self._could_hold(batch):
            self._add_too_large(key, batch)
        elif file.count:
            file.is_full = True
            self._keep(file.close())
            self._file = self._open(file.start if key is None else key)
            self.add(batch)
        else:
            # One row fills several files, which then share a start.
            self.add(batch._replace(keys=None))

    def _could_hold(self, page: Entries) -> bool:
        return len(page.entries[0].encode()) <= self._room

    def _add_too_large(self, key: Any, page: Entries) -> None:
        rule = f"its entry alone is too large for a file of {self._file.limits.size:,} bytes"
        error = invalid("page", page.locs[0], rule)
        if self._too_large is None:
            raise error
        bare = page._replace(entries=bare_lines(page))
        self._too_large(key, error, self._could_hold(bare))
        if self._could_hold(bare):
            self.add(bare)

    def finish(self, batches: Iterable[Entries] = ()) -> None:
        for batch in batches:
            self.add(batch)
        if self._file.count:
            self._keep(self._file.close())


def split[B: Body](
    batches: Iterable[Entries], new_body: Callable[[], B], head: bytes, limits: Limits
) -> list[OpenFile[B]]:
    parts: list[OpenFile[B]] = []
    Splitter(new_body, head, limits, parts.append).finish(batches)
    return parts


class Nowhere:
    """A body for when only the measures are wanted."""

    def write(self, data: bytes) -> None:
        pass


def _first_of_each(batch: Entries, seen: set[str]) -> tuple[list[str], list[str]]:
    fresh: dict[str, str] = {}
    for loc, entry in zip(batch.locs, batch.entries, strict=True):
        if loc not in seen:
            fresh.setdefault(loc, entry)
    return list(fresh), list(fresh.values())


def _row_edges(batch: Entries) -> range | list[int]:
    """The places where a batch can be cut between two rows."""
    if batch.keys is None:
        return range(1, len(batch.locs))
    rows = groupby(range(len(batch.keys)), batch.keys.__getitem__)
    return [next(places) for _, places in rows][1:]


def part_of(batch: Entries, some: slice) -> Entries:
    keys = batch.keys and batch.keys[some]
    columns = batch.locs[some], batch.entries[some], batch.lastmods[some]
    return Entries(*columns, keys, batch.may_have_news)
