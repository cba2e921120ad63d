"""Makes a site's pages from what providers give. A bad optional value costs only itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

from ..conf import is_path_excluded
from ..protocol.addresses import resolve
from ..protocol.batch import as_images
from ..protocol.extras import forgiving
from ..protocol.pages import (
    Alternate,
    Url,
    changed_url,
    check_url,
    checked_url,
)
from ..protocol.signatures import check_unsigned, is_signed
from ..protocol.values import FIRST_YEAR, LAST_YEAR
from ..sites.site import Site, in_language
from .languages import Languages
from .log import EVERY_BAD_ROW, RowLog
from .values import ValueChecker

# A fragment with one of these is a route, such as #/posts/1 or #?post=1, and not an anchor.
_ROUTE_MARKS = frozenset("/!?=")
_ROUTES_IN_FRAGMENTS = (
    "some addresses differ only after a #, as /#/posts/1 does. Search engines ignore that part, "
    "so all of them are listed as one page. Give each page a path of its own"
)


@dataclass(frozen=True)
class BadPage:
    """What self.url() gives for a bad address within provide(), where an error would end it."""

    loc: str
    error: Exception


class PageMaker(ValueChecker):
    """Knows a provider's site, its moment, and where to report."""

    def __init__(self, site: Site, log: RowLog, now: datetime | None = None) -> None:
        super().__init__(site, log)
        self.now = now or datetime.now(UTC)
        # Sections are named before any job has a log, so each job reports this.
        self.naming_error: Exception | None = None
        # Whether a container is waiting that can take a BadPage.
        self.takes_bad_pages = False

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For a look at rows that are not being listed now, so that nothing of them is reported."""
        log, self.log = self.log, RowLog(self.log.provider, tolerance=EVERY_BAD_ROW)
        try:
            with self.forgiving():
                yield
        finally:
            self.log = log

    def forgiving(self) -> AbstractContextManager[None]:
        return forgiving(self.site.is_localhost, (self.site.origin, self.site.prefix))

    def without_fragment(self, address: str) -> str:
        """Search engines ignore a fragment, so it is no part of a page's address."""
        page, _, fragment = address.partition("#")
        if not _ROUTE_MARKS.isdisjoint(fragment):
            self.log.note(_ROUTES_IN_FRAGMENTS)
        return page

    def url(
        self,
        location: Any,
        lastmod: Any = None,
        changefreq: Any = None,
        priority: Any = None,
        alternates: Any = (),
        images: Any = (),
        videos: Any = (),
        news: Any = None,
        allow_localhost: bool = False,
    ) -> Url:
        site = self.site
        local = allow_localhost or site.is_localhost
        page = resolve(site.origin, site.prefix, location, local)
        if "#" in page:
            page = self.without_fragment(page)
        return checked_url(
            page,
            None if lastmod is None else self.lastmod(lastmod, page),
            None if changefreq is None else self.changefreq(changefreq, page),
            None if priority is None else self.priority(priority, page),
            self.alternates(alternates, page, local) if alternates else (),
            as_images(self.images(images, page, local)) if images else (),
            self.videos(videos, page) if videos else (),
            None if news is None else self.news(news, page),
            local,
        )

    def bad_page(self, location: Any, error: Exception) -> Url:
        """Stands in for a page whose address failed, if a container can report it. Else raises."""
        if not self.takes_bad_pages:
            raise error
        return cast(Url, BadPage(location if isinstance(location, str) else "", error))

    def translated(
        self,
        location: Callable[[str], Any],
        languages: Languages,
        codes: Iterable[str],
        page_at: Callable[[str], Url],
    ) -> list[Url]:
        """A page for each of these languages in which `location` gives an address."""
        addresses = {}
        for code in codes:
            with in_language(code):
                found = location(code)
                if not is_blank(found):
                    address = page_address(languages.sites[code], found)
                    addresses[code] = self.without_fragment(address)
        links = languages.links({code: [address] for code, address in addresses.items()})
        alternates = tuple(Alternate(tag, href, allow_localhost=True) for tag, (href,) in links)
        if not (listed := languages.listed(addresses, self.log)):
            return []
        first = page_at(addresses[listed[0]])
        return [
            changed_url(
                first, loc=addresses[code], alternates=alternates if languages.linked(code) else ()
            )
            for code in listed
        ]

    def admit(self, urls: Sequence[Url]) -> list[Url]:
        return self.vetted(self.select(urls))

    def select(self, urls: Sequence[Url]) -> list[Url]:
        """The pages that this site lists. Raises for one that no site can list."""
        for url in urls:
            if isinstance(url, BadPage):
                raise url.error
            _check_page(check_url(url).loc)
        return self.site.select(urls)

    def vetted(self, urls: Iterable[Url]) -> list[Url]:
        """The pages, less what is valid in a Url and yet must not be published."""
        return [
            self._vetted(url)
            if (url.alternates or url.images or url.videos or url.news or "#" in url.loc)
            or (url.lastmod and not FIRST_YEAR <= url.lastmod.year <= LAST_YEAR)
            else url
            for url in urls
        ]

    def _vetted(self, url: Url) -> Url:
        page = self.without_fragment(url.loc)
        changes: dict[str, Any] = {} if page == url.loc else {"loc": page}
        if url.lastmod and not FIRST_YEAR <= url.lastmod.year <= LAST_YEAR:
            changes["lastmod"] = self.lastmod(url.lastmod, page)
        if any("?" in each.href or "#" in each.href for each in url.alternates):
            changes["alternates"] = self.alternates(url.alternates, page, True)
        locs = {each.loc for each in url.images}
        if len(locs) < len(url.images) or any(map(is_signed, locs)):
            changes["images"] = as_images(self.images(url.images, page))
        if url.videos:
            changes["videos"] = self.videos(url.videos, page)
        if url.news and url.news.has_expired(self.now, self.zone):
            changes["news"] = None
        return changed_url(url, **changes) if changes else url


def page_address(site: Site, location: Any) -> str:
    return _check_page(site.address(location))


def _check_page(address: str) -> str:
    """An address that is excluded is no error, since it will not be published."""
    if is_signed(address) and not is_path_excluded(address):
        check_unsigned(address, "page")
    return address


def is_blank(location: Any) -> bool:
    """Whether a row says that it has no page."""
    return location is None or (hasattr(location, "encode") and not str(location))


def as_urls(given: Url | Iterable[Url] | None) -> list[Url]:
    """What get_urls() gave."""
    return [given] if isinstance(given, Url) else list(given or ())
