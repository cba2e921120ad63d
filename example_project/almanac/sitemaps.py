from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from django_phil_sitemap import ModelProvider, News, register

from .models import Constellation, Entry


@register
class Constellations(ModelProvider):
    """A section for each season, and a page for each language."""

    section = "sky"
    queryset = Constellation.objects.all()
    section_field = "season"
    lastmod_field = "updated_at"
    changefreq = "monthly"
    priority = 0.8
    languages = True

    def get_images(self, obj):
        return [reverse("chart", args=[obj.slug])]


@register
class Log(ModelProvider):
    """The fast path. per_file is low only to show a section in parts."""

    section = "log"
    queryset = Entry.objects.filter(published=True)
    lastmod_field = "observed_at"
    url_name = "entry"
    url_fields = ("pk",)
    per_file = 50


@register
class LatestNights(ModelProvider):
    section = "news"
    live = True

    def get_queryset(self):
        since = timezone.now() - timedelta(days=2)
        return Entry.objects.filter(published=True, observed_at__gte=since)

    def get_urls(self, obj):
        news = News(
            publication_name="The Almanac",
            language="en",
            publication_date=obj.observed_at,
            title=obj.title,
        )
        yield self.url(obj.get_absolute_url(), news=news)
