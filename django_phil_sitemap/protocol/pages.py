"""A page, its versions in other languages, its images and its news."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any, final

from .addresses import canonical
from .errors import InvalidSitemap, invalid
from .extras import Extra, address_of_extra, on_localhost
from .limits import MAX_IMAGES
from .values import (
    ChangeFrequency,
    check_changefreq,
    check_hreflang,
    check_instances,
    check_priority,
    check_text,
    check_time,
    instant,
    w3c,
)
from .video import Video

_NEWS_LIFETIME = timedelta(days=2)


@dataclass(frozen=True, init=False)
class Alternate(Extra):
    """The same page in another language."""

    hreflang: str
    href: str

    def __init__(self, hreflang: str, href: str, *, allow_localhost: bool = False) -> None:
        try:
            hreflang = check_hreflang(hreflang)
            href = address_of_extra(href, allow_localhost)
        except InvalidSitemap as error:
            self._fault(error)
        vars(self).update(hreflang=hreflang, href=href)


@dataclass(frozen=True, init=False)
class Image(Extra):
    """An image that a page shows."""

    loc: str

    def __init__(self, loc: str, *, allow_localhost: bool = False) -> None:
        try:
            loc = address_of_extra(loc, allow_localhost)
        except InvalidSitemap as error:
            self._fault(error)
        vars(self)["loc"] = loc


@dataclass(frozen=True, kw_only=True)
class News(Extra):
    """What makes a page a news article. Builds and views drop it after two days."""

    publication_name: str
    language: str
    publication_date: date
    title: str

    def __post_init__(self) -> None:
        try:
            vars(self).update(
                publication_name=check_text(self.publication_name, "publication_name"),
                language=_check_language(self.language),
                publication_date=check_time(self.publication_date, "publication_date"),
                title=check_text(self.title, "news title"),
            )
        except InvalidSitemap as error:
            self._fault(error)

    def has_expired(self, now: datetime, zone: tzinfo) -> bool:
        return now - instant(w3c(self.publication_date, zone)) > _NEWS_LIFETIME


def _check_language(value: str) -> str:
    """Google takes a bare language, except for the two ways of writing Chinese."""
    language, *rest = check_hreflang(value).split("-")
    if language == "x":
        raise invalid("news language", value, "name a language")
    if language != "zh":
        return language
    return "zh-tw" if rest and rest[0] in ("Hant", "TW", "HK", "MO") else "zh-cn"


@final
@dataclass(frozen=True, init=False)
class Url:
    """A page. It cannot be changed, so one that exists is valid."""

    loc: str
    lastmod: date | None
    changefreq: ChangeFrequency | None
    priority: float | None
    alternates: tuple[Alternate, ...]
    images: tuple[Image, ...]
    videos: tuple[Video, ...]
    news: News | None
    allow_localhost: bool = field(compare=False, repr=False)

    def __new__(
        cls,
        loc: str,
        *,
        lastmod: date | str | None = None,
        changefreq: ChangeFrequency | str | None = None,
        priority: float | Decimal | None = None,
        alternates: Iterable[Alternate] = (),
        images: Iterable[Image] = (),
        videos: Iterable[Video] = (),
        news: News | None = None,
        allow_localhost: bool = False,
    ) -> Url:
        allow_localhost = allow_localhost or on_localhost.get()
        address = canonical(loc, allow_localhost)
        return checked_url(
            address,
            None if lastmod is None else check_time(lastmod, "lastmod"),
            None if changefreq is None else check_changefreq(changefreq),
            None if priority is None else check_priority(priority),
            _check_alternates(alternates) if alternates else (),
            check_image_count(_sound(images, Image, "images")) if images else (),
            _check_videos(videos, address) if videos else (),
            None if news is None else _sound([news], News, "news")[0],
            allow_localhost,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Url, **vars(self)), ()


def checked_url(
    loc: str,
    lastmod: date | None,
    changefreq: ChangeFrequency | None,
    priority: float | None,
    alternates: tuple[Alternate, ...],
    images: tuple[Image, ...],
    videos: tuple[Video, ...],
    news: News | None,
    allow_localhost: bool,
) -> Url:
    """The Url of values that have passed their checks."""
    url = object.__new__(Url)
    fields = vars(url)
    fields["loc"] = loc
    fields["lastmod"] = lastmod
    fields["changefreq"] = changefreq
    fields["priority"] = priority
    fields["alternates"] = alternates
    fields["images"] = images
    fields["videos"] = videos
    fields["news"] = news
    fields["allow_localhost"] = allow_localhost
    return url


def changed_url(url: Url, **changes: Any) -> Url:
    """A copy with some fields replaced by values that have passed their checks."""
    return checked_url(**{**vars(url), **changes})


def check_url(url: object) -> Url:
    if not isinstance(url, Url):
        raise invalid("page", url, "give a Url, such as self.url(location) makes")
    return url


def check_alternate(alternate: Alternate, known: dict[str, Alternate]) -> None:
    """Add it to a page's alternates, which are `known` by language."""
    first = known.setdefault(alternate.hreflang, alternate)
    if first.href != alternate.href:
        rule = f"it has two addresses on one page, {first.href} and {alternate.href}"
        raise invalid("hreflang", alternate.hreflang, rule)


def check_image_count[T](images: tuple[T, ...]) -> tuple[T, ...]:
    if len(images) > MAX_IMAGES:
        raise invalid("number of images", len(images), f"a page has at most {MAX_IMAGES:,}")
    return images


def check_video(video: Video, page: str) -> Video:
    if page in (video.content_loc, video.player_loc):
        raise invalid("video address", page, "it must differ from the address of its page")
    return video


def _check_alternates(alternates: Iterable[Alternate]) -> tuple[Alternate, ...]:
    known: dict[str, Alternate] = {}
    for alternate in _sound(alternates, Alternate, "alternates"):
        check_alternate(alternate, known)
    return tuple(known.values())


def _check_videos(videos: Iterable[Video], page: str) -> tuple[Video, ...]:
    return tuple(check_video(video, page) for video in _sound(videos, Video, "videos"))


def _sound[E: Extra](values: object, kind: type[E], what: str) -> tuple[E, ...]:
    extras = check_instances(values, kind, what)
    for extra in extras:
        if extra.faults:
            raise extra.faults[0]
    return extras
