"""The provider that lists the rows of a queryset."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import F, Manager, Q, QuerySet
from django.urls import reverse

from ..protocol.memory import UrlContainer
from ..protocol.pages import Url
from .base import UrlProvider
from .languages import Languages, language_codes
from .log import BAD_ROW
from .lookups import AnyQuerySet, alias, file_locator, is_to_many, output_field, read, read_all
from .rows import reads_by_key, yields_instances
from .sections import KEPT_WITH_HASH, as_section, section_for

_SECTION = "phil_sitemap_section"


class ModelProvider(UrlProvider):
    """Lists a page for each row of `queryset`."""

    queryset: "AnyQuerySet | Manager[Any] | None" = None
    section_field: str | None = None
    lastmod_field: str | None = None
    image_field: str | None = None
    url_name: str | None = None
    url_fields: Mapping[str, str] | Sequence[str] = ()

    def get_queryset(self) -> AnyQuerySet:
        if not isinstance(self.queryset, (QuerySet, Manager)):
            raise ImproperlyConfigured("It has no queryset. Set one, or define get_queryset().")
        return self.queryset.all()

    def get_location(self, obj: Any) -> Any:
        if self.url_name is None:
            return obj.get_absolute_url()
        kwargs = {name: read(obj, lookup) for name, lookup in self._url_fields.items()}
        return reverse(self.url_name, kwargs=kwargs)

    def get_lastmod(self, obj: Any) -> date | None:
        return read(obj, self.lastmod_field) if self.lastmod_field else None

    def get_images(self, obj: Any) -> Iterable[Any]:
        value = read(obj, self.image_field) if self.image_field else None
        return [self._image_location(value)] if value else []

    def get_languages(self, obj: Any) -> Iterable[str]:
        return self._languages.codes

    def get_urls(self, obj: Any) -> Iterable[Url]:
        fields: dict[str, Any] = {"lastmod": self.get_lastmod(obj), "images": self.get_images(obj)}
        if not self._languages.codes:
            return [self.url(self.get_location(obj), **fields)]
        codes = self._languages_of(obj)
        return self._translated(lambda: self.get_location(obj), self._languages, codes, fields)

    def get_section_name(self, value: Any) -> str:
        return self._section if value is None or value == "" else section_for(value, self._section)

    def get_sections(self) -> Iterable[str] | None:
        if not self.section_field:
            return [self._section]
        return list(self._values_by_section) if reads_by_key(self._queryset) else None

    def provide(self, container: UrlContainer, section: str | None) -> None:
        """Read the queryset in its own order. The renderer reads by key instead wherever it can."""
        for place, obj in enumerate(self._in_own_order()):
            sections = [name for name in self._sections_of(obj) if section in (None, name)]
            self._log.rows += bool(sections)
            try:
                urls = self._pages_of(obj) if sections else []
            except BAD_ROW as error:
                self._log.skip(getattr(obj, "pk", f"number {place + 1}"), error)
                continue
            for name in sections:
                for url in urls:
                    container.add(url, name)

    # What follows serves the renderer.

    def _overrides(self, *hooks: str) -> bool:
        return any(getattr(type(self), hook) is not getattr(ModelProvider, hook) for hook in hooks)

    def _declares_queryset(self) -> bool:
        return isinstance(self.queryset, (QuerySet, Manager))

    def _in_own_order(self) -> Iterator[Any]:
        queryset = self._queryset
        if reads_by_key(queryset) or (yields_instances(queryset) and not queryset.query.combinator):
            lookups = [*self._lookups, self.section_field]
            to_one = (each for each in lookups if each and not is_to_many(queryset.model, each))
            queryset = queryset.annotate(**{alias(lookup): F(lookup) for lookup in to_one})
        return queryset.iterator(chunk_size=1_000)

    def _section_names(self) -> set[str]:
        """The sections of a queryset that cannot be asked for its distinct values."""
        return {name for obj in self._in_own_order() for name in self._sections_of(obj)}

    def _pages_of(self, obj: Any) -> list[Url]:
        urls = self.get_urls(obj)
        return self._site.select([urls] if isinstance(urls, Url) else urls or ())

    def _languages_of(self, obj: Any) -> list[str]:
        wanted = language_codes(self.get_languages(obj))
        return [code for code in self._languages.codes if code in wanted]

    def _sections_of(self, obj: Any) -> Iterable[str]:
        if not self.section_field:
            return [self._section]
        values = read_all(obj, self.section_field)
        return dict.fromkeys(as_section(self.get_section_name(value)) for value in values)

    def _may_have(self, section: str) -> bool:
        """Rules out most names without a query."""
        if self._overrides("get_section_name", "get_sections"):
            return True
        if self.section_field:
            return section.startswith(self._section[:KEPT_WITH_HASH])
        return section == self._section

    def _rows_of(self, section: str) -> AnyQuerySet:
        if not self.section_field:
            return self._queryset
        values = self._values_by_section.get(section, [])
        match = Q(**{f"{_SECTION}__in": [value for value in values if value is not None]})
        if None in values:
            match |= Q(**{f"{_SECTION}__isnull": True})
        return self._queryset.alias(**{_SECTION: F(self.section_field)}).filter(match)

    @cached_property
    def _queryset(self) -> AnyQuerySet:
        queryset = self.get_queryset()
        if not isinstance(queryset, (QuerySet, Manager)):
            raise ImproperlyConfigured(
                f"get_queryset() must return a QuerySet, not {type(queryset).__name__}. "
                "For other sources, subclass UrlProvider."
            )
        return queryset.all()

    @cached_property
    def _section(self) -> str:
        if self.section is not None:
            return self.section
        queryset: Any = self.queryset if self._declares_queryset() else self._queryset
        return as_section(queryset.model._meta.model_name)

    @cached_property
    def _values_by_section(self) -> dict[str, list[Any]]:
        queryset = self._queryset.order_by().prefetch_related(None)
        values = queryset.annotate(**{_SECTION: F(str(self.section_field))})
        sections: dict[str, list[Any]] = {}
        for value in values.values_list(_SECTION, flat=True).distinct():
            sections.setdefault(as_section(self.get_section_name(value)), []).append(value)
        return sections

    @cached_property
    def _url_fields(self) -> dict[str, str]:
        if isinstance(self.url_fields, Mapping):
            return dict(self.url_fields)
        names = [self.url_fields] if isinstance(self.url_fields, str) else self.url_fields
        return {name: name for name in names}

    @cached_property
    def _lookups(self) -> list[str]:
        """The to-one lookups that the default hooks read."""
        return list(
            filter(None, [*self._url_fields.values(), self.lastmod_field, self.image_field])
        )

    @cached_property
    def _languages(self) -> Languages:
        return Languages(self._site, self.languages, self.x_default)

    @cached_property
    def _image_location(self) -> Callable[[Any], Any]:
        return file_locator(output_field(self._queryset, str(self.image_field)))
