"""Mistakes in a provider's declaration. The checks report them, and errors stop its reader."""

from collections.abc import Callable, Iterator
from typing import Any

from django.conf import global_settings, settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import FieldError
from django.db.models import DateField

from ..protocol.errors import InvalidSitemap
from ..protocol.limits import Limits
from ..protocol.names import check_section
from ..protocol.values import check_changefreq, round_priority
from ..providers.base import UrlProvider, overrides
from ..providers.languages import Languages
from ..providers.lookups import AnyQuerySet, is_to_many, is_translated, output_field
from ..providers.models import ModelProvider, declares_queryset, url_fields_of
from ..rows.querysets import yields_instances
from ..rows.routes import route_exists

Messages = Iterator[CheckMessage]
_CONTRIB_NAMES = {
    "items": "queryset or get_queryset()",
    "location": "get_location(obj)",
    "lastmod": "lastmod_field or get_lastmod(obj)",
    "limit": "per_file",
    "i18n": "languages",
}


def message(code: str, problem: str, hint: str) -> CheckMessage:
    kind = Error if code.startswith("E") else Warning
    return kind(problem, hint=hint, id=f"phil_sitemap.{code}")


def class_problems(provider: UrlProvider) -> Messages:
    site = provider.phil_sitemap_pages.site
    values: list[tuple[str, str, Callable[[Any], object]]] = [
        ("E101", "section", check_section),
        ("W013", "changefreq", check_changefreq),
        ("W013", "priority", round_priority),
        ("E102", "per_file", Limits),
        ("E102", "languages", lambda value: Languages(site, value, provider.x_default)),
    ]
    for code, name, check in values:
        try:
            if getattr(provider, name) is not None:
                check(getattr(provider, name))
        except InvalidSitemap as error:
            yield message(code, str(error), f"Correct the class's {name}.")
    if provider.languages is True and settings.LANGUAGES == global_settings.LANGUAGES:
        text = f"languages = True would list all {len(settings.LANGUAGES)} of Django's languages."
        yield message("E103", text, "Set LANGUAGES to your site's, or list them on the class.")


def plain_problems(provider: UrlProvider) -> Messages:
    if not overrides(provider, UrlProvider, "provide"):
        yield message("E104", "It has no provide().", "Define provide(self, container, section).")
    if provider.live and not (provider.section or overrides(provider, UrlProvider, "get_sections")):
        yield message("E105", "A live provider must declare its sections.", "Set section.")


def model_problems(provider: ModelProvider) -> Messages:
    if not overrides(provider, ModelProvider, "get_queryset") and not declares_queryset(provider):
        hint = "Set queryset to something like Article.objects.all(), or define get_queryset()."
        yield message("E104", "It has no queryset.", hint)
    parameters = list(url_fields_of(provider))
    if provider.url_name and not route_exists(provider.url_name, parameters):
        text = f"No URL pattern is named {provider.url_name!r} and takes {parameters}."
        yield message("E106", text, "Give url_name its namespace, and url_fields each parameter.")
    if parameters and not provider.url_name:
        yield message("E106", "url_fields is set without url_name.", "Set url_name.")
    for theirs, ours in _CONTRIB_NAMES.items():
        if hasattr(provider, theirs):
            text = f"{theirs} is django.contrib.sitemaps' name, and a provider ignores it."
            yield message("W012", text, f"Use {ours}.")


def queryset_problems(provider: ModelProvider, queryset: AnyQuerySet) -> Messages:
    named = [(name, getattr(provider, f"{name}_field")) for name in ("section", "lastmod", "image")]
    lookups = [(f"{name}_field", lookup) for name, lookup in named if lookup]
    for name, lookup in lookups + [
        ("url_fields", each) for each in url_fields_of(provider).values()
    ]:
        if name in ("url_fields", "image_field") and is_translated(queryset.model, lookup):
            continue
        try:
            field = output_field(queryset, lookup)
        except FieldError as error:
            yield message("E107", f"{name} names {lookup!r}, which is unknown.", str(error))
            continue
        if name != "section_field" and is_to_many(queryset.model, lookup):
            text = f"{name} names {lookup!r}, which has many values for one row."
            yield message(
                "E108", text, "Annotate one value, with Max or a Subquery, and name that."
            )
        elif name == "lastmod_field" and not isinstance(field, DateField):
            text = f"lastmod_field names {lookup!r}, which is not a date or a time."
            yield message(
                "E107", text, "Name a DateField or DateTimeField, or define get_lastmod()."
            )
    locates = provider.url_name or overrides(
        provider, ModelProvider, "get_location", "get_urls", "provide"
    )
    has_method = hasattr(queryset.model, "get_absolute_url") and yields_instances(queryset)
    if not locates and not has_method:
        text = f"Its {queryset.model.__name__} rows have no get_absolute_url()."
        yield message("E109", text, "Add that method, set url_name, or define get_location().")
