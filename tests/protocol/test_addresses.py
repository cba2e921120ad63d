import json
import re
import subprocess
import sys
from urllib.parse import quote

import ada_url
import pytest
from django.utils.functional import lazy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from rfc3986 import uri_reference, validators

from django_phil_sitemap import Alternate, Image, InvalidSitemap, Url
from django_phil_sitemap.protocol.addresses import (
    canonical,
    join,
    percent_encode,
    resolve,
    resolve_all,
)

from ..helpers import BASE, conformance


def read(text):
    try:
        return canonical(text)
    except InvalidSitemap:
        return None


def test_every_conformance_case():
    cases = json.loads(conformance("url-cases.json").read_text("utf-8"))
    assert len(cases) == 2300
    assert [case for case in cases if read(case["input"]) != case["expected"]] == []


def by_browser(text, base=None):
    """The design's rule, on top of a browser's parser."""
    try:
        url = ada_url.URL(text, base)
    except ValueError:
        return None
    labels = url.hostname.removesuffix(".").split(".")
    if url.protocol not in ("http:", "https:") or url.username or url.password:
        return None
    if url.host_type != ada_url.HostType.DEFAULT or len(labels) < 2 or labels[-1] == "localhost":
        return None
    if not all(re.fullmatch("[a-z0-9_-]{1,63}", label) for label in labels):
        return None
    head, mark, fragment = url.href.partition("#")
    href = head + mark + fragment.replace("#", "%23")
    return re.sub(r"%(?![0-9A-Fa-f]{2})|[\[\]|^`{}\\]", lambda m: f"%{ord(m[0]):02X}", href)


def pieces(*options, most=8):
    return st.lists(st.sampled_from(options), max_size=most).map("".join)


TAILS = pieces(
    *"/\\.?#%&'\"<>[]|^`{} \t\n\x00\x7faZ9=+;:@~éß中😀\u00a0",
    "..",
    "/./",
    "%2e",
    "%2E",
    "%c3%a9",
    "//",
)
HOSTS = pieces(
    *"aZ9-_.éßÜ中。\u00ad", "example", ".com", "0x", "%41", "xn--bcher-kva.", "localhost", most=5
)
ADDRESSES = st.builds(
    "{}{}{}{}{}".format,
    st.sampled_from(
        ["https://", "http://", "HTTP://", " https:", "https:\\\\", "ftp://", "https://u@"]
    ),
    HOSTS,
    st.sampled_from([".example", ".example", "example.com", "", "."]),
    st.sampled_from(["/", "/", "", ":80/", ":443", ":08000/", ":/", ":x/", ":70000/"]),
    TAILS,
)


@settings(max_examples=2000)
@given(ADDRESSES)
def test_agrees_with_a_browser_and_is_idempotent_and_valid(text):
    address = read(text)
    assert address == by_browser(text)
    if address:
        assert canonical(address) == address
        reference = uri_reference(address)
        parts = ("scheme", "host", "port", "path", "query", "fragment")
        validators.Validator().check_validity_of(*parts).validate(reference)
        assert re.fullmatch(r"([\w\-.~!$&'()*+,;=:@/?#]|%[0-9A-Fa-f]{2})+", address, re.ASCII)


@settings(max_examples=1000)
@given(TAILS)
def test_any_location_resolves_as_a_link_does(location):
    assume(location.strip("\0\t\n "))
    expected = by_browser(location, BASE + "/d/")
    assert read(join(BASE, "/d/", location)) == expected
    assert expected is None or resolve(BASE, "/d/", location) == expected


STARTS = st.sampled_from(["", "", "https://cdn.example", "https://cdn.example.org", "http://1.1"])
PATHS = st.one_of(TAILS, TAILS.map("/a".__add__), pieces(*"/a%2e."), st.just("/plain"))


@settings(max_examples=1000)
@given(st.lists(st.builds(str.__add__, STARTS, PATHS), max_size=3))
def test_the_check_of_many_locations_vouches_only_for_what_the_rule_gives(locations):
    if quick := resolve_all(BASE, locations):
        assert quick == [canonical(join(BASE, "/", location)) for location in locations]


def test_the_check_of_many_locations_vouches_for_usual_ones():
    assert resolve_all(BASE, ["/", "/a.b?c=%20"]) == [BASE + "/", BASE + "/a.b?c=%20"]
    assert resolve_all(BASE, ["https://cdn.example/a"] * 2) == ["https://cdn.example/a"] * 2
    assert resolve_all(BASE, ["/é x", "/l'a"]) == [BASE + "/%C3%A9%20x", BASE + "/l'a"]


@given(st.text(), st.sampled_from(["", "/%'", "\n"]))
def test_percent_encoding_is_urllibs(text, safe):
    assert percent_encode(text, safe) == quote(text, safe)


@pytest.mark.parametrize(
    "location",
    [
        "/a",
        "a/b",
        "../a",
        "./a?b#c",
        "?q=1",
        "//cdn.example/a",
        "\\\\cdn.example",
        " /a ",
        "é",
        "a%",
    ],
)
def test_locations_resolve_as_links_do(location):
    assert canonical(join(BASE, "/d/", location)) == by_browser(location, BASE + "/d/")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTTPS://Example.COM/a/../b", "https://example.com/b"),
        ("https://bücher.example/", "https://xn--bcher-kva.example/"),
        (BASE + "/Bücher", BASE + "/B%C3%BCcher"),
        (BASE + "/B%C3%BCcher", BASE + "/B%C3%BCcher"),
        (BASE + "/b%c3%bc", BASE + "/b%c3%bc"),
        (BASE + "/55%+off", BASE + "/55%25+off"),
        (BASE + "/a[1]", BASE + "/a%5B1%5D"),
        (BASE + "/\x0b\ufffe\ud800]]>x", BASE + "/%0B%EF%BF%BE%EF%BF%BD%5D%5D%3Ex"),
    ],
)
def test_canonical_form(text, expected):
    assert Url(text).loc == Alternate("fr", text).href == Image(text).loc == expected


@pytest.mark.parametrize(
    ("value", "rule"),
    [
        ("/a", "must be absolute"),
        ("https://me@example.com/", "no user name"),
        ("https://0x7f.1/", "not an IP address"),
        ("https://[::1]/", "not an IP address"),
        ("https://intranet/", "two labels"),
        ("http://app.localhost/", "allow_localhost"),
        ("https://example.com:99999/", "port"),
        ("https://a\u200db.example/", "international name"),
        (BASE + "/" + "a" * 2029, "2,048"),
        (BASE + "/" + "é" * 400, "2,048"),
        pytest.param(BASE + "/" + "é" * 5_000_000, "2,048", id="huge"),
        (None, "string"),
        (b"https://example.com/", "string"),
    ],
)
def test_refusals_state_the_rule(value, rule):
    with pytest.raises(InvalidSitemap, match=rule) as caught:
        Url(value)
    assert len(str(caught.value)) < 300


def test_localhost_can_be_allowed_but_never_an_ip():
    assert Url("http://LOCALHOST:8000", allow_localhost=True).loc == "http://localhost:8000/"
    with pytest.raises(InvalidSitemap):
        Url("http://127.0.0.1/", allow_localhost=True)


def test_a_lazy_string_is_resolved_at_once():
    assert type(Url(lazy(lambda: BASE + "/a", str)()).loc) is str


def test_the_protocol_runs_without_django():
    code = (
        "import sys; from django_phil_sitemap import Url, XmlWriter;"
        "XmlWriter.urlset([Url('https://example.com/')]); sys.exit('django' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
