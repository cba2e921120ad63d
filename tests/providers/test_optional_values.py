"""Only a bad address costs a page."""

import json
import time
from base64 import urlsafe_b64encode
from datetime import UTC, date, datetime, timedelta

import pytest
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.core.files.storage import FileSystemStorage
from django.db import connection
from django.urls import reverse

from django_phil_sitemap import (
    Alternate,
    BuildError,
    Image,
    InvalidSitemap,
    News,
    Url,
    UrlProvider,
    Video,
    build_sitemaps,
    list_urls,
    register_contrib_sitemaps,
)
from django_phil_sitemap.protocol.signatures import is_signed

from ..helpers import (
    BASE,
    NOON,
    articles,
    command,
    crawl,
    find,
    get,
    model,
    pages,
    provider,
    same_live_and_built,
    slugs,
)
from ..testapp.models import Article

pytestmark = pytest.mark.django_db
FAST = {"url_name": "by-slug", "url_fields": ("slug",)}
SIGNED = "https://b.example/a.jpg?X-Amz-Credential=KEYID&X-Amz-Expires=3600&X-Amz-Signature=0f"


def found(path):
    return find(crawl()["articles"], path)


def adding(make):
    def provide(self, container, section):
        container.add(make(self))

    provider(UrlProvider, "Pages", section="articles", provide=provide)


def assert_reported(reason):
    """The site is the same live and built, the build says why, and the strict ways refuse it."""
    command("--unpublish")
    same_live_and_built()
    output = command()
    assert reason in output and "KEYID" not in output
    assert build_sitemaps().skipped == 0
    with pytest.raises(BuildError, match="strict"):
        build_sitemaps(strict=True)
    with pytest.raises(InvalidSitemap, match=reason):
        list_urls()


def video(**changes):
    fields = {"thumbnail_loc": BASE + "/t.jpg", "title": "T", "description": "D"}
    return Video(**{**fields, "content_loc": BASE + "/v.mp4", **changes})


@pytest.mark.parametrize(
    "members",
    [
        {"image_field": "kind", **FAST},
        {"get_images": lambda self, obj: [obj.kind]},
        {"get_images": lambda self, obj: [Image(obj.kind.replace("/i", BASE + "/i", obj.pk > 30))]},
        {"get_urls": lambda self, obj: self.url(obj.get_absolute_url(), images=[obj.kind])},
        {"image_field": "kind", "queryset": Article.objects.order_by("pk")[:100]},
    ],
)
def test_a_bad_image_costs_only_itself(members):
    articles(30, kind="data:image/png;base64,AAAA")
    articles(70, first=31, kind="/i.jpg")
    model(**members)
    assert_reported("data:image/png")
    assert (len(pages()), len(found("//image:loc"))) == (100, 70)


