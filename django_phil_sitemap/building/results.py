"""A task and its result. Both go through JSON, so that a task can run in any process."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..providers.log import RowLog
from ..rendering.grid import Grid, Window
from ..rendering.units import Selection
from ..sources.base import Job
from ..storage.manifest import StoredUnit


@dataclass(frozen=True)
class Task:
    plan: str
    selection: Selection
    # What the plan has for its units now, by section.
    earlier: dict[str, StoredUnit] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Task:
        job, window, grid = (data["selection"][name] for name in ("job", "window", "grid"))
        selection = Selection(Job(**job), Window(*window), grid and Grid(**grid))
        return cls(data["plan"], selection, _units_from_json(data["earlier"]))


@dataclass(frozen=True)
class Result:
    plan: str
    window: Window
    log: RowLog
    seconds: float
    # By section. One that has not changed is the earlier one, with its id.
    units: dict[str, StoredUnit]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Result:
        log, units = RowLog(**data["log"]), _units_from_json(data["units"])
        return cls(data["plan"], Window(*data["window"]), log, data["seconds"], units)

    @property
    def pages(self) -> int:
        return sum(file.count for unit in self.units.values() for file in unit.files)


def totals_of(results: Iterable[Result]) -> list[RowLog]:
    """One log for each provider."""
    totals: dict[str, RowLog] = {}
    for result in results:
        totals.setdefault(result.log.provider, RowLog(result.log.provider)).merge(result.log)
    return list(totals.values())


def _units_from_json(data: dict[str, Any]) -> dict[str, StoredUnit]:
    return {section: StoredUnit.from_json(unit) for section, unit in data.items()}
