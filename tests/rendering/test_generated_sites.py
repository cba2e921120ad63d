"""Sites made of random providers, whose crawls must find the pages that the test itself expects.

Set TEST_SITES to a number to try that many.
"""

import os
import random
import uuid
from datetime import timedelta

import pytest
from django.contrib.sitemaps import Sitemap
from django.db.models import Count
from django.utils.translation import get_language

from django_phil_sitemap import build_sitemaps, list_urls, register_contrib_sitemaps

from ..helpers import BASE, NOON, crawl, find, locs, model, paths, plain, refresh
from ..testapp.models import Article, TextPage, UuidPage

pytestmark = pytest.mark.django_db
LANGUAGES = ["en", "fr"]
ROWS = {
    "dense": lambda rng, n: Article(pk=n + 1),
    "late": lambda rng, n: Article(pk=n + 1_000),
    "gaps": lambda rng, n: Article(pk=n * 7 + rng.randrange(7) + 1),
    "sparse": lambda rng, n: Article(pk=rng.randrange(2**62)),
    "uuid": lambda rng, n: UuidPage(uuid.UUID(int=rng.getrandbits(128))),
    "text": lambda rng, n: TextPage(f"k{rng.getrandbits(40):x}"),
}


def computed_date(provider, row):
    return max(row.updated, NOON)


class Listed:
    """A table, and a provider of it whose options are chosen by chance."""

    def __init__(self, rng, name, rows):
        self.rng, self.name, self.model = rng, name, type(rows[0])
        self.languages = rng.choice([[], [], LANGUAGES])
        share = rng.choice([1, 1, 0.7, 0.1])
        self.with_pages = {str(row.pk) for row in rows if rng.random() < share}
        self.with_pages.add(str(rows[0].pk))
        self.untranslated = {str(row.pk) for row in rows if rng.random() > share}
        self.is_declared = False
        self.options = rng.choice([self.as_provider, self.as_provider, self.as_contrib])()

    def path(self, key, language):
        if self.is_declared:
            return f"/{language}/t/{key}/" if self.languages else f"/k/{key}/"
        if str(key) not in self.with_pages or (language == "fr" and str(key) in self.untranslated):
            return None
        return f"/{language if self.languages else 'all'}/{self.name}/{key}/"

    def pages(self):
        keys = self.model.objects.values_list("pk", flat=True)
        found = (self.path(key, code) for key in keys for code in self.languages or ["en"])
        return set(filter(None, found))

    def location(self, row):
        return self.path(row.pk, get_language())

    def as_provider(self):
        rng, is_article = self.rng, self.model is Article
        options = {"queryset": self.model.objects.all(), "languages": self.languages}
        options["per_file"] = rng.choice([None, 3, 10, 10, 25])
        options["section"] = rng.choice(["shared", self.name])
        options["section_per_language"] = bool(self.languages) and rng.random() < 0.5
        self.is_declared = rng.random() < 0.3 and (is_article or not self.languages)
        if self.is_declared:
            options["url_name"] = "translated" if self.languages else "by-key"
            options["url_fields"] = ["pk"]
        elif self.languages or rng.random() < 0.7:
            options["get_location"] = lambda _, row: self.location(row)
        else:
            options["get_urls"] = lambda own, row: [own.url(x) for x in [self.location(row)] if x]
        if rng.random() < 0.2:
            options["get_images"] = lambda _, row: ["/i.jpg"]
        if is_article:
            options["section_field"] = rng.choice([None, "kind"])
            options |= rng.choice(
                [
                    {},
                    {"lastmod_field": "updated"},
                    {"get_lastmod": lambda _, x: max(x.updated, NOON)},
                ]
            )
            if rng.random() < 0.15:
                options["queryset"] = Article.objects.annotate(n=Count("tags"))
        if rng.random() < 0.1:
            options["queryset"] = options["queryset"].order_by("pk")[:1_000]
        model(self.name, **options)
        return options

    def as_contrib(self):
        rng, rows = self.rng, self.model.objects.order_by("pk")
        options = {
            "items": rng.choice([lambda _: rows.all(), lambda _: list(rows.all())]),
            "location": lambda _, row: self.location(row),
            "limit": rng.choice([50_000, 3, 10, 25]),
            "i18n": bool(self.languages),
            "languages": self.languages,
            "section_per_language": bool(self.languages) and rng.random() < 0.5,
        }
        if self.model is Article and rng.random() < 0.6:
            options["lastmod"] = rng.choice(
                [lambda _, x: x.updated, lambda _, x: max(x.updated, NOON)]
            )
        if rng.random() < 0.2:
            options["get_urls"] = lambda own, **given: Sitemap.get_urls(own, **given)
        section = rng.choice(["shared", self.name])
        register_contrib_sitemaps({section: type(self.name, (Sitemap,), options)})
        return options


def make_tables(rng):
    kinds = [rng.choice(["dense", "dense", "late", "gaps", "sparse"]), "uuid", "text"]
    chosen = kinds[:1] if rng.random() < 0.5 else rng.sample(kinds, rng.choice([1, 2]))
    for kind in chosen:
        rows = [ROWS[kind](rng, n) for n in range(rng.choice([1, 3, 9, 12, 24, 60]))]
        for row in rows:
            row.kind = rng.choice(["a", "a", "a", "b", None])
            row.updated = NOON + timedelta(minutes=rng.randrange(10_000))
        type(rows[0]).objects.bulk_create(rows)
        yield Listed(rng, kind, rows)


def crawled():
    """Every page of a crawl. Any date in the index must be that of its file's newest page."""
    files = crawl()
    index = files.pop("index")
    for loc, xml in zip(locs(index), files.values(), strict=True):
        if dates := find(index, f"*[s:loc='{loc}']/s:lastmod/text()"):
            assert dates[0] >= max(find(xml, "*/s:lastmod/text()"), default="")
    return sorted(path for xml in files.values() for path in paths(xml))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SITES", 25))))
def test_live_built_and_refreshed_sites_list_each_page_once(seed):
    rng = random.Random(seed)
    tables = list(make_tables(rng))
    print(*(table.options for table in tables), sep="\n")
    others = [f"/other/{number}" for number in range(rng.choice([1, 1, 8]))]
    plain(rng.choice(["shared", "others"]), others, per_file=rng.choice([None, 5]))

    def expected():
        return sorted([*others, *(page for table in tables for page in table.pages())])

    assert crawled() == expected()
    assert sorted(url.loc.removeprefix(BASE) for url in list_urls()) == expected()
    build_sitemaps()
    assert crawled() == expected()
    for table in tables:
        keys = list(table.model.objects.order_by("pk").values_list("pk", flat=True))
        keys = rng.sample(keys, min(len(keys), 4))
        table.model.objects.filter(pk__in=keys[::2]).delete()
        if table.model is Article:
            Article.objects.filter(pk__in=keys).update(kind="c")
        refresh(table.model, keys)
    assert crawled() == expected()
