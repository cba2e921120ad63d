"""Keeps what was slow to render, and shares it between a process's requests."""

import gzip
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from django.conf import settings

from ..conf import conf, under_test
from ..memo import Memo
from ..sites.context import as_site
from ..sites.site import Site
from .naming import RenderedFile

SLOW_SECONDS = 0.5
# On a busy machine, a second of work can take two on the clock.
_LEAST_SHARE_OF_A_CORE = 0.5
# The bytes for the bodies of one stream. A process keeps half as much again in all.
ROOM = 16 * 2**20
_LARGEST_UNPACKED = ROOM // 4
_UNCHANGING_SECONDS = 3_600
# About what Python takes for a result, and for each of its items besides any body.
_RESULT_SIZE, _ITEM_SIZE = 500, 300


class LiveFile(NamedTuple):
    section: str
    measures: RenderedFile
    body: bytes  # It is empty if there was no room for it.
    is_packed: bool = False

    @property
    def xml(self) -> bytes:
        return gzip.decompress(self.body) if self.is_packed else self.body

    def packed(self) -> LiveFile:
        if self.is_packed or not self.body:
            return self
        return self._replace(body=gzip.compress(self.body, compresslevel=1), is_packed=True)


class _Result(NamedTuple):
    items: Sequence[Any]
    began: float
    is_slow: bool

    @property
    def size(self) -> int:
        return _RESULT_SIZE + sum(_ITEM_SIZE + len(getattr(x, "body", "")) for x in self.items)


_kept: Memo[_Result] = Memo(0, size=ROOM * 3 // 2, weigh=lambda result: result.size)


class Keeper:
    """One request's use of what is kept. `age` is the seconds since the oldest of it was begun."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._asked = time.monotonic()
        self.age: float | None = None

    def once[T](self, what: Hashable, make: Callable[[], Sequence[T]]) -> Sequence[T]:
        """Some items, made as the site. If that is slow, they are kept for their max-age."""
        if settings.DEBUG or under_test():
            return as_site(self._site, make)
        result = _kept.fetch(
            (self._site, what),
            lambda: as_site(self._site, lambda: _timed(make)),
            lambda result: conf.max_age if result.is_slow else 0,
        )
        if result.began < self._asked and not result.is_slow:
            return as_site(self._site, make)  # It may lack what has just been written.
        return self._used(result)

    def recall(self, what: Hashable) -> Sequence[Any] | None:
        result = _kept.get((self._site, what))
        return self._used(result) if result else None

    def _used(self, result: _Result) -> Sequence[Any]:
        if result.began < self._asked:
            self.age = max(self.age or 0, time.monotonic() - result.began)
        return result.items


def keep[T](tag: str, make: Callable[[], Sequence[T]]) -> Sequence[T]:
    """Some items that can never differ for this tag, so they are kept however quick they were."""
    result = _kept.fetch(tag, lambda: _Result(make(), 0, False), lambda _: _UNCHANGING_SECONDS)
    return result.items


def _timed(make: Callable[[], Sequence[Any]]) -> _Result:
    all_began, own_began, began = time.process_time(), time.thread_time(), time.monotonic()
    items = make()
    elapsed, own = time.monotonic() - began, time.thread_time() - own_began
    others = time.process_time() - all_began - own
    # Threads take turns, so a busy process would otherwise find everything slow.
    seconds = max(own, elapsed - others / _LEAST_SHARE_OF_A_CORE)
    if seconds <= SLOW_SECONDS:
        return _Result(items, began, is_slow=False)
    return _Result([_shrunk(item) for item in items], began, is_slow=True)


def _shrunk(item: Any) -> Any:
    if isinstance(item, LiveFile) and len(item.body) > _LARGEST_UNPACKED:
        return item.packed()
    return item
