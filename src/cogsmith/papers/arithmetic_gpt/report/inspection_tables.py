"""What is inside a network or an LLM: its arithmetic, and its implicit functions."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cogsmith.papers.arithmetic_gpt.implicit import BENDS, GOOD_FIT, has_papers_shape
from cogsmith.papers.arithmetic_gpt.report import published
from cogsmith.papers.arithmetic_gpt.report.figures import implicit_functions
from cogsmith.report.sections import Item, Picture
from cogsmith.report.tables import Table

Methods = Mapping[str, Mapping[str, Any]]  # by method, and then by function, a curve's record

SHAPE_RULE = (
    f"A curve has the paper's shape if the theory's form fits it with an R² of {GOOD_FIT} or more, "
    f"and {', '.join(f'{name} is {low:g} to {high:g}' for name, (low, high) in BENDS.items())}."
)


def arithmetic(inspections: Mapping[str, Any], with_published: bool) -> Table:
    rows = []
    for model, record in inspections.items():
        for test_set, measures in record["arithmetic"].items():
            row = {"model": model, "test set": test_set, "equations": record["equations"]}
            row |= {
                name.replace("_", " "): f"{x:.4f} ({se:.4f})" for name, (x, se) in measures.items()
            }
            figure = published.ARITHMETIC.get((model if "history" in record else "llm", test_set))
            rows.append(row | ({"published": f"{figure:.4f}"} if figure and with_published else {}))
    note = (
        "Answer probability is that of the whole answer, from its sign to its end. Token "
        "probability is the mean over its tokens, each given the true ones before it. Integer "
        "correct is the share of greedy answers with the right integer part."
    )
    return Table(
        "arithmetic", "Arithmetic on fresh equations, mean (SE)", pd.DataFrame(rows), (note,)
    )


def shapes_in(curves: Mapping[str, Any]) -> list[str]:
    return [name for name, x in curves.items() if has_papers_shape(x["parameters"], x["r2"])]


def implicit_items(models: Mapping[str, Methods], with_published: bool) -> list[Item]:
    """A table of every model by every method, and a figure for each method."""
    rows, pictures = [], list[Item]()
    for method in dict.fromkeys(method for methods in models.values() for method in methods):
        having = {model: methods[method] for model, methods in models.items() if method in methods}
        rows += [{"method": method, "model": model, **_cells(x)} for model, x in having.items()]
        name = "_".join(["implicit", *method.lower().replace(",", "").split()])
        drawn = implicit_functions(having)
        pictures.append(Picture(name, f"Implicit functions: {method}", drawn))
    note = "R² is how well the theory's form fits. Where it is low, the parameters mean little."
    cells = pd.DataFrame(rows + published.IMPLICIT if with_published else rows)
    title = "Parameters of the implicit functions"
    return [Table("implicit_functions", title, cells, (note, SHAPE_RULE)), *pictures]


def _cells(curves: Mapping[str, Any]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for name, curve in curves.items():
        cells |= {key: f"{x:.2f}" for key, x in curve["parameters"].items() if key != "scale"}
        cells[f"{name} R²"] = f"{curve['r2']:.2f}"
    return {**cells, "paper's shapes": ", ".join(shapes_in(curves)) or "none"}
