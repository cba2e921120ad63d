from django.db import models
from django.urls import reverse
from icv_sitemaps.mixins import SitemapMixin


class Article(SitemapMixin, models.Model):
    slug = models.SlugField(db_index=False)
    title = models.CharField(max_length=200)
    photo = models.FileField()
    shelf = models.IntegerField(db_index=True)
    tenant = models.IntegerField(db_index=True)
    updated_at = models.DateTimeField()

    sitemap_section_name = "articles"

    def get_absolute_url(self):
        return reverse("article", kwargs={"pk": self.pk, "slug": self.slug})

    @classmethod
    def get_sitemap_queryset(cls):
        """Every tool that makes instances reads only the columns that it needs."""
        return cls.objects.only("slug", "updated_at").order_by("pk")


class Item(models.Model):
    id = models.UUIDField(primary_key=True)
    updated_at = models.DateTimeField()
