"""Cuts a queryset into live files by its keys, so that no write can move a row to another file.

Keys lie on a line, and a window is a stretch of it. At level 0, a window of integer keys is as
wide as a file has rows, so it cannot overflow. Each level up doubles the width, for sparse keys
and UUIDs, and each level down halves it, for rows with much to say. The data decides only which
windows the index lists: any window can be asked for at any time.
"""

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import connections
from django.db.models import BigIntegerField, CharField, ExpressionWrapper, F, Max, Min, UUIDField
from django.db.models.functions import Cast

from ..protocol.errors import InvalidSitemap
from ..protocol.limits import MAX_ENTRIES
from ..protocol.values import check_plausible, check_time, later, w3c
from ..protocol.writer import BARE_SIZE, NEWS_TAG
from ..rows.querysets import Rows, plain_key
from .base import FILL, SMALL, Job, RenderedFile, Window, Windows
from .sections import SectionField

if TYPE_CHECKING:
    from .rowwise import RowSource

Range = tuple[Any, Any]
_NUMBER = "phil_sitemap_window"
_LEVELS = range(-20, 129)
_FRAME = 1_000  # Bytes of a file that are no page's.
# Windows that surely fit their bytes are used if they have at least this many rows.
_FEWEST_ROWS = 50
# Level 0 serves integer keys that span few windows, or that fill a sixteenth of their span.
_FEW_WINDOWS, _SPARSE_LEVEL = 64, 4


@dataclass
class _Total:
    count: int = 0
    lastmod: str | None = None
    size: int = _FRAME
    news: int = 0