@pytest.mark.parametrize(
    ("hook", "value", "reason", "images"),
    [
        ("get_lastmod", "yesterday", "use a date", 0),
        ("get_lastmod", date(1946, 2, 14), "from 1970", 0),
        ("get_images", "/a.jpg", "use a list", 0),
        ("get_images", [f"/{n}" for n in range(1_001)], "1,000", 1_000),
        ("get_images", ["/a" * 1_000 + str(n) for n in range(60)], "too large", 0),
        ("get_images", [SIGNED, "/b.jpg", None, ""], "querystring_auth", 1),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_kind_of_bad_value(settings, hook, value, reason, images):
    settings.PHIL_SITEMAP_MAX_BYTES = 100_000
    articles(3)
    model(**{hook: lambda self, obj: value if obj.pk == 2 else None})
    assert_reported(reason)
    assert (pages(), len(found("//image:loc")), found("//s:lastmod")) == (
        slugs(1, 2, 3),
        images,
        [],
    )


def test_an_image_whose_route_fails_costs_only_itself():
    articles(2)
    model(get_images=lambda self, obj: [reverse("article", args=[obj.slug])])
    assert_reported("Reverse for 'article'")
    assert pages() == slugs(1, 2)


@pytest.mark.parametrize("plain", [True, False])
def test_hints(plain):
    def declare(**members):
        if plain:
            provide = lambda self, container, section: container.add(self.url("/s/a1/"))  # noqa: E731
            return provider(UrlProvider, "P", section="articles", provide=provide, **members)
        return model(**members)

    articles(1)
    declared = declare(priority=0.87)
    assert [url.priority for url in list_urls()] == [0.9] and found("//s:priority/text()") == [
        "0.9"
    ]
    declared.changefreq = "montly"
    assert_reported("montly")
    assert found("s:url/*/text()") == [BASE + "/s/a1/", "0.9"]
    declared.changefreq, declared.priority = None, lambda self, obj: 0.5
    assert_reported("Invalid priority")
    assert found("s:url/*/text()") == [BASE + "/s/a1/"]


@pytest.mark.parametrize(
    ("changes", "reason", "path", "texts"),
    [
        ({"duration": timedelta(hours=9)}, "duration", "duration", []),
        ({"title": "x" * 120}, "100 characters", "title", ["x" * 100]),
        ({"description": "x" * 3_000}, "2,048", "description", ["x" * 2_048]),
        ({"tags": ["t"] * 40}, "at most 32", "tag", ["t"] * 32),
        ({"rating": 9}, "rating", "rating", []),
        ({"content_loc": SIGNED, "player_loc": BASE + "/p"}, "signed", "content_loc", []),
    ],
)
def test_a_video_keeps_what_is_sound(changes, reason, path, texts):
    adding(lambda self: self.url("/", videos=[video(**changes)]))
    assert_reported(reason)
    assert (len(found("//video:video")), found(f"//video:{path}/text()")) == (1, texts)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda s: s.url("/", videos=[video(thumbnail_loc="data:,")]), "data:"),
        (lambda s: s.url("/", videos=[video(description=" ")]), "it is empty"),
        (lambda s: s.url("/", videos=[video(content_loc=BASE)]), "must differ"),
        (lambda s: s.url("/", videos=[video(content_loc=SIGNED)]), "signed"),
        (lambda s: s.url("/", videos=["/v.mp4"]), "class Video"),
        (lambda s: s.url("/", alternates={"english": "/en"}), "hreflang"),
        (lambda s: s.url("/", alternates=[Alternate("fr", "mailto:a")]), "mailto"),
        (lambda s: s.url("/", alternates={"fr": SIGNED}), "signed"),
        (lambda s: s.url("/", news=News(publication_name="N", language="en", publication_date=NOON, title="")), "empty"),  # noqa: E501
        (lambda s: Url(BASE, images=[Image(SIGNED)]), "signed"),
        (lambda s: Url(BASE, videos=[video(thumbnail_loc=SIGNED)]), "signed"),
        (lambda s: Url(BASE, lastmod=date(1946, 2, 14)), "from 1970"),
    ],
)  # fmt: skip
def test_an_extra_that_cannot_be_mended_is_left_out(make, reason):
    adding(make)
    assert_reported(reason)
    assert found("s:url//text()") == [BASE + "/"] and len(found("s:url/*")) == 1


def test_url_and_values_made_outside_a_provider_stay_strict():
    with pytest.raises(InvalidSitemap, match="duration"):
        video(duration=30_000)
    adding(lambda self: Url(BASE, videos=[video(duration=30_000)]))
    with pytest.raises(BuildError, match="duration"):
        build_sitemaps()


