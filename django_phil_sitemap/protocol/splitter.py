"""The one splitter: cuts written pages into files, on count, bytes and news."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, Generic, Protocol, TypeVar

from .errors import InvalidSitemap, invalid
from .limits import Limits
from .values import newest
from .writer import FOOT, NEWS_TAG, Entries, bare_lines

_NEWS_TAG = NEWS_TAG.encode()


class Body(Protocol):
    def write(self, data: bytes, /) -> object: ...


B = TypeVar("B", bound=Body)


class OpenFile(Generic[B]):
    """One file, streamed into `body`.

    It holds the rows from the key `start` on. `cut_at` is the key where the next file takes
    over, if this one was cut between two rows.
    """

    def __init__(self, body: B, head: bytes, limits: Limits, start: Any) -> None:
        self.body = body
        self.limits = limits
        self.start = start
        self.cut_at: Any = None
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

    def close(self) -> "OpenFile[B]":
        self._seen = set()
        self.body.write(FOOT)
        return self


class Splitter(Generic[B]):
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
        start: Any = None,
        too_large: Callable[[Any, InvalidSitemap, bool], None] | None = None,
    ) -> None:
        self._open: Callable[[Any], OpenFile[B]] = lambda key: OpenFile(
            new_body(), head, limits, key
        )
        self._keep = keep
        self._too_large = too_large
        self._part = self._open(start)

    def add(self, batch: Entries) -> None:
        part = self._part
        if part.take(batch):
            return
        key = batch.keys[0] if batch.keys else None
        if edges := _row_edges(batch):
            for half in _halves(batch, edges[len(edges) // 2]):
                self.add(half)
        elif part.count:
            part.cut_at = key
            self._keep(part.close())
            self._part = self._open(part.start if key is None else key)
            self.add(batch)
        elif len(batch.locs) > 1:
            # One row fills several files, which then share a start.
            self.add(batch._replace(keys=None))
        else:
            rule = f"its entry alone is too large for a file of {part.limits.size:,} bytes"
            error = invalid("page", batch.locs[0], rule)
            if self._too_large is None:
                raise error
            self._too_large(key, error, part.take(batch._replace(entries=bare_lines(batch))))

    def finish(self, batches: Iterable[Entries] = ()) -> None:
        for batch in batches:
            self.add(batch)
        if self._part.count:
            self._keep(self._part.close())


def split(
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


def _halves(batch: Entries, edge: int) -> list[Entries]:
    locs, entries, lastmods, keys, may_have_news, *_ = batch
    return [
        Entries(locs[half], entries[half], lastmods[half], keys and keys[half], may_have_news)
        for half in (slice(edge), slice(edge, None))
    ]
