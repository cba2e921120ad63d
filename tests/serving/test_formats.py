import random
from datetime import date, timedelta, timezone

import pytest
from django.template import Context, RequestContext, Template
from lxml import etree
from usp.tree import sitemap_from_str

from django_phil_sitemap import UrlProvider, build_sitemaps, robots_txt
from django_phil_sitemap.protocol.values import instant, w3c

from ..helpers import BASE, NOON, get, provider


@pytest.fixture(params=["live", "built"])
def publish(request):
    def publish(lastmods, **members):
        def provide(self, container, section):
            for path, lastmod in lastmods.items():
                container.add(self.url(path, lastmod=lastmod, images=["/i.jpg"]))

        provider(UrlProvider, "News", section="news", provide=provide, **members)
        if request.param == "built":
            build_sitemaps()

    return publish


def read(name):
    sitemap = sitemap_from_str(get(f"/sitemap-{name}").content.decode())
    return [page.url.removeprefix(BASE) for page in sitemap.all_pages()]


def test_text_is_one_address_a_line(publish):
    publish({"/it's?a=1&amp;b": None, "/é": NOON})
    response = get("/sitemap-news.txt")
    assert response.content.decode() == f"{BASE}/it's?a=1&amp;b\n{BASE}/%C3%A9\n"
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    assert response["ETag"] != get("/sitemap-news.xml")["ETag"]
    assert len(read("news.txt")) == 2


@pytest.mark.parametrize("kind", ["rss", "atom"])
@pytest.mark.parametrize("spread", [600, 10**8], ids=["minutes", "years"])
def test_feeds_have_the_most_recently_changed_pages(publish, kind, spread):
    rng = random.Random(0)
    lastmods = {
        f"/{n}?a&b": (NOON + timedelta(seconds=second)).astimezone(
            timezone(timedelta(hours=rng.randint(-12, 14)))
        )
        for n, second in enumerate(rng.sample(range(spread), 500))
    }
    lastmods |= {"/day": date(2026, 3, 2), "/undated": None}
    publish(lastmods, per_file=120)
    dated = [path for path in lastmods if lastmods[path]]
    assert read(f"news.{kind}") == sorted(dated, key=lambda p: instant(w3c(lastmods[p])))[:-101:-1]
    get(f"/sitemap-news_0.{kind}", 404)


def test_feed_size(settings, publish):
    publish({f"/{n}": NOON + timedelta(n) for n in range(6)}, per_file=2)
    settings.PHIL_SITEMAP_FEED_SIZE = 3
    assert read("news.rss") == ["/5", "/4", "/3"]


def test_no_date_is_invented(publish):
    publish({"/a": None})
    assert read("news.rss") == ["/a"]
    assert etree.fromstring(get("/sitemap-news.rss").content).xpath("//pubDate") == []
    get("/sitemap-news.atom", 404)


def test_the_robots_view_and_tag(settings, rf):
    line = "Sitemap: https://example.com/sitemap.xml"
    assert robots_txt(rf.get("/")).content.decode() == f"User-agent: *\nDisallow:\n\n{line}\n"
    template = Template("{% load phil_sitemap %}{% sitemap_line %}")
    assert template.render(Context()) == line
    settings.PHIL_SITEMAP_SITES = ["https://a.example", "https://b.example"]
    request = rf.get("/", headers={"host": "b.example"})
    assert template.render(RequestContext(request)) == "Sitemap: https://b.example/sitemap.xml"
    response = robots_txt(rf.get("/", headers={"host": "unknown.example"}))
    assert response.status_code == 200 and b"Sitemap" not in response.content
