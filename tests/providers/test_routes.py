"""A compiled route gives what reverse() gives, or leaves the row to it."""

import uuid

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.urls import NoReverseMatch, include, path, re_path, register_converter, reverse
from django.urls.converters import UUIDConverter
from django.utils import translation
from django.utils.functional import lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from django_phil_sitemap import build_sitemaps, list_urls
from django_phil_sitemap.rows.reversing import quick_reverse
from django_phil_sitemap.rows.routes import compile_route
from django_phil_sitemap.sites.site import Site

from ..helpers import BASE, articles, model, pages
from ..testapp.models import UuidPage
from ..urls import page


class Padded:
    regex = "[0-9]{4}|.*"

    def to_python(self, value):
        return int(value)

    def to_url(self, value):
        if value < 0 or not isinstance(value, int):
            raise ValueError
        return f"{value:04}"


class Hex(UUIDConverter):
    regex = "[0-9a-f]{32}"

    def to_url(self, value):
        return value.hex


register_converter(Padded, "padded")
register_converter(Hex, "hex")
word = lazy(lambda: {"fr": "été/<a>/"}.get(translation.get_language(), "summer/<a>/"), str)
inner = (
    [
        path("<slug:a>/", page, name="leaf"),
        path("x/", include(([path("<a>", page, name="leaf")], "deep"))),
    ],
    "app",
)
urlpatterns = [
    path("int/<int:a>/", page, name="int"),
    path("two/<str:b>/<slug:a>.html", page, name="two"),
    path("uuid/<uuid:a>", page, name="uuid"),
    path("hex/<hex:a>", page, name="hex"),
    path("<path:a>", page, name="path"),
    path("custom/<padded:a>/", page, name="custom"),
    path("second/<str:a>/", page, name="twice"),
    path("first/<int:a>/", page, name="twice"),
    path("other/<int:b>/", page, name="twice"),
    path("extra/<a>/", page, {"b": 1}, name="extra"),
    path("100%/<a>/", page, name="percent"),
    re_path(r"^re/(?P<a>[\w-]+)/(?:p(?P<b>\d+)/)?$", page, name="re"),
    re_path(r"loose/(?P<a>\d+)", page, name="loose"),
    re_path(r"^unnamed/(\d+)/$", page, name="unnamed"),
    path("one/", include(inner, "one")),
    path("<padded:b>/", include(inner, "outer")),
    path("in/<int:b>/", include([path("<a>/", page, name="included")])),
    *i18n_patterns(path(word(), page, name="word"), path("l/", include(inner, "local"))),
]
COMPILED = [
    ("int", "a"), ("two", "ab"), ("uuid", "a"), ("path", "a"), ("custom", "a"), ("twice", "a"),
    ("extra", "a"), ("re", "a"), ("re", "ab"), ("loose", "a"), ("one:leaf", "a"), ("app:leaf", "a"),
    ("one:deep:leaf", "a"), ("outer:leaf", "ab"), ("included", "ab"), ("word", "a"),
    ("local:leaf", "a"), ("unnamed", ["_0"]),
]  # fmt: skip
VALUES = st.one_of(
    st.integers(-5, 20_000),
    st.sampled_from([None, "", True, 1.5, uuid.UUID(int=5), (1, 2), "plain", "a-b", "é", "\ud800"]),
    st.text("a1-/%?#&' é中\n\0.", max_size=5),
)
pytestmark = pytest.mark.urls(__name__)


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except NoReverseMatch, TypeError, UnicodeError:
        return None


@settings(max_examples=600)
@given(
    route=st.sampled_from(COMPILED),
    rows=st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=3),
    prefix=st.sampled_from(["", "/shop", "/100%25 é"]),
    language=st.sampled_from(["en", "fr"]),
    by_place=st.booleans(),
)
def test_exactly_what_reverse_gives(route, rows, prefix, language, by_place):
    name, parameters = route
    keys = range(len(parameters)) if by_place else parameters
    columns = dict(zip(keys, zip(*rows, strict=True), strict=False))
    with Site.parse(BASE + prefix).pinned(), translation.override(language):
        found = compile_route(name, len(keys) if by_place else list(keys)).paths(columns)
        for row, compiled in zip(rows, found, strict=True):
            kwargs = dict(zip(keys, row, strict=False))
            given = {"args": list(kwargs.values())} if by_place else {"kwargs": kwargs}
            expected = attempt(reverse, name, **given)
            with quick_reverse():
                assert attempt(reverse, name, **given) == expected
            # A second pattern, a leading "//" and a NUL are reverse()'s to deal with.
            left = name == "twice" or "%2F" in (expected or "") or "%00" in (expected or "")
            assert compiled == expected or (compiled is None and left)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("extra", "ab"), ("percent", "a"), ("nope", "a"), ("no:leaf", "a"), ("int", "b")],
)
def test_patterns_that_are_left_to_reverse(name, parameters):
    assert compile_route(name, list(parameters)) is None


@pytest.mark.django_db
def test_rows_that_the_route_cannot_vouch_for_go_through_reverse(settings):
    articles(1, slug="12")
    articles(1, first=2, slug="é ?")
    model(url_name="twice", url_fields={"a": "slug"})
    model("Extra", url_name="extra", url_fields={"a": "slug", "b": "pk"})
    assert build_sitemaps().skipped == 1
    settings.ROOT_URLCONF = "tests.urls"
    assert pages() == ["/first/12/", "/second/%C3%A9%20%3F/", "/extra/12/"]


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("members", "form"),
    [
        ({"url_name": "uuid", "url_fields": {"a": "pk"}}, "/uuid/{0}"),
        ({"url_name": "hex", "url_fields": {"a": "id"}}, "/hex/{0.hex}"),
        ({"get_location": lambda self, row: f"/{row.pk.int}/{row.id}"}, "/{0.int}/{0}"),
    ],
)
def test_a_uuid_is_text_only_where_that_makes_no_difference(members, form):
    keys = [uuid.UUID(int=n * 7919**9, version=4) for n in range(5)]
    UuidPage.objects.bulk_create(map(UuidPage, keys))
    model(queryset=UuidPage.objects.all(), **members)
    assert {url.loc for url in list_urls()} == {BASE + form.format(key) for key in keys}
