"""When a column holds what an instance's attribute would, and when only an instance will do."""

from dataclasses import dataclass, replace
from typing import Any

from django.db import models, router
from django.db.models import Manager, Model, Prefetch, signals
from django.db.models.fields import related_descriptors as relations
from django.db.models.query import ModelIterable
from django.db.models.query_utils import DeferredAttribute

from ..providers.lookups import AnyQuerySet
from .internals import is_enforced, own_fetching

MISSING: Any = sentinel("MISSING")
_PLAIN_FIELDS = (DeferredAttribute, relations.ForeignKeyDeferredAttribute)
_FORWARD = (relations.ForwardManyToOneDescriptor, relations.ForwardOneToOneDescriptor)
_MAKE_AN_INSTANCE = ("__new__", "__init__", "from_db", "__getattribute__", "__setattr__")


class MustRun(Exception):
    """Only running the hooks on instances is sure to be right. The message says why."""


def check_loading(queryset: AnyQuerySet) -> None:
    """Raise MustRun if anything but Django has a say in what the rows hold."""
    internals: Any = queryset
    if method := own_fetching(queryset):
        raise MustRun(f"{method}() fetches the rows")
    if internals._iterable_class is not ModelIterable:
        raise MustRun(f"the queryset makes its rows with {internals._iterable_class.__name__}")
    if queryset.query.extra or internals.query._filtered_relations:
        raise MustRun("the queryset has extra() or a FilteredRelation")
    for lookup in internals._prefetch_related_lookups:
        if isinstance(lookup, Prefetch) and (lookup.to_attr or lookup.queryset is not None):
            raise MustRun(f"the queryset has its own Prefetch of {lookup.prefetch_through}")
    _check_model(queryset.model)


def _check_model(model: type[Model]) -> None:
    for owner in model.__mro__:
        for name in _MAKE_AN_INSTANCE:
            if name in vars(owner) and owner not in Model.__mro__:
                raise MustRun(f"{owner.__name__} defines {name}()")
    if type(model).__call__ is not type.__call__:
        raise MustRun(f"{type(model).__name__} defines __call__()")
    for name in ("pre_init", "post_init"):
        synchronous, asynchronous = getattr(signals, name)._live_receivers(model)
        for receiver in (*synchronous, *asynchronous):
            called = getattr(receiver, "__qualname__", type(receiver).__name__)
            raise MustRun(f"{receiver.__module__}.{called}() receives {model.__name__}'s {name}")


@dataclass(frozen=True)
class Instance:
    """Stands for a row of the queryset, or for the row that some to-one relations lead to."""

    queryset: AnyQuerySet
    model: type[Model]
    prefix: str = ""
    # The lookup that is NULL where there is no such row, unless there always is one.
    key: str | None = None
    # The field that led here.
    link: Any = None
    # With super(), members are looked for after this class.
    after: type | None = None

    def member(self, name: str) -> Any:
        classes = self.model.__mro__
        start = classes.index(self.after) + 1 if self.after else 0
        return next((vars(each)[name] for each in classes[start:] if name in vars(each)), MISSING)

    def lookup(self, name: str) -> str | None:
        """The lookup of an attribute that holds a column's value."""
        member = self.member(name)
        if member is vars(Model)["pk"]:
            return self.lookup(self.model._meta.pk.attname) and f"{self.prefix}pk"
        is_annotation = not self.prefix and name in self.queryset.query.annotation_select
        if is_annotation:
            if member is not MISSING or self.after:
                raise MustRun(f"the annotation {name} hides a member of {self.model.__name__}")
            return name
        is_field = type(member) in _PLAIN_FIELDS and member.field.attname == name
        return self.prefix + name if is_field else None

    def related(self, name: str) -> Instance | None:
        """The row that a to-one relation gives, if that is what this attribute is."""
        member, key = self.member(name), self.key
        if type(member) in _FORWARD:
            link, model = member.field, member.field.related_model
            prefix = f"{self.prefix}{link.name}__"
            if link.null:
                key = self.prefix + link.attname
        elif type(member) is relations.ReverseOneToOneDescriptor:
            link, model = member.related.field, member.related.related_model
            prefix = f"{self.prefix}{member.related.name}__"
            key = prefix + link.attname
        else:
            return None
        self._check_join(link, model)
        return replace(self, model=model, prefix=prefix, key=key, link=link, after=None)

    def _check_join(self, link: Any, model: type[Model]) -> None:
        """Raise MustRun unless a join finds the row that Django's own query would."""
        queryset: Any = self.queryset
        if not is_enforced(link):
            raise MustRun(f"{link} may have no constraint in the database")
        for name in ("get_extra_descriptor_filter", "get_extra_restriction"):
            if not getattr(link, name).__module__.startswith("django."):
                raise MustRun(f"{type(link).__name__} defines {name}()")
        if router.routers and router.db_for_read(model) != router.db_for_read(queryset.model):
            raise MustRun(f"{model.__name__} is read from another database")
        if link in queryset._known_related_objects or (link is self.link and link.one_to_one):
            raise MustRun(f"{link} gives an instance that is already in memory")
        if queryset._fetch_mode is models.FETCH_RAISE:
            raise MustRun(f"the queryset's fetch mode may forbid loading {link}")
        manager = model._base_manager
        if type(manager).get_queryset is not Manager.get_queryset:
            raise MustRun(f"the base manager of {model.__name__} defines get_queryset()")
        check_loading(manager.get_queryset())