class KeyWindows(Windows):
    def __init__(self, reader: "RowSource") -> None:
        self._reader = reader
        rules, hooks = reader.rules, reader.rules.hooks
        languages = len(rules.languages.codes)
        addresses = 1 + languages + bool(languages) + ("images" in rules.declared)
        self._row_size = reader.pages_per_row * addresses * (BARE_SIZE + 50)
        by_size = _round_down((reader.limits.size - _FRAME) // self._row_size)
        is_roomy = by_size >= min(reader.rows_per_file, _FEWEST_ROWS)
        self._width = min(by_size, reader.rows_per_file) if is_roomy else reader.rows_per_file
        self._by_size = by_size
        self.fans_out = "urls" in hooks or reader.rows.repeats_differ or rules.languages_vary
        self.fans_out |= reader.pages_per_row > reader.limits.entries
        self.is_bounded = is_roomy and not self.fans_out and "images" not in hooks
        self._surveyed: dict[str, tuple[str | None, bool]] = {}
        self._measured: dict[str, RenderedFile] | None = None
        self._counts: dict[str, int] = {}

    def survey(self) -> None:
        """Find the date of every section of a section_field, and a page of it, in two queries."""
        field, rows, dates = self._reader.section_field, self._reader.rows, self._reader.hooks.dates
        if not field:
            return
        if not field.can_group or not self._can_estimate or rows.is_composite:
            if field.has_small_sections:
                self._measured = self._measure(field)
            return
        first: Any = Min("pk")
        if isinstance(rows.key_field, UUIDField):  # PostgreSQL has no min() for those.
            first = Cast(Min(Cast("pk", CharField(max_length=36))), UUIDField())
        latest = dates.expression(Max(dates.source)) if dates else first
        firsts = field.grouped(first=first).order_by().values(field.name_of("first"))
        with_pages = self._keys_with_pages([Rows(rows.queryset.filter(pk__in=firsts))])
        for value, key, selected in field.grouped(first=first, latest=latest):
            lastmod, has_page = self._surveyed.get(name := field.name_for(value), (None, False))
            lastmod = later(lastmod, self._text(selected))
            self._surveyed[name] = lastmod, has_page or str(plain_key(key)) in with_pages

    def may_fit(self, section: str, files: int = 1) -> bool:
        most = files * self._reader.rows_per_file
        return self._count(section) <= (max(most, SMALL) if self.fans_out else most)

    def estimate(self, section: str) -> list[RenderedFile] | None:
        if self._measured is not None:
            return [self._measured[section]] if section in self._measured else []
        count = self._count(section)
        if not self._can_estimate or count > self._by_size * FILL:
            return None
        if section in self._surveyed:
            lastmod, has_page = self._surveyed[section]
        elif count < SMALL:
            return None
        else:
            lastmod, has_page = self._newest(self._reader.rows_of(section), (None, None)), False
        if not has_page and not self._has_page(section, (None, None)):
            return []
        reader = self._reader
        measures = count * reader.pages_per_row, lastmod, count * self._row_size
        return [RenderedFile(reader.name, section, None, "", reader.limits.entries, *measures)]

    def outline(self, section: str, dated: bool) -> Mapping[Window, str | None] | list[Window]:
        line = self._line(section)
        firsts = dict(line.cover(None, max(int(self._width * FILL), 1)))
        is_undatable = not self._reader.hooks.dates_are_known
        if not self.is_bounded or (dated and is_undatable and self._count(section) < SMALL):
            return list(firsts)
        with_pages = self._keys_with_pages(line.rows.with_keys(list(firsts.values())), section)
        known = self._newest_at_once(line.rows, list(firsts)) if dated else dict.fromkeys(firsts)
        return {
            window: known[window] if window in known else self._newest(line.rows, keys)
            for window, first in firsts.items()
            if (keys := line.range_of(window))
            and (str(first) in with_pages or self._has_page(section, keys))
        }

    def narrower(self, section: str, window: Window, share: float) -> list[Window]:
        line = self._line(section)
        count = line.rows.count(*line.range_of(window) or ())
        found = line.cover(window, max(int(count * share), 1), finely=True) if count > 1 else ()
        return [each for each, _ in found if each != window]

    def job(self, section: str, window: Window) -> Job | None:
        line = self._line(section)
        if window.level not in _LEVELS or not (keys := line.range_of(window)):
            return None
        start, stop = keys
        if window.level > 0:  # Anyone can ask for a wide window. It must not cost more than a file.
            beyond = line.rows.key_at(MAX_ENTRIES // self._reader.pages_per_row, start, stop)
            stop = stop if beyond is None else beyond
        return Job(self._reader.name, [section], start, stop)

    def spills(self, job: Job) -> bool:
        (section,) = job.sections or []
        return self._reader.rows_of(section).key_at(1, job.start, job.stop) is None

    @property
    def _can_estimate(self) -> bool:
        return self.is_bounded and self._reader.hooks.dates_are_known

    def _count(self, section: str) -> int:
        """The section's rows, counted no further than anything here cares."""
        if section not in self._counts:
            reader = self._reader
            known = reader.section_field.most_rows(section) if reader.section_field else None
            most = max(2 * reader.rows_per_file, SMALL) + 1
            self._counts[section] = (
                reader.rows_of(section).count_to(most) if known is None else known
            )
        return self._counts[section]

    def _measure(self, field: SectionField) -> dict[str, RenderedFile]:
        """Render the rows once, and add up what each section gets."""
        reader = self._reader
        totals: dict[str, _Total] = defaultdict(_Total)
        rows: Counter[str] = Counter()
        with reader.pages.quietly():
            for entries in reader.entries(reader.rows):
                keys = entries.keys or ()
                names = field.names_between(keys[0], keys[-1]) if keys else {}
                rows.update(name for key in set(keys) for name in names[key])
                for key, line, lastmod in zip(keys, entries.entries, entries.lastmods, strict=True):
                    for total in map(totals.__getitem__, names[key]):
                        total.count += 1
                        total.lastmod = later(total.lastmod, lastmod)
                        total.size += len(line.encode())
                        total.news += NEWS_TAG in line
        if not field.can_group:
            self._counts = {name: rows[name] for name in field.sections}
        per_file = reader.limits.entries
        return {
            name: RenderedFile(reader.name, name, None, "", per_file, **vars(total))
            for name, total in totals.items()
        }

    def _line(self, section: str) -> "_Line":
        rows = self._reader.rows_of(section)
        connection = connections[rows.queryset.db]
        if rows.keys_grow:
            kind = rows.key_field.get_internal_type()
            return _Line(rows, self._width, *connection.ops.integer_field_range(kind))
        # MariaDB's own type sorts by a UUID's last bytes first.
        is_shuffled = connection.vendor == "mysql" and connection.features.has_native_uuid_field
        if isinstance(rows.key_field, UUIDField) and rows.has_plain_keys and not is_shuffled:
            return _UuidLine(rows, 1, 0, 2**128 - 1)
        return _PlaceLine(rows, self._width, 0, 2**62)

    def _keys_with_pages(self, groups: Any, section: str | None = None) -> set[str]:
        with self._reader.pages.quietly():
            found = (each for rows in groups for each in self._reader.entries(rows, section))
            return {str(plain_key(key)) for entries in found for key in entries.keys or ()}

    def _has_page(self, section: str, keys: Range) -> bool:
        with self._reader.pages.quietly():
            found = self._reader.entries(self._reader.rows_of(section), section, *keys)
            return any(entries.locs for entries in found)

    def _newest(self, rows: Rows, keys: Range) -> str | None:
        if not (dates := self._reader.hooks.dates):
            return self._text(None)
        queryset = rows.within(rows.queryset, *keys)
        if dates.is_stored:
            latest = queryset.aggregate(latest=dates.expression(Max(dates.source)))["latest"]
            if latest is None:
                return None
            if text := self._text(latest):
                return text
        # The last is impossible, or is made by an expression whose zone Max() would lose.
        found = dates.newest_first(queryset).prefetch_related(None).values_list(dates.expression())
        return next((self._text(latest) for (latest,) in found[:1]), None)

    def _newest_at_once(self, rows: Rows, windows: list[Window]) -> dict[Window, str | None]:
        """PostgreSQL scans a table twice as fast as it reads it by key. SQLite would sort it."""
        dates, queryset = self._reader.hooks.dates, rows.queryset
        if not dates or connections[queryset.db].vendor != "postgresql" or queryset.query.group_by:
            return {}
        if not rows.keys_grow or any(each.level or each.number < 0 for each in windows):
            return {}
        number = ExpressionWrapper((F("pk") - _Line.origin) / self._width, BigIntegerField())
        numbers = SectionField(Rows(queryset.annotate(**{_NUMBER: number})), _NUMBER, str)
        groups = numbers.grouped(latest=dates.expression(Max(dates.source))).order_by()
        texts = ((number, latest, self._text(latest)) for number, latest in groups)
        return {Window(0, number): text for number, latest, text in texts if text or not latest}

    def _text(self, selected: Any) -> str | None:
        reader, dates = self._reader, self._reader.hooks.dates
        try:
            value = (
                selected and dates.value(selected)
                if dates
                else reader.rules.constants.get("lastmod")
            )
            return w3c(check_plausible(check_time(value, ""), ""), reader.pages.zone)
        except InvalidSitemap:
            return None


class _Line:
    """Integer keys from `lowest` to `highest`, in windows that are `unit` wide at level 0."""

    origin = 1  # So that the keys 1 to 1,000 fill the first window of 1,000.

    def __init__(self, rows: Rows, unit: int, lowest: int, highest: int) -> None:
        self.rows = rows
        self._unit = unit
        self._lowest = lowest
        self._highest = highest

    def range_of(self, window: Window) -> Range | None:
        low, high = (self._edge(window.level, window.number + n) for n in (0, 1))
        if low == high or high <= self._lowest or low > self._highest:
            return None
        start = None if low <= self._lowest else self._key(low)
        if start is None and low > self._lowest:
            return None
        return start, None if high > self._highest else self._key(high)

    def cover(
        self, within: Window | None, most: int, finely: bool = False
    ) -> Iterator[tuple[Window, Any]]:
        """Windows of at most `most` rows, or of level 0 unless `finely`, with their first keys."""
        start, stop = (self.range_of(within) if within else None) or (None, None)
        first = self.rows.key_at(0, start, stop)
        if first is None:
            return
        level = self._level(first, within, (start, stop), most, finely)
        if level is None:
            yield within, first  # type: ignore[misc]
            return
        while first is not None:
            window = Window(level, self._number(self._point(first), level))
            if level == 0 and not finely:
                yield window, first
            else:
                yield from self.cover(window, most, finely)
            _, edge = self.range_of(window) or (None, None)
            first = None if edge is None else self.rows.key_at(0, edge, stop)

    def _level(
        self, first: Any, within: Window | None, keys: Range, most: int, finely: bool
    ) -> int | None:
        """The level at which to cut a range, or None if it is a window that needs no cut."""
        count = self.rows.count(*keys) if within else None
        if count is not None and count <= most:
            return None
        last = self.rows.key_at(-1, *keys)
        span = self._point(first if last is None else last) - self._point(first) + 1
        has_base = self.rows.keys_grow and not finely
        if not within and has_base and span <= _FEW_WINDOWS * self._unit:
            return 0
        # The windows aim lower than `most`, so that chance overfills none.
        width = max(span, 1) * most * 0.75 / (count or self.rows.count(*keys) or 1)
        level = math.floor(math.log2(max(width, 1) / self._unit))
        level = min(level, within.level - 1 if within else _LEVELS[-1])
        return 0 if has_base and level <= _SPARSE_LEVEL else level

    def _edge(self, level: int, number: int) -> int:
        width = number * self._unit
        return self.origin + (width << level if level >= 0 else -(-width >> -level))

    def _number(self, point: int, level: int) -> int:
        return ((point - self.origin) << max(-level, 0)) // (self._unit << max(level, 0))

    def _point(self, key: Any) -> int:
        return int(key)

    def _key(self, point: int) -> Any:
        return point


class _UuidLine(_Line):
    origin = 0

    def _point(self, key: Any) -> int:
        return uuid.UUID(key).int

    def _key(self, point: int) -> Any:
        return str(uuid.UUID(int=point))


class _PlaceLine(_Line):
    """Keys that are no numbers are counted off afresh, so here a write does move later rows."""

    origin = 0

    def cover(
        self, within: Window | None, most: int, finely: bool = False
    ) -> Iterator[tuple[Window, Any]]:
        level = within.level - 1 if within else 0
        numbers = range(2 * within.number, 2 * within.number + 2) if within else range(2**62)
        for number in numbers:
            if (first := self._key(self._edge(level, number))) is None:
                return
            if self.range_of(window := Window(level, number)):
                yield window, first

    def range_of(self, window: Window) -> Range | None:
        return super().range_of(window) if window.level <= 0 else None

    @cached_property
    def _keys(self) -> dict[int, Any]:
        return {}

    def _key(self, point: int) -> Any:
        if point not in self._keys:
            known = max(
                (p for p, key in self._keys.items() if p < point and key is not None), default=0
            )
            self._keys[point] = self.rows.key_at(point - known, self._keys.get(known))
        return self._keys[point]


def _round_down(number: int) -> int:
    """To one digit and zeros, so that a window's keys are easy to tell from its name."""
    step: int = 10 ** (len(str(abs(number))) - 1)
    return max(number, 0) // step * step
