"""Times everything that users call, and builds of awkward data, on SQLite."""

import argparse
import statistics
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

from .runner import bench, duration, print_table, times

BUILD = "command Fast build_sitemaps"
AWKWARD = {
    "`url_name`": "Fast",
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
    """Commands and functions"""
    yield "`build_sitemaps`", site.fresh(BUILD, runs=3)
    yield "again, nothing changed", site.run(BUILD)
    for option in ("--section articles", "--repack", "--dry-run", "--parallel 2"):
        yield f"`{option}`", site.run(f"{BUILD} {option}")
    yield from upkeep(site)
    yield "`--export DIR`", site.run(f"{BUILD} --export {site.folder}/export")
    yield "`audit_sitemaps`, built", site.run("command Fast audit_sitemaps")
    yield "`audit_sitemaps --missing`", site.run("command Fast audit_sitemaps --missing")
    yield "`--unpublish`", site.run(f"{BUILD} --unpublish")
    yield "`audit_sitemaps`, live", site.run("command Fast audit_sitemaps")
    yield "`Sitemap` and `XmlWriter`", site.run("in_memory")
    yield "`list_urls()`", site.run("listing Fast")


def upkeep(site):
    yield "`--status`", site.run(f"{BUILD} --status --max-age 26h")
    last = f"/articles/{site.rows}/some-words-about-subject-{site.rows}/"
    for name, path in (("listed", last), ("not listed", "/articles/0/nothing/")):
        yield f"`explain_sitemap`, {name}", site.run(f"explain Fast {path}")
    yield "`refresh_sitemaps()`, one row", site.run("refresh Fast")


def addresses(site):
    """Repeated requests"""
    site.clear()
    for state in ("Live", "Built"):
        file = site.run("middle Fast")["path"]
        yield f"{state} index", site.run("warm Fast /sitemap.xml")
        for suffix in (".xml", ".xml.gz", ".txt"):
            yield f"{state} `{suffix}`", site.run(f"warm Fast {file.replace('.xml', suffix)}")
        for name, how in (("ASGI", "asgi"), ("no gzip", "plain"), ("304", "304")):
            yield f"{state} `.xml`, {name}", site.run(f"warm Fast {file} {how}")
        for suffix in (".rss", ".atom"):
            yield f"{state} `{suffix}`", site.run(f"warm Fast /sitemap-articles{suffix}")
        yield f"{state} `.rss`, first request", site.run("cold Fast /sitemap-articles.rss")
        if state == "Live":
            site.run(BUILD)
    for path in ("/sitemap.css", "/robots.txt"):
        yield f"`{path}`", site.run(f"warm Fast {path}")


def awkward(site):
    """Builds of awkward data"""
    for name, provider in AWKWARD.items():
        # The first is the yardstick, and one slow run of it would flatter all the others.
        yield name, site.fresh(f"weigh {provider}", runs=5 if provider == "Fast" else 1)


def indexes(site):
    """The first request for a live index"""
    for name, provider in (AWKWARD | {"20,000 sections": "MostSections"}).items():
        host = "t1.example.com" if provider == "ManySites" else "example.com"
        yield name, site.fresh(f"cold {provider} /sitemap.xml {host}")


def watching(site):
    """From a change to its being served under `--watch`, at the longest"""
    for pages in (site.rows // 100, site.rows // 10, site.rows):
        yield f"{pages:,} pages", site.fresh(f"watch {pages}")


def large(site):
    """A very large site"""
    yield "`build_sitemaps`", site.fresh(BUILD)
    yield from upkeep(site)


def ceiling(site):
    """The 50,000 files that an index can list, of one page each"""
    yield "Build", site.fresh("command ManyFiles build_sitemaps")
    file = site.run("middle ManyFiles")["path"]
    for name, path in (("The index", "/sitemap.xml"), ("A file", file)):
        yield f"{name}, first request", site.run(f"cold ManyFiles {path}")
        yield name, site.run(f"warm ManyFiles {path}")


def report(results, record_as):
    header = ["Work", "Time", "Peak MiB"]
    rows = [[name, duration(each["seconds"]), f"{each['mib']:.0f}"] for name, each in results]
    if "bytes" in results[0][1]:
        header += ["MB of XML", "Cost a byte"]
        costs = [each["seconds"] / each["bytes"] for _, each in results]
        for row, (_, each), cost in zip(rows, results, costs, strict=True):
            ratio = cost / costs[0]
            row += [f"{each['bytes'] / 1e6:,.1f}", times(ratio)]
    print_table(header, rows, record_as)


def start_up():
    for what, module in (("INSTALLED_APPS", "apps"), ("the URLconf", "urls")):
        command = [sys.executable, "-c", START_UP.format(module)]
        seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(5))
        print(f"Start-up, for {what}: {duration(seconds)}")


if __name__ == "__main__":
    usual = (commands, addresses, awkward, indexes, watching)
    sizes = dict.fromkeys(usual, 1_000_000) | {large: 10_000_000, ceiling: 50_000}
    groups = {group.__name__: group for group in sizes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=list(groups)[: len(usual)])
    parser.add_argument("--rows", type=int, help="Only each group's own size is recorded.")
    options = parser.parse_args()
    with ExitStack() as stack:
        site_of = cache(lambda rows: stack.enter_context(bench("sqlite", rows)))
        for group in map(groups.get, options.groups):
            rows = options.rows or sizes[group]
            title = f"{group.__doc__}: {rows:,} rows"
            print(title, end="\n\n", flush=True)
            report(list(group(site_of(rows))), title if rows == sizes[group] else None)
    start_up()
