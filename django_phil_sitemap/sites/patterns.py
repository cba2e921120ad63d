"""The `sites` of a provider, which name the sites that list it."""

from collections.abc import Collection
from typing import NamedTuple

from ..protocol.errors import invalid
from .base_url import BaseUrl


class SitePattern(NamedTuple):
    """An entry of `sites`. A bare host stands for every site on it, and anything else for one."""

    text: str
    site: BaseUrl

    def matches(self, site: BaseUrl) -> bool:
        if site.host.removesuffix(".") != self.site.host.removesuffix("."):
            return False
        is_host = ":" not in self.text and "/" not in self.text.strip("/")
        return is_host or (site.port, site.prefix) == (self.site.port, self.site.prefix)


def site_patterns(sites: object) -> list[SitePattern]:
    entries = [sites] if hasattr(sites, "encode") else sites
    if not isinstance(entries, Collection) or not all(hasattr(e, "encode") for e in entries):
        raise invalid("sites", sites, 'use a list of hosts or base URLs, such as ["example.com"]')
    texts = [str(entry).strip() for entry in entries]
    return [
        SitePattern(text, BaseUrl.parse(text if "://" in text else f"https://{text.lstrip('/')}"))
        for text in texts
    ]
