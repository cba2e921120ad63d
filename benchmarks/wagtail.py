"""Us beside Wagtail's own view, each case in a new process. Fails if they list different pages.

    python -m benchmarks.wagtail [--databases sqlite postgresql] [--pages 20000]

This module is the project too: its settings are in `configure`, and it is its own URLconf.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
import zlib
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client

from .measuring import figures, timed
from .runner import DATABASE_NAMES, duration, print_table, times

LANGUAGES = [("en", "English"), ("fr", "French")]
PAGES = 20_000
LOCALES = (1, 2)
urlpatterns = []


def configure(folder, locales):
    from .settings import DATABASES, TEMPLATES

    settings.configure(
        BASE_DIR=Path(folder),
        SECRET_KEY="benchmark",
        ALLOWED_HOSTS=["*"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=[
            *(f"django.contrib.{app}" for app in ("auth", "contenttypes", "sitemaps")),
            *("taggit", "wagtail", "wagtail.admin", "wagtail.search", "wagtail.users"),
            "django_phil_sitemap",
        ],
        DATABASES=DATABASES,
        TEMPLATES=TEMPLATES,
        STATIC_URL="/static/",
        TIME_ZONE="UTC",
        LANGUAGE_CODE="en",
        LANGUAGES=LANGUAGES,
        WAGTAIL_CONTENT_LANGUAGES=LANGUAGES,
        WAGTAIL_I18N_ENABLED=locales > 1,
        PHIL_SITEMAP_BASE_URL="https://example.com",
        PHIL_SITEMAP_SERVE_BUILT=False,
    )
    django.setup()
    from django.conf.urls.i18n import i18n_patterns
    from django.http import HttpResponse
    from django.urls import include, path
    from wagtail.contrib.sitemaps import Sitemap, views

    from django_phil_sitemap import register_contrib_sitemaps

    register_contrib_sitemaps({"pages": Sitemap})
    pages = [path("", include("wagtail.urls"))]
    urlpatterns.append(path("", include("django_phil_sitemap.urls")))
    urlpatterns.append(path("theirs.xml", views.sitemap))
    urlpatterns.append(path("unrelated", lambda request: HttpResponse()))
    urlpatterns.extend(i18n_patterns(*pages) if locales > 1 else pages)


def fill(pages, locales):
    """Plain pages, which are the cheapest for Wagtail: it needs no second table for them."""
    from wagtail.models import Locale, Page, Site

    call_command("migrate", verbosity=0)
    connection.cursor().execute("DELETE FROM wagtailcore_page WHERE depth > 2")
    Site.objects.update(hostname="example.com", port=443)
    homes = [Site.objects.get().root_page]
    for code, _ in LANGUAGES[1:locales]:
        locale = Locale.objects.get_or_create(language_code=code)[0]
        homes.append(
            homes[0].get_translation_or_none(locale) or homes[0].copy_for_translation(locale)
        )
    Page.objects.update(live=True)
    began = datetime(2026, 1, 1, tzinfo=UTC)

    def page(home, number):
        slug = f"{home.locale.language_code}-page-number-{number}"
        return Page(
            title=slug,
            slug=slug,
            depth=3,
            path=Page._get_path(home.path, 3, number),
            url_path=f"{home.url_path}{slug}/",
            locale=home.locale,
            translation_key=uuid.uuid5(uuid.NAMESPACE_URL, str(number)),
            last_published_at=began + timedelta(minutes=number),
        )

    for home in homes:
        Page.objects.bulk_create((page(home, n) for n in range(1, pages // locales)), 500)
    connection.cursor().execute("ANALYZE")


def measure(case):
    """Django is set up and has answered one unrelated request before the clock starts."""
    client = Client(headers={"host": "example.com"})
    client.get("/unrelated")
    connection.ensure_connection()
    address = "/theirs.xml" if case == "theirs" else "/sitemap-pages.xml"
    with timed():
        if case == "build":
            call_command("build_sitemaps", verbosity=0)
        else:
            xml = client.get(address, secure=True).content
    if case == "build":
        settings.PHIL_SITEMAP_SERVE_BUILT = True
        xml = client.get(address, secure=True).content
    entries = [
        re.findall(rb'(?:<loc>|href="|hreflang=")([^<"]*)|<lastmod>(.{10})', entry)
        for entry in xml.split(b"<url>")[1:]
    ]
    total = sum(zlib.crc32(repr(entry).encode()) for entry in entries)
    return {**figures, "listed": [len(entries), total]}


def compare(database, pages, locales, runs):
    with TemporaryDirectory() as folder:

        def run(case):
            environment = {**os.environ, "BENCH_FOLDER": folder, "BENCH_DATABASE": database}
            environment["PYTHONDONTWRITEBYTECODE"] = ""  # Installed code is not compiled anew.
            command = [sys.executable, "-m", __spec__.name, "--pages", str(pages)]
            command += ["--case", case, str(locales)]
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
            shutil.rmtree(Path(folder, ".sitemaps"), ignore_errors=True)
            return json.loads(done.stdout.splitlines()[-1])

        def median(case):
            return sorted((run(case) for _ in range(runs)), key=itemgetter("seconds"))[runs // 2]

        run("fill")
        theirs = median("theirs")
        for case, work in {"live": "Live file", "build": "Build"}.items():
            ours = median(case)
            assert ours["listed"] == theirs["listed"] and ours["listed"][0] == pages, (ours, theirs)
            ratio = theirs["seconds"] / ours["seconds"]
            cells = (f"{duration(e['seconds'])}, {e['mib']:.0f} MiB" for e in (ours, theirs))
            yield [work, str(locales), *cells, times(ratio)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=DATABASE_NAMES, default=[*DATABASE_NAMES])
    parser.add_argument("--pages", type=int, default=PAGES, help="An even number, to 50,000.")
    parser.add_argument("--runs", type=int, default=3, help="How many runs each median is of.")
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        case, locales = options.case[0], int(options.case[1])
        configure(os.environ["BENCH_FOLDER"], locales)
        print(json.dumps(fill(options.pages, locales) if case == "fill" else measure(case)))
    else:
        for database in options.databases:
            title = f"Beside Wagtail's view: {DATABASE_NAMES[database]}, {options.pages:,} pages"
            print(title, end="\n\n", flush=True)
            rows = [
                row for n in LOCALES for row in compare(database, options.pages, n, options.runs)
            ]
            header = ["Work", "Locales", "Ours", "Theirs", "Ratio"]
            print_table(header, rows, title if options.pages == PAGES else None)
