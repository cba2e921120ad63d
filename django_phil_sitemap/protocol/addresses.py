"""The one address rule: read as a browser does (WHATWG URL, UTS 46), then made valid RFC 3986."""

import re
import string
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

# These are slow to import, and most sites never need them.
lazy import idna
lazy from rfc3986 import uri_reference

from .errors import invalid
from .limits import MAX_ADDRESS
from .values import as_text

# Characters that stay as they are, in a path and in a query.
_KEPT = string.ascii_letters + string.digits + "-._~!$&()*+,;=:@/?%"
_USUAL = re.compile(rf"(https?://[a-z0-9._:-]+)/[{re.escape(_KEPT)}]*").fullmatch
_USUAL_PATH = re.compile(rf"/(?!/)[{re.escape(_KEPT)}]*").fullmatch
# A path that only needs encoding: a browser would trim, drop or reread nothing in it.
_PLAIN_PATH = re.compile(r"/(?!/)[^\x00-\x1f\\#'\ud800-\udfff]*(?<! )").fullmatch
_NOT_A_PATH = re.compile(r"\n(?!/(?!/))").search
_STRAY = "%(?![0-9A-Fa-f]{2})"
_STRAY_PERCENT = re.compile(_STRAY)
_ODD_ESCAPE = re.compile(f"{_STRAY}|%2[Ee]").search

_HEAD = re.compile(r"(https?):[/\\]*([^/\\?#]*)", re.ASCII | re.IGNORECASE).match
_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:").match
_SURROGATE = re.compile("[\ud800-\udfff]")
_PORT = re.compile("0*([0-9]{1,5})").fullmatch
_BLANK = "".join(map(chr, range(0x21)))
_SAFE = "!$&()*+,;=:@/?%"
_PRINTABLE = bytes(range(0x20, 0x100)).translate(None, b"\\#")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HIGHEST_PORT, _LONGEST_HOST, _LONGEST_LABEL = 65_535, 253, 63
_HOPELESS = 16 * MAX_ADDRESS  # Refused unread: no real address shrinks that much.
_TOO_LONG = f"at most {MAX_ADDRESS:,} characters, once encoded"
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_JOINERS = "\u200c\u200d"
_RIGHT_TO_LEFT = {"R", "AL", "AN"}


def canonical(value: object, allow_localhost: bool = False) -> str:
    """Return the canonical form of an absolute address, or raise InvalidSitemap."""
    text = value if type(value) is str else as_text(value, "address")
    try:
        match = _USUAL(text)
        if match and _settled(text) and _origin(origin := match[1], allow_localhost) == origin:
            address = text
        else:
            address = _rewrite(text, allow_localhost)
    except ValueError as error:
        raise invalid("address", text, str(error)) from None
    if len(address) > MAX_ADDRESS:
        raise invalid("address", text, _TOO_LONG)
    return address


def resolve(origin: str, directory: str, value: object, allow_localhost: bool = False) -> str:
    """The canonical address of a location on the site at `origin`, which is itself canonical."""
    if type(value) is str and len(value) < MAX_ADDRESS and _settled(value):
        path = value if _USUAL_PATH(value) else _PLAIN_PATH(value) and percent_encode(value, _SAFE)
        if path and len(address := origin + path) <= MAX_ADDRESS:
            return address
    return canonical(join(origin, directory, value), allow_localhost)


def join(origin: str, directory: str, value: object) -> str:
    """Make a location absolute, as a link on the page `origin + directory` would be."""
    text = value if type(value) is str else as_text(value, "address")
    if text[:1] == "/" and not text.startswith(("//", "/\\")):
        return origin + text
    if text.startswith(("https://", "http://")) or len(text) > _HOPELESS:
        return text
    text = _trim(text)
    if not text:
        raise invalid("address", value, "it is empty")
    if _HAS_SCHEME(text):
        return text
    if text[:2].replace("\\", "/") == "//":
        return f"{origin.partition(':')[0]}:{text}"
    # Not rfc3986's resolve_with(), which raises a DeprecationWarning of its own.
    return origin + (text if text[0] in "/\\" else directory + text)


def resolve_all(origin: str, locations: Sequence[Any]) -> list[str] | None:
    """The addresses of many paths, or of many addresses on one host, checked in one pass.

    Returns None if any of them needs `resolve()`.
    """
    try:
        if first := _USUAL(locations[0]):
            origin = first[1]
            if not _is_public(origin) or not all_start_with(locations, origin):
                return None
            locations = [location[len(origin) :] for location in locations]
        lines = "\n" + "\n".join(locations)
    except IndexError, TypeError:  # There are none, or one is not a string.
        return None
    if _NOT_A_PATH(lines) or not _settled(lines):
        return None
    if count_others(lines, _KEPT) > len(locations):
        if not _needs_only_encoding(lines, len(locations)):
            return None
        locations = percent_encode(lines[1:], _SAFE + "'\n").split("\n")
    if len(origin) + max(map(len, locations)) > MAX_ADDRESS:
        return None
    return [origin + path for path in locations]


def percent_encode(text: str, safe: str) -> str:
    """What urllib's quote() gives, several times faster: each step takes all bytes at once."""
    data = text.encode()
    spread = bytearray(3 * len(data))
    spread[::3], spread[1::3], spread[2::3] = map(data.translate, _escape_tables(safe))
    return spread.translate(None, b"\0").decode()


@cache
def _escape_tables(safe: str) -> list[bytes]:
    """For each byte, the first, second and third character of its escape. NUL is for none."""
    kept = (string.ascii_letters + string.digits + "_.-~" + safe).encode()
    escapes = [b"%c\0\0" % byte if byte in kept else b"%%%02X" % byte for byte in range(256)]
    return [bytes(table) for table in zip(*escapes, strict=True)]


