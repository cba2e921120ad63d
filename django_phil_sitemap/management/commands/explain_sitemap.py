import json
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils.translation import gettext as _

from ...audit.entries import fields_of
from ...audit.explain import Explanation, explain_address
from ...audit.findings import printable
from ...building.options import one_error
from ...report import BuildError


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
    yield result.summary
    yield result.next_step
    yield ""
    yield _("Address: %s") % result.address
    for row in result.rows:
        yield _("Item: %s") % f"{row.title}, {row.model} {row.key}"
    nowhere = _("not listed in what could be read") if result.errors else _("not listed")
    for each in result.published:
        yield _("Published: %s") % (_("listed in %s") % each.file_url)
        yield from _fields(each.entry)
    if not result.published:
        yield _("Published: %s") % nowhere
    for each in result.today:
        yield _("Today's data: %s") % (
            _("listed by %(provider)s, in the section %(section)s") % vars(each)
        )
        if each.entry not in [other.entry for other in result.published]:
            yield from _fields(each.entry)
    if not result.today:
        yield _("Today's data: %s") % nowhere
    for reason in result.reasons:
        yield f"- {reason.message}"
        if reason.detail:
            yield f"    {reason.detail}"
    yield from (_("Error: %s") % error for error in result.errors)


def _fields(entry: str) -> list[str]:
    return [f"    {field.label}: {field.value}" for field in fields_of(entry)]
