"""Reading a user's Python file for what one of its functions depends on."""

import ast
from collections.abc import Iterator

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def needed_by(name: str, text: str) -> ast.Module:
    """The top-level statements that can affect `name`, directly or through others."""
    statements = [part for each in ast.parse(text).body for part in _split(each)]
    touched = [_touched(each) for each in statements]
    wanted, kept = {name, "*"}, set[int]()
    while found := {i for i, names in enumerate(touched) if names & wanted} - kept:
        kept |= found
        for index in found:
            wanted |= _names(statements[index])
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
    elif not (isinstance(statement, ast.If) and "__name__" in _names(statement.test)):
        yield statement


def _touched(node: ast.AST) -> set[str]:
    """The names that a statement binds, or whose values it may change."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}.union(*(_receivers(each) for each in node.decorator_list))
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Assign):
        return set().union(*map(_names, node.targets))
    if isinstance(node, ast.AnnAssign | ast.AugAssign):
        return _names(node.target)
    if isinstance(node, ast.Expr):  # a call that is made for its effect, which may be on anything
        return {"*"} if isinstance(node.value, ast.Call) else set()
    own = {node.id} if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else set()
    return own.union(*map(_touched, ast.iter_child_nodes(node)))


def _receivers(decorator: ast.expr) -> set[str]:
    """A decorator such as `@shape.register` adds to the object that it belongs to."""
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    is_registration = isinstance(called, ast.Attribute) and called.attr == "register"
    return _names(called) if is_registration else set()


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
