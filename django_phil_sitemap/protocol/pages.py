"""A page, its versions in other languages, and its images."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from .addresses import canonical
from .errors import invalid
from .limits import MAX_IMAGES
from .news import News
from .times import check_time
from .values import (
    ChangeFrequency,
    check_changefreq,
    check_hreflang,
    check_instances,
    check_priority,
)
from .video import Video


@dataclass(frozen=True, init=False)
class Alternate:
    """The same page in another language."""

    hreflang: str
    href: str

    def __init__(self, hreflang: str, href: str, *, allow_localhost: bool = False) -> None:
        vars(self).update(hreflang=check_hreflang(hreflang), href=canonical(href, allow_localhost))


@dataclass(frozen=True, init=False)
class Image:
    """An image that a page shows."""

    loc: str

    def __init__(self, loc: str, *, allow_localhost: bool = False) -> None:
        vars(self)["loc"] = canonical(loc, allow_localhost)


@dataclass(frozen=True, init=False)
class Url:
    """A page. One that exists is valid."""

    loc: str
    lastmod: date | None = None
    changefreq: ChangeFrequency | None = None
    priority: float | None = None
    alternates: tuple[Alternate, ...] = ()
    images: tuple[Image, ...] = ()
    videos: tuple[Video, ...] = ()
    news: News | None = None
    allow_localhost: bool = field(default=False, compare=False, repr=False)

    def __init__(
        self,
        loc: str,
        *,
        lastmod: date | None = None,
        changefreq: ChangeFrequency | str | None = None,
        priority: float | Decimal | None = None,
        alternates: Iterable[Alternate] = (),
        images: Iterable[Image] = (),
        videos: Iterable[Video] = (),
        news: News | None = None,
        allow_localhost: bool = False,
    ) -> None:
        # Millions are made, so only what is given is checked and set.
        fields = self.__dict__
        fields["loc"] = canonical(loc, allow_localhost)
        if lastmod is not None:
            fields["lastmod"] = check_time(lastmod, "lastmod")
        if changefreq is not None:
            fields["changefreq"] = check_changefreq(changefreq)
        if priority is not None:
            fields["priority"] = check_priority(priority)
        if alternates:
            fields["alternates"] = _check_alternates(alternates)
        if images:
            fields["images"] = check_image_count(check_instances(images, Image, "images"))
        if videos:
            fields["videos"] = _check_videos(videos, self.loc)
        if news is not None:
            (fields["news"],) = check_instances([news], News, "news")
        if allow_localhost:
            fields["allow_localhost"] = True


def check_url(url: object) -> Url:
    if not isinstance(url, Url):
        raise invalid("page", url, "give a Url, such as self.url(location) makes")
    return url


def _check_alternates(alternates: Iterable[Alternate]) -> tuple[Alternate, ...]:
    by_language: dict[str, Alternate] = {}
    for alternate in check_instances(alternates, Alternate, "alternates"):
        first = by_language.setdefault(alternate.hreflang, alternate)
        if first.href != alternate.href:
            rule = f"it has two addresses on one page, {first.href} and {alternate.href}"
            raise invalid("hreflang", alternate.hreflang, rule)
    return tuple(by_language.values())


def check_image_count(images: tuple[Image, ...]) -> tuple[Image, ...]:
    if len(images) > MAX_IMAGES:
        raise invalid("number of images", len(images), f"a page has at most {MAX_IMAGES:,}")
    return images


def _check_videos(videos: Iterable[Video], loc: str) -> tuple[Video, ...]:
    checked = check_instances(videos, Video, "videos")
    if any(loc in (video.content_loc, video.player_loc) for video in checked):
        raise invalid("video address", loc, "it must differ from the address of its page")
    return checked
