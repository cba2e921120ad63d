"""A site's base URL, and its parts."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import NoReverseMatch, reverse
from django.utils.functional import cached_property

from ..conf import hide_password
from ..protocol.addresses import canonical, resolve
from ..protocol.errors import InvalidSitemap, invalid

INDEX_NAME = "sitemap.xml"
_SECOND_ADDRESS = re.compile(r"://.*(://|[,; ] *[\w-]+\.\w)", re.DOTALL).search


@dataclass(frozen=True)
class BaseUrl:
    origin: str
    prefix: str

    @classmethod
    def parse(cls, base_url: object) -> Self:
        try:
            parts = urlsplit(_checked(base_url))
        except InvalidSitemap:
            if "@" not in str(base_url):
                raise
            shown = hide_password(str(base_url))
            raise invalid("base URL", shown, "it must have no user name or password") from None
        path = parts.path.rstrip("/") or (settings.FORCE_SCRIPT_NAME or "").rstrip("/")
        return cls(f"{parts.scheme}://{parts.netloc}", path + "/")

    @cached_property
    def base_url(self) -> str:
        return self.origin + self.prefix[:-1]

    @cached_property
    def scheme(self) -> str:
        return self.origin.partition("://")[0]

    @cached_property
    def domain(self) -> str:
        return self.origin.partition("://")[2]

    @cached_property
    def host(self) -> str:
        return self.domain.partition(":")[0]

    @cached_property
    def port(self) -> str:
        """Empty for the scheme's default."""
        return self.domain.partition(":")[2]

    @cached_property
    def is_localhost(self) -> bool:
        return self.host.removesuffix(".").rpartition(".")[2] == "localhost"

    def address(self, location: object) -> str:
        return resolve(self.origin, self.prefix, location, self.is_localhost)


def index_path() -> str:
    """Where the active URLconf has the index."""
    # A project that only exports its files need not include the URLs.
    with suppress(NoReverseMatch):
        return reverse("phil_sitemap:index")
    return INDEX_NAME


def _checked(base_url: object) -> str:
    if _SECOND_ADDRESS(str(base_url)):
        raise invalid("base URL", base_url, "give one address, and several in PHIL_SITEMAP_SITES")
    address = canonical(base_url, allow_localhost=True)
    if "?" in address or "#" in address:
        raise invalid("base URL", base_url, "it must have no query or fragment")
    if address.rstrip("/").lower().endswith((".xml", ".xml.gz")):
        raise invalid("base URL", base_url, "give the address of the site, not of its sitemap")
    return address
