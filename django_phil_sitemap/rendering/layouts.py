"""How a share is cut into windows. Live files, builds and refreshes all go by these."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

from ..rows.querysets import Rows
from .grid import WHOLE, Bounds, Grid, Window
from .shares import Share


@dataclass(frozen=True)
class Layout:
    """The plainest layout, in which the whole share is one window."""

    def suits(self, share: Share) -> bool:
        """Whether the source still has the kind of keys that this was made for."""
        return True

    def windows(self, share: Share) -> dict[Window, Any]:
        """Those that may have rows, each with its first key if that is known."""
        return {WHOLE: None}

    def bounds(self, window: Window) -> Bounds | None:
        """None if there is no such window."""
        return None, None

    def windows_of(self, share: Share, keys: Sequence[Any]) -> set[Window]:
        """The windows that hold, or held, the rows with these keys."""
        return set(self.windows(share))


@dataclass(frozen=True)
class PageLayout(Layout):
    """Each page of a class's own get_urls() is a window."""

    def suits(self, share: Share) -> bool:
        return share.source.page_count is not None

    def windows(self, share: Share) -> dict[Window, Any]:
        return {Window(0, number): None for number in range(share.source.page_count or 0)}

    def bounds(self, window: Window) -> Bounds | None:
        if window.level or window.number < 0:
            return None
        return window.number + 1, window.number + 2


@dataclass(frozen=True)
class GridLayout(Layout):
    """The windows of one level. Where keys are crowded, `finer` gives a window a lower level."""

    grid: Grid
    level: int = 0
    finer: Mapping[Window, int] = field(default_factory=dict)

    def suits(self, share: Share) -> bool:
        if not share.source.by_key or not share.grid:
            return False
        return (share.grid.lowest, share.grid.highest) == (self.grid.lowest, self.grid.highest)

    def windows(self, share: Share, within: Bounds = (None, None)) -> dict[Window, Any]:
        found = {}
        start, stop = within
        while (first := share.keys.key_at(0, start, stop)) is not None:
            found[window := self.window_at(self.grid.point(first))] = first
            _, start = self.bounds(window) or (None, None)
            if start is None:
                break
        return found

    def bounds(self, window: Window) -> Bounds | None:
        return self.grid.bounds(window)

    def windows_of(self, share: Share, keys: Sequence[Any]) -> set[Window]:
        windows = {self.window_at(self.grid.point(key)) for key in keys}
        return set(filter(self.bounds, windows))

    def window_at(self, point: int) -> Window:
        window = self.grid.window_at(point, self.level)
        while window in self.finer:
            window = self.grid.window_at(point, self.finer[window])
        return window


@dataclass(frozen=True)
class EdgeLayout(Layout):
    """For keys on no grid. Each edge is the first key of a window, in the database's order.

    Every new cut takes a new level, so that it gives no name another meaning.
    """

    key_type: str
    edges: list[Any]
    level: int = 0
    # The cut before this one, for the crawlers that hold its names.
    former: EdgeLayout | None = None
    # The windows' numbers, where they are not simply counted.
    numbers: list[int] = field(default_factory=list)

    def suits(self, share: Share) -> bool:
        return share.source.by_key and key_type(share.source.rows) == self.key_type

    def windows(self, share: Share) -> dict[Window, Any]:
        return dict(zip(self._windows, [share.rows.key_at(0), *self.edges], strict=True))

    def bounds(self, window: Window) -> Bounds | None:
        if window.level != self.level:
            return self.former.bounds(window) if self.former else None
        if not self.numbers and 0 <= window.number <= len(self.edges):
            return self._bounds_at(window.number)
        if window.number in self.numbers:
            return self._bounds_at(self.numbers.index(window.number))
        return None

    def windows_of(self, share: Share, keys: Sequence[Any]) -> set[Window]:
        # Only the database knows its order, and only of rows. A deleted key lies between two.
        queryset = share.rows.queryset
        table = Rows(queryset.model._base_manager.using(queryset.db))

        def index_of(neighbours: Any, otherwise: int) -> int:
            key = neighbours.values_list("pk", flat=True).first()
            if key is None:
                return otherwise
            row = table.queryset.filter(pk=key)
            return bisect_right(
                self.edges, False, key=lambda edge: table.within(row, None, edge).exists()
            )

        found: set[Window] = set()
        for key in map(table.key, keys):
            before = index_of(table.queryset.filter(pk__lte=key).reverse(), 0)
            after = index_of(table.queryset.filter(pk__gte=key), len(self.edges))
            found.update(self._windows[before : after + 1])
        return found

    @property
    def ranges(self) -> list[Bounds]:
        return list(pairwise([None, *self.edges, None]))

    @property
    def _windows(self) -> list[Window]:
        return [Window(self.level, n) for n in self.numbers or range(len(self.edges) + 1)]

    def _bounds_at(self, index: int) -> Bounds:
        start = self.edges[index - 1] if index else None
        return start, self.edges[index] if index < len(self.edges) else None


def key_type(rows: Rows) -> str:
    """Edges that were stored for one type of key mean nothing for another."""
    kind = "integer" if rows.keys_grow else rows.key_field.get_internal_type()
    return f"{rows.queryset.model._meta.label_lower}:{kind}"


def layout_to_json(layout: Layout) -> dict[str, Any]:
    if isinstance(layout, GridLayout):
        finer = [[*window, level] for window, level in layout.finer.items()]
        return {"grid": asdict(layout.grid), "level": layout.level, "finer": finer}
    return asdict(layout) if isinstance(layout, EdgeLayout) else {"paged": True}


def layout_from_json(data: dict[str, Any]) -> Layout:
    if "grid" in data:
        finer = {Window(level, number): lower for level, number, lower in data["finer"]}
        return GridLayout(Grid(**data["grid"]), data["level"], finer)
    if "edges" in data:
        return EdgeLayout(**{**data, "former": data["former"] and EdgeLayout(**data["former"])})
    return PageLayout()
