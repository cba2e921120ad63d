"""Finds the rows that an address may stand for, whether or not a provider lists them."""

from contextlib import suppress
from dataclasses import dataclass
from operator import methodcaller
from typing import Any
from urllib.parse import unquote

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import DatabaseError, models, transaction
from django.urls import is_valid_path
from django.utils.translation import get_language_from_path, gettext

from ..sites.site import Site, default_language, in_language
from ..sources.paged import ContribSource

_MOST_CANDIDATES = 10


@dataclass(frozen=True)
class Row:
    model: str  # The model's label, such as "blog.Article".
    key: str
    name: str  # What the admin calls it.

    @classmethod
    def of(cls, instance: models.Model) -> Row:
        name = str(instance.pk)
        with suppress(Exception):  # A faulty row may be the very one that is asked about.
            name = str(instance)
        return cls(instance._meta.label, str(instance.pk), name)

    @property
    def title(self) -> str:
        kind = apps.get_model(self.model)._meta.verbose_name
        return gettext("“%(name)s” (%(kind)s)") % {"name": self.name, "kind": kind}


def candidate_rows(source: Any, site: Site, address: str) -> list[models.Model]:
    path = _path_info(site, address)
    with in_language(_language_of(path)):
        condition = _condition(source.model, path)
    rows = source.model._base_manager.using(source.items.db)
    # The database may refuse the value, which must not break a transaction of the caller's.
    refusals = (DatabaseError, TypeError, ValidationError, ValueError)
    with suppress(*refusals), transaction.atomic(rows.db):
        return list(rows.filter(condition)[:_MOST_CANDIDATES]) if condition else []
    return []


def own_addresses(source: Any, instance: Any, site: Site, address: str) -> list[str]:
    """The row's address by the provider, and then by the model, in the language of `address`."""
    if isinstance(source.undivided, ContribSource):
        by_provider = source.sitemap.location
    else:
        by_provider = source.provider.get_location
    found = []
    with in_language(_language_of(_path_info(site, address))):
        for method in (by_provider, methodcaller("get_absolute_url")):
            with suppress(Exception):  # Either may be missing, or be why the row was skipped.
                found.append(site.address(method(instance)).partition("#")[0])
    return found


def last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _path_info(site: Site, address: str) -> str:
    return unquote(address.partition("?")[0].removeprefix(site.base_url))


def _language_of(path: str) -> str:
    return get_language_from_path(path) or default_language()


def _condition(model: Any, path: str) -> models.Q:
    """By the fields that the URL pattern names, or else by its last value as any key or slug."""
    fields = {each.name: each for each in model._meta.concrete_fields if not each.is_relation}
    match: Any = is_valid_path(path)
    args, kwargs = (match.args, match.captured_kwargs) if match else ((), {})
    if named := {name: value for name, value in kwargs.items() if name in fields or name == "pk"}:
        return models.Q(**named)
    last = last_segment(str([path, *args, *kwargs.values()][-1]))
    condition = models.Q()
    for name, each in fields.items():
        if last and (each.unique or isinstance(each, models.SlugField)):
            with suppress(ValidationError):
                condition |= models.Q(**{name: each.to_python(last)})
    return condition
