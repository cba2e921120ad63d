"""What many tests share: making providers and rows, and reading sitemaps as a crawler does."""

import io
import os
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client, TestCase
from lxml import etree

from django_phil_sitemap import ModelProvider, UrlProvider, register
from django_phil_sitemap.sites.site import Site
from django_phil_sitemap.storage.published import read_published
from django_phil_sitemap.storage.store import Store

ROOT = Path(__file__).resolve().parent.parent
CONFORMANCE = ROOT.parent / "shared" / "conformance"
BASE = "https://example.com"
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
NS = {
    "s": "http://www.sitemaps.org/schemas/sitemap/0.9",
    "x": "http://www.w3.org/1999/xhtml",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
}


def conformance(name, so="this test cannot run"):
    if not CONFORMANCE.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{CONFORMANCE} is absent, so {so}")
    return CONFORMANCE / name


@cache
def schema():
    return etree.XMLSchema(file=str(conformance("xsd/all.xsd")))


def parse(xml):
    """Every file that a test reads is also checked against the schemas.

    Without them, CI fails. Elsewhere the rest of the test runs, and test_schemas.py is skipped.
    """
    tree = etree.fromstring(xml.encode() if isinstance(xml, str) else xml)
    if CONFORMANCE.is_dir() or os.environ.get("CI"):
        schema().assertValid(tree)
    return tree


def find(xml, path):
    return [str(text) for text in parse(xml).xpath(path, namespaces=NS)]


def locs(xml):
    return find(xml, "*/s:loc/text()")


def paths(xml):
    return [loc.removeprefix(BASE) for loc in locs(xml)]


def alternates(xml):
    return {
        url.findtext("s:loc", namespaces=NS): {
            link.get("hreflang"): link.get("href") for link in url.findall("x:link", NS)
        }
        for url in parse(xml)
    }


def get(path, status=200, **headers):
    response = Client().get(path, headers=headers)
    assert response.status_code == status, f"{path} gave {response.status_code}"
    return response


def crawl(**headers):
    """The bytes of the index and of every file that it lists, by file name."""
    files = {"index": get("/sitemap.xml", **headers).content}
    for loc in locs(files["index"]):
        path = urlsplit(loc).path
        files[path.removeprefix("/sitemap-").removesuffix(".xml")] = get(path, **headers).content
    return files


def layout(**headers):
    return {name: paths(xml) for name, xml in crawl(**headers).items() if name != "index"}


def pages(**headers):
    return [path for each in layout(**headers).values() for path in each]


def sizes(**headers):
    return {name: len(each) for name, each in layout(**headers).items()}


def same_live_and_built():
    """Crawls live, builds, and finds the same index and files. Returns their layout."""
    from django_phil_sitemap import build_sitemaps

    live = crawl()
    build_sitemaps()
    assert published().exists
    built = crawl()
    assert built == live
    return layout()


def refresh(*args, **options):
    """Commits as far as a test can, and raises what a refresh at commit would log."""
    from django_phil_sitemap import refresh_sitemaps

    with TestCase.captureOnCommitCallbacks() as callbacks:
        report = refresh_sitemaps(*args, **options)
    for callback in callbacks:
        callback()
    return report


def store(base_url=BASE):
    return Store(Site.parse(base_url))


def published(base_url=BASE):
    return read_published(store(base_url))


def stored_path(name):
    """Where the file with this public name lies in the site's folder."""
    return "files/" + published().files[name].stored[0].blob.stored


def command(*args, name="build_sitemaps"):
    out = io.StringIO()
    call_command(name, *args, stdout=out, stderr=out)
    return out.getvalue()


def provider(base, name, **members):
    return register(type(name, (base,), {"__module__": "site", **members}))


def plain(section, locations, name=None, **members):
    """A provider of `locations`, a list that the test may change later."""

    def provide(self, container, wanted):
        for location in locations:
            container.add(self.url(location))

    return provider(UrlProvider, name or section, section=section, provide=provide, **members)


def numbered(count, prefix="p"):
    return [f"/{prefix}/{number}" for number in range(count)]


def model(name="Articles", **members):
    from .testapp.models import Article

    members.setdefault("queryset", Article.objects.all())
    members.setdefault("section", "articles")
    return provider(ModelProvider, name, **members)


def articles(count, first=1, **fields):
    from .testapp.models import Article

    def row(n):
        values = {"slug": f"a{n}", "updated": NOON + timedelta(minutes=n), **fields}
        return Article(pk=n, **values)

    return Article.objects.bulk_create(map(row, range(first, first + count)), batch_size=500)


def slugs(*numbers):
    return [f"/s/a{number}/" for number in numbers]
