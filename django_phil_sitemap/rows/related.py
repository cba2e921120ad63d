"""Loads what one instance turns out to lack for its whole batch, in one query.

Django looks for a related row in `_state.fields_cache`, and for a deferred field in `__dict__`.
Both are replaced by dicts that ask the batch. Whatever the batch cannot vouch for is left to
Django's own query. Instances are only held weakly, so a batch is freed as soon as it is dropped,
and a copy or a pickle of an instance gets plain dicts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from weakref import ref

from django.core.exceptions import ValidationError
from django.db import models, router
from django.db.models import ForeignKey, Model
from django.db.models.base import ModelState
from django.utils.translation import get_language

from ..providers.translations import load_translations

_IMMUTABLE = {
    type(None),
    bool,
    int,
    float,
    str,
    bytes,
    date,
    datetime,
    time,
    timedelta,
    Decimal,
    UUID,
}
# Gives an instance's related row or None, or raises KeyError.
_Finder = Callable[[Any], Any]


def load_by_batch(instances: Sequence[Model]) -> None:
    """From now on, a to-one relation or deferred field that one of these reads loads for all."""
    for batch, members in _batches(instances):
        selected = defaultdict(list)
        for instance in members:
            if type(instance._state.fields_cache) is dict:
                for name, related in instance._state.fields_cache.items():
                    if related is not None:
                        selected[name].append(related)
                batch.adopt(instance)
        for each in selected.values():
            load_by_batch(each)


def _batches(instances: Iterable[Any]) -> list[tuple[_Batch, list[Any]]]:
    groups = defaultdict(list)
    for instance in instances:
        # A queryset can say for itself how its rows load what they lack.
        if instance._state.fetch_mode is models.FETCH_ONE:
            groups[type(instance), instance._state.db].append(instance)
    return [(_Batch(members), members) for members in groups.values()]


class _Batch:
    """Instances of one model from one database, and what has been loaded for them."""

    def __init__(self, instances: list[Any]) -> None:
        self._model = type(instances[0])
        self._instances = list(map(ref, instances))
        plain = self._model.refresh_from_db is Model.refresh_from_db
        self._deferred = instances[0].get_deferred_fields() if plain else set()
        self._finders: dict[tuple[str, str | None], _Finder] = {}
        self._fields: dict[str, dict[Any, Any]] = {}
        load_translations(instances)

    def adopt(self, instance: Any) -> None:
        cache = instance._state.fields_cache = _Relations(instance._state.fields_cache)
        cache.batch, cache.instance, cache.asked, cache.origin = self, ref(instance), (), None
        if self._deferred and type(vars(instance)) is dict:
            values = instance.__dict__ = _Values(vars(instance))
            values.batch, values.instance, values.deferred = self, cache.instance, self._deferred

    def related(self, instance: Any, name: str) -> Any:
        key = (name, get_language())  # Translated models note the language as they load.
        if key not in self._finders:
            self._finders[key] = _find_nothing
            # One row's bad key or stale content type must not fail the others.
            with suppress(AttributeError, LookupError, TypeError, ValueError, ValidationError):
                self._finders[key] = _load_relation(getattr(self._model, name), self._alive())
        return self._finders[key](instance)

    def load_field(self, instance: Any, name: str) -> None:
        if name not in self._fields:
            rows = self._model._base_manager.db_manager(hints={"instance": instance}).only(name)
            self._fields[name] = rows.in_bulk([each.pk for each in self._alive()])
        if (loaded := self._fields[name].get(instance.pk)) is None:
            instance.refresh_from_db(fields=[name])
        else:
            setattr(instance, name, getattr(loaded, name))

    def _alive(self) -> list[Any]:
        return [instance for each in self._instances if (instance := each()) is not None]


class _Relations(dict[str, Any]):
    __slots__ = ("asked", "batch", "instance", "origin")
    batch: _Batch
    instance: Callable[[], Any]
    asked: tuple[str, ...]  # To miss one of these again is to want it afresh.
    origin: tuple[str, Callable[[], Any]] | None  # The way back through a one-to-one relation.

    def __missing__(self, name: str) -> Any:
        if self.origin and self.origin[0] == name and (origin := self.origin[1]()) is not None:
            return origin
        if name in self.asked:
            raise KeyError(name)
        self.asked += (name,)
        self[name] = self.batch.related(self.instance(), name)
        return self[name]


class _Values(dict[str, Any]):
    __slots__ = ("batch", "deferred", "instance")
    batch: _Batch
    instance: Callable[[], Any]
    deferred: set[str]

    def __contains__(self, name: object) -> bool:
        return name in self.deferred or super().__contains__(name)

    def __missing__(self, name: str) -> Any:
        if name not in self.deferred:
            raise KeyError(name)
        self.deferred = self.deferred - {name}
        self.batch.load_field(self.instance(), name)
        return self[name]


def _load_relation(descriptor: Any, instances: list[Any]) -> _Finder:
    backward = hasattr(descriptor, "related")
    link = descriptor.related if backward else getattr(descriptor, "field", descriptor)
    generic = hasattr(link, "ct_field")
    if not type(descriptor).__module__.startswith("django."):
        return _find_nothing
    if not generic and not _share_a_database(link.related_model, instances):
        return _find_nothing
    if not (backward or generic or _is_plain_key(link, instances[0])):
        return _find_nothing
    rows, key_of_row, key_of_instance, *_ = descriptor.get_prefetch_querysets(instances)
    # Unlike its prefetch, a generic relation's own query stays in the instance's database.
    rows = [row for row in rows if not generic or row._state.db == instances[0]._state.db]
    way_back = link.remote_field.cache_name if link.one_to_one else None
    found = dict.fromkeys(map(key_of_instance, instances)) if backward else {}
    for batch, members in _batches(rows):
        for row in members:
            row._state.fields_cache.pop(way_back, None)
            found[key_of_row(row)] = (batch, row)
    sharers = Counter(map(key_of_instance, instances))

    def find(instance: Any) -> Any:
        key = key_of_instance(instance)
        if (match := found[key]) is None:
            return None
        # As after a query of its own, no other row shares it.
        batch, related = match
        if sharers[key] == 1:
            del found[key]
        else:
            related = _twin(related)
        batch.adopt(related)
        related._state.fields_cache.origin = way_back and (way_back, ref(instance))
        return related

    return find


def _is_plain_key(link: Any, instance: Any) -> bool:
    if not isinstance(link, ForeignKey) or link.remote_field.parent_link:
        return False
    return not link.get_extra_descriptor_filter(instance)


def _share_a_database(model: type[Model], instances: list[Any]) -> bool:
    """A router can send each instance's relation to a database of its own."""
    if not router.routers:
        return True
    return len({router.db_for_read(model, instance=each) for each in instances}) == 1


def _twin(row: Any) -> Any:
    """An instance that shares nothing with `row` that a hook could change.

    Not copy.deepcopy(), which is slow, and drops whatever the model would not pickle.
    """
    twin, state = object.__new__(type(row)), ModelState()
    vars(state).update(vars(row._state))
    vars(twin).update(vars(row), _state=state)
    copies = {id(row): twin}
    try:
        related = row._state.fields_cache
        state.fields_cache = deepcopy(dict(related), copies) if related else {}
        for name, value in vars(row).items():
            if type(value) in _IMMUTABLE or name == "_state":
                continue
            # A deep copy of a queryset would forget its rows.
            is_prefetched = name == "_prefetched_objects_cache"
            vars(twin)[name] = dict(value) if is_prefetched else deepcopy(value, copies)
    except Exception as error:  # It holds what cannot be copied, so Django must load it afresh.
        raise KeyError from error
    return twin


def _find_nothing(instance: Any) -> Any:
    raise KeyError
