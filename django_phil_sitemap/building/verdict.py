"""Whether a build is fit to publish, and what its report says."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ..protocol.errors import InvalidSitemap
from ..protocol.limits import MAX_ENTRIES
from ..providers.log import RowLog
from ..rendering.renderer import Renderer, site_index
from ..storage.manifest import PublishedFile, Skipped
from ..storage.published import Published
from ..storage.report import BuildError, SectionReport, SiteReport
from .plan import Result, Ticket

MOST_BAD_ROWS = 1_000
# Losing no more pages than this is never a reason to refuse a build.
FEW_PAGES = 100


def check_room(sections: Collection[str]) -> None:
    if len(sections) > MAX_ENTRIES:
        raise BuildError(
            f"An index lists at most {MAX_ENTRIES:,} files, and the build has {len(sections):,} "
            "sections. Use fewer sections."
        )


def accept(results: Iterable[Result], strict: bool) -> tuple[list[Result], list[RowLog]]:
    """A build's results and each provider's totals. Fails as soon as too many rows are bad."""
    accepted = []
    totals: dict[str, RowLog] = {}
    for result in results:
        accepted.append(result)
        log = result.log
        total = totals.setdefault(log.provider, RowLog(log.provider))
        total.merge(log)
        if strict and log.skipped:
            raise _failure(log, "has a bad row, and --strict allows none", log.reasons)
        if strict and log.dropped:
            raise _failure(log, "has a bad value, and --strict allows none", log.dropped_reasons)
        if total.skipped > MOST_BAD_ROWS:
            raise _failure(total, f"has more than {MOST_BAD_ROWS:,} bad rows", total.reasons)
    return accepted, list(totals.values())


def check_rows(totals: Iterable[RowLog], after: Published, is_refresh: bool) -> None:
    listed = _provider_pages(after.files.values())
    for total in totals:
        pages = listed[total.provider]
        # A refresh reads few of a provider's rows, so its bad ones are weighed against them all.
        rows = max(total.rows, pages) if is_refresh else total.rows
        if total.skipped >= rows >= 2 or total.skipped > max(10, rows / 100):
            what = f"has {total.skipped:,} bad rows out of {total.rows:,}"
            raise _failure(total, what, total.reasons)
        if total.pageless and total.pageless + total.skipped >= rows:
            if not pages and not is_refresh:
                what = (
                    f"has no page for any of its rows: the address of {total.pageless:,} of the "
                    f"{rows:,} is None or empty. Does get_location() or get_absolute_url() "
                    "return it?"
                )
                raise _failure(total, what, total.reasons)


def check_sections(
    ticket: Ticket, renderer: Renderer, before: Published, results: Sequence[Result]
) -> None:
    builders = {file.section: file.provider for each in results for file, _ in each.files}
    for name in {each.job.provider for each in results}:
        builders.update(dict.fromkeys(renderer.sections(name) or (), name))
    for section in builders.keys() & ticket.live:
        raise BuildError(
            f"The section {section!r} is live, but {builders[section]} adds to it and is not. "
            "All its providers must agree."
        )
    known = {*builders, *ticket.live, *before.sections, *before.live}
    for section in ticket.options.sections:
        if section not in known and not any(
            renderer.is_family(name, section) for name in renderer.names
        ):
            names = ", ".join(sorted(known)[:20])
            raise BuildError(f"No provider has a section {section!r}. The sections are: {names}.")


def check_index(renderer: Renderer, after: Published) -> None:
    try:
        site_index(renderer.site, after.listing())
    except InvalidSitemap as error:
        raise BuildError(f"{error} Use fewer sections, or larger files.") from None


def check_losses(
    renderer: Renderer,
    before: Published,
    after: Published,
    ticket: Ticket,
    rows_changed: int | None,
) -> None:
    """Refuses what looks like the wrong database. The rows of a refresh explain some loss."""
    old = [file for file in before.files.values() if file.section not in after.live]
    new = list(after.files.values())
    had, has = _section_pages(old), _section_pages(new)
    if rows_changed is not None and (had - has).total() <= FEW_PAGES * rows_changed:
        return
    was, now = (sum(pages[s] for s in ticket.sections or pages) for pages in (had, has))
    by_provider = _provider_pages(new)
    reasons = [
        f"{name} has {by_provider[name]:,} pages where {count:,} are published."
        for name, count in _provider_pages(old).items()
        if count > max(FEW_PAGES, by_provider[name] * 10) and name in renderer.names
    ]
    if not after.files and not after.live:
        if not renderer.names:
            raise BuildError("No provider is registered. Put @register on one in a sitemaps.py.")
        # A site that is published with no pages has nothing more to lose.
        reasons = ["The build has no pages."] * bool(ticket.is_first or before.listing())
    elif was > max(FEW_PAGES, now * 2):
        reasons.insert(0, f"The build has {now:,} pages where {was:,} are published.")
    if reasons:
        lost = (had - has).most_common()
        shrunk = [f"{section} from {had[section]:,} to {has[section]:,}" for section, _ in lost]
        shown = shrunk[:20] + [f"and {len(shrunk) - 20:,} more"] * (len(shrunk) > 20)
        reasons += [f"Sections that shrank: {', '.join(shown)}."] * bool(shown)
        advice = "Is this the right database? Use build_sitemaps --force to publish it anyway."
        raise BuildError(" ".join([*reasons, advice]))


def skipped_rows(results: Iterable[Result], reasons: int) -> list[Skipped]:
    """What a manifest keeps: every count, and this many reasons in all."""
    found, start = [], None
    for result in results:
        # A range that makes no file becomes part of the one before it.
        start = result.job.start if result.files or result.job.start is None else start
        if (log := result.log).skipped:
            kept = log.reasons[:reasons]
            reasons -= len(kept)
            found.append(Skipped(log.provider, result.section, start, log.skipped, kept))
    return found


def fill_in(
    report: SiteReport,
    renderer: Renderer,
    results: Sequence[Result],
    made: Sequence[PublishedFile],
    before: Published,
    after: Published,
) -> None:
    sections: dict[str, SectionReport] = {}

    def row(name: str) -> SectionReport:
        return sections.setdefault(name, SectionReport(name))

    for file in made:
        entry, old = row(file.section), before.files.get(file.name)
        entry.pages += file.count
        entry.files += 1
        entry.size += file.size
        entry.changed += old is None or old.blob.hash != file.blob.hash
    for name in before.files.keys() - after.files.keys():
        row(before.files[name].section).removed += 1
    for result in results:
        log, pages = result.log, result.pages
        for rendered, _ in result.files:
            row(rendered.section).seconds += result.seconds * rendered.count / pages
        if log.skipped or log.dropped:
            entry = row(result.section or log.provider)
            entry.skipped += log.skipped
            entry.dropped += log.dropped
        report.skipped_rows += log.reasons
        report.dropped_values += log.dropped_reasons
        # A job that had to leave the fast way has more to say than those that kept to it.
        if method := max(report.methods.get(log.provider, ""), log.method, key=len):
            report.methods[log.provider] = method
    report.warnings += dict.fromkeys(note for result in results for note in result.log.notes)
    report.warnings += [
        f"{name} is no longer registered, so its pages leave {', '.join(sorted(had)[:20])}."
        for name, had in before.by_provider.items()
        if name not in renderer.names and name not in after.by_provider
    ]
    report.sections = [sections[name] for name in sorted(sections)]


def _section_pages(files: Iterable[PublishedFile]) -> Counter[str]:
    pages: Counter[str] = Counter()
    for file in files:
        pages[file.section] += file.count
    return pages


def _provider_pages(files: Iterable[PublishedFile]) -> Counter[str]:
    pages: Counter[str] = Counter()
    for file in files:
        shares = [file.count] if len(file.providers) == 1 else file.shares
        pages.update(dict(zip(file.providers, shares, strict=False)))
    return pages


def _failure(log: RowLog, what: str, reasons: list[str]) -> BuildError:
    return BuildError("\n  ".join([f"{log.provider} {what}{':' * bool(reasons)}", *reasons]))
