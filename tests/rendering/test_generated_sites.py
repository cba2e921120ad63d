"""Sites made of random providers, whose crawls must find the pages that the test itself expects.

Set TEST_SITES to a number to try that many.
"""

import os
import random
import uuid
from datetime import timedelta
from itertools import count

import pytest
from django.contrib.sitemaps import Sitemap
from django.db.models import Count
from django.test import Client
from django.utils.translation import get_language

from django_phil_sitemap import build_sitemaps, list_urls, register_contrib_sitemaps

from ..helpers import BASE, NOON, crawl, find, get, locs, model, paths, plain, refresh
from ..testapp.models import Article, TextPage, UuidPage

pytestmark = pytest.mark.django_db
SEEDS = range(int(os.environ.get("TEST_SITES", 12)))
SHUFFLES_UUIDS = os.environ.get("TEST_DATABASE") == "mariadb"
LANGUAGES = ["en", "fr"]
ROWS = {
    "dense": lambda rng, n: Article(pk=n + 1),
    "late": lambda rng, n: Article(pk=n + 1_000),
    "gaps": lambda rng, n: Article(pk=n * 7 + rng.randrange(7) + 1),
    "sparse": lambda rng, n: Article(pk=rng.randrange(2**62)),
    "uuid": lambda rng, n: UuidPage(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "text": lambda rng, n: TextPage(f"k{rng.getrandbits(40):x}"),
}


def computed_date(provider, row):
    return max(row.updated, NOON)


class Table:
    """Some rows, and a provider of them whose options are chosen by chance."""

    def __init__(self, rng, kind):
        self.rng, self.kind, self.numbers = rng, kind, count()
        self.model = type(ROWS[kind](rng, 0))
        self.languages = rng.choice([[], [], LANGUAGES])
        self.chance_of_a_page = rng.choice([1, 1, 0.7, 0.2])
        self.keys, self.listed = [], set()
        self.add(rng.choice([1, 3, 9, 12, 24, 60]))
        self.listed.add((self.keys[0], "en"))  # A provider with no page at all fails a build.
        self.is_declared = False
        self.is_on_a_grid = kind != "text" and not (kind == "uuid" and SHUFFLES_UUIDS)
        self.options = rng.choice([self.as_provider, self.as_provider, self.as_contrib])()

    def add(self, how_many):
        rng = self.rng
        rows = [ROWS[self.kind](rng, next(self.numbers)) for _ in range(how_many)]
        for row in rows:
            row.kind = rng.choice(["a", "a", "a", "b", None])
            row.updated = NOON + timedelta(minutes=rng.randrange(10_000))
            codes = [code for code in LANGUAGES if rng.random() < self.chance_of_a_page]
            self.listed.update((row.pk, code) for code in codes)
        self.keys += [row.pk for row in self.model.objects.bulk_create(rows)]
        return [row.pk for row in rows]

    def delete(self, how_many):
        keys = self.rng.sample(self.keys[1:], how_many)
        self.model.objects.filter(pk__in=keys).delete()
        self.keys = [key for key in self.keys if key not in keys]
        return keys

    def path(self, key, language):
        if self.is_declared:
            return f"/{language}/t/{key}/" if self.languages else f"/k/{key}/"
        return f"/{language}/{self.kind}/{key}/" if (key, language) in self.listed else None

    def pages(self):
        found = (self.path(key, code) for key in self.keys for code in self.languages or ["en"])
        return set(filter(None, found))

    def location(self, provider, row):
        return self.path(row.pk, get_language() if self.languages else "en")

    def common_options(self):
        is_divided = bool(self.languages) and self.rng.random() < 0.5
        return {"languages": self.languages, "section_per_language": is_divided}

    def as_provider(self):
        rng, is_article = self.rng, self.model is Article
        options = {"queryset": self.model.objects.all(), **self.common_options()}
        options["per_file"] = rng.choice([None, 3, 10, 10, 25])
        options["section"] = rng.choice(["shared", self.kind])
        self.is_declared = rng.random() < 0.3 and (is_article or not self.languages)
        if self.is_declared:
            options["url_name"] = "translated" if self.languages else "by-key"
            options["url_fields"] = ["pk"]
        elif self.languages or rng.random() < 0.7:
            options["get_location"] = lambda own, row: self.location(own, row)
        else:
            options["get_urls"] = lambda own, row: map(own.url, {self.location(own, row)} - {None})
        if rng.random() < 0.2:
            options["get_images"] = lambda own, row: ["/i.jpg"]
        if is_article:
            dates = [{}, {"lastmod_field": "updated"}, {"get_lastmod": computed_date}]
            options |= {"section_field": rng.choice([None, "kind"]), **rng.choice(dates)}
            if rng.random() < 0.15:
                options["queryset"] = Article.objects.annotate(n=Count("tags"))
        if rng.random() < 0.1:
            options["queryset"], self.is_on_a_grid = options["queryset"].order_by("pk")[:999], False
        model(self.kind, **options)
        return options

    def as_contrib(self):
        rng, rows = self.rng, self.model.objects.order_by("pk")
        options = {
            "items": lambda own: rows.all(),
            "location": lambda own, row: self.location(own, row),
            "limit": rng.choice([50_000, 3, 10, 25]),
            "i18n": bool(self.languages),
            **self.common_options(),
        }
        if self.model is Article:
            options["lastmod"] = rng.choice([None, lambda own, row: row.updated, computed_date])
        if rng.random() < 0.3:
            options["items"], self.is_on_a_grid = lambda own: list(rows.all()), False
        if rng.random() < 0.2:
            options["get_urls"] = lambda own, **given: Sitemap.get_urls(own, **given)
            self.is_on_a_grid = False
        section = rng.choice(["shared", self.kind])
        register_contrib_sitemaps({section: type(self.kind, (Sitemap,), options)})
        return options


def make_site(rng):
    """Its tables, and the pages of its one plain provider."""
    kinds = [rng.choice(["dense", "dense", "late", "gaps", "sparse"]), "uuid", "text"]
    chosen = kinds[:1] if rng.random() < 0.5 else rng.sample(kinds, rng.choice([1, 2]))
    tables = [Table(rng, kind) for kind in chosen]
    others = [f"/other/{number}" for number in range(rng.choice([1, 1, 8]))]
    section, per_file = rng.choice(["shared", "others"]), rng.choice([None, 5])
    plain(section, others, per_file=per_file)
    for table in tables:
        print(table.kind, len(table.keys), table.chance_of_a_page, table.options)
    print(section, len(others), per_file)
    return tables, others


def crawled():
    """Every page of a crawl. No date in the index may be older than its file's newest page."""
    files = crawl()
    index = files.pop("index")
    for loc, xml in zip(locs(index), files.values(), strict=True):
        for date in find(index, f"*[s:loc='{loc}']/s:lastmod/text()"):
            assert date >= max(find(xml, "*/s:lastmod/text()"), default="")
    return sorted(path for xml in files.values() for path in paths(xml))


@pytest.mark.parametrize("seed", SEEDS)
def test_live_built_and_refreshed_sites_list_each_page_once(seed):
    tables, others = make_site(rng := random.Random(seed))

    def expected():
        return sorted([*others, *(page for table in tables for page in table.pages())])

    assert crawled() == expected()
    assert sorted(url.loc.removeprefix(BASE) for url in list_urls()) == expected()
    build_sitemaps()
    assert crawled() == expected()
    for table in tables:
        keys = table.delete(len(table.keys) // 4) + table.add(rng.choice([1, 10]))
        if table.model is Article:
            keys += table.keys[:2]
            Article.objects.filter(pk__in=keys).update(kind="c")
        refresh(table.model, keys)
    assert crawled() == expected()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_crawler_that_holds_an_index_misses_no_page_that_lasted(seed):
    tables, others = make_site(rng := random.Random(-seed))
    if is_built := rng.random() < 0.5:
        build_sitemaps()
    held = paths(get("/sitemap.xml").content)
    on_grids = [table for table in tables if table.is_on_a_grid]
    before = set().union(*(table.pages() for table in on_grids))
    for table in on_grids:
        step = len(table.keys) // 6
        keys = rng.choice([table.add, table.add, table.delete])(step)
        if is_built and keys:
            refresh(table.model, keys)
    if is_rebuilt := rng.random() < 0.6:
        build_sitemaps(repack=rng.random() < 0.3)
    responses = [Client().get(name, follow=True) for name in held]
    print(is_built, is_rebuilt, held, responses, paths(get("/sitemap.xml").content))
    found = {path for each in responses if each.status_code == 200 for path in paths(each.content)}
    lasted = before & set().union(*(table.pages() for table in on_grids))
    assert lasted.union(others) - found == set()