STORED = {
    "sqlite": ["1946-02-14 10:00:00", "0000-00-00 00:00:00", "20260-01-01 00:00:00"],
    "postgresql": ["1946-02-14 10:00+00", "infinity", "-infinity", "20260-01-01", "2026-01-01 BC"],
    "mysql": ["1946-02-14 10:00:00", "0000-00-00 00:00:00", "2026-00-00 00:00:00"],
}
DATED = {
    "columns": lambda: model(lastmod_field="updated", **FAST),
    "method": lambda: model(lastmod_field="updated"),
    "instances": lambda: model(lastmod_field="updated", prepare=lambda self, rows: None),
    "hook": lambda: model(get_lastmod=lambda self, obj: obj.updated or obj.day),
    "contrib": lambda: register_contrib_sitemaps(
        {"articles": GenericSitemap({"queryset": Article.objects, "date_field": "updated"})}
    ),
}


def store_time(text, key):
    with connection.cursor() as cursor:
        if connection.vendor == "mysql":
            cursor.execute("SET SESSION sql_mode = ''")
        cursor.execute("UPDATE testapp_article SET updated = %s WHERE id = %s", [text, key])


@pytest.mark.parametrize("way", DATED)
@pytest.mark.parametrize("stored", STORED[connection.vendor])
def test_an_impossible_time_in_the_database(settings, way, stored):
    articles(3)
    store_time(stored, 2)
    DATED[way]()
    settings.PHIL_SITEMAP_PER_FILE = 2
    assert pages() == slugs(1, 2, 3)
    settings.PHIL_SITEMAP_PER_FILE = 3
    for feed, count in [("rss", 3), ("atom", 2)]:
        body = get(f"/sitemap-articles.{feed}").content.decode()
        assert sum(path in body for path in slugs(1, 2, 3)) == count
    if way == "hook" and stored[0] != "1" and connection.vendor != "postgresql":
        same_live_and_built()  # These drivers may hand such a time to a hook as None.
    else:
        assert_reported("from 1970")
    assert (pages(), len(found("//s:lastmod"))) == (slugs(1, 2, 3), 2)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite stores a time as text")
def test_a_time_that_another_program_stored_with_its_offset():
    articles(1)
    store_time("2026-03-01 12:00:00+02:00", 1)
    model(lastmod_field="updated")
    assert found("//s:lastmod/text()") == ["2026-03-01T12:00:00+02:00"]


def test_list_urls_keeps_the_whole_time():
    moment = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
    articles(1, updated=moment)
    model(lastmod_field="updated")
    assert list_urls()[0].lastmod == moment


@pytest.mark.parametrize("way", ["url", "Url", "hook", "contrib"])
def test_a_fragment_is_no_part_of_a_page(way):
    def provide(self, container, section):
        for path in ("/faq/#q1", "/faq/#q2"):
            container.add(self.url(path) if way == "url" else Url(BASE + path))

    class Questions(Sitemap):
        def items(self):
            return ["/faq/#q1", "/faq/#q2"]

        def location(self, item):
            return item

    articles(2)
    if way == "hook":
        model(get_location=lambda self, obj: f"/faq/#q{obj.pk}")
    elif way == "contrib":
        register_contrib_sitemaps({"articles": Questions})
    else:
        provider(UrlProvider, "Pages", section="articles", provide=provide)
    assert same_live_and_built() == {"articles": ["/faq/"]}
    assert [url.loc for url in list_urls()] == [BASE + "/faq/"]


@pytest.mark.parametrize("queryset", [Article.objects.all(), Article.objects.order_by("pk")[:9]])
@pytest.mark.parametrize("members", [{}, {"get_urls": lambda s, obj: s.url(s.get_location(obj))}])
def test_null_in_a_url_field_is_a_bad_row(queryset, members):
    articles(1, kind="k")
    articles(1, first=2)
    model(queryset=queryset, url_name="by-slug", url_fields={"slug": "kind"}, **members)
    assert same_live_and_built() == {"articles": ["/s/k/"]}
    assert "row 2: Invalid URL parameter slug None: its field is NULL" in command()


