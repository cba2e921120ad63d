"""Times everything that users call, at several sizes and on awkward data."""

import argparse
import statistics
import subprocess
import sys

from .runner import bench, duration, print_table

BUILD = "command Fast build_sitemaps"
PART = "/sitemap-articles"  # It redirects to the first part, once the section is split.
ADDRESSES = [
    "/sitemap.xml",
    *(f"{PART}.{each}" for each in ("xml", "xml.gz", "txt", "rss", "atom")),
]
AWKWARD = {
    "Non-ASCII paths": "NonAscii",
    "Non-ASCII paths, plain provider": "PlainNonAscii",
    "UUID keys": "UuidKeys",
    "20 languages": "TwentyLanguages",
    "`image_field`": "OneImage",
    "10 images a page": "TenImages",
    "2,000 sections": "ManySections",
    "2,000 sections, plain provider": "PlainManySections",
    "200 sites": "ManySites",
}
START_UP = """
import time, django, django.core.handlers.wsgi, django.db.models, django.urls
from django.conf import settings
settings.configure()
django.setup()
began = time.perf_counter()
import django_phil_sitemap.{}
print(time.perf_counter() - began)
"""


def commands(site):
    yield "`build_sitemaps`", site.fresh(BUILD)
    yield "again, nothing changed", site.run(BUILD)
    for option in (
        "--section articles",
        "--repack",
        "--strict",
        "--dry-run",
        "--parallel 2",
        "--status",
    ):
        yield f"`{option}`", site.run(f"{BUILD} {option}")
    yield "`--export DIR`", site.run(f"{BUILD} --export {site.folder}/export")
    yield "`audit_sitemaps`, built", site.run("command Fast audit_sitemaps --max-age 1")
    yield "`--unpublish`", site.run(f"{BUILD} --unpublish")
    yield "`audit_sitemaps`, live", site.run("command Fast audit_sitemaps")
    yield "`Sitemap` and `XmlWriter`", site.run("in_memory")
    yield "`list_urls()`", site.run("listing Fast")


def addresses(site):
    site.clear()
    for state in ("Live", "Built"):
        for path in ADDRESSES:
            yield f"{state} `{path}`", site.run(f"warm Fast {path}")
        yield f"{state} part, ASGI", site.run(f"warm Fast {PART}.xml asgi")
        yield f"{state} part, no gzip", site.run(f"warm Fast {PART}.xml plain")
        yield f"{state} part, 304", site.run(f"warm Fast {PART}.xml 304")
        site.run(BUILD)
    yield "Built feed, first request", site.run(f"cold Fast {PART}.rss")
    for path in ("/sitemap.css", "/robots.txt"):
        yield f"`{path}`", site.run(f"warm Fast {path}")


def awkward(site):
    for name, provider in AWKWARD.items():
        host = "t1.example.com" if provider == "ManySites" else "example.com"
        yield f"{name}: live index, cold", site.fresh(f"cold {provider} /sitemap.xml {host}")
        yield f"{name}: build", site.fresh(f"command {provider} build_sitemaps")


def ceiling(site):
    """The protocol's 50,000 files, of one page each."""
    yield "50,000 files: build", site.fresh("command ManyFiles build_sitemaps")
    for name, path in (("index", "/sitemap.xml"), ("part", f"{PART}_49999.xml")):
        yield f"50,000 files: {name}, first request", site.run(f"cold ManyFiles {path}")
        yield f"50,000 files: {name}", site.run(f"warm ManyFiles {path}")


def build(site):
    yield "`build_sitemaps`", site.fresh(BUILD)


def start_up():
    for what, module in (("INSTALLED_APPS", "apps"), ("the URLconf", "urls")):
        command = [sys.executable, "-c", START_UP.format(module)]
        seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(5))
        print(f"Start-up, for {what}: {duration(seconds)}")


if __name__ == "__main__":
    groups = {group.__name__: group for group in (commands, addresses, awkward, ceiling, build)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=list(groups)[:3])
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 100_000, 1_000_000])
    options = parser.parse_args()
    table, peaks = {}, {}
    for rows in options.rows:
        with bench("sqlite", rows) as site:
            for name, result in (each for group in options.groups for each in groups[group](site)):
                table.setdefault(name, []).append(duration(result["seconds"]))
                peaks[name] = f"{result['mib']:.0f}"
    header = ["Pages", *(f"{rows:,}" for rows in options.rows), "Peak MiB"]
    print_table(header, [[name, *times, peaks[name]] for name, times in table.items()])
    start_up()
