"""The one splitter: cuts written pages into files, on count, bytes and news."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, Generic, Protocol, TypeVar

from .errors import InvalidSitemap, invalid
from .limits import Limits
from .times import newest
from .writer import FOOT, NEWS_TAG, Batch

_NEWS_TAG = NEWS_TAG.encode()


class Body(Protocol):
    def write(self, data: bytes, /) -> object: ...


B = TypeVar("B", bound=Body)


class Part(Generic[B]):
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

    def take(self, batch: Batch) -> bool:
        """Add the whole batch if it fits, and none of it if not."""
        entries = batch.entries
        locs = set(batch.locs)
        if len(locs) < len(entries) or not self._seen.isdisjoint(locs):
            fresh: dict[str, str] = {}
            for loc, entry in zip(batch.locs, entries, strict=True):
                if loc not in self._seen:
                    fresh.setdefault(loc, entry)
            entries = list(fresh.values())
        data = "".join(entries).encode()
        totals = self.count + len(entries), self.size + len(data), self.news + data.count(_NEWS_TAG)
        if not self.limits.allow(*totals):
            return False
        self.count, self.size, self.news = totals
        self.lastmod = newest([self.lastmod, *batch.lastmods])
        self._seen |= locs
        self.body.write(data)
        return True

    def close(self) -> "Part[B]":
        self._seen = set()
        self.body.write(FOOT)
        return self


def split(
    batches: Iterable[Batch],
    new_body: Callable[[], B],
    head: bytes,
    limits: Limits,
    start: Any = None,
    skip: Callable[[Any, InvalidSitemap], None] | None = None,
) -> Iterator[Part[B]]:
    """Yield full files, never an empty one. A row's pages stay together if they can.

    A page too large for any file is an error, or is passed to `skip` with its key.
    """
    part = Part(new_body(), head, limits, start)
    for batch in batches:
        pending = [batch]
        while pending:
            piece = pending.pop()
            if part.take(piece):
                continue
            edges = _row_edges(piece)
            key = piece.keys[0] if piece.keys else None
            if edges:
                pending += _halves(piece, edges[len(edges) // 2])
            elif part.count:
                part.cut_at = key
                yield part.close()
                part = Part(new_body(), head, limits, part.start if key is None else key)
                pending.append(piece)
            elif len(piece.locs) > 1:
                # One row fills several files, which then share a start.
                pending.append(piece._replace(keys=None))
            else:
                rule = f"its entry alone is too large for a file of {limits.size:,} bytes"
                error = invalid("page", piece.locs[0], rule)
                if skip is None:
                    raise error
                skip(key, error)
    if part.count:
        yield part.close()


def _row_edges(batch: Batch) -> range | list[int]:
    """The places where a batch can be cut between two rows."""
    if batch.keys is None:
        return range(1, len(batch.locs))
    rows = groupby(range(len(batch.keys)), batch.keys.__getitem__)
    return [next(places) for _, places in rows][1:]


def _halves(batch: Batch, edge: int) -> list[Batch]:
    """The second half, then the first, as a stack wants them."""
    locs, entries, lastmods, keys = batch
    return [
        Batch(locs[half], entries[half], lastmods[half], keys and keys[half])
        for half in (slice(edge, None), slice(edge))
    ]
