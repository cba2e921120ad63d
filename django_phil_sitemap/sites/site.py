"""A site's address, and the fixed surroundings in which its providers run."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import (
    LocalePrefixPattern,
    NoReverseMatch,
    URLResolver,
    get_resolver,
    get_script_prefix,
    get_urlconf,
    reverse,
    set_script_prefix,
    set_urlconf,
)
from django.utils import timezone, translation
from django.utils.functional import cached_property

from ..protocol.addresses import canonical, resolve
from ..protocol.errors import invalid
from ..protocol.names import public_name
from ..protocol.pages import Url, check_url
from .context import as_site, urlconf_of

pinned_site: ContextVar["Site | None"] = ContextVar("pinned_site", default=None)


@dataclass(frozen=True)
class Site:
    origin: str
    prefix: str
    # The base URLs of all the sites of a project that has several, each ending in a slash.
    all_base_urls: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # Whether its work goes through the project's middleware, as that of one site of several does.
    needs_request: bool = field(default=False, compare=False, repr=False)
    # The URLconf of the request that asked for it, if one did.
    urlconf: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, base_url: object) -> "Site":
        address = canonical(base_url, allow_localhost=True)
        if "?" in address or "#" in address:
            raise invalid("base URL", base_url, "it must have no query or fragment")
        parts = urlsplit(address)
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

    @cached_property
    def index_url(self) -> str:
        if self.needs_request and not self.urlconf:
            # A site that the middleware turns away can still be named, and unpublished.
            with suppress(ImproperlyConfigured):
                return self.address(as_site(self, _index_path))
        with self.pinned():
            return self.address(_index_path())

    @cached_property
    def directory(self) -> str:
        """What the address of every page must start with."""
        return self.index_url.removesuffix("sitemap.xml")

    def file_url(self, name: str) -> str:
        return self.directory + public_name(name)

    def address(self, location: object) -> str:
        return resolve(self.origin, self.prefix, location, self.is_localhost)

    @property
    def is_one_of_several(self) -> bool:
        return len(self.all_base_urls) > 1

    def owns(self, address: str) -> bool:
        return address.startswith(self.directory)

    def lists(self, address: str, versions: Collection[str] = ()) -> bool:
        """Whether a page, with these versions in other languages, goes in this site's files.

        With a domain per language, a version on another domain is that domain's to list.
        Any other page from elsewhere is an error.
        """
        if self.owns(address):
            return True
        if versions and (any(map(self.owns, versions)) or address.startswith(self.all_base_urls)):
            return False
        raise invalid("page", address, f"it must lie under {self.directory}, as the index does")

    def select(self, urls: Iterable[Url]) -> list[Url]:
        """The pages that this site lists."""
        return [
            url
            for url in urls
            if self.owns(check_url(url).loc)
            or self.lists(url.loc, [alternate.href for alternate in url.alternates])
        ]

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Fix all that a request could otherwise change, so output never depends on who asked."""
        urlconf, prefix = get_urlconf(), get_script_prefix()
        token = pinned_site.set(self)
        try:
            set_urlconf(urlconf_of(self))
            set_script_prefix("/")
            if not self._is_mounted():
                set_script_prefix(unquote(self.prefix))
            zone = timezone.get_default_timezone()
            with in_language(default_language()), timezone.override(zone):
                yield
        finally:
            set_script_prefix(prefix)
            set_urlconf(urlconf)
            pinned_site.reset(token)

    def _is_mounted(self) -> bool:
        """Whether the site's own URLconf has its path in it, as a tenant in a subfolder's does."""
        if self.prefix == "/" or get_urlconf() == getattr(settings, "ROOT_URLCONF", None):
            return False
        return _index_path().startswith(self.prefix)


class SitePattern(NamedTuple):
    """An entry of `sites`. A bare host stands for every site on it, and anything else for one."""

    text: str
    site: Site

    def matches(self, site: Site) -> bool:
        if site.host.removesuffix(".") != self.site.host.removesuffix("."):
            return False
        is_host = ":" not in self.text and "/" not in self.text.strip("/")
        return is_host or (site.port, site.prefix) == (self.site.port, self.site.prefix)


def site_patterns(sites: object) -> list[SitePattern] | None:
    """The value of `sites`, which is None for every site."""
    if sites is None:
        return None
    entries = [sites] if hasattr(sites, "encode") else sites
    if not isinstance(entries, Collection) or not all(hasattr(e, "encode") for e in entries):
        raise invalid("sites", sites, 'use a list of hosts or base URLs, such as ["example.com"]')
    texts = [str(entry).strip() for entry in entries]
    return [
        SitePattern(text, Site.parse(text if "://" in text else f"https://{text.lstrip('/')}"))
        for text in texts
    ]


def _index_path() -> str:
    # A project that only exports its files need not include the URLs.
    with suppress(NoReverseMatch):
        return reverse("phil_sitemap:index")
    return "sitemap.xml"


def default_language() -> str:
    """LANGUAGE_CODE as LANGUAGES has it: "en" for "en-us", if only that is there."""
    return _supported(settings.LANGUAGE_CODE)


def in_language(code: str) -> AbstractContextManager[None]:
    """Activates a language so that reverse() gives the address that really answers."""
    urlconf = get_urlconf() or getattr(settings, "ROOT_URLCONF", None)
    prefixes_default = _prefixes_default(get_resolver(urlconf)) if urlconf else None
    if prefixes_default is not None:
        # A prefix that LANGUAGES lacks is a 404.
        code = _supported(code)
    if prefixes_default is False and code == default_language():
        # The prefix is dropped only while get_language() is exactly LANGUAGE_CODE.
        if translation.to_language(settings.LANGUAGE_CODE) == settings.LANGUAGE_CODE:
            code = settings.LANGUAGE_CODE
    return translation.override(code)


@lru_cache(maxsize=64)
def _prefixes_default(resolver: URLResolver) -> bool | None:
    """Whether any i18n_patterns has a prefix for the default language. None if there are none."""
    patterns = [each.pattern for each in resolver.url_patterns]
    flags = [p.prefix_default_language for p in patterns if isinstance(p, LocalePrefixPattern)]
    return any(flags) if flags else None


def _supported(code: str) -> str:
    try:
        return translation.get_supported_language_variant(code)
    except LookupError:
        return str(code)
