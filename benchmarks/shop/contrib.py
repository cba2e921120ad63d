"""The site as django.contrib.sitemaps classes."""

from django.contrib.sitemaps import Sitemap
from django.db.models import Max
from django.urls import reverse

from .models import Article

LANGUAGES = ["en", "de", "da", "el"]
LANGUAGE_ROWS = 10_000


class ArticleSitemap(Sitemap):
    changefreq = "daily"
    priority = 0.5

    def items(self):
        return Article.get_sitemap_queryset()

    def lastmod(self, item):
        return item.updated_at


class TunedSitemap(ArticleSitemap):
    """Gives every file of the index the same date, and so loads no row for it."""

    def get_latest_lastmod(self):
        return Article.objects.aggregate(newest=Max("updated_at"))["newest"]


class LanguageSitemap(ArticleSitemap):
    i18n = alternates = True
    languages = LANGUAGES

    def items(self):
        return super().items().filter(pk__lte=LANGUAGE_ROWS)

    def location(self, item):
        return reverse("translated", kwargs={"pk": item.pk, "slug": item.slug})


sitemaps = {"articles": ArticleSitemap}
