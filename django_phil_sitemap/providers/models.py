"""The provider that lists the rows of a queryset, and the names of its sections."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Manager, QuerySet
from django.urls import reverse
from django.utils.text import slugify

from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.memory import UrlContainer
from ..protocol.names import MAX_SECTION, is_section, section_named
from ..protocol.pages import Url
from .base import UrlProvider, overrides
from .languages import Languages, language_codes
from .log import BAD_ROW
from .lookups import AnyQuerySet, file_locator, read, read_all
from .maker import as_urls, is_blank
from .translations import switch_language

_HASH_DIGITS = 8
# How much of a name stays in front of a hyphen and a hash.
KEPT_WITH_HASH = MAX_SECTION - 1 - _HASH_DIGITS
_ROWS_AT_ONCE = 1_000


class RowLister(Protocol):
    """What reads a model provider. Its provide() and get_sections() hand their work to this."""

    def own_sections(self) -> Iterable[str] | None: ...

    def add_rows(self, container: UrlContainer, wanted: str | None) -> None: ...


class ModelProvider(UrlProvider):
    """Lists a page for each row of `queryset`.

    These hooks are the plain way. Its source gets the same pages faster where they are unchanged.
    """

    queryset: AnyQuerySet | Manager[Any] | None = None
    section_field: str | None = None
    lastmod_field: str | None = None
    image_field: str | None = None
    url_name: str | None = None
    url_fields: Mapping[str, str] | Sequence[str] = ()
    section_per_language: bool = False
    phil_sitemap_source: RowLister | None = None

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
            return self.get_location(obj) if switch_language(obj, code, chooses) else None

        if not self.languages:
            return [] if is_blank(location := self.get_location(obj)) else [page_at(location)]
        maker = self.phil_sitemap_maker
        group = Languages(maker.site, self.languages, self.x_default)
        return maker.translated(location_in, group, group.among(self.get_languages(obj)), page_at)

    def get_section_name(self, value: Any) -> str:
        section = section_of(self)
        return section if value is None or value == "" else section_for(value, section)

    def get_sections(self) -> Iterable[str] | None:
        if not self.section_field:
            return [section_of(self)]
        return self.phil_sitemap_source.own_sections() if self.phil_sitemap_source else None

    def provide(self, container: UrlContainer, section: str | None) -> None:
        if self.phil_sitemap_source:
            self.phil_sitemap_source.add_rows(container, section)
            return
        # It was made and called by the project's own code, so it takes the plain way.
        rows = iter(self.get_queryset().all())
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            self.prepare(batch)
            for row in batch:
                _add_row(self, row, container, section)


def _add_row(
    provider: ModelProvider, row: Any, container: UrlContainer, wanted: str | None
) -> None:
    maker = provider.phil_sitemap_maker
    try:
        urls = maker.admit(as_urls(provider.get_urls(row)))
    except BAD_ROW as error:
        maker.log.skip(getattr(row, "pk", row), error)
        return
    for section in sections_of_row(provider, row):
        if wanted in (None, section):
            for url in urls:
                container.add(url, section)


def sections_of_row(provider: ModelProvider, row: Any) -> list[str]:
    if not provider.section_field:
        return [section_of(provider)]
    values = read_all(row, provider.section_field)
    return list(dict.fromkeys(section_of_value(provider, value) for value in values))


def section_of_value(provider: ModelProvider, value: Any) -> str:
    """If the hook fails for a value, its rows keep their pages, in the provider's own section."""
    try:
        return as_section(provider.get_section_name(value))
    except BAD_ROW as error:
        provider.phil_sitemap_maker.naming_error = error
        return section_of(provider)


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
    if isinstance(fields, str):
        return {fields: fields}
    return {name: name for name in fields}


def reverse_row(url_name: str, values: dict[str, Any]) -> str:
    for name, value in values.items():
        if value is None:  # reverse() would write "None".
            raise null_parameter(name)
    return reverse(url_name, kwargs=values)


def null_parameter(name: str) -> InvalidSitemap:
    return invalid(f"URL parameter {name}", None, "its field is NULL")


def section_for(value: object, prefix: str = "") -> str:
    """A valid name: the slug of the value, with a short hash if the slug cannot stand for it."""
    text = str(value)
    slug = slugify(text)
    name = section_named("-".join(filter(None, (prefix, slug))))
    if slug and len(name) <= MAX_SECTION and not _has_other_script(text):
        return name
    digest = hashlib.sha256(f"{prefix} {text}".encode(errors="replace")).hexdigest()[:_HASH_DIGITS]
    return f"{name[:KEPT_WITH_HASH]}-{digest}".lstrip("-")


def as_section(name: object) -> str:
    """The name itself, if it is valid."""
    return str(name) if is_section(name) else section_for(name)


def _has_other_script(text: str) -> bool:
    return not text.isascii() and any(
        c.isalpha() and not unicodedata.name(c, "").startswith("LATIN") for c in text
    )
