"""Reads the manifests of formats 1 and 2 as one finished plan. Nothing else knows of them."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any

from ..protocol.names import check_section, is_file, number_of_file, section_of_file
from ..rendering.grid import WHOLE, Window
from ..rendering.layouts import EdgeLayout, layout_to_json
from ..rendering.units import Unit
from .ids import ID
from .manifest import MIXED, Manifest, Plan, StoredFile, StoredUnit

VERSIONS = (1, 2)
NAME = re.compile(rf"({ID})\.(full|partial|refreshed|unpublished)\.json\.gzip").fullmatch
Record = dict[str, Any]


class _Section:
    """Its files in the order of their keys, and the id of the last build that made them all."""

    def __init__(self, built_by: str) -> None:
        self.built_by = built_by
        self.files: list[Record] = []
        self.skipped: list[Record] = []
        self.is_live = False

    def patch(self, patch: Record) -> None:
        """Puts what a refresh made in the place of a range of keys, or of the whole section."""
        provider, start, stop = patch["provider"], patch["start"], patch["stop"]
        if not provider:
            self.files, self.skipped = patch["files"], patch["skipped"]
            return
        own = [file for file in self.files if provider in file["providers"]]
        edges = [None, *(file["start"] for file in own if file["start"] is not None)]
        if start not in edges or stop not in edges:
            return  # It is of an earlier cut, and a later refresh has done its work again.
        first = edges.index(start)
        replaced = edges[first:] if stop is None else edges[first : edges.index(stop)]
        behind = [file for file in own if file["start"] not in edges[:first]]
        ahead = [file for file in self.files if file not in behind]
        self.files = ahead + patch["files"] + [x for x in behind if x["start"] not in replaced]
        kept = (x for x in self.skipped if x["provider"] != provider or x["start"] not in replaced)
        self.skipped = [*kept, *patch["skipped"]]


def read_legacy(names: list[str], read: Callable[[str], Record | None]) -> Manifest:
    """`names` are oldest first, and `read` gives None for one that is damaged."""
    builds: list[tuple[str, Record]] = []
    patches: list[Record] = []
    absorbed: set[str] = set()
    for name in reversed(names):
        writer, kind = name.split(".")[:2]
        if name in absorbed or (record := read(name)) is None:
            continue
        absorbed.update(record.get("absorbs", ()))
        patches += record.get("patches", ())
        builds.insert(0, (writer, record))
        if kind == "unpublished":
            return Manifest(served=writer, newest_id=builds[-1][0])
        if kind == "full":
            return _as_plan(writer, _sections(builds, patches), newest_id=builds[-1][0])
    return Manifest()


def _sections(builds: list[tuple[str, Record]], patches: list[Record]) -> dict[str, _Section]:
    sections: dict[str, _Section] = {}

    def section(name: str, writer: str = builds[0][0]) -> _Section:
        return sections.setdefault(check_section(name), _Section(writer))

    for writer, record in builds:
        sections.update((check_section(name), _Section(writer)) for name in record["sections"])
        for name in record["live"]:
            section(name, writer).is_live = True
        for file in record["files"]:
            section(file["section"], writer).files.append(file)
        for skipped in record.get("skipped", ()):
            if skipped["section"]:
                section(skipped["section"], writer).skipped.append(skipped)
    # Each refresh carried the earlier ones' patches along, so most are here several times.
    for patch in sorted({repr(x): x for x in patches}.values(), key=lambda patch: patch["id"]):
        patched = section(patch["section"])
        if patch["id"] > patched.built_by and patch["files"] is not None and not patched.is_live:
            patched.patch(patch)
    return sections


def _as_plan(plan: str, sections: dict[str, _Section], newest_id: str) -> Manifest:
    layouts: Plan = {}
    units: dict[Unit, StoredUnit] = {}
    for name, section in sections.items():
        files = section.files
        providers = sorted({provider for file in files for provider in file["providers"]})
        source = providers[0] if len(providers) == 1 else MIXED
        units.update((Unit(name, provider, WHOLE), StoredUnit()) for provider in providers)
        ranges = {WHOLE: files}
        if files and files[0]["name"] != name and source != MIXED and files[0]["key_type"]:
            groups = [list(group) for _, group in groupby(files, lambda file: file["start"])]
            ranges = {_window(group[0]): group for group in groups}
            edges = [group[0]["start"] for group in groups[1:]]
            numbers = [window.number for window in ranges]
            layout = EdgeLayout(files[0]["key_type"], edges, numbers=numbers)
            layouts[name] = {source: layout_to_json(layout)}
        starts = {repr(group[0]["start"]): window for window, group in ranges.items() if group}
        first = next(iter(ranges))
        for window, group in ranges.items():
            skipped = [x for x in section.skipped if starts.get(repr(x["start"]), first) == window]
            units[Unit(name, source, window)] = StoredUnit(
                section.built_by,
                list(map(_file, group)),
                has_keys=name in layouts,
                is_live=section.is_live,
                skipped=sum(each["count"] for each in skipped),
                reasons=[reason for each in skipped for reason in each["reasons"]],
            )
    return Manifest({plan: layouts}, {plan: units}, plan, newest_id=newest_id)


def _window(file: Record) -> Window:
    return Window(0, number_of_file(file["name"]) or 0)


def _file(file: Record) -> StoredFile:
    if not is_file(file["name"]) or section_of_file(file["name"]) != file["section"]:
        raise ValueError(f"the entry of {file['name']!r} is invalid")
    measures = {name: file[name] for name in ("count", "size", "lastmod", "blob")}
    return StoredFile.from_json({"window": _window(file), **measures})
