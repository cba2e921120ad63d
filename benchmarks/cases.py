"""Runs one case in this process, and prints its figures as JSON.

    python -m benchmarks.cases FUNCTION [ARGUMENT...]

Django is set up and has answered one unrelated request before the clock starts.
"""

import asyncio
import gc
import gzip
import io
import os
import re
import statistics
import subprocess
import sys
import time
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import AsyncClient
from django.test.utils import CaptureQueriesContext

import django_phil_sitemap as ours

from .measuring import figures, fingerprint, get, peak_mib, run_case, timed

django.setup()

from .shop import contrib, models, providers  # noqa: E402

POLL_SECONDS = 0.2
GZIP = {"accept-encoding": "gzip"}


def stored(pattern):
    fingerprint(gzip.decompress(path.read_bytes()) for path in settings.MEDIA_ROOT.rglob(pattern))


def locs(xml):
    return re.findall("<loc>https://[^/]*([^<]*)", xml.decode())


def served():
    """The XML of every file of every site."""
    for site in getattr(settings, "PHIL_SITEMAP_SITES", ["https://example.com"]):
        host = urlsplit(site).netloc
        for path in locs(get("/sitemap.xml", host).content):
            yield get(path, host).content


def use(provider):
    if provider == "contrib":
        ours.register_contrib_sitemaps(contrib.sitemaps)
    elif provider != "none":
        ours.register(getattr(providers, provider))
    if provider == "ManySites":
        settings.PHIL_SITEMAP_BASE_URL = None
        settings.PHIL_SITEMAP_SITES = [
            f"https://t{n + 1}.example.com" for n in range(min(providers.ROWS, 200))
        ]


def fill():
    call_command("migrate", run_syncdb=True, verbosity=0)
    # Times are scattered, as edits are, so no file is simply the newest.
    seconds = "1600000000 + i * 7919 % 100000000"
    moment, key = {
        "sqlite": (f"datetime({seconds}, 'unixepoch') || '.123456'", "lower(hex(randomblob(16)))"),
        "postgresql": (f"to_timestamp({seconds} + 0.123456)", "gen_random_uuid()"),
    }[connection.vendor]
    # Ten million wide rows would fill 20 GB.
    body = "Some words of the article. " * 50 if providers.ROWS <= 1_000_000 else ""
    with connection.cursor() as cursor:

        def insert(table, count, **values):
            cursor.execute(
                "WITH RECURSIVE n(i) AS (SELECT CAST(1 AS bigint) "
                f"UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
                f"INSERT INTO {table} ({', '.join(values)}) "
                f"SELECT {', '.join(values.values())} FROM n"
            )

        if connection.vendor == "postgresql":
            cursor.execute("TRUNCATE shop_article, shop_category, shop_item")
        insert("shop_category", 2_000, id="i", slug="'topic-' || i", name="'Topic ' || i")
        insert("shop_item", min(providers.ROWS, 1_000_000), id=key, updated_at=moment)
        insert(
            "shop_article",
            providers.ROWS,
            id="i",
            slug="'some-words-about-subject-' || i",
            title="'Статья über Köln ' || i",
            photo="'photos/' || i || '.jpg'",
            body=f"'{body}'",
            category_id="i % 2000 + 1",
            author="i % 20000",
            created_at=moment,
            updated_at=moment,
        )
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")
    os.sync()  # Or the first cases would share the machine with the writing.


def command(provider, name, *options):
    use(provider)
    with timed():
        call_command(name, *options, stdout=io.StringIO())


def build(provider, *options):
    command(provider, "build_sitemaps", *options)
    fingerprint(served())


def weigh(provider):
    command(provider, "build_sitemaps")
    figures["bytes"] = sum(map(len, served()))


def explain(provider, address):
    command(provider, "explain_sitemap", address)


def refresh(provider):
    """Publish one edited row in the middle of a built section. The median of several times."""
    use(provider)
    key, times = providers.ROWS // 2, []
    for number in range(5):
        models.Article.objects.filter(pk=key).update(slug=f"edit-{number}")
        with timed():
            ours.refresh_sitemaps(models.Article, [key])
        times.append(figures["seconds"])
    figures["seconds"] = statistics.median(times)
    assert any(b"/edit-4/" in xml for xml in served())


def use_first(pages):
    providers.Fast.queryset = models.Article.objects.filter(pk__lte=int(pages))
    use("Fast")


def watcher(pages):
    use_first(pages)
    call_command("build_sitemaps", "--watch", stdout=io.StringIO())


