"""A function's statements, read from its source file."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType


@lru_cache(maxsize=512)
def statements(code: CodeType, filename: str) -> list[ast.stmt] | None:
    """None unless the file still compiles to the code that is running.

    Code objects compare without their file's name, so that is an argument too.
    """
    try:
        module = ast.parse("".join(linecache.getlines(filename)), filename)
        if code not in _codes_in(compile(module, filename, "exec", dont_inherit=True)):
            return None
    except SyntaxError, ValueError:
        return None
    match [
        node for node in ast.walk(module) if _start(node) == (code.co_name, code.co_firstlineno)
    ]:
        case [ast.Lambda(body=body)]:
            return [ast.Return(body)]
        case [ast.FunctionDef(body=body) as definition]:
            return body if ast.get_docstring(definition) is None else body[1:]
    return None


def _start(node: ast.AST) -> tuple[str, int] | None:
    if isinstance(node, ast.FunctionDef):
        return node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])
    return ("<lambda>", node.lineno) if isinstance(node, ast.Lambda) else None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)