@pytest.mark.parametrize("blank", [None, ""])
@pytest.mark.parametrize("members", [{}, {"languages": ["en"]}, {"prepare": lambda s, rows: 0}])
def test_a_row_may_have_no_page(blank, members):
    articles(40)
    wanted = {7}
    model(get_location=lambda self, obj: "/s/a7/" if obj.pk in wanted else blank, **members)
    assert same_live_and_built() == {"articles": slugs(7)}
    assert build_sitemaps(strict=True).skipped == 0 and len(list_urls()) == 1
    wanted.clear()
    with pytest.raises(BuildError, match=r"site\.Articles"):
        build_sitemaps()


def test_a_storage_that_signs_its_addresses_leaks_nothing(monkeypatch, caplog):
    class Signing(FileSystemStorage):
        def url(self, name):
            return SIGNED

    monkeypatch.setattr(Article._meta.get_field("photo"), "storage", Signing())
    articles(2, photo="a.jpg")
    model(image_field="photo")
    assert_reported("querystring_auth")
    assert pages() == slugs(1, 2) and "KEYID" not in str(crawl()) + caplog.text


@pytest.mark.parametrize("plain", [True, False])
def test_a_signed_page_is_a_bad_row(plain):
    signed = "/f?Expires=1&Signature=KEYID&Key-Pair-Id=K"
    articles(2)
    if plain:
        provide = lambda s, c, section: [c.add(s.url(x)) for x in (signed, "/f?a")] and None  # noqa: E731
        provider(UrlProvider, "P", section="articles", provide=provide)
    else:
        model(get_location=lambda self, obj: signed if obj.pk == 1 else "/f?a")
    assert same_live_and_built() == {"articles": ["/f?a"]}
    assert "signed" in (output := command()) and "KEYID" not in output


@pytest.mark.parametrize(
    ("query", "signed"),
    [
        ("AWSAccessKeyId=K&Signature=s&x-amz-security-token=t&Expires=1", True),
        ("X-Goog-Expires=86400&X-Goog-Signature=s", True),
        ("se=2027-01-01&sp=r&sv=2025&sig=s", True),
        ("Policy=p&Signature=s&Key-Pair-Id=k", True),
        ("__token__=exp=1~hmac=h", True),
        ("w=100&s=imgix", False),
        ("alt=media&token=lasting", False),
        ("expires=2027", False),
    ],
)
def test_which_addresses_count_as_signed(query, signed):
    assert is_signed(f"https://cdn.example/a.jpg?{query}") is signed


def test_a_rows_key_cannot_steer_a_terminal_or_forge_a_log_line(caplog):
    from ..testapp.models import TextPage

    TextPage.objects.bulk_create([TextPage("a\x1b[2J\nFORGED"), TextPage("b")])
    model(queryset=TextPage.objects, get_location=lambda self, obj: "/b" if obj.pk == "b" else 7)
    assert pages() == ["/b"]
    for text in (caplog.text, command()):
        assert r"row a\x1b[2J\nFORGED:" in text and "\x1b[2J" not in text


def test_a_localhost_site_can_make_values_on_its_own_host(settings):
    settings.PHIL_SITEMAP_BASE_URL = "http://localhost:8000"

    def provide(self, container, section):
        file = self.absolute("/file")
        video = Video(thumbnail_loc=file, title="A", description="B", content_loc=file)
        extras = {"images": [Image(file)], "alternates": [Alternate("fr", file)]}
        container.add(Url(self.absolute("/"), videos=[video], **extras))

    provider(UrlProvider, "Pages", section="pages", provide=provide)
    [url] = list_urls()
    found = {url.images[0].loc, url.alternates[0].href, url.videos[0].content_loc}
    assert found == {"http://localhost:8000/file"}
    with pytest.raises(InvalidSitemap, match="allow_localhost"):
        Image("http://localhost:8000/file")


