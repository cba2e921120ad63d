"""Field lookups such as "author__slug": what they name, and how a row gives their value."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from django.core.exceptions import FieldDoesNotExist, FieldError
from django.core.files.storage import FileSystemStorage
from django.db.models import F, Field, FileField, Manager, Model, QuerySet

AnyQuerySet = QuerySet[Any, Any]
_PLAIN_NAME = re.compile(r"[\w-]+(?:[./][\w-]+)*", re.ASCII).fullmatch


def alias(lookup: str) -> str:
    """The name under which a lookup is annotated onto rows."""
    return "phil_sitemap_" + lookup.replace("__", "_x_")


def output_field(queryset: AnyQuerySet, lookup: str) -> Field[Any, Any]:
    """The field of a lookup's values. Raises FieldError if there is no such lookup."""
    expression = F(lookup).resolve_expression(queryset.query.clone())
    field: Field[Any, Any] = expression.output_field
    return field


def file_locator(queryset: AnyQuerySet, lookup: str) -> Callable[[Any], Any]:
    """What gives the location of a field's value: a file's URL, or else the value itself."""
    field = None
    with suppress(FieldError):  # django-parler's fields are in no column of the model's.
        field = output_field(queryset, lookup)
    if not isinstance(field, FileField):
        return lambda value: getattr(value, "url", value)
    url: Any = field.storage.url
    if getattr(url, "__func__", None) is not FileSystemStorage.url:
        return lambda value: url(str(value))
    # This url() costs more than all the rest of a page, and only prefixes a plain name.
    prefix = url("x")[:-1]
    return lambda value: prefix + name if _PLAIN_NAME(name := str(value)) else url(name)


def is_to_many(model: type[Model], lookup: str) -> bool:
    name, _, rest = lookup.partition("__")
    try:
        field: Any = model._meta.get_field(name)
    except FieldDoesNotExist:
        return False
    if field.one_to_many or field.many_to_many:
        return True
    return bool(rest and field.related_model) and is_to_many(field.related_model, rest)


def relations(model: Any, lookup: str | None) -> list[str]:
    """What to prefetch, so that reading a to-many lookup from instances makes no query."""
    if not lookup or not is_to_many(model, lookup):
        return []
    names = []
    for name in lookup.split("__"):
        field = model._meta.get_field(name)
        if not (model := field.related_model):
            break
        names.append(field.get_accessor_name() if hasattr(field, "get_accessor_name") else name)
    return ["__".join(names)]


def read(row: Any, lookup: str) -> Any:
    """The value of a to-one lookup."""
    return read_all(row, lookup)[0]


def read_all(row: Any, lookup: str) -> list[Any]:
    """Every value of a lookup: the annotation if the row has it, else through its attributes."""
    if isinstance(row, Mapping):
        return [row[alias(lookup)] if alias(lookup) in row else row[lookup]]
    if hasattr(row, alias(lookup)):
        return [getattr(row, alias(lookup))]
    values = [row]
    for name in lookup.split("__"):
        values = [found for value in values for found in _step(value, name)] or [None]
    return [value.pk if isinstance(value, Model) else value for value in values]


def _step(value: Any, name: str) -> Iterable[Any]:
    found = (
        getattr(value, name, None) if hasattr(value, name) else getattr(value, f"{name}_set", None)
    )
    return found.all() if isinstance(found, Manager) else [found]
