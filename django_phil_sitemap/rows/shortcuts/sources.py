"""A function as a syntax tree, and a changed tree as a function again."""

import ast
import linecache
import pickle
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

_COLLECTIONS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_CHANGING_METHODS = {
    "add", "append", "appendleft", "clear", "create", "delete", "discard", "extend", "incr",
    "insert", "pop", "popitem", "popleft", "put", "remove", "save", "set", "setdefault", "sort",
    "update", "write", "__next__",
}  # fmt: skip


def definition(function: FunctionType) -> ast.FunctionDef | None:
    """A tree to change at will, or None unless the file still compiles to the running code."""
    code = function.__code__
    frozen = _frozen_definition(code, code.co_filename)
    return pickle.loads(frozen) if frozen else None  # Ten times as fast as deepcopy().


def rebuild(function: FunctionType, tree: ast.FunctionDef, values: Mapping[str, Any]) -> Any:
    """The function with another body, which sees the same variables and these `values` too."""
    cells = closure(function) | {name: CellType(value) for name, value in values.items()}
    module: Any = ast.parse(f"def outer({', '.join(cells)}): pass")
    module.body[0].body = [tree]
    filename = function.__code__.co_filename
    outer = compile(ast.fix_missing_locations(module), filename, "exec", dont_inherit=True)
    code = next(each for each in _codes(outer) if each.co_name == tree.name)
    used = tuple(cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, used)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def closure(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def bindings(tree: ast.AST) -> Counter[str]:
    """How many times each name is bound, in whatever scope."""
    names: Counter[str] = Counter()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                names[name] += 1
            case ast.ExceptHandler(name=str(name)):
                names[name] += 1
            case ast.alias(name, asname):
                names[asname or name.partition(".")[0]] += 1
    return names


def lasting_change(tree: ast.AST) -> str | None:
    """The first piece of code that visibly changes anything but the function's own variables."""
    own = _own_collections(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ast.Name(name)) | ast.Call(ast.Attribute(ast.Name(name))) if (
                name in own
            ):
                continue
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                return ast.unparse(node)
            case ast.Call(ast.Attribute(attr=name)) if name in _CHANGING_METHODS:
                return ast.unparse(node)
            case ast.Name("next" | "setattr" | "delattr") | ast.Global() | ast.Nonlocal():
                return ast.unparse(node)
    return None


def _own_collections(tree: ast.AST) -> set[str]:
    """The variables that only ever hold a list, a dict or a set that the function made."""
    made: Counter[str] = Counter()
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("list" | "dict" | "set"))):
                made[name] += 1
            case ast.Assign([ast.Name(name)], value) if isinstance(value, _COLLECTIONS):
                made[name] += 1
            case ast.arguments(kwarg=ast.arg(name)):
                made[name] += 1
    bound = bindings(tree)
    return {name for name, count in made.items() if count == bound[name]}


@lru_cache(maxsize=512)
def _frozen_definition(code: CodeType, filename: str) -> bytes | None:
    try:
        module = ast.parse("".join(linecache.getlines(filename)), filename)
        if code not in _codes(compile(module, filename, "exec", dont_inherit=True)):
            return None
    except (SyntaxError, ValueError):
        return None
    found = [
        node for node in ast.walk(module) if _place(node) == (code.co_name, code.co_firstlineno)
    ]
    if len(found) != 1:
        return None
    node: Any = found[0]
    tree: Any = ast.copy_location(ast.parse("def _shortcut(): pass").body[0], node)
    tree.args = node.args
    tree.body = node.body
    if isinstance(node, ast.Lambda):
        tree.body = [ast.copy_location(ast.Return(node.body), node.body)]
    elif ast.get_docstring(node) is not None:
        del tree.body[0]
    # The function already has its defaults, and annotations do nothing.
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    for each in ast.walk(tree.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return pickle.dumps(tree)


def _place(node: ast.AST) -> tuple[str, int] | None:
    if isinstance(node, ast.FunctionDef):
        return node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])
    return ("<lambda>", node.lineno) if isinstance(node, ast.Lambda) else None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
