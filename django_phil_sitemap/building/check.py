"""check_site(): what a build would do to a site now, for the admin's page."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..protocol.writer import Entries
from ..providers.log import EVERY_BAD_ROW
from ..report import BuildError, SectionReport, SiteReport
from ..sources.base import Job
from ..storage.comparison import ADDED, CHANGED, REMOVED
from ..storage.manifest import Manifest
from .build import Build, BuildState
from .options import BuildOptions
from .reporting import add_logs
from .running import render
from .verdict import check_bad_rows, check_losses

_EXAMPLES_OF_EACH = 5


@dataclass
class SiteCheck:
    # Its sections include the live ones.
    report: SiteReport
    added: int = 0
    removed: int = 0
    changed: int = 0
    # Each is a sign and an address.
    examples: list[tuple[str, str]] = field(default_factory=list)
    # Why a build without --force would be refused.
    refusal: str = ""


def check_site(base_url: str) -> SiteCheck:
    """A site that has no build serves today's data, so nothing of it differs."""
    build = Build(BuildState(base_url, BuildOptions(dry_run=True, force=True)))
    counts: Counter[str] = Counter()
    examples = []

    def note(sign: str, address: str) -> None:
        if build.published.exists:
            counts[sign] += 1
            if counts[sign] <= _EXAMPLES_OF_EACH:
                examples.append((sign, address))

    refusal = ""
    with suppress(BuildError):  # The report has it.
        made = render(build, diff=note)
        build.abandon()
        build.step(partial(_add_live_sections, build))
        refusal = build.step(partial(_refusal, build, made))
    return SiteCheck(
        build.report, counts[ADDED], counts[REMOVED], counts[CHANGED], examples, refusal
    )


def _refusal(build: Build, made: Manifest) -> str:
    before = build.published
    if not before.exists:
        return ""
    try:
        check_losses(build.renderer, before, before.plus(made), ())
    except BuildError as error:
        return str(error)
    return ""


def _add_live_sections(build: Build) -> None:
    renderer, sections = build.renderer, {each.name: each for each in build.report.sections}

    def count(section: str, entries: Entries) -> None:
        sections[section].pages += len(entries.locs)

    for name in renderer.names:
        if renderer.declared(name).live:
            for section in renderer.sections(name) or ():
                entry = sections.setdefault(section, SectionReport(section))
                log = renderer.read(Job(name, [section]), count, EVERY_BAD_ROW)
                if log.skipped:
                    check_bad_rows(log, max(log.rows, renderer.source(name).count_rows()))
                entry.skipped += log.skipped
                entry.dropped += log.dropped
                add_logs(build.report, [log])
    build.report.sections = [sections[name] for name in sorted(sections)]
