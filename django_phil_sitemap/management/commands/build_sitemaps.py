import json
import re
import signal
import threading
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.core.serializers.json import DjangoJSONEncoder
from django.utils.timesince import timesince

from ...building.options import chosen_sites, make_options, one_error, process_count
from ...building.running import build_sitemaps
from ...building.status import SiteStatus, sitemap_status
from ...building.watch import Watcher
from ...report import BuildError, Report, SiteReport
from ...sites.context import as_site
from ...sites.resolver import site_at
from ...storage.store import Store
from ...storage.updating import unpublish

_REASONS_SHOWN = 20
_KB, _MB, _LEAST_IN_MB = 1_000, 1_000_000, 100_000
_CLEAR_LINE = "\r\x1b[K"
_OPTIONS = ("sections", "base_url", "repack", "strict", "force", "dry_run", "export", "notify")
_UNITS = {
    1: "s|secs?|seconds?",
    60: "m|mins?|minutes?",
    3_600: "h|hrs?|hours?",
    86_400: "d|days?",
    604_800: "w|weeks?",
}


class Command(BaseCommand):
    help = "Builds the sitemaps and publishes them, so that the views serve them from storage."
    requires_system_checks = ["sitemaps"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--section", dest="sections", action="append", default=[], metavar="NAME",
            help="Rebuild only this section. Can be repeated.")  # fmt: skip
        add("--base-url", metavar="URL", help="Work on this site, and not the configured ones.")
        add("--parallel", default=1, metavar="N", help='Use N processes, or "auto" for the cores.')
        add("--repack", action="store_true", help="Cut every section anew.")
        add("--strict", action="store_true", help="Fail on the first bad row.")
        add("--force", action="store_true", help="Publish even if most or all pages are gone.")
        add("--export", metavar="DIR", help="Also write the files under their public names.")
        add("--no-notify", dest="notify", action="store_false", help="Tell no search engine.")
        add("--diff", action="store_true", help="List the pages that differ from those published.")
        add("--every", metavar="TIME", help="With --watch: rest this long between passes (10s).")
        add("--max-age", metavar="AGE", help="With --status: fail if older, such as 26h.")
        add("--format", choices=["text", "json"], help="With --status: json is for machines.")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--dry-run", action="store_true", help="Report what would change, and publish nothing.")
        add("--watch", action="store_true", help="Keep building, until the process is stopped.")
        add("--celery", action="store_true", help="Queue the build for Celery workers.")
        add("--status", action="store_true", help="Show what is published, and its age.")
        add("--unpublish", action="store_true", help="Return the site to live rendering.")

    def handle(self, **options: Any) -> None:
        self.verbosity = options["verbosity"]
        chosen = {name: options[name] for name in _OPTIONS}
        _check_combination(options)
        try:
            with one_error():
                if options["status"]:
                    self._status(chosen["base_url"], options["max_age"], options["format"])
                elif options["unpublish"]:
                    for url in chosen_sites(chosen["base_url"]):
                        self._unpublish(url)
                elif options["celery"]:
                    self._queue(chosen)
                elif options["watch"]:
                    self._watch(chosen, options["parallel"], options["every"])
                else:
                    self._build(chosen, options["parallel"], options["diff"])
        except BuildError as error:
            if error.report:
                self._show(error.report, options["dry_run"])
            raise CommandError(str(error)) from error

    def _build(self, chosen: dict[str, Any], parallel: str, shows_diff: bool) -> None:
        shows_progress = self.verbosity and self.stdout.isatty() and not shows_diff
        progress, diff = (
            self._progress if shows_progress else None,
            self._diff if shows_diff else None,
        )
        try:
            report = build_sitemaps(**chosen, parallel=parallel, progress=progress, diff=diff)
        finally:
            if progress:
                self.stdout.write(_CLEAR_LINE, ending="")
        self._show(report, chosen["dry_run"])

    def _progress(self, base_url: str, done: int, tasks: int, pages: int) -> None:
        line = f"{base_url}: {done} of {tasks} tasks, {pages:,} pages"
        self.stdout.write(_CLEAR_LINE + line, ending="")
        self.stdout.flush()

    def _diff(self, sign: str, address: str) -> None:
        self.stdout.write(f"{sign} {address}")

    def _watch(self, chosen: dict[str, Any], parallel: str, every: object) -> None:
        rest = _duration("--every", "10s" if every is None else every, bare_unit="s")
        base_url = chosen.pop("base_url")
        watcher = Watcher(
            make_options(**chosen),
            base_url,
            process_count(parallel),
            self._show_pass,
            self._complain,
        )
        is_main = threading.current_thread() is threading.main_thread()
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
        try:
            with suppress(KeyboardInterrupt):
                watcher.run(rest)
        finally:
            if earlier is not None:
                signal.signal(signal.SIGTERM, earlier)

    def _show_pass(self, site: SiteReport) -> None:
        report = Report([site])
        totals = f"Pages: {report.pages:,}. Files changed: {report.changed:,}."
        self._say(f"Published {site.index_url}. {totals}")
        for note in site.notes:
            self._say(note)
        self.stdout.flush()  # A supervisor's pipe would hold it back for hours.

    def _complain(self, message: str) -> None:
        self.stderr.write(message, self.style.WARNING)

    def _show(self, report: Report, dry_run: bool) -> None:
        for site in report.sites:
            if site.left_live:
                self._say(f"{site.index_url} stays live until a full build finds pages for it.")
            elif site.published or not site.error:
                self._show_site(site, dry_run)
            self._warn("Skipped", site.skipped_rows, "skipped rows")
            self._warn("Left out a value of", site.dropped_values, "values that were left out")
            for message in site.warnings:
                self._complain(message)

    def _warn(self, verb: str, reasons: list[str], what: str) -> None:
        shown = reasons if self.verbosity > 1 else reasons[:_REASONS_SHOWN]
        for reason in shown:
            self._complain(f"{verb} {reason}")
        if len(shown) < len(reasons):
            self._complain(f"Use -v2 to see more of the {what}.")

    def _show_site(self, site: SiteReport, dry_run: bool) -> None:
        header = ["section", "pages", "skipped", "files", "changed", "size", "seconds"]
        rows = [
            [s.name, s.pages, s.skipped, s.files, s.changed + s.removed, _size(s.size),
             f"{s.seconds:.1f}"]
            for s in site.sections
        ]  # fmt: skip
        self._say(_table(header, rows))
        if self.verbosity > 1:
            self._show_methods(site)
        if dropped := sum(section.dropped for section in site.sections):
            self._say(f"Bad values left out of their pages: {dropped:,}.")
        if dry_run:
            self._say(f"Dry run of {site.index_url}: nothing was published.")
        elif site.published:
            self._say(self.style.SUCCESS(f"Published {site.index_url} to {site.location}"))
        else:
            self._say(f"{site.index_url} will be published when the transaction commits.")
        if site.exported_to:
            self._say(f"Exported to {site.exported_to}")
        for note in site.notes:
            self._say(note)

    def _show_methods(self, site: SiteReport) -> None:
        for provider, method in site.methods.items():
            self._say(f"{provider}: {method}")
            self._say(f"    Queries: {site.queries[provider]:,}.")
            for line, count in site.repeated_queries.get(provider, {}).items():
                self._say(f"    {count:,} of them come from {line}, and they grow with the rows.")

    def _queue(self, chosen: dict[str, Any]) -> None:
        try:
            from ...celery import build_sitemaps as task
        except ImportError as error:
            raise CommandError(
                "--celery needs Celery: install django-phil-sitemap[celery]."
            ) from error
        for url, task_id in task(**chosen).items():
            self._say(f"Queued {url}. The task {task_id} will publish it.")

    def _status(self, base_url: str | None, max_age: Any, form: str | None) -> None:
        age = None if max_age is None else _duration("--max-age", max_age, bare_unit="d")
        sites = sitemap_status(base_url=base_url, max_age=age)
        if form == "json":
            data = {"sites": [asdict(site) for site in sites]}
            self.stdout.write(json.dumps(data, cls=DjangoJSONEncoder, indent=2))
        else:
            for site in sites:
                self._show_status(site)
        problems = [
            f"{site.base_url}: {problem}" if len(sites) > 1 else problem
            for site in sites
            for problem in site.problems
        ]
        if any(site.damage for site in sites):
            problems.append("What is stored is damaged. Run build_sitemaps to repair it.")
        if problems:
            raise CommandError("\n".join(problems))

    def _show_status(self, site: SiteStatus) -> None:
        now = datetime.now(UTC)
        if site.built:
            rows = [
                [s.name, s.pages, len(s.files), _size(s.size or 0), _time(at), timesince(at, now)]
                for s in site.sections
                if (at := s.built_at)
            ]
            self._say(_table(["section", "pages", "files", "size", "built", "age"], rows))
            self._say(f"{site.index_url} is published in {site.location}")
        elif not site.error:
            self._say(f"{site.index_url} has no published build.")
        if site.refreshed_at:
            self._say(f"Last refreshed at {_time(site.refreshed_at)}.")
        if live := [section.name for section in site.sections if section.live and site.built]:
            self._say(f"Live, so rendered on request: {', '.join(live)}.")
        if site.skipped:
            self._say(f"Skipped rows: {site.skipped:,}. Use -v2 to see why.")
        if self.verbosity > 1:
            for reason in site.skipped_rows:
                self._say(f"Skipped {reason}")
        if (told := site.indexnow) and (told.at or told.waiting):
            last = f"{told.state} at {_time(told.at)}, {told.pages:,} accepted, " if told.at else ""
            self._say(f"IndexNow: {last}{told.waiting:,} waiting. {told.detail}".strip())

    def _unpublish(self, base_url: str) -> None:
        site = site_at(base_url)
        found, index_url = as_site(site, lambda: (unpublish(Store(site)), site.index_url))
        self._say(f"{index_url} {'is now rendered live' if found else 'had no published build'}.")

    def _say(self, text: str) -> None:
        if self.verbosity:
            self.stdout.write(text)


