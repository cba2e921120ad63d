"""The site as our providers. Each case registers the one that it times."""

import os
from datetime import UTC, datetime, timedelta

from django_phil_sitemap import ModelProvider, UrlProvider

from .contrib import LANGUAGE_ROWS, LANGUAGES
from .models import Article, FiledArticle, Item, TrackedArticle

ROWS = int(os.environ["BENCH_ROWS"])


def generated(word="some-words-about-subject"):
    start, step = datetime(2020, 1, 1, tzinfo=UTC), timedelta(seconds=97)
    for number in range(ROWS):
        yield f"/articles/{number}/{word}-{number}/", (start := start + step)


class Unchanged(ModelProvider):
    section = "articles"
    queryset = Article.get_sitemap_queryset()
    lastmod_field = "updated_at"
    changefreq = "daily"
    priority = 0.5


class Relation(Unchanged):
    queryset = FiledArticle.get_sitemap_queryset()


class Instances(Unchanged):
    queryset = TrackedArticle.get_sitemap_queryset()


class Fast(Unchanged):
    url_name = "article"
    url_fields = ("pk", "slug")


class Plain(UrlProvider):
    section = "articles"
    word = "some-words-about-subject"

    def provide(self, container, section):
        for path, lastmod in generated(self.word):
            container.add(self.url(path, lastmod=lastmod))


class FourLanguages(Fast):
    queryset = Article.objects.filter(pk__lte=LANGUAGE_ROWS)
    url_name = "translated"
    languages = LANGUAGES


class TwentyLanguages(FourLanguages):
    queryset = Article.objects.filter(pk__lte=ROWS // 20)
    languages = True


class NonAscii(Fast):
    url_name = "wiki"
    url_fields = ("title",)


class PlainNonAscii(Plain):
    word = "статья über Köln"


class UuidKeys(Fast):
    queryset = Item.objects.all()
    url_name = "item"
    url_fields = ("pk",)


class OneImage(Fast):
    image_field = "photo"


class TenImages(Fast):
    def get_images(self, obj):
        return [f"https://cdn.example.com/{obj.slug}/{number}.jpg" for number in range(10)]


class ManySections(Fast):
    section_field = "category"


class MostSections(Fast):
    section_field = "author"


class PlainManySections(UrlProvider):
    def provide(self, container, section):
        for number, (path, lastmod) in enumerate(generated()):
            container.add(self.url(path, lastmod=lastmod), f"shelf-{number % 2_000}")


class ManySites(Fast):
    def get_queryset(self):
        number = int(self.domain.partition(".")[0][1:])
        return Article.objects.filter(category__in=range(number, 2_001, 200))


class ManyFiles(Fast):
    queryset = Article.objects.filter(pk__lte=50_000)
    per_file = 1
