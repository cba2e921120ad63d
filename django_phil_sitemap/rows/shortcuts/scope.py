"""What a queryset's rows and a function's expressions stand for, as far as can be told early."""

import ast
import builtins
import inspect
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NoReturn

from django.db.models import Manager, Model, Prefetch, QuerySet, signals
from django.db.models.fields import related_descriptors as relations
from django.db.models.fields.files import (
    FieldFile,
    FileDescriptor,
    ImageFieldFile,
    ImageFileDescriptor,
)
from django.db.models.fields.related_descriptors import ForeignKeyDeferredAttribute
from django.db.models.query import ModelIterable
from django.db.models.query_utils import DeferredAttribute

from ..routes import Gist, Reverser
from . import sources

VALUE_DESCRIPTORS = (DeferredAttribute, ForeignKeyDeferredAttribute)
FILE_DESCRIPTORS = (FileDescriptor, ImageFileDescriptor)
_MODEL_HOOKS = (
    "__new__", "__init__", "from_db", "refresh_from_db",
    "__getattr__", "__getattribute__", "__setattr__",
)  # fmt: skip
_QUERYSET_HOOKS = (
    "__iter__", "__getitem__", "iterator", "_iterator", "_fetch_all", "values_list", "_values",
)  # fmt: skip
UNKNOWN: Any = object()
_FORWARD = (relations.ForwardManyToOneDescriptor, relations.ForwardOneToOneDescriptor)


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
    for name in (each.attname for each in model._meta.concrete_fields):
        kind = type(inspect.getattr_static(model, name, None))
        if kind not in VALUE_DESCRIPTORS + FILE_DESCRIPTORS:
            raise NeedsInstances(f"{model.__name__}.{name} is set by {kind.__name__}")


@dataclass(frozen=True)
class Row:
    """An expression that stood for an instance. Its `code` gives the tuple."""

    code: str
    model: type[Model]
    prefix: str = ""
    nullable: bool = False
    after: type | None = None  # Set by super().
    link: Any = None  # The field that led here.

    def find(self, name: str) -> Any:
        classes = self.model.__mro__
        start = classes.index(self.after) + 1 if self.after else 0
        return next((vars(each)[name] for each in classes[start:] if name in vars(each)), UNKNOWN)

    def having(self, name: str) -> str:
        """Code for the tuple that fails as reading `name` would, if there is no row."""
        return f"({self.code} or None.{name})" if self.nullable else self.code

    @property
    def certain(self) -> bool:
        return self.code.isidentifier() and not self.nullable


@dataclass
class Plan:
    """What the rewritten functions of one shortcut share."""

    queryset: Any
    steady: bool
    lookups: list[str] = field(default_factory=list)
    reverses: bool = False
    switches: bool = False  # It has a `with` or a lambda, which may run in another language.
    helpers: list[Any] = field(default_factory=list)  # What it calls with values only.
    assumptions: list[tuple[Any, str, Any]] = field(default_factory=list)
    callers: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.reverser = Reverser(self.steady)

    def place(self, lookup: str) -> int:
        if lookup not in self.lookups:
            self.lookups.append(lookup)
        return self.lookups.index(lookup)

    def check_assumptions(self) -> None:
        for owner, name, value in self.assumptions:
            if getattr(owner, name) != value:
                raise NeedsInstances(f"{type(owner).__name__}.{name} changes between rows")