def _needs_only_encoding(lines: str, count: int) -> bool:
    try:
        odd = lines.encode().translate(None, _PRINTABLE)
    except UnicodeEncodeError:
        return False
    # An apostrophe stays in a path, and is encoded in a query.
    return len(odd) == count and " \n" not in lines + "\n" and not ("'" in lines and "?" in lines)


def all_start_with(texts: Sequence[str], prefix: str) -> bool:
    # What sorts between two strings with one prefix has that prefix too.
    return min(texts).startswith(prefix) and max(texts).startswith(prefix)


def _is_public(origin: str) -> bool:
    try:
        return _origin(origin, False) == origin
    except ValueError:
        return False


def count_others(text: str, allowed: str) -> int:
    """How many bytes of the text are not among these ASCII characters. Faster than a regex."""
    return len(text.encode(errors="surrogatepass").translate(None, allowed.encode()))


def _settled(text: str) -> bool:
    """Whether the text surely has no dot segment and no stray percent sign."""
    return not ("." in text and "/." in text) and not ("%" in text and _ODD_ESCAPE(text))


def _trim(text: str) -> str:
    return text.strip(_BLANK).replace("\t", "").replace("\n", "").replace("\r", "")


def _rewrite(text: str, allow_localhost: bool) -> str:
    if len(text) > _HOPELESS:
        raise ValueError(_TOO_LONG)
    text = _trim(text)
    head = _HEAD(text)
    if not head:
        raise ValueError("it must be absolute and start with http:// or https://")
    origin = _origin(f"{head[1].lower()}://{head[2]}", allow_localhost)
    rest = encode_after_host(text[head.end() :])
    if rest[:1] != "/":
        rest = "/" + rest
    if _settled(rest):
        return origin + rest
    reference = uri_reference(origin + rest)
    return str(reference.copy_with(path=_without_dot_segments(reference.path)).unsplit())


@lru_cache(maxsize=1024)
def _origin(text: str, allow_localhost: bool) -> str:
    scheme, _, authority = text.partition("://")
    credentials, _, authority = authority.rpartition("@")
    if credentials not in ("", ":"):
        raise ValueError("it must have no user name or password")
    host, _, port = authority.partition(":")
    origin = f"{scheme}://{canonical_host(host, allow_localhost)}"
    if not port:
        return origin
    digits = _PORT(port)
    if not digits or int(digits[1]) > _HIGHEST_PORT:
        raise ValueError("the port must be a number up to 65535")
    return origin if int(digits[1]) == _DEFAULT_PORTS[scheme] else f"{origin}:{int(digits[1])}"


def encode_after_host(rest: str) -> str:
    """Percent-encode what follows the host. An existing escape is left as it is."""
    rest = _STRAY_PERCENT.sub("%25", _SURROGATE.sub("\ufffd", rest))
    rest, hash_mark, fragment = rest.partition("#")
    path, question_mark, query = rest.partition("?")
    return (
        percent_encode(path.replace("\\", "/"), _SAFE + "'")
        + (question_mark and "?" + percent_encode(query, _SAFE))
        + (hash_mark and "#" + percent_encode(fragment, _SAFE + "'"))
    )


def _without_dot_segments(path: str) -> str:
    # rfc3986's version knows no %2e, and loses an empty segment after the root.
    kept: list[str] = []
    dots = ""
    for segment in path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    if dots in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)


def canonical_host(text: str, allow_localhost: bool) -> str:
    """Return the ASCII form of a host, or raise a ValueError that states the rule."""
    if text.startswith("["):
        raise ValueError("the host must be a name, not an IP address")
    host = unquote(text)
    host = host.lower() if host.isascii() and "xn--" not in host.lower() else _to_ascii(host)
    name = host.removesuffix(".")
    labels = name.split(".")
    if _NUMBER.fullmatch(labels[-1]):
        raise ValueError("the host must be a name, not an IP address")
    if len(name) > _LONGEST_HOST or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError("a host has labels of 1 to 63 letters, digits, - or _, and 253 in all")
    if labels[-1] == "localhost":
        if not allow_localhost:
            raise ValueError("localhost needs allow_localhost=True")
    elif len(labels) == 1:
        raise ValueError("the host needs at least two labels, as in example.com")
    return host


def _to_ascii(host: str) -> str:
    # Not idna.encode(), which refuses hosts that browsers take: underscores, emoji, r3---sn-a.
    try:
        labels = [_decode(label) for label in idna.uts46_remap(host, std3_rules=False).split(".")]
        bidi = any(unicodedata.bidirectional(c) in _RIGHT_TO_LEFT for c in "".join(labels))
        for label in filter(None, labels):
            idna.check_initial_combiner(label)
            if "." in label or idna.uts46_remap(label, std3_rules=False) != label:
                raise ValueError("a label is not in its normal form")
            if not all(idna.valid_contextj(label, i) for i, c in enumerate(label) if c in _JOINERS):
                raise ValueError("a joiner is out of place")
            if bidi:
                idna.check_bidi(label, check_ltr=True)
    except ValueError as error:
        raise ValueError(f"the host is not a valid international name ({error})") from None
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels
    )


def _decode(label: str) -> str:
    if len(label) > _LONGEST_LABEL:
        raise ValueError("a label has over 63 characters")
    if not label.startswith("xn--"):
        return label
    decoded = label.removeprefix("xn--").encode("ascii").decode("punycode")
    if decoded.isascii() or decoded.startswith("xn--"):
        raise ValueError("an xn-- label encodes nothing")
    return decoded
