"""Models with every kind of to-one relation. They join the test app when tests are collected."""

import sys
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.contrib.sitemaps import views
from django.db import models
from django.test import RequestFactory
from django.urls import reverse

from django_phil_sitemap import Url
from django_phil_sitemap.providers.log import BAD_ROW, RowLog
from django_phil_sitemap.providers.maker import PageMaker
from django_phil_sitemap.providers.registry import providers
from django_phil_sitemap.sites.site import Site
from django_phil_sitemap.sources import source_for
from django_phil_sitemap.sources.base import Job

from ..helpers import BASE, NOON


class Listed(models.Model):
    slug = models.CharField(max_length=50)

    class Meta:
        abstract = True
        app_label = "testapp"

    def get_absolute_url(self):
        return reverse("by-slug", kwargs={"slug": self.slug})


class Room(Listed):
    trail = models.JSONField(default=list)


class Offer(Listed):
    shop = models.ForeignKey(Room, models.DO_NOTHING, db_constraint=False)


class LegacyShop(Listed):
    updated = models.DateField()

    class Meta(Listed.Meta):
        managed = False
        db_table = "legacy_shop"


class Legacy(Listed):
    shop = models.ForeignKey(LegacyShop, models.DO_NOTHING)

    class Meta(Listed.Meta):
        managed = False
        db_table = "legacy"


class Shelf(Listed):
    room = models.ForeignKey(Room, models.CASCADE, null=True)


class Book(Listed):
    KIND = "book"
    shelf = models.ForeignKey(Shelf, models.CASCADE)
    sequel = models.ForeignKey("self", models.CASCADE, null=True)
    lost_in = models.ForeignKey(
        Room, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    updated = models.DateTimeField(null=True)
    scan = models.FileField(blank=True)

    @property
    def code(self):
        return f"{self.KIND}-{self.pk}"

    def trail(self):
        return f"{self.sequel.trail()}/{self.slug}" if self.sequel else self.slug


class Atlas(Book):
    def get_absolute_url(self):
        return super().get_absolute_url() + "maps/"


class Cover(Listed):
    book = models.OneToOneField(Book, models.CASCADE, related_query_name="jacket")


class Remark(Listed):
    # The test app has no migrations, so its tables are made before that of content types.
    kind = models.ForeignKey(
        ContentType, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    key = models.CharField(max_length=20, null=True)
    about = GenericForeignKey("kind", "key")


def fill(count=6, using="default"):
    """Books 1 to `count`. Every other one has a cover, and every third has odd or no values."""
    numbers = range(1, count + 1)

    def make(model, rows):
        model.objects.using(using).bulk_create(rows, batch_size=500)

    make(Room, [Room(pk=1, slug=f"hall-{using}")])
    make(Shelf, [Shelf(pk=n, slug=f"s{n}", room_id=1 if n % 2 else None) for n in numbers])
    usual = {"updated": NOON + timedelta(hours=11), "scan": "scans/é 1.png", "lost_in_id": 1}
    odd = {"slug": "No Slug", "lost_in_id": 99}
    make(
        Book,
        [
            Book(pk=n, shelf_id=max(n - 1, 1), sequel_id=n - 1 or None, **{"slug": f"b{n}", **more})
            for n in numbers
            for more in [usual if n % 3 else odd]
        ],
    )
    make(Cover, [Cover(slug=f"c{n}", book_id=n) for n in numbers if n % 2])


def outcomes(function, rows):
    """What the function gives or raises for each row."""

    def outcome(row):
        try:
            return function(row)
        except Exception as error:
            return type(error), str(error)

    return [outcome(row) for row in rows]


def read(**job):
    """The registered provider's batches and its log, however many of its rows are bad."""
    site, batches = Site.parse(BASE), []
    with site.pinned():
        ((name, registration),) = providers(site).items()
        log = RowLog(name, tolerance=sys.maxsize)
        maker = PageMaker(site, log)
        source = source_for(registration, maker)
        source.read(Job(name, None, **job), lambda section, batch: batches.append(batch))
    return batches, log


def listed():
    """The dates that the registered provider gives each address, and how it was read."""
    (batches, log), found = read(), defaultdict(set)
    for batch in batches:
        for url in batch.urls():
            found[url.loc].add(url.lastmod)
    return found, log.method


def listed_by_contrib(cls):
    """The same from contrib's view. It is shown an item at a time, since one can fail it."""
    found, request = (
        defaultdict(set),
        RequestFactory().get("/", secure=True, SERVER_NAME="example.com"),
    )
    with Site.parse(BASE).pinned():
        for item in list(cls()._items()):
            sitemap = cls()
            sitemap._items = lambda item=item: [item]
            with suppress(*BAD_ROW):
                for info in views.sitemap(request, {"all": sitemap}).context_data["urlset"]:
                    found[Url(info["location"]).loc].add(info["lastmod"])
    return found
