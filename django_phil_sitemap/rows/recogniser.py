"""Recognises a hook that only declares where its value is.

Such a hook returns an expression made of fields, reverse(), string formatting, `a or b`, and a few
plain operations on a value. It may name parts of that in variables, and get them from properties
and methods of the same kind. Nothing is rewritten: a hook that does not match is simply run.
"""

import ast
import builtins
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import FunctionType, LazyImportType, MethodType
from typing import Any, NoReturn

from django import urls
from django.contrib.sitemaps import GenericSitemap
from django.core.exceptions import ObjectDoesNotExist
from django.utils import text, timezone

from ..providers.lookups import AnyQuerySet
from .expressions import Call, Column, Constant, Either, Expression, Requiring, Reverse
from .members import MISSING, Instance, MustRun
from .syntax import statements

_FUNCTIONS = (str, int, text.slugify, timezone.localtime)
_ATTRIBUTES = {"year", "month", "day", "hour", "minute", "second", "hex"}
_METHODS = {
    "date", "format", "isoformat", "lower", "lstrip", "replace", "rstrip", "strftime", "strip",
    "upper", "zfill",
}  # fmt: skip
_OPERATORS = {ast.Add: operator.add, ast.Mod: operator.mod}
_CONSTANTS = (str, int, float, type(None))
_DEEPEST_CALL = 8


@dataclass(frozen=True)
class _Known:
    """An object that is the same for every row, such as a module, a function or the provider."""

    value: Any


@dataclass(frozen=True)
class _Arguments:
    """A list, a tuple or a dict that is written out. Only a dict has names."""

    kind: type
    values: Sequence[Expression]
    names: Sequence[str] = ()


Meaning = Expression | Instance | _Known | _Arguments


def recognise(hook: Callable[[Any], Any], queryset: AnyQuerySet) -> Expression:
    """What gives `hook(row)` for the rows of the queryset. Raises MustRun if there is none."""
    return _result_of(hook, [Instance(queryset, queryset.model)], depth=0)


def _result_of(function: Any, arguments: list[Meaning], depth: int) -> Expression:
    if isinstance(function, MethodType):
        function, arguments = function.__func__, [_Known(function.__self__), *arguments]
    if not isinstance(function, FunctionType):
        raise MustRun(f"{getattr(function, '__qualname__', type(function).__name__)} is called")
    return _Function(function, arguments, depth).result()


