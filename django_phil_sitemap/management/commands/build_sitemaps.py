from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils.timesince import timesince

from ...building import build_sitemaps, chosen_sites, one_error
from ...protocol.times import UTC
from ...publishing.errors import BuildError
from ...publishing.publish import unpublish
from ...publishing.report import Report, SiteReport
from ...publishing.status import read_status
from ...publishing.store import Store
from ...sites.resolver import site_at
from ..tables import size, table

_OPTIONS = ("sections", "base_url", "repack", "strict", "force", "dry_run", "export", "notify")


class Command(BaseCommand):
    help = "Builds the sitemaps and publishes them, so that the views serve them from storage."
    requires_system_checks = ["sitemaps"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--section", dest="sections", action="append", default=[], metavar="NAME",
            help="Rebuild only this section. Can be repeated.")  # fmt: skip
        add("--base-url", metavar="URL", help="Work on this site, and not the configured ones.")
        add("--parallel", default=1, metavar="N", help='Use N processes, or "auto" for the cores.')
        add("--repack", action="store_true", help="Forget the last build's ranges and numbers.")
        add("--strict", action="store_true", help="Fail on the first bad row.")
        add("--force", action="store_true", help="Publish even if most or all pages are gone.")
        add("--export", metavar="DIR", help="Also write the files under their public names.")
        add("--no-notify", dest="notify", action="store_false", help="Tell no search engine.")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--dry-run", action="store_true", help="Report what would change, and publish nothing.")
        add("--celery", action="store_true", help="Queue the build for Celery workers.")
        add("--status", action="store_true", help="Show what is published, and its age.")
        add("--unpublish", action="store_true", help="Return the site to live rendering.")

    def handle(self, **options: Any) -> None:
        self.verbosity = options["verbosity"]
        chosen = {name: options[name] for name in _OPTIONS}
        try:
            with one_error():
                if options["status"] or options["unpublish"]:
                    self._manage(chosen, self._status if options["status"] else self._unpublish)
                elif options["celery"]:
                    self._queue(chosen)
                else:
                    self._build(chosen, options["parallel"])
        except BuildError as error:
            if error.report:
                self._show(error.report, options["dry_run"])
            raise CommandError(str(error)) from error

    def _build(self, chosen: dict[str, Any], parallel: str) -> None:
        progress = self._progress if self.verbosity and self.stdout.isatty() else None
        try:
            report = build_sitemaps(**chosen, parallel=parallel, progress=progress)
        finally:
            if progress:
                self.stdout.write("\r\x1b[K", ending="")
        self._show(report, chosen["dry_run"])

    def _progress(self, base_url: str, done: int, jobs: int, pages: int) -> None:
        self.stdout.write(f"\r\x1b[K{base_url}: {done} of {jobs} jobs, {pages:,} pages", ending="")
        self.stdout.flush()

    def _show(self, report: Report, dry_run: bool) -> None:
        for site in report.sites:
            if site.published or not site.error:
                self._show_site(site, dry_run)
            shown = site.skipped_rows if self.verbosity > 1 else site.skipped_rows[:20]
            for message in [*(f"Skipped {row}" for row in shown), *site.warnings]:
                self.stderr.write(message, self.style.WARNING)
            if len(shown) < len(site.skipped_rows):
                self.stderr.write("Use -v2 to see more of the skipped rows.", self.style.WARNING)

    def _show_site(self, site: SiteReport, dry_run: bool) -> None:
        rows = [
            [s.name, s.pages, s.skipped, s.files, s.changed, size(s.size), f"{s.seconds:.1f}"]
            for s in site.sections
        ]
        self._say(
            table(["section", "pages", "skipped", "files", "changed", "size", "seconds"], rows)
        )
        if dry_run:
            self._say(f"Dry run of {site.index_url}: nothing was published.")
        else:
            self._say(self.style.SUCCESS(f"Published {site.index_url} to {site.location}"))
        if site.exported_to:
            self._say(f"Exported to {site.exported_to}")
        for note in site.notes:
            self._say(note)

    def _queue(self, chosen: dict[str, Any]) -> None:
        try:
            from ...celery import build_sitemaps as task
        except ImportError as error:
            raise CommandError(
                "--celery needs Celery: install django-phil-sitemap[celery]."
            ) from error
        for url, task_id in task(**chosen).items():
            self._say(f"Queued {url}. The task {task_id} will publish it.")

    def _manage(self, chosen: dict[str, Any], action: Any) -> None:
        if chosen["sections"] or chosen["export"]:
            raise CommandError("--status and --unpublish take no --section or --export.")
        sound = [action(Store(site_at(url))) for url in chosen_sites(chosen["base_url"])]
        if not all(sound):
            raise CommandError("What is stored is damaged. Run build_sitemaps to repair it.")

    def _status(self, store: Store) -> bool:
        status, now = read_status(store), datetime.now(UTC)
        if status.sections is None:
            self._say(f"{store.site.index_url} has no published build.")
        else:
            rows = [
                [s.name, s.pages, s.files, size(s.size), f"{when:%F %T} UTC", timesince(when, now)]
                for s, when in status.sections
            ]
            self._say(table(["section", "pages", "files", "size", "built", "age"], rows))
            self._say(f"{store.site.index_url} is published in {status.location}")
        if status.live:
            self._say(f"Live, so rendered on request: {', '.join(status.live)}.")
        for fault in status.faults:
            self.stderr.write(fault)
        return not status.faults

    def _unpublish(self, store: Store) -> bool:
        state = "is now rendered live" if unpublish(store) else "had no published build"
        self._say(f"{store.site.index_url} {state}.")
        return True

    def _say(self, text: str) -> None:
        if self.verbosity:
            self.stdout.write(text)
