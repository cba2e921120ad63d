"""Crawls a live site whose requests go to separate processes, while its rows change."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from urllib.parse import urlsplit

import pytest

from ..project import fetch, free_port

GUNICORN = "-m gunicorn -w {} --threads {} -b 127.0.0.1:{} --no-control-socket application:wsgi"
PUBLISHED = "Articles.queryset = Article.objects.filter(kind=None)"


class Workers:
    """Servers that take requests in turn, so that no two of a crawl's meet the same memory."""

    def __init__(self, project, rows, code="", servers=2, processes=1, threads=1):
        self.project = project
        project.fill(rows)
        project.sql("PRAGMA journal_mode = WAL")
        project.write("sitemaps.py", code, "a")
        project.write(
            "application.py", "from django.core.wsgi import *\nwsgi = get_wsgi_application()"
        )
        self.ports = [free_port() for _ in range(servers)]
        for port in self.ports:
            project.start(*GUNICORN.format(processes, threads, port).split(), port=port)
        self._turns = cycle(self.ports)

    def read(self, path):
        status, body = fetch(f"http://127.0.0.1:{next(self._turns)}{path}")
        assert status == 200, (path, self.project.log())
        return [urlsplit(loc).path for loc in re.findall("<loc>([^<]*)", body.decode())]

    def crawl(self, between=lambda: None):
        found = []
        for path in self.read("/sitemap.xml"):
            found += self.read(path)
            between()
        assert len(found) == len(set(found))
        return set(found)


def slugs(keys):
    return {f"/s/a{key}/" for key in keys}


def test_rows_deleted_between_two_parts(project):
    workers = Workers(project, 60_000)
    found = workers.crawl(lambda: project.sql("DELETE FROM testapp_article WHERE id <= 500"))
    assert found >= slugs(range(501, 60_001))


def test_drafts_published_between_fetches(project):
    project.configure(PHIL_SITEMAP_PER_FILE=1_000)
    workers = Workers(project, 6_000, PUBLISHED)
    project.sql("UPDATE testapp_article SET kind = 'draft' WHERE id % 3 = 0")
    found = workers.crawl(lambda: project.sql("UPDATE testapp_article SET kind = NULL"))
    assert found >= slugs(key for key in range(1, 6_001) if key % 3)
    assert workers.crawl() == slugs(range(1, 6_001))


def test_a_worker_that_served_before_the_deletes_agrees_with_one_that_did_not(project):
    project.configure(PHIL_SITEMAP_PER_FILE=1_000)
    workers = Workers(project, 6_000, "Articles.get_images = lambda self, obj: ['/i.jpg']")
    workers.read("/sitemap.xml")
    project.sql("DELETE FROM testapp_article WHERE id <= 4000 AND id % 2")
    for _ in workers.ports:
        assert workers.crawl() == slugs([*range(2, 4_001, 2), *range(4_001, 6_001)])


def test_long_addresses_after_the_first_rows(project):
    project.configure(PHIL_SITEMAP_PER_FILE=1_000, PHIL_SITEMAP_MAX_BYTES=1_500_000)
    workers = Workers(project, 3_000)
    project.sql(
        f"UPDATE testapp_article SET slug = id || '{'x' * 1_800}' WHERE id BETWEEN 51 AND 1000"
    )
    assert len(workers.crawl()) == 3_000


def test_rows_that_opt_out_in_a_contrib_class(project):
    code = """
        from django.contrib.sitemaps import Sitemap
        from django_phil_sitemap import register_contrib_sitemaps, unregister

        class Choosy(Sitemap):
            limit = 1_000

            def items(self):
                return Article.objects.all()

            def get_urls(self, **options):
                return [x for x in super().get_urls(**options) if x["item"].pk <= 1_000]

        unregister(Articles)
        register_contrib_sitemaps({"articles": Choosy})
    """
    assert Workers(project, 1_002, code).crawl() == slugs(range(1, 1_001))


@pytest.mark.parametrize("rows", [0, 25])
def test_a_built_site_whose_live_section_is_empty_or_split(project, rows):
    code = """
        @register
        class Latest(Articles):
            section, live, per_file = "news", True, 10
            queryset = Article.objects.filter(kind="news")
            url_name, url_fields = "article", ("pk",)
    """
    workers = Workers(project, 30, code)
    project.manage("build_sitemaps")
    project.sql(f"UPDATE testapp_article SET kind = 'news' WHERE id <= {rows}")
    assert workers.crawl() == slugs(range(1, 31)) | {f"/a/{key + 1}/" for key in range(rows)}


def test_requests_share_a_slow_provider(project):
    code = """
        import time
        from django_phil_sitemap import UrlProvider

        @register
        class Slow(UrlProvider):
            section = "slow"

            def provide(self, container, section):
                print("provided", flush=True)
                time.sleep(1)
                container.add(self.url("/"))
    """
    workers = Workers(project, 1, code, servers=1, threads=8)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(workers.read, ["/sitemap-slow.xml"] * 16)) == [["/"]] * 16
    assert project.log().count("provided") == 1


def test_crawls_of_three_workers_while_rows_are_published_and_deleted(project):
    project.configure(PHIL_SITEMAP_PER_FILE=5_000)
    workers = Workers(project, 30_000, PUBLISHED, servers=1, processes=3)
    project.sql("UPDATE testapp_article SET kind = 'draft' WHERE id % 100 = 0")
    lasting = slugs(key for key in range(1, 30_001) if key % 100 > 1)

    def write():
        for step in range(1, 101):
            key = step * 7 % 300 * 100
            project.sql(f"UPDATE testapp_article SET kind = NULL WHERE id = {key}")
            project.sql(f"DELETE FROM testapp_article WHERE id = {key + 1}")
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as thread:
        writing, crawls = thread.submit(write), 0
        while not writing.done() or crawls < 3:
            assert workers.crawl() >= lasting
            crawls += 1
        writing.result()
