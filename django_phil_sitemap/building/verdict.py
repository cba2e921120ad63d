"""Whether a build is fit to publish."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ..conf import conf
from ..protocol.errors import InvalidSitemap
from ..protocol.limits import MAX_ENTRIES
from ..providers.log import MOST_BAD_ROWS, RowLog, are_too_many
from ..rendering.index import site_index
from ..rendering.renderer import Renderer
from ..report import BuildError, some_of
from ..sites.site import Site
from ..storage.published import Published
from .results import Result, totals_of

# Losing no more pages than this is never a reason to refuse a build.
_FEW_PAGES = 100
# Beyond that, a build must keep one page in so many, and each of its providers one in so many.
_KEPT_OF_ALL, _KEPT_OF_A_PROVIDER = 2, 10
_REASONS_SHOWN = 5


def check_room(sections: Collection[str]) -> None:
    if len(sections) > MAX_ENTRIES:
        raise BuildError(
            f"An index lists at most {MAX_ENTRIES:,} files, and the build has {len(sections):,} "
            "sections. Use fewer sections."
        )


def accept(results: Iterable[Result], strict: bool) -> list[Result]:
    """Fails as soon as too many rows are bad, so that the remaining tasks need not run."""
    accepted = []
    totals: dict[tuple[str, str], RowLog] = {}
    for result in results:
        accepted.append(result)
        log = result.log
        total = totals.setdefault((result.plan, log.provider), RowLog(log.provider))
        total.merge(log)
        if strict and log.skipped:
            raise _failure(log, "has a bad row, and --strict allows none", log.reasons)
        if strict and log.dropped:
            raise _failure(log, "has a bad value, and --strict allows none", log.dropped_reasons)
        if total.skipped > MOST_BAD_ROWS:
            raise _failure(total, f"has more than {MOST_BAD_ROWS:,} bad rows", total.reasons)
    return accepted


def check_rows(results: Iterable[Result], after: Published) -> None:
    listed = _pages_by_source(after)
    for total in totals_of(results):
        check_bad_rows(total, total.rows)
        has_no_page = total.pageless + total.skipped >= total.rows and not listed[total.provider]
        if total.pageless and has_no_page:
            what = (
                f"has no page for any of its rows: the address of {total.pageless:,} of the "
                f"{total.rows:,} is None or empty. Does get_location() or get_absolute_url() "
                "return it?"
            )
            raise _failure(total, what, total.reasons)


def check_refreshed_rows(results: Iterable[Result], after: Published) -> None:
    """A refresh reads few of a provider's rows, so its bad ones are weighed against them all."""
    listed = _pages_by_source(after)
    for total in totals_of(results):
        check_bad_rows(total, max(total.rows, listed[total.provider]))


def check_bad_rows(total: RowLog, rows: int) -> None:
    if are_too_many(total.skipped, rows):
        what = f"has {total.skipped:,} bad rows out of {total.rows:,}"
        raise _failure(total, what, total.reasons)


def check_live(live: Collection[str], results: Iterable[Result]) -> None:
    for result in results:
        for section in result.units.keys() & live:
            raise BuildError(
                f"The section {section!r} is live, but {result.log.provider} adds to it and is "
                "not. All its providers must agree."
            )


def check_index(site: Site, after: Published) -> None:
    try:
        site_index(site, after.listing())
    except InvalidSitemap as error:
        raise BuildError(f"{error} Use fewer sections, or larger files.") from None


def check_losses(
    renderer: Renderer, before: Published, after: Published, sections: Sequence[str]
) -> None:
    """Refuses what looks like the wrong database."""
    had, has = _pages_by_section(before, after.live), _pages_by_section(after, ())
    was, now = (sum(pages[name] for name in sections or pages) for pages in (had, has))
    by_source = _pages_by_source(after)
    reasons = [
        f"{name} has {by_source[name]:,} pages where {count:,} are published."
        for name, count in _pages_by_source(before, after.live).items()
        if count > max(_FEW_PAGES, by_source[name] * _KEPT_OF_A_PROVIDER) and name in renderer.names
    ]
    if not after.files and not after.live:
        if not renderer.names:
            raise BuildError("No provider is registered. Put @register on one in a sitemaps.py.")
        if before.exists and not before.listing():
            return  # It is published with no pages, and has nothing more to lose.
        skipped = [reason for stored in after.units.values() for reason in stored.reasons]
        reasons = ["The build has no pages.", *skipped[:_REASONS_SHOWN]]
        if conf.exclude_paths:
            reasons.append("PHIL_SITEMAP_EXCLUDE_PATHS may match them all.")
    elif was > max(_FEW_PAGES, now * _KEPT_OF_ALL):
        reasons.insert(0, f"The build has {now:,} pages where {was:,} are published.")
    if not reasons:
        return
    if lost := (had - has).most_common():
        shrunk = [f"{section} from {had[section]:,} to {has[section]:,}" for section, _ in lost]
        reasons.append(f"Sections that shrank: {some_of(shrunk)}.")
    advice = "Is this the right database? Use build_sitemaps --force to publish it anyway."
    raise BuildError(" ".join([*reasons, advice]))


def _pages_by_section(published: Published, but: Collection[str]) -> Counter[str]:
    sections = published.sections
    return Counter({x: sum(file.count for file in sections[x]) for x in sections if x not in but})


def _pages_by_source(published: Published, but: Collection[str] = ()) -> Counter[str]:
    pages: Counter[str] = Counter()
    for unit, stored in published.units.items():
        if unit.section not in but:
            pages[unit.source] += sum(file.count for file in stored.files)
    return pages


def _failure(log: RowLog, what: str, reasons: list[str]) -> BuildError:
    heading = f"{log.provider} {what}:" if reasons else f"{log.provider} {what}"
    return BuildError("\n  ".join([heading, *reasons[:_REASONS_SHOWN]]))