def token(**claims):
    parts = [{"alg": "HS256"}, claims]
    texts = [urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
    return ".".join([*texts, "KEYID"])


@pytest.mark.parametrize(
    "form",
    [
        "/a.jpg?expires={}&s=KEYID".format,
        "/a.jpg?temp_url_sig=KEYID&temp_url_expires={}".format,
        "/a.jpg?expires_at={}&signature=KEYID".format,
        "/a.jpg?e={}&s=KEYID".format,
        lambda moment: f"/a.jpg?s=KEYID&expires={date.fromtimestamp(moment)}T00%3A00%3A00Z",
        "/a.jpg?ik-t={}&ik-s=KEYID".format,
        "/a.jpg?Expires={}&Signature=KEYID".format,
        "/a.jpg?token=KEYID&expires={}000".format,
        lambda moment: f"/a.jpg?sig=KEYID&se={date.fromtimestamp(moment)}T00%3A00%3A00Z",
        lambda moment: f"/a.jpg?jwt={token(sub='a', exp=moment)}",
        lambda moment: f"/{token(exp=moment)}/a.jpg",
    ],
)
def test_an_image_that_expires_is_left_out_unless_it_lasts(form):
    soon, far_off = (form(int(time.time()) + days * 86_400) for days in (2, 50 * 365))
    articles(2)
    model(get_images=lambda self, obj: [soon if obj.pk == 1 else far_off])
    assert_reported("signed and expires")
    assert found("//image:loc/text()") == [BASE + far_off]


def test_a_token_that_never_expires_and_a_search_stay():
    paths = [f"/a?jwt={token(sub='a')}", "/jobs?s=python&exp=5"]
    articles(2)
    model(get_location=lambda self, obj: paths[obj.pk - 1])
    assert pages() == paths


def test_a_video_or_an_image_in_a_provider_can_have_paths():
    def page(self):
        clip = video(thumbnail_loc="/t.jpg", content_loc="/media/v.mp4", player_loc="play")
        return self.url("/", videos=[clip], images=[Image("/i.jpg")])

    adding(page)
    assert build_sitemaps(strict=True).pages == 1
    assert [each for each in found("s:url/*/*/text()") if "/" in each] == [
        BASE + path for path in ("/i.jpg", "/t.jpg", "/media/v.mp4", "/play")
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("2026-03-01", "2026-03-01"),
        (" 2026-03-01T12:00:00Z\n", "2026-03-01T12:00:00+00:00"),
        ("2026-03-01T12:00:00.1234567+0530", "2026-03-01T12:00:00+05:30"),
        ("2026-03-01 12:00", "2026-03-01T12:00:00+01:00"),
    ],
)
@pytest.mark.parametrize("way", ["hook", "url", "Url"])
def test_lastmod_as_iso_text(text, written, way):
    articles(1)
    if way == "hook":
        model(get_lastmod=lambda self, obj: text)
    else:
        adding(
            lambda self: self.url("/", lastmod=text) if way == "url" else Url(BASE, lastmod=text)
        )
    build_sitemaps(strict=True)
    assert found("//s:lastmod/text()") == [written]


@pytest.mark.parametrize("way", ["hook", "url", "Url"])
def test_an_image_that_is_given_twice_is_listed_once(way):
    twice = ["/é.jpg", "/b.jpg", "/%C3%A9.jpg"]
    articles(1)
    if way == "hook":
        model(get_images=lambda self, obj: twice)
    elif way == "url":
        adding(lambda self: self.url("/", images=twice))
    else:
        adding(lambda self: Url(BASE, images=[Image(BASE + path) for path in twice]))
    build_sitemaps(strict=True)
    assert found("//image:loc/text()") == [BASE + "/%C3%A9.jpg", BASE + "/b.jpg"]


@pytest.mark.parametrize("route", ["/#/posts/", "/#!/posts/", "/#?post="])
@pytest.mark.parametrize("way", ["hook", "url"])
def test_routes_in_fragments_get_one_warning(way, route):
    articles(50)
    if way == "hook":
        model(get_location=lambda self, obj: f"{route}{obj.pk}")
    else:
        model(get_urls=lambda self, obj: self.url(f"{route}{obj.pk}"))
    assert command().count("differ only after a #") == 1 and pages() == ["/"]
