"""Reads a ModelProvider."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import F, Manager, QuerySet

from ..protocol.memory import UrlContainer
from ..protocol.writer import Entries
from ..providers.base import overrides
from ..providers.languages import Languages
from ..providers.lookups import (
    AnyQuerySet,
    alias,
    file_locator,
    is_to_many,
    is_translated,
    read_all,
    relations,
)
from ..providers.models import (
    KEPT_WITH_HASH,
    ModelProvider,
    as_section,
    declares_queryset,
    section_of,
    url_fields_of,
)
from ..providers.pages import PageMaker
from ..rows.hooks import RowRules
from ..rows.querysets import reads_by_key, yields_dicts, yields_instances
from .base import Job, Sink
from .plain import PlainSource
from .problems import Messages, class_problems, model_problems, queryset_problems
from .rowwise import RowSource
from .sections import SectionField, can_filter


def absolute_url(row: Any) -> Any:
    return row.get_absolute_url()


class ModelSource(RowSource):
    def __init__(self, provider: ModelProvider, pages: PageMaker) -> None:
        super().__init__(pages)
        self.provider = provider
        self.live = provider.live

    @cached_property
    def source(self) -> AnyQuerySet:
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
        return reads_by_key(self.source) and (not lookup or can_filter(self.source, lookup))

    @property
    def per_file(self) -> int | None:
        return self.provider.per_file

    @cached_property
    def rules(self) -> RowRules:
        provider, url_fields = self.provider, url_fields_of(self.provider)
        names = ("location", "lastmod", "images", "languages", "urls")
        hooks = {n: getattr(provider, f"get_{n}") for n in names if self._overrides(f"get_{n}")}
        # A hook that calls super() finds the declared fields beside its row.
        hooked_lastmod = hooks.keys() & {"lastmod", "urls"} and provider.lastmod_field
        lookups = list(filter(None, [*url_fields.values(), provider.image_field, hooked_lastmod]))
        rules = RowRules(Languages(self.pages.site, provider.languages, provider.x_default), hooks)
        rules.lookups = lookups  # type: ignore[assignment]
        rules.chooses_languages = "languages" in hooks
        rules.prepare = provider.prepare if self._overrides("prepare") else None
        if "urls" in hooks:
            rules.hooks = {"urls": hooks["urls"]}
            return rules
        if not provider.url_name:
            hooks.setdefault("location", absolute_url)
        rules.constants = {"changefreq": provider.changefreq, "priority": provider.priority}
        rules.url_name, rules.url_fields = provider.url_name, url_fields
        rules.lastmod_field = None if "lastmod" in hooks else provider.lastmod_field
        if provider.image_field:
            rules.image_field = provider.image_field
            rules.locate = file_locator(self.source, provider.image_field)
        return rules

    @cached_property
    def section(self) -> str:
        return section_of(self.provider)

    @cached_property
    def section_field(self) -> SectionField | None:
        lookup = self.provider.section_field
        if not lookup or not self._can_be_cut:
            return None
        return SectionField(self.rows, lookup, self.provider.get_section_name)

    @cached_property
    def sections(self) -> Mapping[str, object] | None:
        if self._overrides("get_sections"):
            return PlainSource(self.provider, self.pages).sections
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
            yield from queryset_problems(self.provider, self.source)

    def problems(self) -> Messages:
        yield from self.declared_problems()
        if self._overrides("get_queryset"):
            yield from queryset_problems(self.provider, self.source)

    def could_have(self, section: str) -> bool:
        return self._overrides("get_section_name", "get_sections") or self.is_named_for(section)

    def is_named_for(self, section: str) -> bool:
        if self.provider.section_field:
            return section.startswith(self.section[:KEPT_WITH_HASH])
        return section == self.section

    def is_family(self, section: str) -> bool:
        return bool(self.provider.section_field) and section == self.section

    def family(self) -> list[str]:
        if self.sections is not None:
            return list(self.sections)
        return sorted({name for row in self.stream() for name in self.sections_of(row)})

    def read(self, job: Job, sink: Sink, as_values: bool = False) -> None:
        if self._overrides("provide"):
            PlainSource(self.provider, self.pages).read(job, sink)
        else:
            super().read(job, sink, as_values)

    def add_rows(self, container: UrlContainer, wanted: str | None) -> None:
        """What ModelProvider.provide() does. The rows come in the queryset's own order."""

        def add(section: str, entries: Entries) -> None:
            for url in entries.urls():
                container.add(url, section)

        self.by_key = False
        super().read(Job(self.name, [wanted] if wanted else None), add, as_values=True)

    def stream(self, start: Any = None, stop: Any = None) -> Iterable[Any]:
        queryset, query, provider = self.source, self.source.query, self.provider
        if query.combinator:
            return queryset.iterator(chunk_size=1_000)
        lookups = filter(
            None, [*self.rules.lookups, provider.lastmod_field, provider.section_field]
        )
        plain = [x for x in lookups if not is_to_many(queryset.model, x)]
        if yields_instances(queryset):
            plain = [x for x in plain if not is_translated(queryset.model, x)]
            queryset = queryset.prefetch_related(*relations(queryset.model, provider.section_field))
        elif not yields_dicts(queryset) or query.distinct or query.group_by:
            plain = []  # A further column would reshape the rows, or change which are distinct.
        return queryset.annotate(**{alias(x): F(x) for x in plain}).iterator(chunk_size=1_000)

    def sections_of(self, row: Any) -> Iterable[str]:
        if not self.provider.section_field:
            return (self.section,)
        values = read_all(row, self.provider.section_field)
        return dict.fromkeys(as_section(self.provider.get_section_name(value)) for value in values)

    def _overrides(self, *hooks: str) -> bool:
        return overrides(self.provider, ModelProvider, *hooks)
