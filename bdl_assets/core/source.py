"""Reading a user's Python file for what one of its functions depends on.

Python can reach anything, so a statement is left out only where it plainly cannot matter.
"""

import ast
import builtins
from collections.abc import Collection, Iterator

_ANYTHING = "*"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_FIND_BY_NAME = {"globals", "vars", "locals", "eval", "exec", "__name__"}


def needed_by(name: str, text: str, own_modules: Collection[str]) -> ast.Module:
    """The top-level statements that can affect `name`, directly or through others."""
    statements = [part for each in ast.parse(text).body for part in _split(each)]
    libraries = set(vars(builtins)).union(
        *(_bound(each) for each in statements if imported_modules(each) - set(own_modules))
    ) - set().union(*(_bound(each) for each in statements if not _is_import(each)))
    touched = [_touched(each, libraries) for each in statements]
    wanted, kept = {name, _ANYTHING}, set[int]()
    while found := {i for i, names in enumerate(touched) if names & wanted} - kept:
        kept |= found
        wanted = wanted.union(*(_names(statements[index]) for index in found))
    if wanted & _FIND_BY_NAME:
        return ast.Module(statements, [])
    return ast.Module([statements[index] for index in sorted(kept)], [])


def imported_modules(tree: ast.AST) -> set[str]:
    """Also those that a function imports when it is called."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.add(node.module)
    return found


def _split(statement: ast.stmt) -> Iterator[ast.stmt]:
    """An import for each name, so that adding a name to the line changes nothing for the others."""
    if isinstance(statement, ast.Import):
        yield from (ast.Import([alias]) for alias in statement.names)
    elif isinstance(statement, ast.ImportFrom):
        module, level = statement.module, statement.level
        yield from (ast.ImportFrom(module, [alias], level) for alias in statement.names)
    elif isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        yield from statement.orelse
    elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
        yield statement


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _bound(statement: ast.stmt) -> set[str]:
    """The names that a plain import, definition or assignment binds. Others may do anything."""
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return {alias.asname or alias.name.partition(".")[0]}
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return {_ANYTHING}


def _touched(statement: ast.stmt, libraries: set[str]) -> set[str]:
    """What it binds, and anything at all if it runs the user's own code on being imported."""
    decorators = getattr(statement, "decorator_list", [])
    run = decorators if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) else [statement]
    calls = [node.func for each in run for node in ast.walk(each) if isinstance(node, ast.Call)]
    if any(not _root(each) <= libraries for each in [*calls, *decorators]):
        return {_ANYTHING}
    # A class can be found through its base.
    bases = set().union(*map(_root, getattr(statement, "bases", []))) - libraries
    return _bound(statement) | bases


def _root(node: ast.expr) -> set[str]:
    """The name at the start of `a.b().c`, if it starts with one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
