"""A live file's name says which rows it holds. tests/services has the same with real workers."""

import gc
import os
import random
import re
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db import connection
from django.db.models import Count, F
from django.db.models.functions import TruncDay
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.functional import lazy
from hypothesis import given
from hypothesis import strategies as st

from django_phil_sitemap import UrlProvider, build_sitemaps, memo, register_contrib_sitemaps
from django_phil_sitemap.protocol.names import PartNumber
from django_phil_sitemap.rendering import keeping

from ..helpers import (
    NOON,
    articles,
    crawl,
    find,
    get,
    layout,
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
from ..testapp.models import Article, Category, CodePage, TextPage, UuidPage

pytestmark = pytest.mark.django_db
SHUFFLES_UUIDS = os.environ.get("TEST_DATABASE") == "mariadb"


def listed():
    return paths(get("/sitemap.xml").content)


def counting(**members):
    seen = []
    model(get_location=lambda self, obj: seen.append(obj.pk) or f"/s/{obj.slug}/", **members)
    return seen


KEYS = {
    "dense": lambda rng: Article(pk=(n := rng.randrange(1, 900)), slug=f"a{n}"),
    "sparse": lambda rng: Article(pk=(n := rng.randrange(-(2**62), 2**62)), slug=f"a{n}"),
    "clustered": lambda rng: Article(
        pk=(n := rng.choice([0, 10**15]) + rng.randrange(300)), slug=n
    ),
    "uuid4": lambda rng: UuidPage(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "uuid7": lambda rng: UuidPage(uuid.UUID(int=(0x194 << 116) + rng.getrandbits(90))),
}


@pytest.mark.parametrize("members", [{}, {"get_images": lambda self, obj: ["/i.jpg"]}])
@pytest.mark.parametrize("kind", KEYS)
def test_a_crawl_under_writes_lists_once_each_page_that_lasted(kind, members):
    if kind.startswith("uuid") and SHUFFLES_UUIDS:
        pytest.skip("MariaDB's UUIDs are cut by position")
    rng = random.Random(kind)
    rows = list({row.pk: row for row in (KEYS[kind](rng) for _ in range(330))}.values())
    later, manager = [rows.pop() for _ in range(12)], type(rows[0]).objects
    manager.bulk_create(rows)
    model(queryset=manager.all(), per_file=50, **members)
    names, found = listed(), []
    assert 4 < len(names) < 30
    for name in names:
        manager.filter(pk=rows.pop(rng.randrange(len(rows))).pk).delete()
        manager.bulk_create([later.pop()] if later else [])
        found += paths(get(name).content)
    assert len(found) == len(set(found))
    assert set(found) >= {row.get_absolute_url() for row in rows}


def test_integer_keys_give_fixed_windows_and_empty_ones_leave_gaps():
    articles(25)
    articles(2, first=61)
    seen = counting(per_file=10, lastmod_field="updated")
    index = get("/sitemap.xml").content
    assert paths(index) == [f"/sitemap-articles_{number}.xml" for number in (0, 1, 2, 6)]
    assert find(index, "//s:lastmod/text()")[1] == "2026-03-01T12:20:00+00:00"
    assert set(seen) == {1, 11, 21, 61}
    seen.clear()
    assert paths(get("/sitemap-articles_1.xml").content) == slugs(*range(11, 21))
    assert set(seen) == set(range(11, 21))
    get("/sitemap-articles_4.xml", 404)


@pytest.mark.skipif(SHUFFLES_UUIDS, reason="MariaDB's UUIDs are cut by position")
def test_random_uuids_give_a_power_of_two_of_files_with_room():
    rng = random.Random(1)
    UuidPage.objects.bulk_create(KEYS["uuid4"](rng) for _ in range(3_000))
    model(queryset=UuidPage.objects.all(), per_file=1_000)
    counts = list(sizes().values())
    assert (len(counts), sum(counts)) == (8, 3_000) and max(counts) <= 800


def test_text_keys_are_cut_by_position_afresh():
    TextPage.objects.bulk_create(TextPage(letter) for letter in "abcde")
    model(queryset=TextPage.objects.all(), per_file=2)
    assert sizes() == {"articles_0": 2, "articles_1": 2, "articles_2": 1}
    TextPage.objects.filter(pk="a").delete()
    assert layout() == {"articles_0": ["/k/b/", "/k/c/"], "articles_1": ["/k/d/", "/k/e/"]}


def test_a_section_that_surely_fits_one_file_is_one_file_whatever_its_keys():
    for key in (-5, 19_999, 20_001, 2**40):
        Article.objects.create(pk=key, slug=f"a{key}", updated=NOON)
    model(lastmod_field="updated")
    plain("articles", ["/x"], name="Plain")
    assert same_live_and_built() == {"articles": [*slugs(-5, 19_999, 20_001, 2**40), "/x"]}


def test_a_listed_name_serves_its_rows_after_the_section_splits_or_shrinks():
    articles(6, first=8)
    model(per_file=10)
    assert listed() == ["/sitemap-articles.xml"]
    articles(9, first=14)
    assert paths(get("/sitemap-articles.xml").content)[:6] == slugs(*range(8, 14))
    names = listed()
    Article.objects.filter(pk__in=range(12, 21)).delete()
    assert listed() == ["/sitemap-articles.xml"]
    assert [paths(get(name).content) for name in names] == [
        slugs(8, 9, 10),
        slugs(11),
        slugs(21, 22),
    ]


def test_the_usual_names_lead_to_each_other():
    articles(3)
    model(per_file=4)
    assert get("/sitemap-articles_0.xml", 302).url == "/sitemap-articles.xml"
    for first in (4, 9):
        articles(5, first=first)
        assert get("/sitemap-articles.xml", 302).url == "/sitemap-articles_0.xml"


def test_providers_that_share_a_section_never_renumber_each_other(settings):
    settings.PHIL_SITEMAP_PER_FILE = 4
    articles(5)
    model()
    plain("articles", ["/x", "/y"], name="Plain")
    before = layout()
    articles(8, first=6)
    after = layout()
    assert list(before.values()) == [slugs(1, 2, 3, 4), slugs(5), ["/x", "/y"]]
    assert after[list(before)[-1]] == ["/x", "/y"] and len(after) == 5


def test_short_ranges_that_fit_one_file_are_one_file():
    articles(9)
    model(per_file=3, get_urls=lambda self, obj: [self.url(f"/{obj.pk}")] * (obj.pk % 4 == 0))
    assert same_live_and_built() == {"articles": ["/4", "/8"]}


@pytest.mark.parametrize(
    ("rows", "limit", "filler", "members"),
    [
        (10, 2_000, "x" * 460, {}),
        (600, 300_000, "x" * 1_800, {}),
        (600, 300_000, "&" * 1_800, {}),
        (60, 200_000, "&" * 1_500, {}),
        (600, 300_000, "", {"get_images": lambda self, obj: [f"/{n}" for n in range(30)]}),
    ],
    ids=["tiny files", "long addresses", "swollen by escapes", "one swollen file", "many images"],
)
def test_the_first_crawl_loses_no_page_to_the_byte_limit(settings, rows, limit, filler, members):
    settings.PHIL_SITEMAP_MAX_BYTES = limit
    articles(rows)
    expected = [f"/{key}/{filler * (key > rows // 20)}" for key in range(1, rows + 1)]
    model(get_location=lambda self, obj: expected[obj.pk - 1], **members)
    assert pages() == expected
    assert max(map(len, crawl().values())) <= limit
    text = get(listed()[-1].replace(".xml", ".txt")).content.decode()
    assert text.endswith(expected[-1] + "\n")


@pytest.mark.parametrize("bad", ["not a slug", ""])
def test_the_index_lists_no_part_without_pages(bad):
    articles(8)
    Article.objects.filter(pk__in=[3, 4, 5]).update(slug=bad)
    model(per_file=2, get_location=lambda self, obj: obj.slug and obj.get_absolute_url())
    assert layout() == {
        "articles_0": slugs(1, 2),
        "articles_2": slugs(6),
        "articles_3": slugs(7, 8),
    }


@pytest.mark.parametrize("rows", [12, 32])
def test_the_index_lists_no_page_of_a_class_that_opts_out(rows):
    class Choosy(Sitemap):
        limit = 10

        def items(self):
            return Article.objects.all()

        def get_urls(self, **options):
            return [x for x in super().get_urls(**options) if x["item"].pk <= rows - 2]

    articles(rows)
    register_contrib_sitemaps({"articles": Choosy})
    assert list(sizes().values()) == [10] * (rows // 10)


@given(st.integers(0, 999), st.integers(-20, 128), st.integers(), st.integers(0, 99_999))
def test_a_number_says_its_place(lane, level, window, spill):
    assert PartNumber.of((place := PartNumber(lane, level, window, spill)).number) == place


@pytest.mark.parametrize("kind", ["dense", "uuid4", "text"])
def test_a_made_up_number_costs_at_most_three_files(kind):
    rng, seen = random.Random(kind), []
    make = {**KEYS, "text": lambda rng: TextPage(str(rng.random()))}[kind]
    rows = list({row.pk: row for row in (make(rng) for _ in range(200))}.values())
    manager = type(rows[0]).objects
    manager.bulk_create(rows)
    model(queryset=manager.all(), per_file=10, get_images=lambda self, obj: seen.append(obj.pk))
    parts = [(0, 128, 0, 0), (0, 129, 0, 0), (0, 10, 0, 0), (0, 128, 0, 2), (0, 0, 1, 0)]
    parts += [(0, 90, -7, 3), (0, -20, 10**30, 0), (0, 899, 0, 0), (7, 0, 0, 0)]
    costs = []
    for number in [*(PartNumber(*part).number for part in parts), 10**12 - 1, 10**59]:
        seen.clear()
        assert Client().get(f"/sitemap-articles_{number}.xml").status_code in (200, 404)
        costs.append(len(seen))
    assert max(costs) == 30


def test_a_section_just_over_one_file_is_rendered_once_for_its_bare_name():
    articles(12, first=8)
    seen = counting(per_file=10)
    assert paths(get("/sitemap-articles.xml").content) == slugs(*range(8, 20))
    assert seen == list(range(8, 20))


@pytest.mark.parametrize("kind", ["rss", "atom"])
def test_a_feed_renders_only_the_newest_rows(settings, kind):
    settings.PHIL_SITEMAP_FEED_SIZE = 3
    articles(200)
    Article.objects.filter(pk=50).update(updated=NOON + timedelta(days=1))
    Article.objects.filter(pk=199).update(slug="not a slug/")
    seen = []
    get_location = lambda self, obj: seen.append(obj.pk) or obj.get_absolute_url()  # noqa: E731
    model(get_location=get_location, lastmod_field="updated", per_file=20)
    live = get(f"/sitemap-articles.{kind}").content
    assert list(dict.fromkeys(re.findall(r"/s/\w+/", live.decode()))) == slugs(50, 200, 198)
    assert len(set(seen)) <= 6
    build_sitemaps()
    assert get(f"/sitemap-articles.{kind}").content == live


@pytest.mark.parametrize("model_class", [Article, UuidPage])
def test_the_index_of_many_sections_takes_a_few_queries(model_class):
    for key in range(1, 121):
        articles(1, first=key, kind=f"k{key % 60}", slug="bad slug" if key in (1, 2, 62) else key)
    UuidPage.objects.bulk_create(UuidPage() for _ in range(59))
    fields = {"section_field": "kind", "lastmod_field": "updated"}
    model(
        queryset=model_class.objects,
        **fields if model_class is Article else {"section_field": "id"},
    )
    with CaptureQueriesContext(connection) as queries:
        names = listed()
    assert len(names) == 59 and len(queries) < 10
    assert max(query["sql"].count(",") for query in queries) < 30
    assert sum(len(paths(get(name).content)) for name in names) in (59, 117)


def test_a_section_of_very_many_values_binds_few_of_them():
    articles(400)
    model(section_field="pk", get_section_name=lambda self, value: f"third-{value % 3}")
    with CaptureQueriesContext(connection) as queries:
        built = same_live_and_built()
    assert built["third-1"] == slugs(*range(1, 401, 3))
    assert max(query["sql"].count(",") for query in queries) < 30


def test_a_built_index_lists_exactly_a_live_sections_files(caplog):
    plain("pages", ["/"])
    plain("news", locations := [], live=True, per_file=2)
    build_sitemaps()
    assert sizes() == {"pages": 1}
    locations += numbered(3)
    assert sizes() == {"pages": 1, "news_0": 2, "news_1": 1}
    locations.append(lazy(lambda: 1 / 0, str)())
    assert listed() == ["/sitemap-pages.xml", "/sitemap-news.xml"]
    assert "The live section news could not be asked" in caplog.text


@pytest.fixture
def production(monkeypatch):
    monkeypatch.setattr(keeping, "under_test", lambda: False)
    monkeypatch.setattr(keeping, "SLOW_SECONDS", 0.1)


def sleepy(locations, seconds=0.15, **members):
    runs = []

    def provide(self, container, section):
        runs.append(section)
        time.sleep(seconds)
        for path in locations:
            container.add(self.url(path), "pages")

    provider(UrlProvider, "Pages", provide=provide, **members)
    return runs


def test_what_is_slow_is_made_once_for_its_max_age(production, settings, monkeypatch):
    settings.PHIL_SITEMAP_MAX_AGE = 60
    runs = sleepy(locations := numbered(5), per_file=2)
    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(get, ["/sitemap.xml"] * 8))
    assert {response["Cache-Control"] for response in responses} == {"max-age=60"}
    locations.append("/new")
    get("/sitemap-unknown.xml", 404)
    assert (pages(), runs) == (numbered(5), [None])
    assert get("/sitemap.xml")["Age"] == get("/sitemap-pages_1.txt")["Age"] == "0"
    later = time.monotonic() + 61
    monkeypatch.setattr(memo.time, "monotonic", lambda: later)
    assert pages()[-1] == "/new"


@pytest.mark.slow
def test_a_quick_file_is_not_slow_for_sharing_its_process_with_others(production, request):
    def provide(self, container, section):
        until = time.thread_time() + 0.02
        while time.thread_time() < until:
            pass
        if location == "/old":
            all_are_busy.wait(timeout=60)
        container.add(self.url(location), section)

    # One collection of all that the suite has made would be slow, and be one request's time.
    gc.disable()
    request.addfinalizer(gc.enable)
    all_are_busy = threading.Barrier(16)
    location, names = "/first", [f"s{number}" for number in range(16)]
    provider(UrlProvider, "Busy", provide=provide, get_sections=lambda self: names)
    get("/sitemap-s0.xml")  # So would the first imports.
    location = "/old"
    with ThreadPoolExecutor(16) as threads, pytest.MonkeyPatch.context() as patch:
        # By this clock, other processes take a steady two fifths of the core.
        clock = SimpleNamespace(**vars(time) | {"monotonic": lambda: time.process_time() / 0.6})
        patch.setattr(keeping, "time", clock)
        list(threads.map(get, [f"/sitemap-{name}.xml" for name in names]))
    location = "/new"
    responses = [get(f"/sitemap-{name}.xml") for name in names]
    assert all(paths(each.content) == ["/new"] and "Age" not in each for each in responses)


def test_unknown_names_do_not_each_run_a_slow_provider(production):
    runs = sleepy(["/"])
    for number in range(5):
        get(f"/sitemap-n{number}.xml", 404)
    assert runs == ["n0", None]


@pytest.mark.parametrize("why", ["quick", "debug", "tests", "no max-age"])
def test_nothing_else_is_remembered(production, settings, monkeypatch, why):
    settings.DEBUG = why == "debug"
    settings.PHIL_SITEMAP_MAX_AGE = 0 if why == "no max-age" else 300
    monkeypatch.setattr(keeping, "under_test", lambda: why == "tests")
    monkeypatch.setattr(keeping, "SLOW_SECONDS", 60 if why == "quick" else 0)
    sleepy(locations := ["/a"], seconds=0)
    assert pages() == ["/a"]
    locations.append("/b")
    assert pages() == ["/a", "/b"]


def test_a_stream_too_large_to_keep_is_still_served(production, monkeypatch):
    monkeypatch.setattr(keeping, "ROOM", 900)
    monkeypatch.setattr(keeping, "SLOW_SECONDS", 0)
    plain("pages", numbered(12), per_file=2)
    assert pages() == numbered(12)


def test_what_is_remembered_is_bounded():
    small = memo.Memo(seconds=60, size=5, weigh=len)
    assert [small.fetch(key, lambda key=key: key * 2) for key in "abc"] == ["aa", "bb", "cc"]
    assert [small.get(key) for key in "abc"] == [None, "bb", "cc"]


def test_a_failed_precondition_is_not_cacheable():
    plain("pages", ["/"])
    response = get("/sitemap.xml", 412, if_match='"other"')
    assert response["Cache-Control"] == "no-store" and "ETag" not in response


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


@pytest.mark.parametrize("members", [{}, {"section": "articles"}], ids=["undeclared", "empty"])
def test_a_provider_that_gives_a_section_nothing_moves_none_of_its_parts(members):
    articles(5)
    model("Blog", per_file=2)
    provider(UrlProvider, "About", provide=lambda self, container, section: None, **members)
    assert sizes() == {"articles_0": 2, "articles_1": 2, "articles_2": 1}


def test_another_providers_first_row_moves_no_part():
    articles(5, kind="x")
    for name, rows in [("A", {"pk__gt": 100}), ("B", {"pk__lte": 100})]:
        model(name, queryset=Article.objects.filter(**rows), section_field="kind", per_file=2)
    names = listed()
    articles(1, first=101, kind="x")
    assert [path for name in names for path in paths(get(name).content)] == slugs(1, 2, 3, 4, 5)


@pytest.mark.parametrize(
    "members", [{}, {"get_urls": lambda self, obj: [self.url(f"/s/{obj.slug}/"), self.url("/")]}]
)
def test_drafts_that_overfill_a_wide_window_push_out_no_page(members):
    articles(2_400, kind="draft")
    Article.objects.filter(pk__in=range(1, 2_400, 120)).update(kind=None)
    model(queryset=Article.objects.filter(kind=None), per_file=5, **members)
    names = listed()
    Article.objects.filter(pk__lt=20).update(kind=None)
    found = {path for name in names for path in paths(get(name).content)}
    assert found >= set(slugs(*range(1, 2_400, 120)))


@pytest.mark.parametrize(
    "members",
    [
        {"get_images": lambda self, obj: ["/i.jpg"], "lastmod_field": "updated"},
        {"get_urls": lambda self, obj: [self.url(f"/{obj.pk}")] * (obj.pk % 30 > 0)},
        {"get_lastmod": lambda self, obj: obj.updated.date()},
        {"queryset": Article.objects.annotate(n=Count("tags"))},
    ],
)
def test_sections_that_must_be_rendered_are_read_in_one_pass(members):
    for key in range(1, 61):
        articles(1, first=key, kind=f"k{key % 30}")
    model(section_field="kind", **members)
    with CaptureQueriesContext(connection) as queries:
        listed()
    # Rows that are grouped already cannot be counted by section, so each section counts its own.
    reads = [query for query in queries if not query["sql"].startswith("SELECT COUNT(*)")]
    assert len(reads) < 6 and len(queries) < (36 if "queryset" in members else 6)
    assert len(same_live_and_built()) in (29, 30)


@pytest.mark.parametrize("rows, every", [(15, 3), (25, 7), (100, 30)])
def test_a_section_of_many_rows_and_few_pages_is_listed_as_it_is_served(rows, every):
    articles(rows, kind="a")
    model(
        section_field="kind",
        per_file=10,
        get_location=lambda self, obj: f"/{obj.pk}" if obj.pk % every == 2 else None,
        get_lastmod=lambda self, obj: max(obj.updated, NOON),
    )
    assert pages() == [f"/{key}" for key in range(2, rows + 1, every)]


@pytest.mark.parametrize("dates", [{"lastmod_field": "updated"}, {"get_lastmod": lambda *_: NOON}])
def test_the_index_of_many_sections_in_several_languages_takes_a_few_queries(dates):
    for key in range(1, 61):
        articles(1, first=key, kind=f"k{key % 30}")
    address = {"url_name": "translated", "url_fields": ["pk"], "languages": ["en", "fr"]}
    model(section_field="kind", section_per_language=True, **address, **dates)
    with CaptureQueriesContext(connection) as queries:
        listed()
    assert len(queries) < 10 and len(same_live_and_built()) == 60


def test_keys_of_a_type_of_their_own():
    CodePage.objects.bulk_create(CodePage(f"x{number}") for number in range(1, 8))
    model(queryset=CodePage.objects.all(), per_file=3)
    same_live_and_built()
    assert pages() == [f"/k/x{number}/" for number in range(1, 8)]


@pytest.mark.parametrize("lookup", ["updated", "at"])
def test_a_window_has_the_date_of_its_newest_page(lookup):
    articles(4)
    Article.objects.filter(pk=2).update(updated=NOON.replace(year=9999))
    queryset = Article.objects.annotate(at=TruncDay("updated"))
    model(queryset=queryset, lastmod_field=lookup, per_file=2)
    same_live_and_built()


@pytest.mark.parametrize("date_field", [None, "updated"])
def test_a_generic_sitemaps_feed_loads_only_the_newest_rows(settings, date_field):
    settings.PHIL_SITEMAP_FEED_SIZE = 2
    articles(50)
    info = {"queryset": Article.objects.extra(select={"one": "1"}), "date_field": date_field}
    register_contrib_sitemaps({"a": GenericSitemap(info)})
    with CaptureQueriesContext(connection) as queries:
        assert (b"/s/a50/" in get("/sitemap-a.rss").content) is bool(date_field)
    assert all(" IN (" in query["sql"] for query in queries if "slug" in query["sql"])


def edited_or_filed(self, obj):
    return obj.updated or obj.filed


def edited_or_day(self, obj):
    return obj.updated or obj.day


@pytest.mark.parametrize("get_lastmod", [edited_or_filed, edited_or_day])
def test_a_date_with_a_fallback(settings, get_lastmod):
    settings.PHIL_SITEMAP_FEED_SIZE = 2
    articles(40, category=Category.objects.create(updated=NOON + timedelta(days=2)))
    Article.objects.filter(pk=7).update(updated=None, day=NOON + timedelta(days=2))
    queryset = Article.objects.annotate(filed=F("category__updated"))
    model(queryset=queryset, get_lastmod=get_lastmod, per_file=10)
    with CaptureQueriesContext(connection) as queries:
        feed = get("/sitemap-articles.rss").content.decode()
    assert list(dict.fromkeys(re.findall(r"/s/\w+/", feed))) == slugs(7, 40)
    # No database has one type for a day and a time.
    by_database = all(" IN (" in query["sql"] for query in queries if "slug" in query["sql"])
    assert by_database is (get_lastmod is edited_or_filed)
    same_live_and_built()


@pytest.mark.parametrize(("broken", "status"), [(10, 200), (11, 500)])
def test_hooks_that_raise_fail_a_live_file_in_the_numbers_that_fail_a_build(broken, status):
    articles(30)
    model(get_location=lambda self, obj: obj.category.slug if obj.pk <= broken else f"/{obj.pk}")
    assert Client(raise_request_exception=False).get("/sitemap-articles.xml").status_code == status


@pytest.mark.parametrize("as_items", [list, lambda rows: rows], ids=["list", "queryset"])
@pytest.mark.parametrize("page_size", [50_000, 100])
def test_the_index_runs_a_contrib_classs_hooks_on_only_a_few_rows(as_items, page_size):
    calls = []

    class Costly(Sitemap):
        limit = page_size

        def items(self):
            return as_items(Article.objects.order_by("pk"))

        def location(self, item):
            calls.append(item)
            return item.get_absolute_url()

        def lastmod(self, item):
            calls.append(item)

        def get_latest_lastmod(self):
            return None

    articles(300)
    register_contrib_sitemaps({"articles": Costly})
    names = listed()
    assert len(calls) <= 2 * len(names) and len(names) == (3 if page_size == 100 else 1)
    assert len(pages()) == 300


@pytest.mark.parametrize("kind", ["keys", "list", "own get_urls()"])
def test_a_section_whose_pages_are_all_in_its_first_rows_is_served_by_its_name(kind, settings):
    settings.PHIL_SITEMAP_PER_FILE = 10
    settings.PHIL_SITEMAP_EXCLUDE_PATHS = ["/hidden/"]
    articles(60)

    def location(self, row):
        return f"/s/{row.slug}/" if row.pk < 4 else f"/hidden/{row.pk}"

    members = {"items": lambda self: list(Article.objects.order_by("pk")), "location": location}
    if kind == "own get_urls()":
        members["limit"] = 10
        members["get_urls"] = lambda self, *args, **given: Sitemap.get_urls(self, *args, **given)
    if kind == "keys":
        model(get_location=location)
    else:
        register_contrib_sitemaps({"articles": type("Listed", (Sitemap,), members)})
    assert layout() == {"articles": slugs(1, 2, 3)}


@pytest.mark.parametrize("rows", [8, 25])
def test_rows_with_text_keys_and_several_pages_each_are_all_served(rows):
    TextPage.objects.bulk_create(TextPage(f"k{number:02}") for number in range(rows))
    model(
        queryset=TextPage.objects.all(),
        per_file=10,
        get_urls=lambda self, row: [self.url(f"/{row.pk}/{page}") for page in range(4)],
    )
    files = layout()
    assert max(map(len, files.values())) <= 10
    wanted = [f"/k{number:02}/{page}" for number in range(rows) for page in range(4)]
    assert [path for file in files.values() for path in file] == wanted


def test_a_row_with_more_pages_than_a_file_is_listed_once_beside_rows_with_none():
    articles(6)
    many = [f"/many/{page}" for page in range(15)]
    model(per_file=10, get_urls=lambda self, row: list(map(self.url, many * (row.pk == 3))))
    assert list(layout().values()) == [many[:10], many[10:]]


class SearchResults:
    """It can only be counted and sliced, which is all that contrib asks."""

    def __init__(self, rows):
        self._rows = list(rows)

    def count(self):
        return len(self._rows)

    def __getitem__(self, some):
        return self._rows[some.start : some.stop]


@pytest.mark.parametrize(
    "as_items",
    [list, SearchResults, lambda rows: rows, lambda rows: rows.order_by("updated")[:50]],
    ids=["list", "search results", "queryset", "slice"],
)
def test_the_index_dates_a_contrib_class_whose_lastmod_must_be_run(as_items):
    class Branching(Sitemap):
        limit = 20

        def items(self):
            return as_items(Article.objects.order_by("pk"))

        def lastmod(self, item):
            return None if item.pk == 20 else item.updated

    articles(30)
    register_contrib_sitemaps({"articles": Branching})
    dates = find(get("/sitemap.xml").content, "//s:lastmod/text()")
    assert dates == ["2026-03-01T12:19:00+00:00", "2026-03-01T12:30:00+00:00"]
    assert pages() == slugs(*range(1, 31))


@pytest.mark.parametrize("broken", [range(1, 1_201), range(601, 1_201)])
@pytest.mark.parametrize("members", [{}, {"per_file": 600}, {"section_field": "kind"}])
def test_the_index_does_not_take_a_broken_hook_for_a_lack_of_pages(members, broken):
    articles(1_200)
    plain("pages", ["/"])
    model(get_location=lambda self, obj: obj.typo if obj.pk in broken else f"/{obj.pk}", **members)
    client = Client(raise_request_exception=False)
    index = client.get("/sitemap.xml")
    files = paths(index.content) if index.status_code == 200 else []
    assert 500 in [index.status_code, *(client.get(file).status_code for file in files)]


def test_the_bad_rows_of_one_page_are_weighed_against_all_the_items():
    class Paged(Sitemap):
        limit = 20

        def items(self):
            return range(22)

        def location(self, number):
            return f"/{number}" if number < 20 else number.typo

        def get_urls(self, **options):
            return super().get_urls(**options)

    register_contrib_sitemaps({"numbers": Paged})
    assert len(pages()) == 20
