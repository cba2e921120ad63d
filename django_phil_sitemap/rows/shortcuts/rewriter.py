"""Rewrites a function, and those that it hands a row to."""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from django.db.models import CompositePrimaryKey, Model
from django.db.models.fields.files import FieldFile
from django.urls import reverse, reverse_lazy
from django.utils.translation import get_language, gettext

from ..routes import Gist, Reversal
from . import sources
from .scope import UNKNOWN, VALUE_DESCRIPTORS, NeedsInstances, Plan, Row, Scope, refuse_overrides

_REFUSED_SYNTAX = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Match)
_SEE_VARIABLES = {"locals", "vars", "dir", "eval", "exec"}
_MOST_HELPERS = 20
# Calls that surely leave the language, the URLconf and the script prefix as they are.
_STEADY_METHODS = {name for kind in (str, bytes, int, list, dict, datetime) for name in dir(kind)}
_STEADY_MODULES = {
    "builtins", "datetime", "re", "urllib.parse", "uuid",
    "django.template.defaultfilters", "django.utils.encoding", "django.utils.http",
    "django.utils.text", "django.utils.timezone",
}  # fmt: skip


class _ChangesState(NeedsInstances):
    pass


def rewrite(
    plan: Plan, function: Any, args: list[Any], keywords: dict[str, Any], last: bool
) -> tuple[Any, Gist]:
    """Rewrite a function for arguments that are rows, known values or unknown.

    `last` means that its result is the shortcut's.
    """
    if isinstance(function, MethodType):
        made, gist = rewrite(plan, function.__func__, [function.__self__, *args], keywords, last)
        return MethodType(made, function.__self__), gist
    name = getattr(function, "__qualname__", type(function).__name__)
    if function in plan.callers:
        raise NeedsInstances(f"{name}() calls itself")
    if type(function) is not FunctionType or not (tree := sources.definition(function)):
        raise NeedsInstances(f"the source of {name}() is missing or has changed")
    if change := sources.lasting_change(tree):
        # A shortcut runs by the column, and some rows run twice to check it.
        raise _ChangesState(f"{name}() changes something: {change}")
    plan.callers.append(function)
    try:
        return Rewriter(plan, function, tree, last).rewrite(args, keywords)
    finally:
        plan.callers.pop()


def may_switch(plan: Plan) -> bool:
    """Whether the rewritten code may change the language, the URLconf or the script prefix."""
    for number, helper in enumerate(plan.helpers):  # Each one may add its own.
        if plan.switches or number > _MOST_HELPERS:
            return True
        try:
            rewrite(plan, helper, [], {}, last=False)
        except NeedsInstances:  # Every such change comes down to writing an attribute.
            return True
    return plan.switches


