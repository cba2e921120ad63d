"""Makes a site's pages from what providers give. Only a bad address costs a page."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypeVar, cast

from django.utils import timezone

from ..conf import conf
from ..protocol.addresses import join, resolve, resolve_all
from ..protocol.batch import as_images
from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.extras import forgiving
from ..protocol.limits import MAX_IMAGES
from ..protocol.pages import (
    Alternate,
    E,
    Image,
    News,
    Url,
    changed_url,
    check_alternate,
    check_image_count,
    check_url,
    check_video,
    checked_url,
)
from ..protocol.signatures import is_signed, may_be_signed, without_secrets
from ..protocol.values import (
    FIRST_YEAR,
    LAST_YEAR,
    UTC,
    ChangeFrequency,
    aware,
    check_changefreq,
    check_instances,
    check_list,
    check_plausible,
    check_time,
    round_priority,
)
from ..protocol.video import Video
from ..sites.site import Site, in_language
from .languages import Languages, hreflangs_of
from .log import BAD_VALUE, RowLog

T = TypeVar("T")
_SIGNED = (
    "it is signed and expires, so it would publish a credential and then stop working. Give a "
    "public address: in django-storages, set querystring_auth to False on S3 and Google Cloud, "
    "and no expiration_secs on Azure"
)
_ROUTES_IN_FRAGMENTS = (
    "some addresses differ only after a #, as /#/posts/1 does. Search engines ignore that part, "
    "so all of them are listed as one page. Give each page a path of its own"
)


@dataclass(frozen=True)
class BadPage:
    """What self.url() gives for a bad address within provide(), where an error would end it."""

    loc: str
    error: Exception


class PageMaker:
    """Each method takes a value and its `page`, and reports the value if it must leave it out."""

    def __init__(self, site: Site, log: RowLog, now: datetime | None = None) -> None:
        self.site = site
        self.log = log
        self.now = now or datetime.now(UTC)
        self.zone = timezone.get_default_timezone()
        # A refresh follows a write, which a replica may not have yet.
        self.reads_primary = False
        # Whether a container is waiting that can take a BadPage.
        self.takes_bad_pages = False

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For a look at rows that are not being listed now, so that nothing of them is reported."""
        log, self.log = self.log, RowLog(self.log.provider, tolerance=sys.maxsize)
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
        if "/" in fragment or fragment.startswith("!"):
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
            self._alternates(alternates, page, local) if alternates else (),
            as_images(self.images(images, page, local)) if images else (),
            self._videos(videos, page) if videos else (),
            None if news is None else self._news(news, page),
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
            check_unsigned(check_url(url).loc, "page")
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

    def lastmod(self, value: Any, page: str) -> date | None:
        if (
            type(value) is datetime
            and value.tzinfo is UTC
            and FIRST_YEAR <= value.year <= LAST_YEAR
        ):
            return value
        return self.attempt(self._lastmod, value, page)

    def changefreq(self, value: Any, page: str) -> ChangeFrequency | None:
        return self.attempt(check_changefreq, value, page)

    def priority(self, value: Any, page: str) -> float | None:
        return self.attempt(round_priority, value, page)

    def images(self, values: Any, page: str, local: bool = False) -> list[str]:
        """The addresses of a page's images."""
        site = self.site

        def address(image: Any) -> str:
            if isinstance(image, Image):
                return check_unsigned(_usable(image).loc, "image")
            check_unsigned(str(image), "image")  # First, so that no other error quotes it.
            return resolve(site.origin, site.prefix, image, local or site.is_localhost)

        images = self._list(values, "images", page)
        locs = resolve_all(site.origin, images)
        if locs is None or may_be_signed("".join(locs)):
            locs = self._each(address, images, page)
        locs = list(dict.fromkeys(locs))
        if len(locs) > MAX_IMAGES:
            self.attempt(check_image_count, tuple(locs), page)
        return locs[:MAX_IMAGES]

    def attempt(self, check: Callable[[Any], T], value: Any, page: str) -> T | None:
        if value is None or (type(value) is str and not value):
            return None
        try:
            return check(value)
        except BAD_VALUE as error:
            self.log.drop(without_secrets(page) if is_signed(page) else page, error)
            return None

    def _each(self, check: Callable[[Any], T], values: Iterable[Any], page: str) -> list[T]:
        return [found for value in values if (found := self.attempt(check, value, page))]

    def _list(self, values: Any, what: str, page: str) -> tuple[Any, ...]:
        return self.attempt(lambda each: check_list(each, what), values, page) or ()

    def _lastmod(self, value: Any) -> date:
        moment = check_plausible(check_time(value, "lastmod"), "lastmod")
        return aware(moment, self.zone) if isinstance(moment, datetime) else moment

    def _alternates(self, values: Any, page: str, local: bool) -> tuple[Alternate, ...]:
        known: dict[str, Alternate] = {}

        def add(value: Any) -> None:
            if isinstance(value, tuple) and len(value) == 2:
                href = join(self.site.origin, self.site.prefix, value[1])
                value = Alternate(tags.get(value[0]) or value[0], href, allow_localhost=local)
            alternate = _usable(check_instances([value], Alternate, "alternates")[0])
            href = check_unsigned(alternate.href, "alternate").partition("#")[0]
            if href != alternate.href:
                alternate = Alternate(alternate.hreflang, href, allow_localhost=True)
            check_alternate(alternate, known)

        is_mapping = isinstance(values, Mapping)
        tags = hreflangs_of(values, conf.hreflangs) if is_mapping else {}
        self._each(
            add, values.items() if is_mapping else self._list(values, "alternates", page), page
        )
        return tuple(known.values())

    def _videos(self, values: Any, page: str) -> tuple[Video, ...]:
        def mended(value: Any) -> Video:
            video = _usable(check_instances([value], Video, "videos")[0])
            check_unsigned(video.thumbnail_loc, "video thumbnail")
            faults = list(video.faults)
            changes: dict[str, None] = {}
            for name in ("content_loc", "player_loc"):
                try:
                    check_unsigned(getattr(video, name) or "", f"video {name}")
                except InvalidSitemap as error:
                    faults.append(error)
                    changes[name] = None
            if faults:
                video = copy(video)
                vars(video).update(changes, faults=())
            for fault in faults:
                self.log.drop(page, fault)
            return check_video(video, page)

        videos = self._each(mended, self._list(values, "videos", page), page)
        return tuple(video for video in videos if video.content_loc or video.player_loc)

    def _news(self, value: Any, page: str) -> News | None:
        return self.attempt(lambda v: _usable(check_instances([v], News, "news")[0]), value, page)

    def _vetted(self, url: Url) -> Url:
        page = self.without_fragment(url.loc)
        changes: dict[str, Any] = {} if page == url.loc else {"loc": page}
        if url.lastmod and not FIRST_YEAR <= url.lastmod.year <= LAST_YEAR:
            changes["lastmod"] = self.lastmod(url.lastmod, page)
        if any("?" in each.href or "#" in each.href for each in url.alternates):
            changes["alternates"] = self._alternates(url.alternates, page, True)
        locs = {each.loc for each in url.images}
        if len(locs) < len(url.images) or any(map(is_signed, locs)):
            changes["images"] = as_images(self.images(url.images, page))
        if url.videos:
            changes["videos"] = self._videos(url.videos, page)
        if url.news and url.news.has_expired(self.now, self.zone):
            changes["news"] = None
        return changed_url(url, **changes) if changes else url


def page_address(site: Site, location: Any) -> str:
    return check_unsigned(site.address(location), "page")


def is_blank(location: Any) -> bool:
    """Whether a row says that it has no page."""
    return location is None or (hasattr(location, "encode") and not str(location))


def check_unsigned(address: str, what: str) -> str:
    if is_signed(address):
        raise invalid(what, without_secrets(address), _SIGNED)
    return address


def as_urls(given: Url | Iterable[Url] | None) -> list[Url]:
    """What get_urls() gave."""
    return [given] if isinstance(given, Url) else list(given or ())


def _usable(extra: E) -> E:
    if not extra.is_usable:
        raise extra.faults[-1]
    return extra
