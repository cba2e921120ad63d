"""Mistakes in a provider's declaration. The checks report them, and errors stop its source."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.conf import global_settings, settings
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import FieldError
from django.db.models import DateField

from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.limits import Limits
from ..protocol.names import check_section
from ..protocol.values import check_changefreq, round_priority
from ..providers.base import UrlProvider, overrides
from ..providers.languages import Languages
from ..providers.lookups import AnyQuerySet, is_to_many, output_field
from ..providers.models import ModelProvider, declares_queryset, url_fields_of
from ..providers.translations import is_translated
from ..rows.internals import yields_instances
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


def check_reusable(value: object, name: str) -> None:
    if isinstance(value, Iterator):
        raise invalid(name, value, "use a list, since a generator or map() can be read only once")


def class_problems(provider: UrlProvider) -> Messages:
    def check_languages(languages: Any) -> None:
        check_reusable(languages, "languages")
        Languages(provider.phil_sitemap_maker.site, languages, provider.x_default)

    values: list[tuple[str, str, Callable[[Any], object]]] = [
        ("E101", "section", check_section),
        ("W013", "changefreq", check_changefreq),
        ("W013", "priority", round_priority),
        ("E102", "per_file", Limits),
        ("E102", "languages", check_languages),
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
    yield from list(_wrong_types(provider)) or _route_problems(provider)
    for theirs, ours in _CONTRIB_NAMES.items():
        if hasattr(provider, theirs):
            text = f"{theirs} is django.contrib.sitemaps' name, and a provider ignores it."
            yield message("W012", text, f"Use {ours}.")


def _wrong_types(provider: ModelProvider) -> Messages:
    fields = provider.url_fields
    if isinstance(fields, Iterator) or not isinstance(fields, Iterable):
        yield message("E107", f"url_fields is {fields!r}.", "Use a list or a mapping of names.")
        return
    for name, value in [("url_name", provider.url_name or ""), *_lookups(provider)]:
        if not isinstance(value, str):
            hint = "Give one name as a string, with no brackets and no comma after it."
            yield message("E107", f"{name} has {value!r}, which is not a name.", hint)


def _route_problems(provider: ModelProvider) -> Messages:
    parameters = list(url_fields_of(provider))
    if provider.url_name and not route_exists(provider.url_name, parameters):
        text = f"No URL pattern is named {provider.url_name!r} and takes {parameters}."
        yield message("E106", text, "Give url_name its namespace, and url_fields each parameter.")
    if parameters and not provider.url_name:
        yield message("E106", "url_fields is set without url_name.", "Set url_name.")


def _lookups(provider: ModelProvider) -> Iterator[tuple[str, str]]:
    """Each field that the provider names, after the attribute that names it."""
    for name in ("section_field", "lastmod_field", "image_field"):
        if lookup := getattr(provider, name):
            yield name, lookup
    for lookup in url_fields_of(provider).values():
        yield "url_fields", lookup


def queryset_problems(provider: ModelProvider, queryset: AnyQuerySet) -> Messages:
    if any(_wrong_types(provider)):
        return  # model_problems() has reported it.
    for name, lookup in _lookups(provider):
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
