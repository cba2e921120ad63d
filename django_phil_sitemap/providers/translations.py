"""Rows whose fields have a value for each language, by django-parler or django-modeltranslation."""

from collections.abc import Iterator, Sequence
from inspect import getattr_static
from typing import Any

from django.db.models import Model, prefetch_related_objects

_PACKAGES = ("parler", "modeltranslation")
_DEEPEST_RELATION = 3


def is_translated(model: Any, lookup: str) -> bool:
    """Such a value, with its fallbacks, can only be read from an instance."""
    name, _, rest = lookup.partition("__")
    if rest:
        related = getattr(getattr(getattr(model, name, None), "field", None), "related_model", None)
        return related is not None and is_translated(related, rest)
    return type(getattr_static(model, name, None)).__module__.partition(".")[0] in _PACKAGES


def is_parlers(model: type) -> bool:
    return bool(getattr(model, "_parler_meta", None))


def load_translations(rows: Sequence[Any]) -> None:
    """Fetch django-parler's translations for rows of one model, as it would a row at a time."""
    if is_parlers(type(rows[0])):
        prefetch_related_objects(rows, *(table.rel_name for table in rows[0]._parler_meta))


def switch_language(row: Any, code: str, wanted: bool) -> bool:
    """Whether a row exists in a language. One of django-parler's has its own, which is set.

    If the language is `wanted`, a row without that translation is left to its fallbacks.
    """
    if is_parlers(type(row)) and not wanted and code not in row.get_available_languages():
        return False
    if not isinstance(row, Model):
        return True
    for each in _with_loaded_relations(row, _DEEPEST_RELATION):
        if is_parlers(type(each)):
            each.set_current_language(code)
    return True


def _with_loaded_relations(row: Any, depth: int) -> Iterator[Any]:
    yield row
    if depth:
        for related in row._state.fields_cache.values():
            if related is not None:
                yield from _with_loaded_relations(related, depth - 1)