class Scope:
    def __init__(self, plan: Plan, function: FunctionType, tree: ast.FunctionDef) -> None:
        self.plan, self.function, self.tree = plan, function, tree
        self.bindings = sources.bindings(tree)
        self.known: dict[str, Any] = {}  # Variables that hold a row or a known value.
        self.values: dict[str, Any] = {}  # What the new code needs besides.
        self.seen: set[str] = set()
        self.gists: dict[ast.AST | None, Gist] = {}
        self.positional = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
        self.generator = inspect.isgeneratorfunction(function)

    def refuse(self, reason: str) -> NoReturn:
        raise NeedsInstances(f"{self.function.__qualname__}() {reason}")

    def bind(self, name: str, value: Any) -> None:
        if self.bindings[name] == 1 and name not in self.seen:
            self.known[name] = replace(value, code=name) if isinstance(value, Row) else value
        elif isinstance(value, Row):
            self.refuse(f"uses the name {name} for a row and for something else")

    def inject(self, value: Any) -> str:
        name = f"_shortcut_{len(self.values)}"
        self.values[name] = value
        return name

    def parse(self, code: str, like: ast.AST, gist: Gist = None) -> Any:
        node = ast.parse(code, mode="eval").body
        for each in ast.walk(node):
            ast.copy_location(each, like)
        self.gists[node] = gist
        return node

    def row(self, node: ast.AST) -> Row | None:
        """The row that an expression stands for, if it does."""
        match node:
            case ast.Name(name) if isinstance(self.known.get(name), Row):
                row: Row = self.known[name]
                return row
            case ast.Attribute(value, name, ast.Load()) if owner := self.row(value):
                return self.related(owner, name)
            case ast.Call():
                after, instance = self.super_arguments(node)
                if isinstance(instance, Row) and instance.certain:
                    return (
                        replace(instance, after=after) if after in instance.model.__mro__ else None
                    )
        return None

    def related(self, row: Row, name: str) -> Row | None:
        found, code = row.find(name), row.having(name)
        if type(found) in _FORWARD:
            link, model, absent = found.field, found.field.related_model, "None"
            prefix, key = f"{row.prefix}{link.name}__", link.null and row.prefix + link.attname
        elif type(found) is relations.ReverseOneToOneDescriptor:
            link, model = found.related.field, found.related.related_model
            prefix = f"{row.prefix}{found.related.name}__"
            key, message = prefix + link.attname, f"{row.model.__name__} has no {name}."
            absent = self.inject(partial(_raise, found.RelatedObjectDoesNotExist, message)) + "()"
        else:
            return None
        joins_plainly(link, model)
        if not row.prefix and link in self.plan.queryset._known_related_objects:
            self.refuse(f"reads {name}, which the queryset holds in memory")
        if link is row.link and link.one_to_one:
            # Django gives the earlier instance, with its own class and annotations.
            self.refuse(f"follows {link} twice")
        if key:
            code = f"({absent} if {code}[{self.plan.place(key)}] is None else {row.code})"
        return Row(code, model, prefix, nullable=bool(key) and absent == "None", link=link)

    def column(self, row: Row, name: str, node: ast.AST) -> Any:
        code = f"{row.having(name)}[{self.plan.place(row.prefix + name)}]"
        return self.parse(code, node, row.prefix + name if row.certain else None)

    def file(self, node: ast.AST) -> tuple[Any, ast.expr] | None:
        """The file field that an expression reads, if it does, and code for the file's name."""
        if isinstance(node, ast.Attribute) and (row := self.row(node.value)):
            found = row.find(node.attr)
            if type(found) in FILE_DESCRIPTORS:
                if found.field.attr_class in (FieldFile, ImageFieldFile):
                    return found.field, self.column(row, node.attr, node)
        return None

    def is_annotation(self, row: Row, name: str) -> bool:
        return not (row.prefix or row.after) and name in self.plan.queryset.query.annotation_select

    def static(self, node: ast.AST) -> Any:
        """The object that a dotted name stands for, if that can be told without running code."""
        match node:
            case ast.Name(name) if self.bindings[name]:
                return UNKNOWN if self.row(node) else self.known.get(name, UNKNOWN)
            case ast.Name(name):
                if cell := sources.closure(self.function).get(name):
                    with suppress(ValueError):
                        return cell.cell_contents
                    return UNKNOWN
                builtin = getattr(builtins, name, UNKNOWN)
                return self.function.__globals__.get(name, builtin)
            case ast.Attribute(value, name) if (owner := self.static(value)) is not UNKNOWN:
                return _plain_attribute(owner, name)
            case ast.Call():
                after, instance = self.super_arguments(node)
                if isinstance(after, type) and isinstance(instance, after):
                    return super(after, instance)
        return UNKNOWN

    def super_arguments(self, node: ast.Call) -> tuple[Any, Any]:
        if self.static(node.func) is not super or len(node.args) not in (0, 2):
            return None, None
        if not node.args:
            return self.static(ast.Name("__class__")), self.first_argument()
        return self.static(node.args[0]), self.row(node.args[1]) or self.static(node.args[1])

    def first_argument(self) -> Any:
        return self.known.get(self.positional[0]) if self.positional else None

    def literal(self, node: ast.AST) -> Any:
        """A constant, or an option such as `self.date_field` that holds a name or None."""
        value = node.value if isinstance(node, ast.Constant) else self.static(node)
        match node:
            case _ if value is not None and type(value) is not str:
                return UNKNOWN
            case ast.Attribute(owner, name):
                self.plan.assumptions.append((self.static(owner), name, value))
            case ast.Name(name) if name not in self.known:
                return UNKNOWN
        return value

    def verdict(self, test: ast.expr) -> bool | None:
        """The outcome of a test on an option, which is the same for every row."""
        match test:
            case _ if self.generator:
                return None
            case ast.Compare(left, [ast.Is() | ast.IsNot() as how], [ast.Constant(None)]):
                value = self.literal(left)
                return None if value is UNKNOWN else (value is None) == isinstance(how, ast.Is)
        return None if (value := self.literal(test)) is UNKNOWN else bool(value)


def _plain_attribute(owner: Any, name: str) -> Any:
    if type(owner) is super:
        found = getattr(owner, name, None)
        return found if isinstance(found, (FunctionType, MethodType)) else UNKNOWN
    found = inspect.getattr_static(owner, name, UNKNOWN)
    if type(found) in (FunctionType, classmethod, staticmethod):
        return getattr(owner, name)
    return UNKNOWN if hasattr(type(found), "__get__") else found


def _raise(kind: type[Exception], message: str) -> NoReturn:
    raise kind(message)
