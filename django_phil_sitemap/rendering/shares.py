"""One source's share of one section: its keys, and how many of its rows a file can take."""

import sys
from functools import cached_property
from typing import Any

from django.db import connections
from django.db.models import UUIDField

from ..protocol.writer import BARE_SIZE
from ..rows.querysets import Rows
from ..sources.base import SMALL, Job, Origin, Source
from .grid import UUIDS, Grid, Window

# How full a file may be when it is listed, so that it has room to grow before it is fetched.
FILL = 0.8
# A section that has grown to this many files' worth is no longer served by its own name.
OUTGROWN = 2
# The most bytes that a file needs for what is no page's, and an address for its tags.
FRAME_SIZE, _TAG_SIZE = 1_000, 50
# A list is paged as contrib pages it, so long as that leaves this many bytes for each address.
_LISTED_ADDRESS_SIZE = 1_000
# Windows are sized for the longest addresses unless that leaves them fewer rows than this.
_FEWEST_ROWS = 50


class Positions:
    """The positions of a list's items, which answer the same questions as a queryset's keys."""

    def __init__(self, length: int) -> None:
        self._all = range(length)

    def count(self, start: Any = None, stop: Any = None) -> int:
        return len(self._all[start:stop])

    def count_to(self, most: int) -> int:
        return len(self._all[:most])

    def key_at(self, offset: int, start: Any = None, stop: Any = None) -> Any:
        return next(iter(self._all[start:stop][offset:]), None)


class Share:
    """A source's pages in one section."""

    def __init__(self, source: Source, section: str) -> None:
        self.source = source
        self.section = section

    def job(self, start: Any = None, stop: Any = None) -> Job:
        return Job(self.source.name, [self.section], start, stop)

    @property
    def origin(self) -> Origin:
        return self.source.origin(self.section)

    @cached_property
    def rows(self) -> Rows:
        """Only a source that is read by key has these."""
        return self.source.rows_of(self.section)

    @property
    def keys(self) -> Rows | Positions:
        return self.rows if self.source.by_key else Positions(self.source.length or 0)

    @property
    def has_keys(self) -> bool:
        return self.source.by_key or self.source.length is not None

    @property
    def keys_grow(self) -> bool:
        """Whether a new row usually comes after all the others."""
        return bool(self.grid and not self.grid.has_uuids)

    @cached_property
    def grid(self) -> Grid | None:
        if not self.source.by_key:
            return Grid(self.width, 0, 0, sys.maxsize) if self.has_keys else None
        rows = self.source.rows
        connection = connections[rows.queryset.db]
        if rows.keys_grow:
            lowest, highest = connection.ops.integer_field_range(rows.key_field.get_internal_type())
            # From 1, so that the keys 1 to 1,000 fill the first window of 1,000.
            return Grid(self.width, 1, lowest, highest)
        # MariaDB's own type sorts by a UUID's last bytes first.
        is_shuffled = connection.vendor == "mysql" and connection.features.has_native_uuid_field
        if isinstance(rows.key_field, UUIDField) and rows.has_plain_keys and not is_shuffled:
            return UUIDS
        return None

    @cached_property
    def count(self) -> int:
        """Its rows, counted no further than is needed to tell whether they may be one file."""
        field = self.source.section_field
        known = field.most_rows(self.origin.section) if field else None
        return self.keys.count_to(max(self.rows_per_file, SMALL) + 1) if known is None else known

    @property
    def rows_per_file(self) -> int:
        return self.source.limits.entries // self.source.row_shape.pages or 1

    @property
    def row_size(self) -> int:
        """The most bytes that the pages of a row can take, if the source is bounded."""
        shape = self.source.row_shape
        address_size = _LISTED_ADDRESS_SIZE if self.source.length else BARE_SIZE + _TAG_SIZE
        return shape.pages * shape.addresses * address_size

    @cached_property
    def rows_by_size(self) -> int:
        """How many rows fit a file's bytes. It is a round number, to keep names easy to read."""
        rows = max(self.source.limits.size - FRAME_SIZE, 0) // self.row_size
        step: int = 10 ** (len(str(rows)) - 1)
        return rows // step * step

    @property
    def width(self) -> int:
        """The rows of a window."""
        return min(self.rows_by_size, self.rows_per_file) if self._is_roomy else self.rows_per_file

    @property
    def is_bounded(self) -> bool:
        """Whether `width` rows surely fit one file."""
        return self._is_roomy and self.source.row_shape.is_bounded and not self._fans_out

    @property
    def surely_fits_one_file(self) -> bool:
        return self.is_bounded and self.count <= self.rows_by_size * FILL

    @property
    def may_be_whole(self) -> bool:
        """Whether it is worth rendering as one window, to see if it makes one file."""
        if self._fans_out and self.count <= SMALL:
            return True  # Many of its rows may have no page.
        if self.source.spares_hooks and self.is_bounded and not self.surely_fits_one_file:
            return False  # The live index could not find that out.
        return self.count <= self.rows_per_file * FILL

    @property
    def has_long_outgrown_one_file(self) -> bool:
        """Whether it has so many rows that no recent index can have listed it as one file."""
        if self.may_be_whole or self.count <= self.rows_per_file:
            return (self.source.page_count or 0) > OUTGROWN
        return self.keys.key_at(OUTGROWN * self.rows_per_file) is not None

    @property
    def is_all_in_part_0(self) -> bool:
        if self.count > self.rows_per_file or (self.source.page_count or 0) > 1:
            return False
        if not self.grid:
            return True
        return self.keys.count(*self.grid.bounds(Window(0, 0)) or ()) >= self.count

    @property
    def _is_roomy(self) -> bool:
        return self.rows_by_size >= min(self.rows_per_file, _FEWEST_ROWS)

    @property
    def _fans_out(self) -> bool:
        shape = self.source.row_shape
        return shape.fans_out or shape.pages > self.source.limits.entries


def are_whole(shares: list[Share]) -> bool:
    """Whether those of a section's shares that have keys are each to be one window."""
    keyed = [share for share in shares if share.has_keys]
    if not all(share.may_be_whole for share in keyed):
        return False
    if len(keyed) < 2:
        return True
    pages = sum(share.count * share.source.row_shape.pages for share in keyed)
    return pages <= FILL * min(share.source.limits.entries for share in keyed)
