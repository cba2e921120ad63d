"""A page, its versions in other languages, its images and its news."""

from collections.abc import Iterable
from dataclasses import FrozenInstanceError, dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, final

from .addresses import canonical
from .rules import MAX_IMAGES, invalid
from .times import check_time
from .values import (
    ChangeFrequency,
    T,
    check_changefreq,
    check_hreflang,
    check_instances,
    check_priority,
    check_text,
)
from .video import Video

NEWS_LIFETIME = timedelta(days=2)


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


@dataclass(frozen=True, kw_only=True)
class News:
    """What makes a page a news article. Builds and views drop it after two days."""

    publication_name: str
    language: str
    publication_date: date
    title: str

    def __post_init__(self) -> None:
        vars(self).update(
            publication_name=check_text(self.publication_name, "publication_name"),
            language=_check_language(self.language),
            publication_date=check_time(self.publication_date, "publication_date"),
            title=check_text(self.title, "news title"),
        )


def _check_language(value: str) -> str:
    """Google takes a bare language, except for the two ways of writing Chinese."""
    language, *rest = check_hreflang(value).split("-")
    if language == "x":
        raise invalid("news language", value, "name a language")
    if language != "zh":
        return language
    return "zh-tw" if rest and rest[0] in ("Hant", "TW", "HK", "MO") else "zh-cn"


@dataclass(init=False, slots=True, unsafe_hash=True)
class _Fields:
    loc: str
    lastmod: date | None
    changefreq: ChangeFrequency | None
    priority: float | None
    alternates: tuple[Alternate, ...]
    images: tuple[Image, ...]
    videos: tuple[Video, ...]
    news: News | None
    allow_localhost: bool = field(compare=False, repr=False)


@final
class Url(_Fields):
    """A page. It cannot be changed, so one that exists is valid."""

    __slots__ = ()

    def __new__(
        cls,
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
    ) -> "Url":
        fields = lastmod, changefreq, priority, alternates, images, videos, news
        return url_at(canonical(loc, allow_localhost), *fields, allow_localhost)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise FrozenInstanceError(f"cannot change field {name!r}")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Url, **{name: getattr(self, name) for name in _Fields.__slots__}), ()


def url_at(
    address: str,
    lastmod: date | None,
    changefreq: ChangeFrequency | str | None,
    priority: float | Decimal | None,
    alternates: Iterable[Alternate],
    images: Iterable[Image],
    videos: Iterable[Video],
    news: News | None,
    allow_localhost: bool,
) -> Url:
    """The Url of an address that the rule has already given."""
    # Filled in and then sealed, at a fraction of the cost of a frozen dataclass.
    url: Any = _Fields()
    url.loc = address
    url.lastmod = None if lastmod is None else check_time(lastmod, "lastmod")
    url.changefreq = None if changefreq is None else check_changefreq(changefreq)
    url.priority = None if priority is None else check_priority(priority)
    url.alternates = _check_alternates(alternates) if alternates else ()
    url.images = check_image_count(check_instances(images, Image, "images")) if images else ()
    url.videos = _check_videos(videos, address) if videos else ()
    url.news = None if news is None else check_instances([news], News, "news")[0]
    url.allow_localhost = allow_localhost
    url.__class__ = Url
    return url  # type: ignore[no-any-return]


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


def check_image_count(images: tuple[T, ...]) -> tuple[T, ...]:
    if len(images) > MAX_IMAGES:
        raise invalid("number of images", len(images), f"a page has at most {MAX_IMAGES:,}")
    return images


def _check_videos(videos: Iterable[Video], loc: str) -> tuple[Video, ...]:
    checked = check_instances(videos, Video, "videos")
    if any(loc in (video.content_loc, video.player_loc) for video in checked):
        raise invalid("video address", loc, "it must differ from the address of its page")
    return checked
