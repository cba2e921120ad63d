"""Chooses the layout that suits a share's rows today."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from ..protocol.limits import MAX_ENTRIES
from .grid import LEVELS, Grid, Window
from .layouts import EdgeLayout, GridLayout, Layout, PageLayout, key_type
from .shares import FILL, Share

# Integers stay at level 0 while they would need no more than this level, which is a sixteenth full.
_SPARSE_LEVEL = 4
# A build, which stores every window, takes the wider level if that saves so many files.
_MANY_WINDOWS = 200
# Windows aim this far below the most that they may hold, so that chance overfills none.
_MARGIN = 0.75


def live_layout(share: Share) -> Layout:
    """The layout of a share that is not one window."""
    if share.source.page_count is not None:
        return PageLayout()
    if not share.has_keys:
        return Layout()
    if not share.grid:
        return edge_layout(share, share.width)
    return _grid_layout(share, share.grid) if share.source.by_key else GridLayout(share.grid)


def built_layout(share: Share, earlier: Iterable[Layout], repack: bool) -> Layout:
    """An earlier layout while it still serves, so that files keep their names. Or the live one."""
    if not share.source.by_key:
        # A list can only be read in one go, or a write between two reads would move its items.
        return Layout() if share.has_keys else live_layout(share)
    earlier = [layout for layout in earlier if layout.suits(share)]
    for layout in earlier:
        if not repack and _still_serves(layout, share):
            return layout
    if share.grid:
        return _grid_layout(share, share.grid, is_stored=True)
    former = next((each for each in earlier if isinstance(each, EdgeLayout)), None)
    if not former or former.numbers:
        return edge_layout(share, share.width)
    layout = edge_layout(share, _most_rows(share))
    level = former.level % LEVELS[-1] + 1
    return replace(layout, level=level, former=replace(former, former=None))


def edge_layout(share: Share, step: int, most: int | None = None) -> EdgeLayout:
    """With `most`, it finds no more than that many edges."""
    edges = share.rows.edges(step)
    return EdgeLayout(key_type(share.rows), list(islice(edges, most)))


def _still_serves(layout: Layout, share: Share) -> bool:
    if isinstance(layout, EdgeLayout):
        if share.grid or layout.numbers or not share.rows.in_order(layout.edges):
            return False
        most = min(share.rows_per_file, int(MAX_ENTRIES * FILL) // share.source.row_shape.pages)
        return all(share.rows.key_at(most, *bounds) is None for bounds in layout.ranges)
    if not isinstance(layout, GridLayout) or layout.grid != share.grid:
        return False
    windows = layout.windows(share)
    if len(windows) > _MANY_WINDOWS:
        if share.rows.count() << _SPARSE_LEVEL < len(windows) * share.width:
            return False
    return not any(_is_crowded(share, layout.grid, window, share.width) for window in windows)


def _grid_layout(share: Share, grid: Grid, is_stored: bool = False) -> GridLayout:
    most = _most_rows(share)
    finer: dict[Window, int] = {}

    def level_within(window: Window | None) -> int:
        bounds = (window and grid.bounds(window)) or (None, None)
        ends = share.rows.key_at(0, *bounds), share.rows.key_at(-1, *bounds)
        if None in ends:
            return 0
        first, last = map(grid.point, ends)
        if not window and grid.is_compact(first, last):
            return 0
        width = (last - first + 1) * most * _MARGIN / (share.rows.count(*bounds) or 1)
        level = math.floor(math.log2(max(width, 1) / grid.width))
        level = min(level, window.level - 1 if window else LEVELS[-1])
        is_costly = is_stored and not grid.is_compact(first, last, _MANY_WINDOWS)
        if level <= _SPARSE_LEVEL and not grid.has_uuids and not is_costly:
            return 0
        return max(level, 0)

    def refine(within: Window | None) -> None:
        bounds = (within and grid.bounds(within)) or (None, None)
        for window in layout.windows(share, bounds):
            if _is_crowded(share, grid, window, most):
                finer[window] = level_within(window)
                refine(window)

    layout = GridLayout(grid, level_within(None), finer)
    if layout.level:
        refine(None)
    return layout


def _is_crowded(share: Share, grid: Grid, window: Window, most: int) -> bool:
    bounds = grid.bounds(window)
    return bool(window.level and bounds) and share.rows.key_at(most, *bounds or ()) is not None


def _most_rows(share: Share) -> int:
    return max(int(share.width * FILL), 1)
