"""The base class of providers."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, tzinfo
from functools import cached_property
from typing import Any

from django.conf import settings
from django.utils import timezone, translation

from ..protocol.addresses import join, resolve
from ..protocol.memory import UrlContainer
from ..protocol.pages import Alternate, Image, News, Url, url_at
from ..protocol.times import aware
from ..protocol.values import ChangeFrequency, check_list
from ..protocol.video import Video
from ..sites.resolver import current_site
from ..sites.site import Site
from .languages import Languages, LanguageSetting
from .log import RowLog

_FROM_CLASS: Any = object()


def dotted_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


class UrlProvider:
    """Adds pages to one or more sections. Subclasses write `provide`."""

    section: str | None = None
    changefreq: ChangeFrequency | str | None = None
    priority: float | None = None
    per_file: int | None = None
    live: bool = False
    sites: Iterable[str] | None = None
    languages: LanguageSetting = ()
    x_default: bool | str = False

    def provide(self, container: UrlContainer, section: str | None) -> None:
        """Add pages. `section` is None for all of them, or the only section wanted."""
        raise NotImplementedError(f"{type(self).__name__} must define provide().")

    def get_sections(self) -> Iterable[str] | None:
        """The sections that this provider adds to, or None if it cannot say without running."""
        return None if self.section is None else [self.section]

    @property
    def base_url(self) -> str:
        return self._site.base_url

    @property
    def domain(self) -> str:
        return self._site.domain

    def absolute(self, location: Any) -> str:
        """The canonical address of a path or an address."""
        return self._site.address(location)

    def url(
        self,
        loc: Any,
        *,
        lastmod: date | None = None,
        changefreq: ChangeFrequency | str | None = _FROM_CLASS,
        priority: float | None = _FROM_CLASS,
        alternates: Mapping[str, Any] | Iterable[Alternate] = (),
        images: Iterable[Any] = (),
        videos: Iterable[Video] = (),
        news: News | None = None,
        allow_localhost: bool = False,
    ) -> Url:
        """Make a Url on this site, with the class's changefreq and priority."""
        site = self._site
        local = allow_localhost or site.is_localhost
        if isinstance(lastmod, datetime) and lastmod.tzinfo is None:
            lastmod = aware(lastmod, self._zone)
        return url_at(
            resolve(site.origin, site.prefix, loc, local),
            lastmod,
            self.changefreq if changefreq is _FROM_CLASS else changefreq,
            self.priority if priority is _FROM_CLASS else priority,
            self._alternates(alternates, local) if alternates else (),
            self._images(images, local) if images else (),
            videos,
            news,
            local,
        )

    def translated(
        self,
        location: Any | Callable[[], Any],
        *,
        languages: LanguageSetting | None = None,
        x_default: bool | str | None = None,
        **fields: Any,
    ) -> list[Url]:
        """Make a Url per language, each listing them all.

        `location` is a lazy string or a function, and is read with each language active.
        """
        group = Languages(
            self._site,
            (self.languages or settings.LANGUAGES) if languages is None else languages,
            self.x_default if x_default is None else x_default,
        )
        return self._translated(location, group, group.codes, fields)

    def _translated(
        self, location: Any, group: Languages, codes: Iterable[str], fields: dict[str, Any]
    ) -> list[Url]:
        addresses = {}
        with translation.override(None):
            for code in codes:
                translation.activate(code)
                addresses[code] = group.sites[code].address(
                    location() if callable(location) else location
                )
        alternates = [Alternate(*link, allow_localhost=True) for link in group.links(addresses)]
        if fields.get("images"):
            fields["images"] = self._images(fields["images"], self._site.is_localhost)
        listed = group.listed(addresses, self._log)
        return [self.url(address, alternates=alternates, **fields) for address in listed]

    def _alternates(self, alternates: Any, local: bool) -> Iterable[Alternate]:
        if not isinstance(alternates, Mapping):
            return check_list(alternates, "alternates")
        return [
            Alternate(hreflang, self._join(location), allow_localhost=local)
            for hreflang, location in alternates.items()
        ]

    def _images(self, images: Iterable[Any], local: bool) -> tuple[Image, ...]:
        return tuple(
            image if isinstance(image, Image) else Image(self._join(image), allow_localhost=local)
            for image in check_list(images, "images")
        )

    def _join(self, location: Any) -> str:
        return join(self._site.origin, self._site.prefix, location)

    @cached_property
    def _site(self) -> Site:
        return current_site()

    @cached_property
    def _zone(self) -> tzinfo:
        return timezone.get_default_timezone()

    @cached_property
    def _log(self) -> RowLog:
        return RowLog(dotted_path(type(self)))
