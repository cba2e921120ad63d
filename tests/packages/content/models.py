from django.db import models
from django.urls import reverse
from parler.models import TranslatableModel, TranslatedFields
from wagtail.models import Page


class Recipe(TranslatableModel):
    """django-parler keeps each language in a row of another table."""

    translations = TranslatedFields(slug=models.SlugField())

    def get_absolute_url(self):
        return reverse("dish", args=[self.slug])


class Review(models.Model):
    recipe = models.ForeignKey(Recipe, models.CASCADE)


class Dish(models.Model):
    """django-modeltranslation gives each language a column."""

    slug = models.SlugField()

    def get_absolute_url(self):
        return reverse("dish", args=[self.slug])


class PlainPage(Page):
    body = models.TextField(blank=True)


class DatedPage(Page):
    year = models.IntegerField(default=2026)

    def get_url_parts(self, request=None):
        site_id, root_url, path = super().get_url_parts(request)
        return site_id, root_url, f"{path}{self.year}/"


class QueryPage(Page):
    def get_full_url(self, request=None):
        return f"{super().get_full_url(request)}?id={self.pk}"


class Paged:
    def get_sitemap_urls(self, request=None):
        [own] = super().get_sitemap_urls(request)
        return [own, {"location": own["location"] + "2/", "priority": 0.3, "changefreq": "daily"}]


class PagedPage(Paged, Page):
    pass


class UnlistedPage(PlainPage):
    def get_sitemap_urls(self, request=None):
        return []


class RenamingPage(Page):
    """Its children's addresses change too, but only through the url_path that is stored."""

    def set_url_path(self, parent):
        self.url_path = f"{parent.url_path}renamed-{self.slug}/"
        return self.url_path
