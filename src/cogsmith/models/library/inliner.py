"""Makes composed lines read as one person's: what passes from part to part is written in place."""

import ast
import copy

from cogsmith.models.identities import folded
from cogsmith.models.library.writer import changed_by, substituted
from cogsmith.syntax import parse_code

# They carry a value from one part's line to the next, and nothing reads them a trial later.
_PASSING = frozenset(
    """start reward other_reward rate logits policy reliance utilities weights k_times_delay worth
    importance""".split()
)
_OF_RESPONSES = frozenset("drift threshold lean latency expected scatter".split())
_NEEDLESS_IF_UNREAD = frozenset({"amounts", "chances", "delays"})
_WIDTH = 88


def tidied(code: str, has_responses: bool) -> str:
    """`has_responses` if it predicts times or ratings."""
    tree = folded(parse_code(code))
    _inline_all(tree.body, _PASSING | _OF_RESPONSES if has_responses else _PASSING)
    tree = folded(parse_code(ast.unparse(tree).replace("sigmoid(0.0)", "0.5")))
    for node in ast.walk(tree):
        block = getattr(node, "body", None)
        for index, line in enumerate(block if isinstance(block, list) else ()):
            name = _assigned(line)
            if name.startswith("choice") and not _reads(tree, name):
                block[index] = ast.Expr(line.value)  # type: ignore[index]
    return ast.unparse(tree)


def _inline_all(block: list[ast.stmt], passing: frozenset[str]) -> None:
    while any(_inline(block, index, passing) for index in range(len(block))):
        pass
    for line in block:
        _inline_all(getattr(line, "body", []), passing)


def _assigned(line: ast.stmt) -> str:
    is_plain = isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Name)
    return line.targets[0].id if is_plain else ""  # type: ignore[attr-defined]


def _reads(tree: ast.AST, name: str) -> int:
    names = [x for x in ast.walk(tree) if isinstance(x, ast.Name) and x.id == name]
    return sum(isinstance(x.ctx, ast.Load) for x in names)


def _inline(block: list[ast.stmt], index: int, passing: frozenset[str]) -> bool:
    """Removes this line if what it sets can be written where it is read."""
    name = _assigned(block[index])
    kind = name.rstrip("_0123456789")
    if kind not in passing | _NEEDLESS_IF_UNREAD:
        return False
    value: ast.expr = block[index].value  # type: ignore[attr-defined]
    sources = {x.id for x in ast.walk(value) if isinstance(x, ast.Name)}
    is_atom = isinstance(value, ast.Name | ast.Constant | ast.Attribute)
    readers = {}
    is_stale = False
    for position in range(index + 1, len(block)):
        line = _as_assignment(block[position], name)
        changed = changed_by(line)
        if name in changed and _assigned(line) != name:
            return False  # it is changed in place, or only sometimes
        if _reads(line, name):
            is_compound = hasattr(line, "body")
            if is_stale or (is_compound and (not is_atom or changed & sources)):
                return False
            readers[position] = line
        if _assigned(line) == name:
            break
        is_stale |= bool(changed & sources)
    n_reads = sum(_reads(line, name) for line in readers.values())
    if n_reads and (kind not in passing or (n_reads > 1 and not is_atom)):
        return False
    rewritten = {position: _with_value(line, name, value) for position, line in readers.items()}
    if not is_atom and any(len(ast.unparse(line)) > _WIDTH for line in rewritten.values()):
        return False
    for position, line in rewritten.items():
        block[position] = line
    del block[index]
    return True


def _as_assignment(line: ast.stmt, name: str) -> ast.stmt:
    if isinstance(line, ast.AugAssign) and ast.unparse(line.target) == name:
        operation = ast.BinOp(ast.Name(name, ast.Load()), line.op, line.value)
        return parse_code(f"{name} = {ast.unparse(operation)}").body[0]
    return line


def _with_value(line: ast.stmt, name: str, value: ast.expr) -> ast.stmt:
    line = copy.deepcopy(line)
    if _assigned(line) == name:
        assert isinstance(line, ast.Assign)
        line.value = _without_neutral_start(line.value, name, ast.unparse(value))
        line.value = substituted(line.value, {name: ast.unparse(value)})  # type: ignore[assignment]
    else:
        substituted(line, {name: ast.unparse(value)})
    return parse_code(ast.unparse(line)).body[0]


def _without_neutral_start(node: ast.expr, name: str, value: str) -> ast.expr:
    """Zeros plus a term are that term, if it is a new array and no other name for an old one."""
    match node:
        case ast.BinOp(ast.Name(left), operator, ast.BinOp() | ast.Call() as term) if left == name:
            if value.startswith("np.zeros(") and value.count("(") == 1:
                if isinstance(operator, ast.Add):
                    return term
                if isinstance(operator, ast.Sub):
                    return _negated(term)
            if value.startswith("np.ones(") and value.count("(") == 1:
                return term if isinstance(operator, ast.Mult) else node
    return node


def _negated(term: ast.expr) -> ast.expr:
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div):
        return ast.BinOp(_negated(term.left), term.op, term.right)
    return ast.UnaryOp(ast.USub(), term)
