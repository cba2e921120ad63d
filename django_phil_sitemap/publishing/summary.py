"""Fills in a site's report from the results of its jobs."""

from collections.abc import Sequence

from .manifest import PublishedFile
from .report import SectionReport, SiteReport
from .worker import Result, Worker


def describe(
    worker: Worker, results: Sequence[Result], files: Sequence[PublishedFile], report: SiteReport
) -> None:
    sections: dict[str, SectionReport] = {}

    def row(name: str) -> SectionReport:
        return sections.setdefault(name, SectionReport(name))

    before, covered = worker.published.files, worker.build.sections
    for file in files:
        entry = row(file.section)
        entry.pages += file.count
        entry.files += 1
        entry.size += file.size
        entry.changed += file.name not in before or before[file.name].blob.hash != file.blob.hash
    gone = before.keys() - {file.name for file in files}
    for section in (before[name].section for name in gone):
        if covered is None or section in covered:
            row(section).removed += 1
    for result in results:
        pages = sum(piece.count for piece, _ in result.pieces)
        for piece, _ in result.pieces:
            row(piece.section).seconds += result.seconds * piece.count / pages
        if result.log.skipped:
            names = result.job.sections or [piece.section for piece, _ in result.pieces]
            row(names[0] if names else result.job.provider).skipped += result.log.skipped
        report.skipped_rows += result.log.reasons
    notes = [note for result in results for note in result.log.notes]
    report.warnings += dict.fromkeys(notes + worker.repairs)
    report.sections = [sections[name] for name in sorted(sections)]
    if worker.build.live:
        report.notes.append(f"Live, so rendered on request: {', '.join(worker.build.live)}.")
