from datetime import timedelta

import pytest
import time_machine

from django_phil_sitemap import build_sitemaps, memo

from ..helpers import (
    NOON,
    articles,
    crawl,
    get,
    model,
    numbered,
    pages,
    paths,
    plain,
    same_live_and_built,
    sizes,
)

pytestmark = pytest.mark.django_db


def counting(**members):
    seen = []
    model(get_location=lambda self, obj: seen.append(obj.pk) or f"/s/{obj.slug}/", **members)
    return seen


def test_short_ranges_that_fit_one_file_are_one_file():
    articles(9)
    model(per_file=3, get_urls=lambda self, obj: [self.url(f"/{obj.pk}")] * (obj.pk % 4 == 0))
    assert same_live_and_built() == {"articles": ["/4", "/8"]}


@pytest.mark.parametrize(("rows", "length", "limit"), [(10, 460, 2_000), (3_000, 1_500, 4_000_000)])
def test_a_cold_index_knows_of_cuts_on_bytes(settings, rows, length, limit):
    settings.PHIL_SITEMAP_MAX_BYTES = limit
    articles(rows)
    model(get_location=lambda self, obj: f"/{obj.pk}/{'x' * length}")
    assert len(same_live_and_built()) > 1
    assert len(pages()) == rows
    assert max(map(len, crawl().values())) <= limit


def test_a_remembered_shared_file_that_has_grown_is_planned_again(settings):
    settings.PHIL_SITEMAP_PER_FILE = 1_200
    first = numbered(1_100)
    plain("pages", first, name="A")
    plain("pages", numbered(50, "b"), name="B")
    get("/sitemap-pages.xml")
    assert len(paths(get("/sitemap-pages.xml").content)) == 1_150
    first += numbered(90, "c")
    get("/sitemap-pages.xml", 302)
    assert sizes() == {"pages_0": 1_190, "pages_1": 50}


def test_what_is_remembered_is_bounded():
    small = memo.Memo(seconds=60, size=2)
    assert [small.fetch(key, lambda key=key: key * 2) for key in (1, 2, 3)] == [2, 4, 6]
    assert [small.get(key) for key in (1, 2, 3)] == [None, 4, 6]


def test_the_same_data_a_day_later_has_the_same_bytes_and_etags():
    articles(2)
    model(lastmod_field="updated")
    plain("pages", ["/"])
    names = ["sitemap.xml", "sitemap-articles.xml.gz", "sitemap-pages.rss", "sitemap-articles.atom"]

    def snapshot(days):
        with time_machine.travel(NOON + timedelta(days)):
            if days > 2:
                build_sitemaps()
            return [(r.content, r["ETag"]) for r in (get(f"/{name}") for name in names)]

    assert snapshot(1) == snapshot(2)
    assert snapshot(3) == snapshot(4)
    assert [content for content, _ in snapshot(1)] == [content for content, _ in snapshot(5)]
