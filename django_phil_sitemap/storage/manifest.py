"""A manifest says all that is published for a site. Any two of them merge into a third.

Each unit's highest id wins. That loses no change, because a writer takes an id above all that it
can see, and leaves its mark, before it reads the database.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..protocol.limits import Limits
from ..protocol.names import check_section
from ..protocol.values import instant
from ..rendering.grid import Window
from ..rendering.layouts import Layout, layout_from_json
from ..rendering.naming import RenderedFile
from ..rendering.units import Unit
from .blobs import Blob
from .ids import ID

VERSION = 3
FOLDER = "manifests"
# The source of a unit that holds the pages of several, and so can only be replaced with them all.
MIXED = ""
# By section and then by source, the layout of each share that is not one window, as JSON.
Plan = dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class StoredFile(RenderedFile):
    blob: Blob

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> StoredFile:
        window, blob = Window(*map(int, data["window"])), Blob(**data["blob"])
        file = cls(**{**data, "window": window, "blob": blob})
        if not all(type(each) is int for each in (file.spill, file.count, file.size, file.news)):
            raise ValueError(f"the entry of {blob.stored!r} is invalid")
        if file.lastmod is not None and not re.fullmatch("[-+:T0-9]+", file.lastmod):
            raise ValueError(f"the date of {blob.stored!r} is invalid")
        if file.lastmod:
            instant(file.lastmod)
        return file


@dataclass(frozen=True)
class StoredUnit:
    """What a writer made of a unit. One with no id only says that its section exists."""

    id: str = ""
    files: list[StoredFile] = field(default_factory=list)
    # It stands for all that was made, so that a build can tell that the unit has not changed.
    digest: str = ""
    lane: int = 0
    limits: Limits = field(default_factory=Limits)
    has_keys: bool = False
    keys_grow: bool = False
    is_live: bool = False
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)
    # The labels of the models whose rows it lists, or last listed.
    models: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> StoredUnit:
        files = list(map(StoredFile.from_json, data["files"]))
        if not re.fullmatch(f"|{ID}", data["id"]) or type(data["lane"]) is not int:
            raise ValueError("a unit is invalid")
        return cls(**{**data, "files": files, "limits": Limits(**data["limits"])})

    @property
    def is_blank(self) -> bool:
        return not (self.files or self.is_live or self.skipped)


@dataclass(frozen=True)
class Manifest:
    # These are by the id of the build that made the plan.
    plans: dict[str, Plan] = field(default_factory=dict)
    units: dict[str, dict[Unit, StoredUnit]] = field(default_factory=dict)
    # The newest finished plan. If there is no plan of this id, the site is live.
    served: str = ""
    # By section, the last writer that took one of its names out of the index.
    renamed: dict[str, str] = field(default_factory=dict)
    newest_id: str = ""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Manifest:
        units = {
            plan: {
                Unit(check_section(section), source, Window(*window)): StoredUnit.from_json(stored)
                for section, source, window, stored in entries
            }
            for plan, entries in data["units"].items()
        }
        ids = [*data["plans"], data["served"], data["newest_id"], *data["renamed"].values()]
        if not all(re.fullmatch(f"|{ID}", each) for each in ids):
            raise ValueError("an id is invalid")
        return cls(data["plans"], units, data["served"], data["renamed"], data["newest_id"])

    def to_json(self) -> dict[str, Any]:
        units = {
            plan: [[*unit, stored] for unit, stored in each.items()]
            for plan, each in self.units.items()
        }
        return {**vars(self), "units": units}

    def layout(self, plan: str, section: str, source: str) -> Layout:
        data = self.plans.get(plan, {}).get(section, {}).get(source)
        return layout_from_json(data) if data else Layout()

    @property
    def blobs(self) -> list[Blob]:
        units = (stored for each in self.units.values() for stored in each.values())
        return [file.blob for stored in units for file in stored.files]


def merge(manifests: Iterable[Manifest]) -> Manifest:
    """Plans that are older than the served one are dropped, with their units."""
    manifests = list(manifests)
    served = max((each.served for each in manifests), default="")
    plans: dict[str, Plan] = {}
    units: dict[str, dict[Unit, StoredUnit]] = {}
    renamed: dict[str, str] = {}
    for each in manifests:
        plans.update((plan, layouts) for plan, layouts in each.plans.items() if plan >= served)
        for plan, offered in each.units.items():
            for unit, stored in offered.items():
                if plan >= served and stored.id >= units.setdefault(plan, {}).get(unit, stored).id:
                    units[plan][unit] = stored
        for section, writer in each.renamed.items():
            renamed[section] = max(writer, renamed.get(section, ""))
    newest_id = max((each.newest_id for each in manifests), default="")
    return Manifest(plans, units, served, renamed, newest_id)
