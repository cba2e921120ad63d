import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_phil_sitemap import UrlProvider, build_sitemaps, memo
from django_phil_sitemap.rendering import live

from ..helpers import (
    NOON,
    articles,
    crawl,
    get,
    layout,
    locs,
    model,
    numbered,
    pages,
    paths,
    plain,
    provider,
    same_live_and_built,
    sizes,
    slugs,
)
from ..testapp.models import Article

pytestmark = pytest.mark.django_db


def counting(**members):
    seen = []
    model(get_location=lambda self, obj: seen.append(obj.pk) or f"/s/{obj.slug}/", **members)
    return seen


def test_the_index_renders_no_row_and_a_part_only_its_own():
    articles(25)
    seen = counting(per_file=10, lastmod_field="updated")
    assert len(locs(get("/sitemap.xml").content)) == 3
    assert seen == []
    get("/sitemap-articles_1.xml")
    assert seen == list(range(11, 21))
    same_live_and_built()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (1, {"articles": 3}),
        (3, {"articles_0": 3, "articles_1": 2}),
        (5, {"articles_0": 4, "articles_1": 1, "articles_2": 2}),
    ],
)
def test_a_model_has_its_parts_to_itself_unless_all_fits_one_file(settings, rows, expected):
    settings.PHIL_SITEMAP_PER_FILE = 4
    articles(rows)
    model(lastmod_field="updated")
    plain("articles", ["/x", "/y"], name="Plain")
    same_live_and_built()
    assert sizes() == expected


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


def test_a_part_that_proves_overfull_is_cut_and_no_page_is_lost(settings):
    settings.PHIL_SITEMAP_MAX_BYTES = 4_000_000
    articles(3_000)
    model(get_location=lambda self, obj: f"/{obj.pk}/{'x' * (1_500 if obj.pk > 50 else 1)}")
    assert paths(get("/sitemap.xml").content) == ["/sitemap-articles.xml"]
    assert get("/sitemap-articles.xml", 302).url == "/sitemap-articles_0.xml"
    live._plans._values.clear()  # Even once the plan has expired.
    assert len(pages()) == 3_000


def test_a_part_that_proves_empty_leaves_the_index():
    articles(6)
    Article.objects.filter(pk__in=[3, 4]).update(slug="not a slug")
    model(per_file=2)
    assert paths(get("/sitemap-articles_1.xml").content) == slugs(5, 6)
    assert layout() == {"articles_0": slugs(1, 2), "articles_1": slugs(5, 6)}


def test_a_scanned_plan_is_remembered_but_no_body(settings):
    articles(1_500)
    seen = counting(per_file=1_000, get_images=lambda self, obj: [])
    get("/sitemap.xml")
    get("/sitemap.xml")
    assert len(seen) == 1_500
    Article.objects.filter(pk=1_500).update(slug="edited")
    articles(1, first=1_501)
    assert paths(get("/sitemap-articles_1.xml").content)[-2:] == ["/s/edited/", "/s/a1501/"]
    assert len(seen) == 1_500 + 501

    articles(600, first=2_000)
    assert len(paths(get("/sitemap-articles_2.xml").content)) == 101
    assert list(sizes().values()) == [1_000, 1_000, 101]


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


def test_a_large_stream_is_shelved_on_disk(monkeypatch):
    monkeypatch.setattr("django_phil_sitemap.rendering.shelf._IN_MEMORY", 900)
    plain("pages", numbered(9), per_file=2)
    assert pages() == numbered(9)


def test_plans_expire_and_debug_remembers_nothing(settings, monkeypatch):
    locations = numbered(1_000)
    plain("pages", locations, per_file=1_000)
    get("/sitemap.xml")
    locations.append("/new")
    assert len(locs(get("/sitemap.xml").content)) == 1
    now = time.monotonic()
    monkeypatch.setattr(memo.time, "monotonic", lambda: now + 301)
    assert len(locs(get("/sitemap.xml").content)) == 2
    settings.DEBUG = True
    get("/sitemap.xml")
    locations.pop()
    assert len(locs(get("/sitemap.xml").content)) == 1


def test_many_requests_for_a_cold_section_scan_it_once():
    runs = []
    gate = threading.Barrier(8)

    def provide(self, container, section):
        runs.append(section)
        for path in numbered(3_000):
            container.add(self.url(path))

    def request(_):
        gate.wait()
        return get("/sitemap.xml").content

    provider(UrlProvider, "Pages", section="pages", provide=provide, per_file=1_000)
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(request, range(8)))) == 1
    assert runs == [None]


def remembered():
    return sum(len(each._values) + len(each._locks) for each in memo._memos)


def test_unknown_names_and_hosts_grow_nothing_and_run_nothing(settings):
    del settings.PHIL_SITEMAP_BASE_URL
    settings.PHIL_SITEMAP_SITES = ["https://example.com"]
    runs = []

    def provide(self, container, section):
        runs.append(section)
        container.add(self.url("/"), "found")

    provider(UrlProvider, "Undeclared", provide=provide)
    provider(UrlProvider, "Declared", section="declared", provide=lambda *args: 1 / 0)
    model()
    get("/sitemap-first.xml", 404, host="example.com")
    before = remembered()
    with CaptureQueriesContext(connection) as queries:
        for number in range(50):
            get(f"/sitemap-n{number}.xml", 404, host="example.com")
            get(f"/sitemap-n{number}.rss", 404, host="example.com")
            get("/sitemap.xml", 404, host=f"h{number}.example")
    assert (remembered(), runs, len(queries)) == (before, ["first", None], 0)
    get("/sitemap-found.xml", host="example.com")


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
