"""Whether a query's columns say all that its instances would."""

import inspect
from typing import Any

from django.db.models import Manager, Model, Prefetch, QuerySet, signals
from django.db.models.fields.files import FileDescriptor, ImageFileDescriptor
from django.db.models.fields.related_descriptors import ForeignKeyDeferredAttribute
from django.db.models.query import ModelIterable
from django.db.models.query_utils import DeferredAttribute

VALUE_DESCRIPTORS = (DeferredAttribute, ForeignKeyDeferredAttribute)
FILE_DESCRIPTORS = (FileDescriptor, ImageFileDescriptor)
_MODEL_HOOKS = (
    "__new__", "__init__", "from_db", "refresh_from_db",
    "__getattr__", "__getattribute__", "__setattr__",
)  # fmt: skip
_QUERYSET_HOOKS = (
    "__iter__", "__getitem__", "iterator", "_iterator", "_fetch_all", "values_list", "_values",
)  # fmt: skip


class NeedsInstances(Exception):
    """Only real instances are sure to give the right result. The message says why."""


def loads_plainly(queryset: "QuerySet[Any, Any]") -> None:
    """Raise NeedsInstances if anything but Django has a say in what the rows hold."""
    internals: Any = queryset
    refuse_overrides(type(queryset), QuerySet, _QUERYSET_HOOKS)
    if internals._iterable_class is not ModelIterable:
        raise NeedsInstances(f"the queryset makes rows with {internals._iterable_class.__name__}")
    if queryset.query.extra:
        raise NeedsInstances("the queryset selects with extra()")
    for lookup in internals._prefetch_related_lookups:
        if isinstance(lookup, Prefetch) and (lookup.to_attr or lookup.queryset is not None):
            raise NeedsInstances(f"the queryset has its own Prefetch of {lookup.prefetch_through}")
    _check_model(queryset.model)


def joins_plainly(field: Any, model: type[Model]) -> None:
    """Raise NeedsInstances unless a join through `field` finds the `model` that a query would."""
    if not getattr(field, "db_constraint", False):
        raise NeedsInstances(f"{field} has no constraint in the database")
    for hook in ("get_extra_descriptor_filter", "get_extra_restriction"):
        if not getattr(field, hook).__module__.startswith("django."):
            raise NeedsInstances(f"{type(field).__name__} defines {hook}()")
    manager = model._base_manager
    if type(manager).get_queryset is not Manager.get_queryset:
        raise NeedsInstances(f"the base manager of {model.__name__} defines get_queryset()")
    loads_plainly(manager.get_queryset())


def refuse_overrides(cls: type, base: type, names: tuple[str, ...]) -> None:
    for owner in cls.__mro__:
        for name in names:
            if name in vars(owner) and owner not in base.__mro__:
                raise NeedsInstances(f"{owner.__name__} defines {name}()")


def _check_model(model: type[Model]) -> None:
    refuse_overrides(model, Model, _MODEL_HOOKS)
    refuse_overrides(type(model), type, ("__call__",))
    for name in ("pre_init", "post_init"):
        if getattr(signals, name).has_listeners(model):
            raise NeedsInstances(f"{model.__name__} has a receiver of {name}")
    for field in model._meta.concrete_fields:
        kind = type(inspect.getattr_static(model, field.attname, None))
        if kind not in VALUE_DESCRIPTORS + FILE_DESCRIPTORS:
            raise NeedsInstances(f"{model.__name__}.{field.attname} is set by {kind.__name__}")
