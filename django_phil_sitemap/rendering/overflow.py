"""Spills a window that is too much for one file into narrower windows of its grid.

Each file is then still named for a stretch of keys, so that no write moves a page out of it.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from ..protocol.limits import MAX_ENTRIES, MAX_NEWS, Limits
from ..protocol.splitter import part_of
from ..protocol.writer import NEWS_TAG, Entries
from .grid import Grid, Window
from .shares import FILL, FRAME_SIZE


class Load:
    """Adds up a window's pages as they pass, to tell whether they leave a file room to grow."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._count = self._size = self._news = 0
        self.ends: list[Any] = []  # The first key and the last.

    def add(self, entries: Entries) -> None:
        text = "".join(entries.entries)
        self._count += len(entries.entries)
        self._size += _size(text)
        if entries.may_have_news:
            self._news += text.count(NEWS_TAG)
        keys = entries.keys or ()
        self.ends = [self.ends[0] if self.ends else keys[0], keys[-1]]

    @property
    def fits(self) -> bool:
        return _leave_room(self._limits, self._count, self._size, self._news)


def narrower_windows(
    grid: Grid, window: Window, limits: Limits, batches: Iterable[Entries]
) -> Iterator[Window]:
    """The windows, in order, into which the pages of an overfull one fit."""
    points: list[int] = []
    # These are running totals, so that any run of pages is weighed by one subtraction.
    sizes, news = array("q", [0]), array("q", [0])
    for batch in batches:
        points += map(grid.point, batch.keys or ())
        for entry in batch.entries:
            size = _size(entry)
            # An entry that no file can hold is written with only its address and its date.
            sizes.append(sizes[-1] + (size if size < limits.size else entry.index("</loc>")))
            news.append(news[-1] + entry.count(NEWS_TAG))

    def cut(window: Window, low: int, high: int) -> Iterator[Window]:
        first, last = points[low], points[high - 1]
        count, size, articles = high - low, sizes[high] - sizes[low], news[high] - news[low]
        fits = _leave_room(limits, count, size, articles)
        if window.level == 0 and count <= grid.width:  # It has a place for each row that can come.
            fits = _leave_room(limits, 0, size, articles) and count <= limits.entries
        is_one_row = first == last and (window.level <= 0 or grid.has_uuids)
        if fits or (is_one_row and grid.bounds(window)):
            yield window
            return
        level = 0 if window.level > 0 and grid.is_compact(first, last) else window.level - 1
        while low < high:
            narrower = grid.window_at(points[low], level)
            end = bisect_left(points, grid.end_of(narrower), low, high)
            yield from cut(narrower, low, end)
            low = end

    return cut(window, 0, len(points))


def by_window(
    grid: Grid, windows: Iterator[Window], batches: Iterable[Entries]
) -> Iterator[tuple[Window, Entries]]:
    """Deals pages out to the windows that hold them. Both come in the order of their keys."""
    window = next(windows)
    for batch in batches:
        keys, low = batch.keys or (), 0
        while low < len(keys):
            high = bisect_left(keys, grid.end_of(window), low, key=grid.point)
            if high > low:
                yield window, part_of(batch, slice(low, high))
            else:
                window = next(windows)
            low = high


def _leave_room(limits: Limits, count: int, size: int, news: int) -> bool:
    # A file may pass per_file between the index and the fetch, but not the protocol's limits.
    return (
        count <= min(limits.entries, MAX_ENTRIES * FILL)
        and size + FRAME_SIZE <= limits.size * FILL
        and news <= MAX_NEWS * FILL
    )


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
