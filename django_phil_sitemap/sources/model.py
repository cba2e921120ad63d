"""Reads a ModelProvider."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import F, Manager, QuerySet

from ..protocol.memory import UrlContainer
from ..protocol.writer import Entries
from ..providers.base import overrides
from ..providers.languages import Languages
from ..providers.lookups import AnyQuerySet, alias, file_locator, is_to_many, relations
from ..providers.maker import PageMaker
from ..providers.models import (
    KEPT_WITH_HASH,
    ModelProvider,
    declares_queryset,
    null_parameter,
    section_of,
    section_of_value,
    sections_of_row,
    url_fields_of,
)
from ..providers.translations import is_parlers, is_translated
from ..rows.expressions import Call, Column, Expression, Requiring, Reverse
from ..rows.internals import each_row, reads_by_key, with_columns, yields_dicts, yields_instances
from ..rows.rules import RowRules
from .base import Job, Sink
from .plain import PlainSource
from .problems import Messages, class_problems, model_problems, queryset_problems
from .rowwise import RowSource
from .sections import SectionField, can_filter


def _absolute_url(row: Any) -> Any:
    return row.get_absolute_url()


class ModelSource(RowSource):
    def __init__(self, provider: ModelProvider, maker: PageMaker) -> None:
        super().__init__(maker)
        self.provider = provider
        provider.phil_sitemap_source = self
        self.live = provider.live

    @cached_property
    def items(self) -> AnyQuerySet:
        with self.running():
            queryset = self.provider.get_queryset()
        if not isinstance(queryset, (QuerySet, Manager)):
            raise ImproperlyConfigured(
                f"get_queryset() must return a QuerySet, not {type(queryset).__name__}. "
                "For other sources, subclass UrlProvider."
            )
        return self.own_items(queryset.all())  # type: ignore[no-any-return]

    @cached_property
    def by_key(self) -> bool:
        return not self._overrides("provide") and self._can_be_cut

    @property
    def takes_keys(self) -> bool:
        return not self._overrides("provide")

    @cached_property
    def _can_be_cut(self) -> bool:
        lookup = self.provider.section_field
        return reads_by_key(self.items) and (not lookup or can_filter(self.items, lookup))

    @property
    def per_file(self) -> int | None:
        return self.provider.per_file

    @cached_property
    def languages(self) -> Languages:
        return Languages(self.maker.site, self.provider.languages, self.provider.x_default)

    @cached_property
    def rules(self) -> RowRules:
        provider = self.provider
        rules = RowRules(
            self.languages,
            prepare=provider.prepare if self._overrides("prepare") else None,
            chooses_languages=self._overrides("get_languages"),
        )
        if self._overrides("get_urls"):
            rules.hooks["urls"] = provider.get_urls
            rules.lookups = self._columns
            return rules
        rules.constants = {"changefreq": provider.changefreq, "priority": provider.priority}
        if rules.chooses_languages and rules.languages.codes:
            rules.hooks["languages"] = provider.get_languages
        declared = self._declared()
        for name in ("location", "lastmod", "images"):
            if self._overrides(f"get_{name}") or (name in declared and self._is_translated(name)):
                rules.hooks[name] = getattr(provider, f"get_{name}")
            elif name in declared:
                rules.declared[name] = declared[name]
            elif name == "location":
                rules.hooks[name] = _absolute_url
        if rules.hooks.keys() & declared.keys():
            rules.lookups = self._columns
        return rules

    def _declared(self) -> dict[str, Expression]:
        provider = self.provider
        declared: dict[str, Expression] = {}
        if provider.url_name:
            fields = url_fields_of(provider)
            location: Expression = Reverse(
                provider.url_name, list(fields), list(map(Column, fields.values()))
            )
            for parameter, lookup in fields.items():
                location = Requiring(lookup, null_parameter(parameter), location)
            declared["location"] = location
        if provider.lastmod_field:
            declared["lastmod"] = Column(provider.lastmod_field)
        if provider.image_field:
            locate = file_locator(self.items, provider.image_field)
            image = Column(provider.image_field)
            declared["images"] = Call(lambda value: [locate(value)] if value else (), [image])
        return declared

    def _is_translated(self, name: str) -> bool:
        """Whether only an instance has this declared value, or knows in which languages it has."""
        model, provider = self.items.model, self.provider
        if name == "location" and provider.languages and is_parlers(model):
            return yields_instances(self.items)
        lookups = {
            "location": url_fields_of(provider).values(),
            "lastmod": (),
            "images": [str(provider.image_field)],
        }
        return any(is_translated(model, lookup) for lookup in lookups[name])

    @cached_property
    def _columns(self) -> list[str]:
        """The declared fields that the database can give."""
        provider = self.provider
        lookups = [*url_fields_of(provider).values(), provider.lastmod_field, provider.image_field]
        return [each for each in lookups if each and not is_translated(self.items.model, each)]

    @cached_property
    def section(self) -> str:
        return section_of(self.provider)

    @cached_property
    def section_field(self) -> SectionField | None:
        lookup = self.provider.section_field
        if not lookup or not self._can_be_cut:
            return None
        return SectionField(self.rows, lookup, partial(section_of_value, self.provider))

    @cached_property
    def sections(self) -> Mapping[str, object] | None:
        if self._overrides("get_sections"):
            return PlainSource(self.provider, self.maker).sections
        return self.own_sections()

    @property
    def declared_section(self) -> str | None:
        return self.section if declares_queryset(self.provider) else self.provider.section

    def own_sections(self) -> Mapping[str, object] | None:
        if self.provider.section_field:
            return self.section_field.sections if self.section_field else None
        return {self.section: None}

    def declared_problems(self) -> Messages:
        yield from class_problems(self.provider)
        yield from model_problems(self.provider)
        if declares_queryset(self.provider) and not self._overrides("get_queryset"):
            yield from queryset_problems(self.provider, self.items)

    def problems(self) -> Messages:
        yield from self.declared_problems()
        if self._overrides("get_queryset"):
            yield from queryset_problems(self.provider, self.items)

    def could_have(self, section: str) -> bool:
        return self._overrides("get_section_name", "get_sections") or self.is_named_for(section)

    def is_named_for(self, section: str) -> bool:
        if self.provider.section_field:
            return section.startswith(self.section[:KEPT_WITH_HASH])
        return section == self.section

    def divides(self, section: str) -> bool:
        return bool(self.provider.section_field) and section == self.section

    def all_sections(self) -> list[str]:
        if self.sections is not None:
            return list(self.sections)
        return sorted({name for row in self.stream(None, None) for name in self.sections_of(row)})

    def read_pages(self, job: Job, sink: Sink) -> None:
        if self._overrides("provide"):
            PlainSource(self.provider, self.maker).read_pages(job, sink)
        else:
            super().read_pages(job, sink)
        if error := self.maker.naming_error:
            where = f"Those rows are in the section {self.section!r}"
            self.maker.log.note(f"get_section_name() raised {error!r}. {where}")

    def add_rows(self, container: UrlContainer, wanted: str | None) -> None:
        """What ModelProvider.provide() does. The rows come in the queryset's own order."""

        def add(section: str, entries: Entries) -> None:
            for url in entries.urls():
                container.add(url, section)

        super().read_pages(Job(self.name, [wanted] if wanted else None), add)

    def stream(self, start: int | None, stop: int | None) -> Iterable[Any]:
        queryset, query, divider = self.items.all(), self.items.query, self.provider.section_field
        if query.combinator:
            return each_row(queryset)
        lookups = list(self._columns)
        if divider and not is_to_many(queryset.model, divider):
            lookups.append(divider)
        if yields_instances(queryset):
            queryset = queryset.prefetch_related(*relations(queryset.model, divider))
        elif not yields_dicts(queryset) or query.distinct or query.group_by:
            lookups = []  # A further column would reshape the rows, or change which are distinct.
        return each_row(with_columns(queryset, {alias(each): F(each) for each in lookups}))

    def sections_of(self, row: Any) -> Iterable[str]:
        return (
            sections_of_row(self.provider, row) if self.provider.section_field else (self.section,)
        )

    def _overrides(self, *hooks: str) -> bool:
        return overrides(self.provider, ModelProvider, *hooks)
