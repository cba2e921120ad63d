from django.db import models
from django.urls import reverse
from icv_sitemaps.mixins import SitemapMixin

RELATION_ROWS = 100_000


class Category(models.Model):
    slug = models.SlugField()
    name = models.CharField(max_length=100)


class Article(SitemapMixin, models.Model):
    """As wide as a real model: nine fields and about 1.5 kB."""

    slug = models.SlugField(db_index=False)
    title = models.CharField(max_length=200)
    photo = models.FileField()
    body = models.TextField()
    category = models.ForeignKey(Category, models.PROTECT)
    author = models.IntegerField(db_index=True)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    def get_absolute_url(self):
        return reverse("article", kwargs={"pk": self.pk, "slug": self.slug})

    @classmethod
    def get_sitemap_queryset(cls):
        """What every tool is given."""
        return cls.objects.order_by("pk")


class FiledArticle(Article):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return reverse("filed", kwargs={"category": self.category.slug, "slug": self.slug})

    @classmethod
    def get_sitemap_queryset(cls):
        return super().get_sitemap_queryset().filter(pk__lte=RELATION_ROWS)


class TrackedArticle(FiledArticle):
    """Its __init__() means that only real instances will do."""

    class Meta:
        proxy = True

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.saved_slug = self.slug


class Item(models.Model):
    id = models.UUIDField(primary_key=True)
    updated_at = models.DateTimeField()
