"""However the database is asked, the live index gives each file its own newest date."""

from datetime import timedelta

import pytest
from django.db.models import Count

from ..helpers import NOON, articles, crawl, find, model
from ..testapp.models import Article, Category, Feature


@pytest.mark.django_db
@pytest.mark.parametrize("first", [1, -15])
@pytest.mark.parametrize(
    ("queryset", "more"),
    [
        (Article.objects.all(), {}),
        (Article.objects.distinct(), {"section_field": "kind"}),
        (Article.objects.annotate(Count("tags")), {}),
        (Article.objects.all(), {"lastmod_field": "category__updated"}),
        (Feature.objects.all(), {}),
    ],
)
def test_each_windows_date(queryset, more, first):
    category = Category.objects.create(updated=NOON - timedelta(days=1))
    rows = articles(12, first, category=category) + articles(12, first + 40, category=category)
    for row in rows:
        Feature(article_ptr_id=row.pk).save_base(raw=True)
    model(queryset=queryset, per_file=10, **{"lastmod_field": "updated", **more})
    files = crawl()
    listed = find(files.pop("index"), "*/s:lastmod/text()")
    assert len(listed) > 2
    assert listed == [max(find(xml, "*/s:lastmod/text()")) for xml in files.values()]
