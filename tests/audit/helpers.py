"""Running the audit, and damaging a build."""

import gzip
import io
import json
from contextlib import suppress

from django.core.management import CommandError, call_command

from ..helpers import BASE


def audit_json(*args):
    """Also checks that errors, and only errors, fail the command."""
    out, failed = io.StringIO(), True
    with suppress(CommandError):
        call_command("audit_sitemaps", "--format=JSON", *args, stdout=out)
        failed = False
    result = json.loads(out.getvalue())
    assert failed == any(finding["level"] == "error" for finding in result["findings"])
    return result


def audit(*args):
    """Each finding's examples."""
    findings = audit_json(*args)["findings"]
    return {f["code"]: [each.replace(BASE, "") for each in f["examples"]] for f in findings}


def lose_file_of(path, folder):
    """Deletes the stored file that lists this page."""
    files = folder.rglob("*.xml.gzip")
    (file,) = [x for x in files if f"{path}</loc>" in gzip.decompress(x.read_bytes()).decode()]
    file.unlink()
