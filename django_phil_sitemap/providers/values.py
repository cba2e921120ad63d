"""Checks the optional values of a site's pages. A bad one is reported, and costs only itself."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from datetime import UTC, date, datetime
from typing import Any

from django.utils import timezone

from ..conf import conf
from ..protocol.addresses import join, resolve, resolve_all
from ..protocol.errors import InvalidSitemap
from ..protocol.extras import Extra
from ..protocol.limits import MAX_IMAGES
from ..protocol.pages import (
    Alternate,
    Image,
    News,
    check_alternate,
    check_image_count,
    check_video,
)
from ..protocol.signatures import check_unsigned, is_signed, may_be_signed, without_secrets
from ..protocol.values import (
    FIRST_YEAR,
    LAST_YEAR,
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
from ..sites.site import Site
from .languages import hreflangs_of
from .log import BAD_VALUE, RowLog


class ValueChecker:
    """Each method takes a value and its `page`, and reports the value if it must leave it out."""

    def __init__(self, site: Site, log: RowLog) -> None:
        self.site = site
        self.log = log
        self.zone = timezone.get_default_timezone()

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

    def attempt[T](self, check: Callable[[Any], T], value: Any, page: str) -> T | None:
        if value is None or (type(value) is str and not value):
            return None
        try:
            return check(value)
        except BAD_VALUE as error:
            self.log.drop(without_secrets(page) if is_signed(page) else page, error)
            return None

    def _each[T](self, check: Callable[[Any], T], values: Iterable[Any], page: str) -> list[T]:
        return [found for value in values if (found := self.attempt(check, value, page))]

    def _list(self, values: Any, what: str, page: str) -> tuple[Any, ...]:
        return self.attempt(lambda each: check_list(each, what), values, page) or ()

    def _lastmod(self, value: Any) -> date:
        moment = check_plausible(check_time(value, "lastmod"), "lastmod")
        return aware(moment, self.zone) if isinstance(moment, datetime) else moment

    def alternates(self, values: Any, page: str, local: bool) -> tuple[Alternate, ...]:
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

    def videos(self, values: Any, page: str) -> tuple[Video, ...]:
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

    def news(self, value: Any, page: str) -> News | None:
        return self.attempt(lambda v: _usable(check_instances([v], News, "news")[0]), value, page)


def _usable[E: Extra](extra: E) -> E:
    if not extra.is_usable:
        raise extra.faults[-1]
    return extra
