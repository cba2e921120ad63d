import json
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ...audit.explain import Explanation, explain_address
from ...audit.findings import printable
from ...building import one_error
from ...storage.report import BuildError


class Command(BaseCommand):
    help = "Says whether the sitemap lists an address, and if not, why."
    requires_system_checks = ["sitemaps"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("address", help="A path, or a whole address.")
        add("--base-url", metavar="URL", help="The site that a path is on.")
        add("--format", choices=["text", "json"], default="text", type=str.lower)

    def handle(self, **options: Any) -> None:
        try:
            with one_error():
                result = explain_address(options["address"], base_url=options["base_url"])
        except BuildError as error:
            raise CommandError(str(error)) from error
        if options["format"] == "json":
            self.stdout.write(json.dumps(asdict(result), indent=2))
        else:
            self.stdout.write("\n".join(map(printable, _lines(result))))
        if result.errors:
            raise CommandError("Part of the sitemap could not be read.")


def _lines(result: Explanation) -> Iterator[str]:
    unsure = " in what could be read" if result.errors else ""
    yield result.address
    for each in result.published:
        yield f"Published: listed in {each.file_url}"
        yield f"    {each.entry}"
    if not result.published:
        yield f"Published: not listed{unsure}"
    for each in result.today:
        yield f"Today's data: listed by {each.provider}, in the section {each.section}"
        if each.entry not in [other.entry for other in result.published]:
            yield f"    {each.entry}"
    if not result.today:
        yield f"Today's data: not listed{unsure}"
    yield from (f"- {reason.message}" for reason in result.reasons)
    yield from (f"Error: {error}" for error in result.errors)
