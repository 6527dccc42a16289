"""Imports point down the list in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter

from conftest import ROOT

import cogsmith
from cogsmith.code_hashes import PACKAGE
from cogsmith.syntax import parse_code

ROWS = re.findall(r"^\| ((?:`\w+/`,? )+)\|", (ROOT / "docs/architecture.md").read_text(), re.M)
FOLDERS = [name for row in ROWS for name in re.findall(r"\w+", row)]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if (path.parent / "__init__.py").exists()
}


def imports_of(module):
    """Those inside functions too."""
    found = set()
    for node in ast.walk(parse_code(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in FILES else node.module for name in names}
    return found


def depth(module):
    """Other modules at the top of the package lie below every folder."""
    if (folder := module.split(".")[1]) in ("cli", "api"):
        return -1
    return FOLDERS.index(folder) if folder in FOLDERS else len(FOLDERS)


# `cogsmith` itself names the public functions, and imports none until it is used.
GRAPH = {
    module: imports_of(module) & set(FILES) - {"cogsmith"}
    for module in set(FILES) - {"cogsmith", "cogsmith.__main__"}
}
GRAPH["cogsmith.fits.result"].remove("cogsmith.report.notebook")  # a result shows itself


def test_every_folder_has_its_place_and_hides_no_public_name():
    assert set(FOLDERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert not {path.stem for path in PACKAGE.iterdir()} & set(cogsmith.__all__)


def test_imports_point_one_way():
    upward = [(a, b) for a, imported in GRAPH.items() for b in imported if depth(b) < depth(a)]
    # A migration reads the parts of a study, and what opens a stored file calls its migration.
    assert [pair for pair in upward if "migrations" not in str(pair)] == []
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)  # raises on a cycle


def test_the_report_fits_nothing_and_the_engines_know_no_tracker():
    for module in GRAPH:
        libraries = {name.partition(".")[0] for name in imports_of(module)}
        if module.startswith("cogsmith.report"):
            assert not libraries & {"scipy", "statsmodels", "sklearn"}, module
        if depth(module) >= FOLDERS.index("papers"):
            assert not libraries & {"dvc", "mlflow"}, module