class Rewriter(Scope, ast.NodeTransformer):
    """Rewrites one function. `visit` gives values only: a row that reaches it has escaped."""

    def __init__(self, plan: Plan, function: FunctionType, tree: ast.FunctionDef, last: bool):
        super().__init__(plan, function, tree)
        kinds = {type(node).__name__ for node in ast.walk(tree)}
        self.last = last and plan.steady and not (self.generator or kinds & {"Try", "TryStar"})
        plan.switches |= bool(kinds & {"With", "Lambda"})

    def rewrite(self, args: list[Any], keywords: dict[str, Any]) -> tuple[Any, Gist]:
        named = self.positional + [each.arg for each in self.tree.args.kwonlyargs]
        extra = args[len(self.positional) :] + [v for k, v in keywords.items() if k not in named]
        if any(isinstance(each, Row) for each in extra):
            self.refuse("takes the row among any number of arguments")
        given = dict(zip(self.positional, args, strict=False)) | keywords
        for name in given.keys() & named:
            self.bind(name, given[name])
        body = self.tree.body = self.block(self.tree.body) or [ast.Pass()]
        whole = isinstance(body[0], ast.Return) and len(args) == len(self.positional)
        gist = self.gists.get(getattr(body[0], "value", None)) if whole else None
        return sources.rebuild(self.function, self.tree, self.values), gist

    # Statements

    def block(self, pending: list[ast.stmt]) -> list[ast.stmt]:
        """The function's own body, less what need not run for each row."""
        done: list[ast.stmt] = []
        while pending and (self.generator or not done or not isinstance(done[-1], ast.Return)):
            node = pending.pop(0)
            if isinstance(node, ast.If) and (verdict := self.verdict(node.test)) is not None:
                pending[:0] = node.body if verdict else node.orelse
            elif not self.imported(node) and not self.inlined(node, pending):
                done.append(self.visit(node))
        return done

    def imported(self, node: ast.stmt) -> bool:
        found: dict[str, Any] = {}
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            if all(self.bindings[name] == 1 for name in sources.bindings(node)):
                with suppress(ImportError):
                    code = compile(ast.Module([node], []), "<import>", "exec")
                    exec(code, self.function.__globals__, found)
                    self.known |= found
                    self.values |= found
                    return True
        return False

    def inlined(self, node: ast.stmt, rest: list[ast.stmt]) -> bool:
        """Move `url = ...` or `kwargs = ...` into the `return` that follows."""
        match node, rest:
            case ast.Assign([ast.Name(name)], value), [ast.Return(result) as end] if result:
                uses = [n for n in ast.walk(self.tree) if isinstance(n, ast.Name) and n.id == name]
                holder: Any = end
                if isinstance(result, ast.Call) and len(result.keywords) == 1:
                    if all(isinstance(each, ast.Constant) for each in result.args):
                        if self.static(result.func) is reverse:
                            holder = result.keywords[0]
                if uses == [holder.value] and name not in self.seen and self.bindings[name] == 1:
                    holder.value = value
                    return True
        return False

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _REFUSED_SYNTAX):
            self.refuse(f"has a statement that is not followed: {ast.unparse(node).split()[0]}")
        return super().generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node.targets, self.row(node.value):
            case [ast.Name(name)], Row(after=None) as row:
                self.bind(name, row)
                node.value = self.parse(row.code, node.value)
                return node
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        node.value = node.value and self.result(node.value)
        return node

    def visit_If(self, node: Any) -> Any:
        test, node.test = self.test(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_IfExp = visit_If

    # Expressions

    def result(self, node: Any) -> Any:
        if isinstance(node, ast.IfExp):
            if (verdict := self.verdict(node.test)) is not None:
                return self.result(node.body if verdict else node.orelse)
            node.test = self.test(node.test)
            node.body, node.orelse = self.result(node.body), self.result(node.orelse)
            return node
        if isinstance(node, ast.Attribute):
            return self.visit_Attribute(node, self.last)
        return self.visit_Call(node, self.last) if isinstance(node, ast.Call) else self.visit(node)

    def test(self, node: Any) -> Any:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            node.values = [self.test(each) for each in node.values]
            return node
        if row := self.row(node):
            refuse_overrides(row.model, Model, ("__bool__", "__len__"))
            return self.parse(row.code, node)
        return file[1] if (file := self.file(node)) else self.visit(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        node.operand = (self.test if isinstance(node.op, ast.Not) else self.visit)(node.operand)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        # `and` gives an earlier operand only if it is false, and a false row is None.
        guards = node.values[:-1] if isinstance(node.op, ast.And) else []
        node.values = [
            self.test(each) if each in guards and self.row(each) else self.visit(each)
            for each in node.values
        ]
        lookups = [gist for each in node.values if isinstance(gist := self.gists.get(each), str)]
        if isinstance(node.op, ast.Or) and len(lookups) == len(node.values):
            self.gists[node] = lookups
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                if row := self.row(left):
                    node.left = self.parse(row.code, left)
                    return node
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if self.row(node):
            self.refuse(f"uses the row {node.id} as a value")
        if (node.id in _SEE_VARIABLES or _is_mangled(node.id)) and not self.bindings[node.id]:
            self.refuse(f"uses {node.id}")
        if node.id == "super" and isinstance(self.first_argument(), Row):
            self.refuse("uses super() as a value")
        self.seen.add(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute, last: bool = False) -> Any:
        if _is_mangled(node.attr):
            self.refuse(f"uses {node.attr}")
        if node.attr in ("name", "url") and (file := self.file(node.value)):
            if node.attr == "name":
                return file[1]
            return ast.Call(self.parse(self.inject(partial(_url, file[0])), node), [file[1]], [])
        if row := self.row(node.value):
            return self.attribute(row, node.attr, node, last)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call, last: bool = False) -> Any:
        if isinstance(node.func, ast.Attribute) and (row := self.row(node.func.value)):
            method = row.find(node.func.attr)
            if type(method) is FunctionType and not self.is_annotation(row, node.func.attr):
                owner = replace(row, code=row.having(node.func.attr), nullable=False, after=None)
                return self.call(method, [owner], node, last)
        function = self.static(node.func)
        if function in (getattr, hasattr) and node.args and (row := self.row(node.args[0])):
            return self.by_name(function, row, node)
        if any(self.row(each) for each in (*node.args, *(k.value for k in node.keywords))):
            if not isinstance(function, (FunctionType, MethodType)):
                self.refuse(f"passes the row to {ast.unparse(node.func)}()")
            return self.call(function, [], node, last)
        if function is reverse or function is reverse_lazy:
            self.plan.reverses = True
            if last and (reversal := self.reversal(node)):
                return reversal
            if function is reverse:
                node.func = self.parse(self.inject(self.plan.reverser.reverse), node.func)
        elif not _is_steady(function, node.func):
            self.look_into(function)
        return self.generic_visit(node)

    def look_into(self, helper: Any) -> None:
        """A helper that gets values only runs as it is, but the user's own may keep state."""
        is_own_method = isinstance(helper, MethodType) and helper.__self__ is self.first_argument()
        if (
            not is_own_method
            and getattr(helper, "__globals__", None) is not self.function.__globals__
        ):
            self.plan.helpers.append(helper)
            return
        try:
            rewrite(self.plan, helper, [], {}, last=False)
        except _ChangesState:
            raise
        except NeedsInstances:
            self.plan.switches = True

    def call(self, function: Any, first: list[Row], node: ast.Call, last: bool) -> ast.Call:
        """A call that hands a row on, to a function that is rewritten in turn."""
        starred = [isinstance(each, ast.Starred) for each in node.args]
        plain = node.args[: [*starred, True].index(True)]
        args = [*first, *(self.row(each) or self.literal(each) for each in plain)]
        keywords = {k.arg: self.row(k.value) or UNKNOWN for k in node.keywords if k.arg}
        made, gist = rewrite(self.plan, function, args, keywords, last)

        def argument(each: ast.expr) -> Any:
            row = self.row(each)
            return self.parse(row.code, each) if row and not row.after else self.visit(each)

        rest = [self.visit(each) for each in node.args[len(plain) :]]
        node.args = [self.parse(row.code, node) for row in first] + [*map(argument, plain), *rest]
        for keyword in node.keywords:
            keyword.value = (argument if keyword.arg else self.visit)(keyword.value)
        node.func = self.parse(self.inject(made), node.func)
        if not rest and not node.keywords and all(type(a) is Row and a.certain for a in args):
            self.gists[node] = gist
        return node

    def reversal(self, node: ast.Call) -> ast.expr | None:
        values: Any
        match node.args, node.keywords:
            case [ast.Constant(str(name))], [
                ast.keyword("args", ast.List(values) | ast.Tuple(values))
            ]:
                keys = None
            case [ast.Constant(str(name))], [ast.keyword("kwargs", ast.Dict(literals, values))]:
                keys = [each.value if isinstance(each, ast.Constant) else None for each in literals]
                if len({key for key in keys if type(key) is str}) < len(keys):
                    return None
            case _:
                return None
        if not values or any(isinstance(each, ast.Starred) for each in values):
            return None
        reversal = Reversal(name, keys)
        values = [self.visit(each) for each in values]
        made = ast.Tuple([self.parse(self.inject(reversal), node), *values], ast.Load())
        lookups = [gist for each in values if isinstance(gist := self.gists.get(each), str)]
        self.gists[made] = (reversal, lookups) if len(lookups) == len(values) else None
        return made

    def attribute(self, row: Row, name: str, node: ast.AST, last: bool = False) -> Any:
        found, key = row.find(name), row.model._meta.pk
        if found is vars(Model)["pk"] and not isinstance(key, CompositePrimaryKey):
            return self.column(row, name, node)
        if name == "pk" and isinstance(key, CompositePrimaryKey):
            parts: Any = key.fields
            return ast.Tuple([self.column(row, each.attname, node) for each in parts], ast.Load())
        if self.is_annotation(row, name) and inspect.isdatadescriptor(found):
            self.refuse(f"reads {name}, which is an annotation and a property")
        if self.is_annotation(row, name):
            return self.column(row, name, node)
        if type(found) in VALUE_DESCRIPTORS and found.field.attname == name:
            return self.column(row, name, node)
        if type(found) is property:
            owner = replace(row, nullable=False, after=None)
            made, gist = rewrite(self.plan, found.fget, [owner], {}, last)
            code = f"{self.inject(made)}({row.having(name)})"
            return self.parse(code, node, gist if row.certain else None)
        shared = type(found) in (classmethod, staticmethod) or not hasattr(type(found), "__get__")
        if name == "__class__" or (shared and found is not UNKNOWN and not row.after):
            code = self.inject(row.model) + ("" if name == "__class__" else f".{name}")
            if name != "__class__" or not row.nullable:
                return self.parse(f"{row.having(name)} and {code}", node)
        self.refuse(f"uses {row.model.__name__}.{name}, which is not the value of a column")

    def by_name(self, function: Any, row: Row, node: ast.Call) -> Any:
        """getattr() or hasattr() of a row."""
        name = self.literal(node.args[1]) if len(node.args) > 1 else None
        if type(name) is not str or not name.isidentifier() or node.keywords:
            self.refuse(f"passes the row to {function.__name__}() with a name that may vary")
        if function is getattr and len(node.args) == 2:
            return self.attribute(row, name, node)
        inner = replace(row, code="row")
        if not row.prefix and row.find(name) is UNKNOWN and not self.is_annotation(row, name):
            if name.startswith("_"):
                self.refuse(f"looks for {name}")
            value = self.parse("None.absent", node)
        elif function is hasattr and (related := self.related(inner, name)):
            value = self.parse(related.code, node)
        else:
            value = self.attribute(inner, name, node)
        lazy = f"{self.inject(_Lazy)}({row.code}, lambda row: 0)"
        made = self.parse(f"{self.inject(function)}({lazy}, 'value')", node)
        made.args[0].args[1].body = value
        made.args += [self.visit(each) for each in node.args[2:]]
        if len(node.args) == 3 and isinstance(node.args[2], ast.Constant) and function is getattr:
            if row.certain and isinstance(value, ast.Subscript):
                self.gists[made] = self.gists.get(value)
        return made


@dataclass
class _Lazy:
    """Lets getattr() and hasattr() treat an expression on a row as an attribute."""

    row: Any
    compute: Callable[[Any], Any]

    @property
    def value(self) -> Any:
        return self.compute(self.row)


def _is_steady(function: Any, node: ast.expr) -> bool:
    if function is UNKNOWN:
        return isinstance(node, ast.Attribute) and node.attr in _STEADY_METHODS
    module = str(getattr(function, "__module__", ""))
    if module.partition(".")[0] == __name__.partition(".")[0] or function in (
        get_language,
        gettext,
    ):
        return True
    return isinstance(function, BuiltinFunctionType) or module in _STEADY_MODULES


def _is_mangled(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _url(field: Any, name: str | None) -> str:
    return FieldFile(None, field, name).url  # type: ignore[arg-type]
