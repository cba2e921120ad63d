import json
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...audit.auditor import AuditOptions, audit_sites
from ...audit.findings import ERROR, WARNING, Audit
from ...building.options import chosen_sites, one_error
from ...report import BuildError


class Command(BaseCommand):
    help = "Reads the sitemap as the views serve it, and reports what search engines would reject."
    requires_system_checks = ["sitemaps"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--base-url", metavar="URL", help="Audit this site, and not the configured ones.")
        add("--format", choices=["text", "json"], default="text", type=str.lower)
        add("--max-age", type=float, default=7, metavar="DAYS", help="When a build is old (7).")
        add("--compare", action="store_true", help="Also compare the pages with plain Django's.")
        add("--missing", action="store_true", help="Also look for public pages that are unlisted.")
        add("--missing-limit", type=int, default=500, metavar="N",
            help="Unlisted addresses that --missing fetches per site (500).")  # fmt: skip
        add = parser.add_mutually_exclusive_group().add_argument
        add("--sample", type=int, default=25, metavar="N", help="Pages to fetch per section (25).")
        add("--all", action="store_true", help="Fetch every page.")

    def handle(self, **options: Any) -> None:
        if options["sample"] < 0 or not 0 <= options["max_age"] < timedelta.max.days:
            raise CommandError("--sample and --max-age take a number, 0 or more.")
        if options["missing_limit"] < 1:
            raise CommandError("--missing-limit takes a number, 1 or more.")
        chosen = AuditOptions(
            max_age=timedelta(days=options["max_age"]),
            sample=options["sample"],
            fetch_all=options["all"],
            missing=options["missing_limit"] if options["missing"] else 0,
            compare=options["compare"],
        )
        try:
            with one_error():
                audit = audit_sites(chosen_sites(options["base_url"]), chosen)
        except BuildError as error:
            raise CommandError(str(error)) from error
        if options["format"] == "json":
            findings = [asdict(finding) for finding in audit.at(ERROR) + audit.at(WARNING)]
            self.stdout.write(json.dumps({**vars(audit), "findings": findings}, indent=2))
        else:
            self.stdout.write("\n".join(_lines(audit, chosen)))
        if audit.at(ERROR):
            raise CommandError("The audit found errors.")


def _lines(audit: Audit, options: AuditOptions) -> Iterator[str]:
    for finding in audit.at(ERROR) + audit.at(WARNING):
        yield f"{finding.level.upper()} {finding.code}: {finding.message} ({finding.count:,})"
        yield from (f"    {example}" for example in finding.examples)
        if more := finding.count - len(finding.examples):
            yield f"    and {more:,} more"
        yield f"  {finding.advice}\n"
    if options.compare:
        yield f"Pages compared with plain Django: {audit.compared:,}."
    yield (
        f"Pages: {audit.pages:,}. Files: {audit.files:,}. Fetched: {audit.fetched:,}. "
        f"Errors: {len(audit.at(ERROR))}. Warnings: {len(audit.at(WARNING))}."
    )
