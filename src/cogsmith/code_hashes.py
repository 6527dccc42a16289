"""Hashes of what cogsmith's code does, to tell when a stored result is out of date.

A function's hash covers its syntax tree and those of all the package's functions, classes and
constants that it can reach. Nothing is imported. Comments, docstrings, annotations of functions,
the file that a definition is in, and the version of Python play no part.
"""

import ast
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cogsmith.storage import file_hash, fingerprint
from cogsmith.syntax import parse_code

PACKAGE = Path(__file__).parent

# They print, log, confine or hand out work, and decide no result.
_PLUMBING = (
    "cogsmith.code_hashes",
    "cogsmith.console",
    "cogsmith.errors",
    "cogsmith.executor",
    "cogsmith.engine.sandbox.confinement",
    "cogsmith.report.notebook",
    "cogsmith.study.tracker",
)
# Any other decorator may register its function, which then counts though nothing names it.
_PLAIN_DECORATORS = {"cache", "contextmanager", "dataclass"}
_ON_IMPORT = "<on import>"  # the name of a module's statements that define nothing
_UNHASHED_FIELDS = {"annotation", "returns", "type_comment", "kind", "ctx"}


@dataclass(frozen=True)
class _Module:
    definitions: dict[str, list[ast.stmt]]
    imports: dict[str, set[str]]  # the dotted names that each local name may stand for


def code_hash(function: Callable[..., Any] | str, leaving_out: Collection[str] = ()) -> str:
    """Of a function, or of its dotted name. `leaving_out` has dotted names not to follow."""
    root = function if isinstance(function, str) else f"{function.__module__}.{function.__name__}"
    return _hash_from(root, tuple(leaving_out))


@cache
def _hash_from(root: str, leaving_out: tuple[str, ...]) -> str:
    skipped = tuple(f"{name}." for name in (*_PLUMBING, *leaving_out))
    pending = list(_resolve(root))
    if not pending:
        raise LookupError(f"There is no {root}.")
    reached = set(pending)
    links = {("", _digest(name)) for name in pending}
    while pending:
        user = pending.pop()
        for used in _uses(user):
            if f"{used}.".startswith(skipped):
                continue
            links.add((_digest(user), _digest(used)))
            if used not in reached:
                reached.add(used)
                pending.append(used)
    return fingerprint(sorted(links))


@cache
def package_hash() -> str:
    """Of every byte of the package's code and data: quick, and changed by a comment too."""
    return fingerprint([file_hash(path) for path in package_files(".")])


def package_files(name: str) -> list[Path]:
    """A file of the package, or those in a folder of it, without what tools leave there."""
    found = [PACKAGE / name, *(PACKAGE / name).rglob("[!.]*")]
    return sorted(path for path in found if path.suffix in (".py", ".yaml", ".csv", ".html"))


def _resolve(dotted: str) -> Iterator[str]:
    """The definitions that a dotted name stands for. Another library's name stands for itself."""
    parts = dotted.split(".")
    if parts[0] != "cogsmith":
        yield dotted
        return
    depth = max(n for n in range(1, len(parts) + 1) if _source_file(".".join(parts[:n])))
    home = ".".join(parts[:depth])
    module = _module(home)
    for name in parts[depth : depth + 1] or module.definitions:
        if name in module.definitions:
            yield f"{home}.{name}"
        else:
            for imported in module.imports.get(name, ()):
                yield from _resolve(".".join([imported, *parts[depth + 1 :]]))


@cache
def _uses(definition: str) -> set[str]:
    home, _, name = definition.rpartition(".")
    if not _source_file(home):
        return set()
    module = _module(home)
    used = {f"{home}.{_ON_IMPORT}"} if _ON_IMPORT in module.definitions else set()
    for mention in _mentions(module.definitions[name]):
        first, *attributes = mention.split(".")
        if first in module.definitions:
            used.add(f"{home}.{first}")
        for imported in module.imports.get(first, ()):
            used.update(_resolve(".".join([imported, *attributes])))
        if first == "cogsmith" and attributes:
            used.update(_resolve(mention))
    return used


def _mentions(node: Any) -> Iterator[str]:
    """Dotted names, and the modules that are named in a string to be run as a program."""
    if isinstance(node, list):
        for item in node:
            yield from _mentions(item)
    elif dotted := _dotted(node):
        yield dotted
    elif isinstance(node, ast.Constant):
        if isinstance(node.value, str) and _source_file(node.value):
            yield node.value
    elif isinstance(node, ast.AST):
        yield from _mentions(list(_fields(node).values()))


def _dotted(node: Any) -> str | None:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


@cache
def _digest(definition: str) -> str:
    home, _, name = definition.rpartition(".")
    if not _source_file(home):
        return definition
    return fingerprint(_plain(_module(home).definitions[name]))


def _plain(node: Any) -> Any:
    """`ast.dump` would do, but that it differs between versions of Python."""
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_inert(item)]
    if isinstance(node, ast.AST):
        return [type(node).__name__, {name: _plain(x) for name, x in _fields(node).items()}]
    return ascii(node)


def _fields(node: ast.AST) -> dict[str, Any]:
    # A field's annotation is behaviour: pydantic converts by it.
    unhashed = () if isinstance(node, ast.AnnAssign) else _UNHASHED_FIELDS
    fields = ast.iter_fields(node)
    return {name: x for name, x in fields if name not in unhashed and x not in (None, [])}


def _is_inert(node: Any) -> bool:
    """A docstring or an import."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.If):
        return _dotted(node.test) == "TYPE_CHECKING"
    return isinstance(node, ast.Import | ast.ImportFrom)


@cache
def _source_file(module: str) -> Path | None:
    first, *parts = module.split(".")
    if first != "cogsmith" or not all(part.isidentifier() for part in parts):
        return None
    folder = PACKAGE.joinpath(*parts)
    # By listing, since `rates.Rates` must not be taken for a module where case is ignored.
    for path in (folder / "__init__.py", folder.with_suffix(".py")):
        if path in _python_files():
            return path
    return None


@cache
def _python_files() -> set[Path]:
    return set(PACKAGE.rglob("*.py"))


@cache
def _module(name: str) -> _Module:
    path = _source_file(name)
    assert path
    tree = parse_code(path.read_bytes())
    module = _Module({}, {})
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imported = alias.name if alias.asname else alias.name.partition(".")[0]
                module.imports.setdefault(alias.asname or imported, set()).add(prefix + imported)
    for statement in tree.body:
        if not _is_inert(statement):
            for defined in _defined_by(statement):
                module.definitions.setdefault(defined, []).append(statement)
    return module


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        decorators = {_dotted(getattr(x, "func", x)) for x in statement.decorator_list}
        return [statement.name] if decorators <= _PLAIN_DECORATORS else [statement.name, _ON_IMPORT]
    nodes = list(ast.walk(statement))
    names = [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if all(isinstance(target, ast.Name | ast.Tuple) for target in targets):
            return [x.id for t in targets for x in ast.walk(t) if isinstance(x, ast.Name)]
    return [*names, _ON_IMPORT]
