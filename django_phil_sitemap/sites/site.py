"""A site, and the fixed surroundings in which its providers run."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import (
    LocalePrefixPattern,
    URLResolver,
    get_resolver,
    get_script_prefix,
    get_urlconf,
    set_script_prefix,
    set_urlconf,
)
from django.utils import timezone, translation
from django.utils.functional import cached_property

from ..protocol.errors import invalid
from ..protocol.names import public_name
from ..protocol.pages import Url, check_url
from .base_url import INDEX_NAME, BaseUrl, index_path
from .requests import as_request
from .threads import on_own_thread


class Visit(NamedTuple):
    """The request that as_site() has made to a site, and the URLconf that it was given."""

    site: Site
    urlconf: Any
    # A forked process has new connections, which the middleware has not seen.
    process: int


current_visit: ContextVar[Visit | None] = ContextVar("current_visit", default=None)
pinned_site: ContextVar[Site | None] = ContextVar("pinned_site", default=None)


@dataclass(frozen=True)
class Site(BaseUrl):
    # The base URLs of all the sites of a project that has several, each ending in a slash.
    all_base_urls: tuple[str, ...] = field(default=(), compare=False, repr=False)
    # Whether only the middleware can tell it from other sites, so its request must get through.
    needs_request: bool = field(default=False, compare=False, repr=False)
    # The URLconf of the request that asked for it, if one did.
    urlconf: Any = field(default=None, compare=False, repr=False)

    @cached_property
    def index_url(self) -> str:
        if self.needs_request and not self.urlconf and not self.is_being_visited():
            # A site that the middleware turns away can still be named, and unpublished.
            with suppress(ImproperlyConfigured):
                return on_own_thread(self._index_url_by_request)
        return self._index_url()

    def _index_url(self) -> str:
        with self.pinned():
            return self.address(index_path())

    def _index_url_by_request(self) -> str:
        return as_request(self, lambda: replace(self, urlconf=get_urlconf())._index_url()).result()

    @cached_property
    def directory(self) -> str:
        """What the address of every page must start with."""
        return self.index_url.removesuffix(INDEX_NAME)

    def file_url(self, name: str) -> str:
        return self.directory + public_name(name)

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

    def is_being_visited(self) -> bool:
        """Whether the caller is inside as_site() for this site."""
        visit = current_visit.get()
        return visit is not None and visit.site == self and visit.process == os.getpid()

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Fix all that a request could otherwise change, so output never depends on who asked."""
        urlconf, prefix = get_urlconf(), get_script_prefix()
        try:
            set_urlconf(self._known_urlconf())
            set_script_prefix("/")
            if not self._is_mounted():
                set_script_prefix(unquote(self.prefix))
            zone = timezone.get_default_timezone()
            with pinned_site.set(self), in_language(default_language()), timezone.override(zone):
                yield
        finally:
            set_script_prefix(prefix)
            set_urlconf(urlconf)

    def _known_urlconf(self) -> Any:
        visit = current_visit.get()
        # The domain of another language has the routes of the site that links to it.
        known = visit if visit and (visit.site == self or not self.urlconf) else self
        return known.urlconf or getattr(settings, "ROOT_URLCONF", None)

    def _is_mounted(self) -> bool:
        """Whether the site's own URLconf has its path in it, as a tenant in a subfolder's does."""
        if self.prefix == "/" or get_urlconf() == getattr(settings, "ROOT_URLCONF", None):
            return False
        return index_path().startswith(self.prefix)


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
