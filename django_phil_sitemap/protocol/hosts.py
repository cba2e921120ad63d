"""Host names, read as a browser reads them (WHATWG URL, section 3.5; UTS 46)."""

import re
import unicodedata
from urllib.parse import unquote

_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_JOINERS = "\u200c\u200d"
_RIGHT_TO_LEFT = {"R", "AL", "AN"}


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
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)):
        raise ValueError("a host has labels of 1 to 63 letters, digits, - or _, and 253 in all")
    if labels[-1] == "localhost":
        if not allow_localhost:
            raise ValueError("localhost needs allow_localhost=True")
    elif len(labels) == 1:
        raise ValueError("the host needs at least two labels, as in example.com")
    return host


def _to_ascii(host: str) -> str:
    # Not idna.encode(), which refuses hosts that browsers take: underscores, emoji, r3---sn-a.
    import idna  # Its tables are large, and most sites never need them.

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
    if len(label) > 63:
        raise ValueError("a label has over 63 characters")
    if not label.startswith("xn--"):
        return label
    decoded = label[4:].encode("ascii").decode("punycode")
    if decoded.isascii() or decoded.startswith("xn--"):
        raise ValueError("an xn-- label encodes nothing")
    return decoded
