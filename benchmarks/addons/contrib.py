"""An unchanged django.contrib.sitemaps class for each model."""

from django.contrib.sitemaps import Sitemap
from django.urls import reverse

from . import models


class Rows(Sitemap):
    changefreq = "daily"
    priority = 0.5

    def __init__(self, model):
        self.model = model

    def items(self):
        return self.model.objects.order_by("pk")

    def lastmod(self, item):
        return item.updated_at


class Tuples(Rows):
    def items(self):
        return super().items().values_list("pk", "slug", "updated_at")

    def location(self, item):
        return reverse("article", kwargs={"pk": item[0], "slug": item[1]})

    def lastmod(self, item):
        return item[2]


sitemaps = {
    "mptt": Rows(models.Nested),
    "treebeard": Rows(models.Pathed),
    "polymorphic": Rows(models.Polymorphic),
    "tracker": Rows(models.Tracked),
    "dirtyfields": Rows(models.Dirty),
    "lifecycle": Rows(models.Lifecycle),
    "money": Rows(models.Priced),
    "countries": Rows(models.Located),
    "init": Rows(models.Initialised),
    "display": Rows(models.Labelled),
    "tuples": Tuples(models.Plain),
    "plain": Rows(models.Plain),
    "relation": Rows(models.Filed),
    "branching": Rows(models.Branching),
}
