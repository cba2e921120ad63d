"""Gives a section's rendered files their public names, whether they are live or stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..protocol.limits import Limits
from ..protocol.names import PartNumber, file_name
from ..protocol.writer import FOOT, head
from .grid import Window
from .shares import FILL


@dataclass(frozen=True)
class RenderedFile:
    """What one file holds. `spill` counts the files of a window that needs several."""

    window: Window
    spill: int = 0
    count: int = 0
    size: int = 0
    news: int = 0
    lastmod: str | None = None


@dataclass(frozen=True)
class ShareFiles[F: RenderedFile]:
    """The files of one source in one section."""

    lane: int
    limits: Limits
    has_keys: bool
    is_whole: bool  # Whether it was rendered as one window.
    files: Sequence[F]


def name_files[F: RenderedFile](
    section: str, shares: Sequence[ShareFiles[F]]
) -> dict[str, list[F]]:
    """The files behind each name, in the index's order. Only the section's own name has several."""
    shares = [share for share in shares if share.files]
    if shares and _fit_one_file(shares):
        return {section: [share.files[0] for share in shares]}
    named: dict[str, list[F]] = {}
    taken: dict[int, int] = {}  # Streams share a lane, and count their files together.
    for share in shares:
        offset = taken.get(share.lane, 0)
        for file in share.files:
            level, window = file.window
            part = PartNumber(share.lane, level, offset + window, file.spill)
            named[file_name(section, part.number)] = [file]
            taken[share.lane] = max(taken.get(share.lane, 0), part.window + 1)
    if list(named) == [file_name(section, 0)]:
        return {section: named[file_name(section, 0)]}
    return named


def fit_together(files: Sequence[RenderedFile], limits: Sequence[Limits], fill: float = 1) -> bool:
    frames = (len(files) - 1) * len(head() + FOOT)
    lowest = Limits(min(each.entries for each in limits), min(each.size for each in limits))
    return lowest.allow(
        sum(file.count for file in files) / fill,
        (sum(file.size for file in files) - frames) / fill,
        sum(file.news for file in files) / fill,
    )


def _fit_one_file[F: RenderedFile](shares: Sequence[ShareFiles[F]]) -> bool:
    if not all(share.is_whole and len(share.files) == 1 for share in shares):
        return False
    # New rows must not push it over a limit between the index and the fetch.
    fill = FILL if any(share.has_keys for share in shares) else 1
    files, limits = [share.files[0] for share in shares], [share.limits for share in shares]
    return len(shares) == 1 or fit_together(files, limits, fill)
