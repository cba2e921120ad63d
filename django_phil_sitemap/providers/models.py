"""The provider that lists the rows of a queryset, and the names of its sections."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Manager, QuerySet
from django.urls import reverse
from django.utils.text import slugify

from ..protocol.errors import invalid
from ..protocol.memory import UrlContainer
from ..protocol.names import MAX_SECTION, is_section, section_named
from ..protocol.pages import Url
from .base import UrlProvider, overrides
from .languages import Languages, language_codes
from .lookups import AnyQuerySet, file_locator, read, switch_language
from .pages import is_blank

# How much of a name stays in front of a hyphen and an eight-digit hash.
KEPT_WITH_HASH = MAX_SECTION - 9


class ModelProvider(UrlProvider):
    """Lists a page for each row of `queryset`.

    These hooks are the plain way. The reader gets the same pages faster where they are unchanged.
    """

    queryset: "AnyQuerySet | Manager[Any] | None" = None
    section_field: str | None = None
    lastmod_field: str | None = None
    image_field: str | None = None
    url_name: str | None = None
    url_fields: Mapping[str, str] | Sequence[str] = ()

    def get_queryset(self) -> AnyQuerySet:
        if not declares_queryset(self):
            raise ImproperlyConfigured("It has no queryset. Set one, or define get_queryset().")
        return self.queryset.all()  # type: ignore[union-attr]

    def prepare(self, rows: Sequence[Any]) -> None:
        """Called with each batch of rows before the other hooks, to load what they need at once."""

    def get_location(self, obj: Any) -> Any:
        if self.url_name is None:
            return obj.get_absolute_url()
        return reverse_row(self.url_name, {k: read(obj, v) for k, v in url_fields_of(self).items()})

    def get_lastmod(self, obj: Any) -> date | None:
        return read(obj, self.lastmod_field) if self.lastmod_field else None

    def get_images(self, obj: Any) -> Iterable[Any]:
        value = read(obj, self.image_field) if self.image_field else None
        return [self.phil_sitemap_locate(value)] if value else []

    @cached_property
    def phil_sitemap_locate(self) -> Callable[[Any], Any]:
        """What gives the location of a value of `image_field`."""
        return file_locator(self.get_queryset().all(), str(self.image_field))

    def get_languages(self, obj: Any) -> Iterable[str]:
        return language_codes(self.languages)

    def get_urls(self, obj: Any) -> Iterable[Url]:
        def page_at(location: Any) -> Url:
            return self.url(location, lastmod=self.get_lastmod(obj), images=self.get_images(obj))

        def location_in(code: str) -> Any:
            chooses = overrides(self, ModelProvider, "get_languages")
            return self.get_location(obj) if switch_language([obj], code, chooses)[0] else None

        if not self.languages:
            return [] if is_blank(location := self.get_location(obj)) else [page_at(location)]
        pages = self.phil_sitemap_pages
        group = Languages(pages.site, self.languages, self.x_default)
        return pages.translated(location_in, group, group.among(self.get_languages(obj)), page_at)

    def get_section_name(self, value: Any) -> str:
        section = section_of(self)
        return section if value is None or value == "" else section_for(value, section)

    def get_sections(self) -> Iterable[str] | None:
        return _own_source(self).own_sections() if self.section_field else [section_of(self)]

    def provide(self, container: UrlContainer, section: str | None) -> None:
        _own_source(self).add_rows(container, section)


def declares_queryset(provider: ModelProvider) -> bool:
    return isinstance(provider.queryset, (QuerySet, Manager))


def section_of(provider: ModelProvider) -> str:
    if provider.section is not None:
        return provider.section
    rows: Any = provider.queryset if declares_queryset(provider) else provider.get_queryset()
    return as_section(rows.model._meta.model_name)


def url_fields_of(provider: ModelProvider) -> dict[str, str]:
    fields = provider.url_fields
    if isinstance(fields, Mapping):
        return dict(fields)
    return {name: name for name in ([fields] if isinstance(fields, str) else fields)}


def reverse_row(url_name: str, values: dict[str, Any]) -> str:
    for name, value in values.items():
        if value is None:  # reverse() would write "None".
            raise invalid(f"URL parameter {name}", value, "its field is NULL")
    return reverse(url_name, kwargs=values)


def section_for(value: object, prefix: str = "") -> str:
    """A valid name: the slug of the value, with a short hash if the slug cannot stand for it."""
    text = str(value)
    slug = slugify(text)
    name = section_named("-".join(filter(None, (prefix, slug))))
    if slug and len(name) <= MAX_SECTION and not _has_other_script(text):
        return name
    digest = hashlib.sha256(f"{prefix} {text}".encode(errors="replace")).hexdigest()[:8]
    return f"{name[:KEPT_WITH_HASH]}-{digest}".lstrip("-")


def as_section(name: object) -> str:
    """The name itself, if it is valid."""
    return str(name) if is_section(name) else section_for(name)


def _has_other_script(text: str) -> bool:
    return not text.isascii() and any(
        c.isalpha() and not unicodedata.name(c, "").startswith("LATIN") for c in text
    )


def _own_source(provider: ModelProvider) -> Any:
    # The one import that points down: it lets an override of these two methods call super().
    from ..sources.model import ModelSource

    return ModelSource(provider, provider.phil_sitemap_pages)
