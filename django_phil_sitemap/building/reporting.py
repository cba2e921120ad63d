"""Fills in a site's report from what its tasks gave."""

from collections.abc import Iterable, Sequence

from ..providers.log import RowLog
from ..rendering.renderer import Renderer
from ..report import SectionReport, SiteReport, some_of
from ..storage.manifest import MIXED
from ..storage.published import Published
from .results import Result, totals_of


def fill_in(
    report: SiteReport,
    renderer: Renderer,
    results: Sequence[Result],
    before: Published,
    after: Published,
) -> None:
    sections: dict[str, SectionReport] = {}

    def section(name: str) -> SectionReport:
        return sections.setdefault(name, SectionReport(name))

    units = [stored for result in results for stored in result.units.values()]
    made = {file.blob.stored for stored in units for file in stored.files}
    for name, file in after.files.items():
        is_changed = name not in before.files or before.files[name].tag != file.tag
        if is_changed or any(each.blob.stored in made for each in file.stored):
            entry = section(file.section)
            entry.pages += file.count
            entry.files += 1
            entry.size += file.size
        if is_changed:
            section(file.section).changed += 1
    for name in before.files.keys() - after.files.keys():
        section(before.files[name].section).removed += 1
    for result in results:
        log, pages = result.log, result.pages
        for name, stored in result.units.items():
            for rendered in stored.files:
                section(name).seconds += result.seconds * rendered.count / pages
        if log.skipped or log.dropped:
            entry = section(next(iter(result.units), log.provider))
            entry.skipped += log.skipped
            entry.dropped += log.dropped
    report.sections = [sections[name] for name in sorted(sections)]
    add_logs(report, totals_of(results))
    report.warnings += _unregistered(renderer, before, after)


def add_logs(report: SiteReport, totals: Iterable[RowLog]) -> None:
    for log in totals:
        report.skipped_rows += log.reasons
        report.dropped_values += log.dropped_reasons
        report.warnings += log.notes
        report.methods[log.provider] = log.method
        report.queries[log.provider] = log.queries
        if log.repeated_queries:
            report.repeated_queries[log.provider] = log.repeated_queries


def _unregistered(renderer: Renderer, before: Published, after: Published) -> list[str]:
    kept = {unit for unit, stored in after.units.items() if stored.files}
    lost: dict[str, set[str]] = {}
    for unit, stored in before.units.items():
        if stored.files and unit not in kept and unit.source not in (MIXED, *renderer.names):
            lost.setdefault(unit.source, set()).add(unit.section)
    return [
        f"{name} is no longer registered, so its pages leave {some_of(sorted(sections))}."
        for name, sections in lost.items()
    ]
