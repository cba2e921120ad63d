import json
import logging
from argparse import ArgumentParser
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...audit import audit_sites
from ...audit.findings import ERROR, WARNING, Audit
from ...building import chosen_sites, one_error
from ...storage.report import BuildError


class Command(BaseCommand):
    help = "Reads the sitemap as the views serve it, and reports what search engines would reject."
    requires_system_checks = ["sitemaps"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--base-url", metavar="URL", help="Audit this site, and not the configured ones.")
        add("--format", choices=["text", "json"], default="text", type=str.lower)
        add("--max-age", type=float, default=7, metavar="DAYS", help="When a build is old (7).")
        add(
            "--missing", action="store_true", help="Also look for public pages that are not listed."
        )
        add("--missing-limit", type=int, default=500, metavar="N",
            help="Unlisted addresses that --missing fetches per site (500).")  # fmt: skip
        add = parser.add_mutually_exclusive_group().add_argument
        add("--sample", type=int, default=25, metavar="N", help="Pages to fetch per section (25).")
        add("--all", action="store_true", help="Fetch every page.")

    def handle(self, **options: Any) -> None:
        if options["sample"] < 0 or not 0 <= options["max_age"] < 1e6:
            raise CommandError("--sample and --max-age take a number, 0 or more.")
        if options["missing_limit"] < 1:
            raise CommandError("--missing-limit takes a number, 1 or more.")
        missing = options["missing_limit"] if options["missing"] else 0
        sample = None if options["all"] else options["sample"]
        # Each failing page is a finding. It need not also be logged, or mailed to the admins.
        requests = logging.getLogger("django.request")
        was_disabled, requests.disabled = requests.disabled, True
        try:
            with one_error():
                sites = chosen_sites(options["base_url"])
                audit = audit_sites(sites, sample, timedelta(days=options["max_age"]), missing)
        except BuildError as error:
            raise CommandError(str(error)) from error
        finally:
            requests.disabled = was_disabled
        self.stdout.write(_as_json(audit) if options["format"] == "json" else _as_text(audit))
        if audit.at(ERROR):
            raise CommandError("The audit found errors.")


def _as_json(audit: Audit) -> str:
    findings = [asdict(finding) for finding in audit.at(ERROR) + audit.at(WARNING)]
    return json.dumps({**vars(audit), "findings": findings}, indent=2)


def _as_text(audit: Audit) -> str:
    lines = []
    for finding in audit.at(ERROR) + audit.at(WARNING):
        lines.append(
            f"{finding.level.upper()} {finding.code}: {finding.message} ({finding.count:,})"
        )
        lines += [f"    {example}" for example in finding.examples]
        lines += [f"  {finding.advice}", ""]
    lines.append(
        f"Pages: {audit.pages:,}. Files: {audit.files:,}. Fetched: {audit.fetched:,}. "
        f"Errors: {len(audit.at(ERROR))}. Warnings: {len(audit.at(WARNING))}."
    )
    return "\n".join(lines)
