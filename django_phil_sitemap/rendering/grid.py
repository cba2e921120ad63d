"""The grid on which integer and UUID keys lie, so that no write can move a row to another file.

At level 0, a window of integers is as wide as a file has rows, so it cannot overflow. Each level up
doubles the width, for sparse keys and UUIDs. Each level down halves it, for rows with long entries.
A window means the same keys whatever the data is, so any of them can be asked for at any time.
"""

import uuid
from dataclasses import dataclass
from typing import Any, NamedTuple

LEVELS = range(-20, 129)
# Integers that span no more than this many windows stay at level 0, however few they are.
FEW_WINDOWS = 64
# The first key of the window of this number, and the key that follows its last. None is open.
Bounds = tuple[Any, Any]


class Window(NamedTuple):
    """The nth stretch of a source's rows."""

    level: int
    number: int


# All the rows that a source has in a section.
WHOLE = Window(LEVELS.stop, 0)


@dataclass(frozen=True)
class Grid:
    """The keys from `lowest` to `highest`. Window 0 starts at `origin`, at every level."""

    width: int
    origin: int
    lowest: int
    highest: int
    has_uuids: bool = False

    def point(self, key: Any) -> int:
        if self.has_uuids and isinstance(key, str):
            return int(key.replace("-", ""), 16)
        return int(key)

    def window_at(self, point: int, level: int) -> Window:
        offset = (point - self.origin) << max(-level, 0)
        return Window(level, offset // (self.width << max(level, 0)))

    def end_of(self, window: Window) -> int:
        """The first point after the window."""
        return self._start_of(Window(window.level, window.number + 1))

    def bounds(self, window: Window) -> Bounds | None:
        """None if no key can lie in the window."""
        if window.level not in LEVELS:
            return None
        low, high = self._start_of(window), self.end_of(window)
        if low == high or high <= self.lowest or low > self.highest:
            return None
        start = self._key(low) if low > self.lowest else None
        return start, self._key(high) if high <= self.highest else None

    def is_compact(self, first: int, last: int, windows: int = FEW_WINDOWS) -> bool:
        """Whether level 0 suits the points between these two."""
        return not self.has_uuids and last - first < windows * self.width

    def _start_of(self, window: Window) -> int:
        offset = window.number * self.width
        if window.level >= 0:
            return self.origin + (offset << window.level)
        return self.origin - (-offset >> -window.level)  # This rounds up.

    def _key(self, point: int) -> Any:
        return str(uuid.UUID(int=point)) if self.has_uuids else point


UUIDS = Grid(width=1, origin=0, lowest=0, highest=2**128 - 1, has_uuids=True)
