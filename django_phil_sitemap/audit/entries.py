"""Shows an entry's XML to people, as labelled values."""

from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from ..protocol.writer import FOOT, head


class Field(NamedTuple):
    label: str
    value: str
    is_address: bool = False


def fields_of(entry: str) -> list[Field]:
    """All but the page's own address."""
    (url,) = fromstring(head() + entry.encode() + FOOT)
    _address, *others = url
    return list(map(_field, others))


def _field(element: Element) -> Field:
    name = element.tag.rpartition("}")[2]
    if name == "link":
        label = _("Version for %(language)s") % {"language": element.get("hreflang")}
        return Field(label, element.get("href", ""), is_address=True)
    if name == "image":
        return Field(pgettext("sitemap", "Image"), element.findtext("{*}loc", ""), is_address=True)
    labels = {
        "lastmod": _("Last changed"),
        "changefreq": _("Change frequency"),
        "priority": pgettext("sitemap", "Priority"),
        "video": pgettext("sitemap", "Video"),
        "news": pgettext("sitemap", "News"),
    }
    return Field(labels[name], element.findtext("{*}title") or element.text or "")