def watch(pages):
    """From an edit to its being served. It comes just after a pass, so it waits the longest."""

    def edit_and_wait(slug):
        models.Article.objects.filter(pk=1).update(slug=slug)
        while f"/{slug}/".encode() not in get(path).content:
            assert process.poll() is None, "The watcher has stopped."
            time.sleep(POLL_SECONDS)

    use_first(pages)
    ours.build_sitemaps()
    path = locs(get("/sitemap.xml").content)[0]
    with subprocess.Popen([sys.executable, "-m", __spec__.name, "watcher", pages]) as process:
        try:
            edit_and_wait(f"first-edit-{pages}")
            began = time.perf_counter()
            edit_and_wait(f"second-edit-{pages}")
            figures.update(seconds=time.perf_counter() - began, mib=peak_mib(process.pid))
        finally:
            process.terminate()


def build_icv(model="Article"):
    from icv_sitemaps.models import SitemapSection
    from icv_sitemaps.services import create_section, generate_all_sections

    SitemapSection.objects.all().delete()
    create_section("articles", model_class=getattr(models, model))
    with timed():
        generate_all_sections(force=True)
    stored("articles*.xml.gz")


def build_static():
    from static_sitemaps.generator import SitemapGenerator

    settings.MEDIA_ROOT.mkdir()
    os.chdir(settings.MEDIA_ROOT)  # Where it writes, given no ROOT_DIR.
    with timed():
        SitemapGenerator(verbosity=0).write()
    stored("*.xml.gz")


def build_writer():
    from xml_sitemap_writer import XMLSitemap

    settings.MEDIA_ROOT.mkdir()
    XMLSitemap.URLS_PER_FILE = 50_000
    with timed(), XMLSitemap(str(settings.MEDIA_ROOT), "https://example.com") as sitemap:
        for path, lastmod in providers.generated():
            sitemap.add_url(path, lastmod=lastmod.isoformat())
    stored("*.xml.gz")


def middle(provider):
    """The address of the file in the middle of the index."""
    use(provider)
    paths = locs(get("/sitemap.xml").content)
    figures["path"] = paths[len(paths) // 2]


def cold(provider, path, host="example.com"):
    """The first request for an address, from a client that does not take gzip."""
    use(provider)
    with timed():
        response = get(path, host)
    fingerprint([response.content])
    return response.content


def cold_index(provider, path):
    assert locs(cold(provider, path))


def cold_file(provider, path):
    """Tools cut their files differently, so each file is checked against the rows instead."""
    paths = locs(cold(provider, path))
    first = int(paths[0].split("/")[2])
    rows = models.Article.objects.filter(pk__gte=first).order_by("pk")[: len(paths)]
    assert paths == [f"/articles/{pk}/{slug}/" for pk, slug in rows.values_list("pk", "slug")]
    figures["pages"] = len(paths)


def cold_section(provider, prefix):
    """The first request for each file of a site, after its index."""
    use(provider)
    paths = locs(get(f"{prefix}sitemap.xml").content)
    with timed():
        files = [get(path).content for path in paths]
    fingerprint(files)


def warm(provider, path, how="wsgi"):
    """The median of repeated requests, from a client that takes gzip."""
    use(provider)
    if path == "icv":
        first = sorted(settings.MEDIA_ROOT.rglob("articles*.xml.gz"))[0]
        path = f"/icv/sitemaps/{first.name}"
    first = get(path, **GZIP)
    headers = {"if-none-match": first["ETag"]} if how == "304" else {} if how == "plain" else GZIP
    times, deadline = [], time.monotonic() + 1.5
    while not times or time.monotonic() < deadline:
        with timed():
            if how == "asgi":
                asyncio.run(AsyncClient().get(path, headers=headers, follow=True))
            else:
                get(path, **headers)
        times.append(figures["seconds"])
        gc.collect(1)  # The test client keeps each response in a cycle.
    with CaptureQueriesContext(connection) as queries:
        get(path, **headers)
    figures.update(seconds=statistics.median(times), queries=len(queries))
    fingerprint([gzip.decompress(first.content)] if first.content[:2] == b"\x1f\x8b" else [])


def in_memory():
    with timed():
        sitemap = ours.Sitemap()
        for path, lastmod in providers.generated():
            sitemap.add(ours.Url(f"https://example.com{path}", lastmod=lastmod), "articles")
        files = sitemap.files()
        for urls in files.values():
            ours.XmlWriter.urlset(urls)
        ours.XmlWriter.index({f"https://example.com/{name}.xml": files[name] for name in files})


def listing(provider):
    use(provider)
    with timed():
        ours.list_urls()


if __name__ == "__main__":
    run_case(globals())
