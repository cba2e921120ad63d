"""Mistakes in a provider's declaration. The checks report them, and the renderer refuses them."""

from collections.abc import Callable, Iterator
from typing import Any

from django.conf import global_settings, settings
from django.core.checks import Error
from django.core.exceptions import FieldError
from django.db.models import DateField

from ..protocol.names import check_section
from ..protocol.rules import InvalidSitemap, Limits
from ..protocol.values import check_changefreq, check_priority
from ..readers.routes import route_exists
from .base import UrlProvider
from .languages import Languages
from .lookups import AnyQuerySet, is_to_many, output_field
from .models import ModelProvider
from .rows import yields_instances


def _error(number: int, message: str, hint: str) -> Error:
    return Error(message, hint=hint, id=f"phil_sitemap.E{number}")


def class_problems(provider: UrlProvider) -> Iterator[Error]:
    """The problems that show without a queryset."""
    values: list[tuple[int, str, Callable[[Any], object]]] = [
        (101, "section", check_section),
        (102, "changefreq", check_changefreq),
        (102, "priority", check_priority),
        (102, "per_file", Limits),
        (102, "languages", lambda value: Languages(provider._site, value, provider.x_default)),
    ]
    for number, name, check in values:
        try:
            if getattr(provider, name) is not None:
                check(getattr(provider, name))
        except InvalidSitemap as error:
            yield _error(number, str(error), f"Correct the class's {name}.")
    if provider.languages is True and settings.LANGUAGES == global_settings.LANGUAGES:
        message = (
            f"languages = True would list all {len(settings.LANGUAGES)} of Django's languages."
        )
        yield _error(103, message, "Set LANGUAGES to your site's, or list them on the class.")
    if isinstance(provider, ModelProvider):
        yield from _model_class_problems(provider)
        return
    if type(provider).provide is UrlProvider.provide:
        yield _error(104, "It has no provide().", "Define provide(self, container, section).")
    declares = provider.section or type(provider).get_sections is not UrlProvider.get_sections
    if provider.live and not declares:
        yield _error(105, "A live provider must declare its sections.", "Set section.")


def _model_class_problems(provider: ModelProvider) -> Iterator[Error]:
    if not provider._overrides("get_queryset") and not provider._declares_queryset():
        hint = "Set queryset to something like Article.objects.all(), or define get_queryset()."
        yield _error(104, "It has no queryset.", hint)
    parameters = list(provider._url_fields)
    if provider.url_name and not route_exists(provider.url_name, parameters):
        message = f"No URL pattern is named {provider.url_name!r} and takes {parameters}."
        yield _error(106, message, "Give url_name its namespace, and url_fields each parameter.")
    if parameters and not provider.url_name:
        yield _error(106, "url_fields is set without url_name.", "Set url_name.")


def queryset_problems(provider: ModelProvider, queryset: AnyQuerySet) -> Iterator[Error]:
    named = [(name, getattr(provider, f"{name}_field")) for name in ("section", "lastmod", "image")]
    lookups = [(f"{name}_field", lookup) for name, lookup in named if lookup]
    for name, lookup in lookups + [("url_fields", each) for each in provider._url_fields.values()]:
        try:
            field = output_field(queryset, lookup)
        except FieldError as error:
            yield _error(107, f"{name} names {lookup!r}, which is unknown.", str(error))
            continue
        if name != "section_field" and is_to_many(queryset.model, lookup):
            message = f"{name} names {lookup!r}, which has many values for one row."
            yield _error(108, message, "Annotate one value, with Max or a Subquery, and name that.")
        elif name == "lastmod_field" and not isinstance(field, DateField):
            message = f"lastmod_field names {lookup!r}, which is not a date or a time."
            yield _error(
                107, message, "Name a DateField or DateTimeField, or define get_lastmod()."
            )
    locates = provider.url_name or provider._overrides("get_location", "get_urls", "provide")
    has_method = hasattr(queryset.model, "get_absolute_url") and yields_instances(queryset)
    if not locates and not has_method:
        message = f"Its {queryset.model.__name__} rows have no get_absolute_url()."
        yield _error(109, message, "Add that method, set url_name, or define get_location().")
