"""The base class of providers."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import cached_property
from typing import Any

from django.conf import settings

from ..protocol.memory import UrlContainer
from ..protocol.pages import Alternate, News, Url
from ..protocol.values import ChangeFrequency
from ..protocol.video import Video
from ..sites.resolver import current_site
from .languages import Languages, LanguageSetting
from .log import BAD_VALUE, RowLog
from .maker import PageMaker

_FROM_CLASS: Any = sentinel("_FROM_CLASS")


def dotted_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def overrides(instance: object, base: type, *names: str) -> bool:
    """Whether any of these members is not the base class's."""
    return any(
        name in vars(instance) or getattr(type(instance), name) is not getattr(base, name)
        for name in names
    )


class UrlProvider:
    """Adds pages to one or more sections. Subclasses write `provide`.

    Providers have no private members, so a subclass can give its helpers any name.
    """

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

    @cached_property
    def phil_sitemap_maker(self) -> PageMaker:
        """Knows the site, and where to report. A source sets its own."""
        return PageMaker(current_site(), RowLog(dotted_path(type(self))))

    @property
    def base_url(self) -> str:
        return self.phil_sitemap_maker.site.base_url

    @property
    def domain(self) -> str:
        return self.phil_sitemap_maker.site.domain

    def absolute(self, location: Any) -> str:
        """The canonical address of a path or an address."""
        maker = self.phil_sitemap_maker
        try:
            return maker.site.address(location)
        except BAD_VALUE:
            if not maker.takes_bad_pages:
                raise
            return str(location)  # Whatever it is given to will report it.

    def url(
        self,
        loc: Any,
        *,
        lastmod: date | str | None = None,
        changefreq: ChangeFrequency | str | None = _FROM_CLASS,
        priority: float | None = _FROM_CLASS,
        alternates: Mapping[str, Any] | Iterable[Alternate] = (),
        images: Iterable[Any] = (),
        videos: Iterable[Video] = (),
        news: News | None = None,
        allow_localhost: bool = False,
    ) -> Url:
        """Make a Url on this site. A bad optional value is left out and reported."""
        maker = self.phil_sitemap_maker
        try:
            return maker.url(
                loc,
                lastmod,
                self.changefreq if changefreq is _FROM_CLASS else changefreq,
                self.priority if priority is _FROM_CLASS else priority,
                alternates,
                images,
                videos,
                news,
                allow_localhost,
            )
        except BAD_VALUE as error:
            return maker.bad_page(loc, error)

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
        maker = self.phil_sitemap_maker
        group = Languages(
            maker.site,
            (self.languages or settings.LANGUAGES) if languages is None else languages,
            self.x_default if x_default is None else x_default,
        )
        try:
            return maker.translated(
                lambda code: location() if callable(location) else location,
                group,
                group.codes,
                lambda address: self.url(address, **fields),
            )
        except BAD_VALUE as error:
            return [maker.bad_page(location, error)]