def _check_combination(options: dict[str, Any]) -> None:
    def given(*names: str) -> bool:
        return any(options[name] not in (None, False, []) for name in names)

    if given("status", "unpublish") and given("sections", "export"):
        raise CommandError("--status and --unpublish take no --section or --export.")
    if given("max_age", "format") and not given("status"):
        raise CommandError("--max-age and --format go with --status.")
    if given("every") and not given("watch"):
        raise CommandError("--every goes with --watch.")
    if given("diff") and given("watch", "celery", "status", "unpublish"):
        raise CommandError("--diff goes with a single build, or with --dry-run.")
    if given("watch") and given("force", "repack"):
        raise CommandError("--watch takes no --force or --repack. Give them to a single build.")


def _duration(option: str, given: object, bare_unit: str) -> timedelta:
    """Reads a time such as 26h, 1.5 days or 1d 12h."""
    if isinstance(given, timedelta):
        return given
    text = re.sub(r"\A([0-9.]+)\Z", rf"\1{bare_unit}", str(given).strip().lower())
    amount = r"(?<![0-9.])([0-9]{1,6}(?:\.[0-9]+)?) *"
    if not re.fullmatch(rf"(?:{amount}(?:{'|'.join(_UNITS.values())})(?![a-z]) *)+", text):
        raise CommandError(f"{option} takes a time such as 30s, 90m, 26h or 7d, not {given!r}.")
    seconds = (
        float(number) * unit
        for unit, words in _UNITS.items()
        for number in re.findall(rf"{amount}(?:{words})(?![a-z])", text)
    )
    return timedelta(seconds=sum(seconds))


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column is set left and the others right."""
    cells = [header, *([f"{c:,}" if isinstance(c, int) else str(c) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )


def _size(count: int) -> str:
    return f"{count / _MB:,.1f} MB" if count >= _LEAST_IN_MB else f"{count / _KB:.1f} kB"


def _time(moment: datetime) -> str:
    return f"{moment:%F %T} UTC"
