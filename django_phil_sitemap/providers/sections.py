"""Section names for text that was not written to be one."""

import hashlib
import unicodedata

from django.utils.text import slugify

from ..protocol.names import MAX_SECTION, is_section, section_named

# How much of a name stays in front of a hyphen and an eight-digit hash.
KEPT_WITH_HASH = MAX_SECTION - 9


def section_for(value: object, prefix: str = "") -> str:
    """A valid name: the slug of the value, with a short hash if the slug cannot stand for it."""
    text = str(value)
    slug = slugify(text)
    name = section_named("-".join(filter(None, (prefix, slug))))
    if slug and len(name) <= MAX_SECTION and not _has_other_script(text):
        return name
    digest = hashlib.sha256(f"{prefix} {text}".encode(errors="replace")).hexdigest()[:8]
    return f"{name[:KEPT_WITH_HASH]}-{digest}".lstrip("-")


def as_section(name: object) -> str:
    """The name itself, if it is valid."""
    return str(name) if is_section(name) else section_for(name)


def _has_other_script(text: str) -> bool:
    return not text.isascii() and any(
        c.isalpha() and not unicodedata.name(c, "").startswith("LATIN") for c in text
    )
