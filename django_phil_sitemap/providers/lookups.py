"""Field lookups such as "author__slug": what they name, and how a row gives their value."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from inspect import getattr_static
from itertools import compress
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.core.files.storage import FileSystemStorage
from django.db.models import F, Field, FileField, Manager, Model, QuerySet, prefetch_related_objects

AnyQuerySet = QuerySet[Any, Any]
_PLAIN_NAME = re.compile(r"[\w-]+(?:[./][\w-]+)*", re.ASCII).fullmatch
_PARLER, _MODELTRANSLATION = "parler", "modeltranslation"


def alias(lookup: str) -> str:
    """The name under which a lookup is annotated onto rows."""
    return "phil_sitemap_" + lookup.replace("__", "_x_")


def output_field(queryset: AnyQuerySet, lookup: str) -> "Field[Any, Any]":
    """The field of a lookup's values. Raises FieldError if there is no such lookup."""
    expression = F(lookup).resolve_expression(queryset.query.clone())
    field: Field[Any, Any] = expression.output_field
    return field


def file_locator(queryset: AnyQuerySet, lookup: str) -> Callable[[Any], Any]:
    """What gives the location of a field's value: a file's URL, or else the value itself."""
    field = (
        None if is_translated(queryset.model, lookup) == _PARLER else output_field(queryset, lookup)
    )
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
    names = []
    for name in lookup.split("__") if lookup and is_to_many(model, lookup) else ():
        field = model._meta.get_field(name)
        if not (model := field.related_model):
            break
        names.append(getattr(field, "get_accessor_name", lambda own=name: own)())
    return ["__".join(names)] if names else []


def is_translated(model: Any, lookup: str) -> str:
    """The package that gives this lookup a value for each language, if one does.

    Such a value, with its fallbacks, can only be read from an instance.
    """
    name, _, rest = lookup.partition("__")
    if rest:
        related = getattr(getattr(getattr(model, name, None), "field", None), "related_model", None)
        return is_translated(related, rest) if related else ""
    package = type(getattr_static(model, name, None)).__module__.partition(".")[0]
    return package if package in (_PARLER, _MODELTRANSLATION) else ""


def load_translations(rows: Sequence[Any]) -> None:
    """Fetch django-parler's translations for a batch, which it would fetch a row at a time."""
    kind: Any
    for kind in set(map(type, rows)):
        for table in getattr(kind, "_parler_meta", None) or ():
            prefetch_related_objects([row for row in rows if type(row) is kind], table.rel_name)


def switch_language(rows: Sequence[Any], code: str, wanted: bool = False) -> list[bool]:
    """Whether each row exists in a language. One of django-parler's has its own, which is set.

    If the language is `wanted`, a row without that translation is left to its fallbacks.
    """
    if not any(isinstance(row, Model) for row in rows[:1]):
        return [True] * len(rows)
    related = [each for row in rows for each in _loaded_relations(row, 3) if _is_parler(each)]
    load_translations(related)
    found = [wanted or not _is_parler(row) or code in row.get_available_languages() for row in rows]
    row: Any
    for row in (*compress(rows, found), *related):
        if _is_parler(row):
            row.set_current_language(code)
    return found


def _is_parler(row: Any) -> bool:
    return bool(getattr(type(row), "_parler_meta", None))


def _loaded_relations(row: Model, depth: int) -> Iterator[Any]:
    for related in row._state.fields_cache.values() if depth else ():
        if related is not None:
            yield related
            yield from _loaded_relations(related, depth - 1)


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