class _Function:
    """Works out what one call of a function returns."""

    def __init__(self, function: FunctionType, arguments: list[Meaning], depth: int) -> None:
        self._function = function
        self._arguments = arguments
        self._depth = depth
        code = function.__code__
        if code.co_argcount != len(arguments) or depth > _DEEPEST_CALL:
            self._refuse("takes other arguments, or calls itself")
        self._variables = dict(zip(code.co_varnames, arguments, strict=False))
        # Working out a variable can fail, so the result must depend on each one.
        self._unread: set[str] = set()

    def result(self) -> Expression:
        if self._function is GenericSitemap.lastmod:
            return self._generic_lastmod(*self._arguments)
        code = self._function.__code__
        body = statements(code, code.co_filename)
        if not body:
            self._refuse("has no source to read")
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if name not in self._variables:
                    self._variables[name] = self._meaning(value)
                    self._unread.add(name)
                case ast.ImportFrom("django.urls", names, 0):
                    for each in names:
                        imported = getattr(urls, each.name, MISSING)
                        self._variables[each.asname or each.name] = _Known(imported)
                case ast.Return(ast.expr() as value) if statement is body[-1]:
                    result = self._value(value)
                    if not self._unread:
                        return result
                    self._refuse(f"does not always use {min(self._unread)}")
                case _:
                    self._refuse_code(statement)
        self._refuse("returns nothing")

    def _generic_lastmod(self, sitemap: Any, row: Any) -> Expression:
        name = sitemap.value.date_field
        if name is None:
            return Constant(None)
        self._variables["item"] = row
        return self._value(ast.Attribute(ast.Name("item"), name))

    def _value(self, node: ast.expr) -> Expression:
        match self._meaning(node):
            case Expression() as expression:
                return expression
            case _Known(value) if type(value) in _CONSTANTS:
                return Constant(value)
            case _Arguments(kind, values) if kind is tuple and values:
                return Call(lambda *each: each, values)
        self._refuse_code(node)

    def _meaning(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Constant(value):
                return _Known(value)
            case ast.Name(name):
                return self._named(name)
            case ast.Attribute(owner, name):
                return self._attribute(self._meaning(owner), name, node)
            case ast.Call():
                return self._call(node)
            case ast.JoinedStr(parts):
                return self._formatted(parts)
            case ast.BinOp(left, how, right) if type(how) in _OPERATORS:
                return Call(_OPERATORS[type(how)], [self._value(left), self._value(right)])
            case ast.BoolOp(ast.Or(), [first, *others]):
                start, unread = self._value(first), set(self._unread)
                either = reduce(Either, map(self._value, others), start)
                self._unread = unread
                return either
            case ast.List(items) | ast.Tuple(items):
                kind = tuple if isinstance(node, ast.Tuple) else list
                return _Arguments(kind, list(map(self._value, items)))
            case ast.Dict(keys, values) if all(keys):
                names = [self._text(key) for key in keys if key]
                return _Arguments(dict, list(map(self._value, values)), names)
        self._refuse_code(node)

    def _named(self, name: str) -> Meaning:
        self._unread.discard(name)
        if name in self._variables:
            return self._variables[name]
        function, code = self._function, self._function.__code__
        if name in code.co_varnames:
            return _Known(MISSING)
        if name in code.co_freevars and function.__closure__:
            return _Known(function.__closure__[code.co_freevars.index(name)].cell_contents)
        return _Known(_imported(function.__globals__.get(name, getattr(builtins, name, MISSING))))

    def _attribute(self, owner: Meaning, name: str, node: ast.expr) -> Meaning:
        match owner:
            case Expression() if name in _ATTRIBUTES:
                return Call(operator.attrgetter(name), [owner])
            case _Known(value):
                return _Known(_plain_attribute(value, name))
            case Instance():
                if lookup := owner.lookup(name):
                    return self._where_present(owner, Column(lookup))
                if related := owner.related(name):
                    return related
                member = owner.member(name)
                if type(member) is property:
                    return self._method(owner, member.fget)
                if type(member) in _CONSTANTS:
                    return self._where_present(owner, Constant(member))
        self._refuse_code(node)

    def _call(self, node: ast.Call) -> Meaning:
        if isinstance(node.func, ast.Attribute):
            owner, name = self._meaning(node.func.value), node.func.attr
            if isinstance(owner, Instance) and not (
                node.args or node.keywords or owner.lookup(name)
            ):
                return self._method(owner, owner.member(name))
            if name in _METHODS and not isinstance(owner, Instance):
                return self._operation(node, self._value(node.func.value), name)
        called = self._meaning(node.func)
        function = called.value if isinstance(called, _Known) else MISSING
        if function is urls.reverse or function is urls.reverse_lazy:
            return self._reverse(node)
        if function is super and not node.args:
            return self._super(node)
        if function is dict and not node.args:
            return self._keywords(node)
        if function in _FUNCTIONS and node.args and not node.keywords:
            return Call(function, list(map(self._value, node.args)))
        arguments = list(map(self._meaning, node.args))
        are_rows = all(isinstance(each, Instance) and not each.key for each in arguments)
        if isinstance(function, FunctionType | MethodType) and are_rows and not node.keywords:
            return _result_of(function, arguments, self._depth + 1)
        self._refuse_code(node)

    def _method(self, row: Instance, function: Any) -> Expression:
        if not isinstance(function, FunctionType):
            self._refuse(f"calls a member of {row.model.__name__} that is no plain method")
        present = replace(row, key=None, after=None)
        return self._where_present(row, _result_of(function, [present], self._depth + 1))

    def _super(self, node: ast.Call) -> Meaning:
        match self._named("__class__"), self._arguments:
            case _Known(type() as cls), [Instance() as row, *_] if cls in row.model.__mro__:
                return replace(row, after=cls)
            case _Known(type() as cls), [_Known(owner), *_] if isinstance(owner, cls):
                return _Known(super(cls, owner))
        self._refuse_code(node)

    def _operation(self, node: ast.Call, value: Expression, name: str) -> Expression:
        """A method of a built-in value."""
        positional, named = list(map(self._value, node.args)), self._keywords(node)
        if not positional and not named.values:
            return Call(operator.methodcaller(name), [value])
        count = len(positional)

        def call(owner: Any, *values: Any) -> Any:
            keywords = dict(zip(named.names, values[count:], strict=True))
            return getattr(owner, name)(*values[:count], **keywords)

        if isinstance(value, Constant) and hasattr(value.value, name) and not named.values:
            return Call(getattr(value.value, name), positional)
        return Call(call, [value, *positional, *named.values])

    def _keywords(self, node: ast.Call) -> _Arguments:
        names = [each.arg or self._refuse_code(node) for each in node.keywords]
        return _Arguments(dict, [self._value(each.value) for each in node.keywords], names)

    def _reverse(self, node: ast.Call) -> Expression:
        match node.args, node.keywords:
            case [name], []:
                return Reverse(self._text(name), (), ())
            case [name], [ast.keyword("args" | "kwargs" as how, value)]:
                given = self._meaning(value)
                if isinstance(given, _Arguments) and (given.kind is dict) == (how == "kwargs"):
                    if len(set(given.names)) == len(given.names):
                        return Reverse(self._text(name), given.names, given.values)
        self._refuse_code(node)

    def _formatted(self, parts: Sequence[ast.expr]) -> Expression:
        template, operands = "", []
        for part in parts:
            if isinstance(part, ast.FormattedValue):
                conversion = "" if part.conversion < 0 else f"!{chr(part.conversion)}"
                operands.append(self._value(part.value))
                if part.format_spec:
                    operands.append(self._value(part.format_spec))
                template += f"{{{conversion}:{{}}}}" if part.format_spec else f"{{{conversion}}}"
            else:
                template += self._text(part).replace("{", "{{").replace("}", "}}")
        return Call(template.format, operands) if operands else Constant(template.format())

    def _text(self, node: ast.expr) -> str:
        value = self._value(node)
        if isinstance(value, Constant) and isinstance(value.value, str):
            return value.value
        self._refuse_code(node)

    def _where_present(self, row: Instance, expression: Expression) -> Expression:
        if not row.key:
            return expression
        reader, relation = self._function.__qualname__, row.prefix.removesuffix("__")
        error = ObjectDoesNotExist(f"{reader}() reads {relation}, which this row does not have")
        return Requiring(row.key, error, expression)

    def _refuse_code(self, node: ast.AST) -> NoReturn:
        first_line = ast.unparse(node).splitlines()[0]
        self._refuse(f"has `{first_line.removesuffix(':')}`")

    def _refuse(self, reason: str) -> NoReturn:
        raise MustRun(f"{self._function.__qualname__}() {reason}")


def _imported(value: Any) -> Any:
    """A name that is imported lazily holds a stand-in until the project's code first uses it."""
    return value.resolve() if isinstance(value, LazyImportType) else value


def _plain_attribute(owner: Any, name: str) -> Any:
    """An attribute that can be had without running any of the project's code, or MISSING."""
    if issubclass(type(owner), super):
        classes = type(owner.__self__).__mro__
        later = classes[classes.index(owner.__thisclass__) + 1 :]
        found = next((vars(each)[name] for each in later if name in vars(each)), MISSING)
    else:
        found = _imported(inspect.getattr_static(owner, name, MISSING))
    if type(found) in (FunctionType, classmethod, staticmethod):
        return getattr(owner, name)
    return MISSING if hasattr(type(found), "__get__") else found
