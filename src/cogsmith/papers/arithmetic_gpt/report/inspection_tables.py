"""What is inside a network or an LLM, and how a network's insides change over its training."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cogsmith.papers.arithmetic_gpt.implicit import BENDS, GOOD_FIT, has_papers_shape
from cogsmith.papers.arithmetic_gpt.report import published
from cogsmith.papers.arithmetic_gpt.report.figures import implicit_functions, over_training
from cogsmith.report.sections import Item, Picture, Section
from cogsmith.report.tables import Table

Methods = Mapping[str, Mapping[str, Any]]  # by method, and then by function, a curve's record
Measures = Mapping[int, Mapping[str, Any]]  # by the equations trained on, from zero


SHAPE_RULE = (
    f"A curve has the paper's shape if the theory's form fits it with an R² of {GOOD_FIT} or more, "
    f"and {', '.join(f'{name} is {low:g} to {high:g}' for name, (low, high) in BENDS.items())}."
)


def arithmetic(inspections: Mapping[str, Any], with_published: bool) -> Table:
    rows = []
    for model, record in inspections.items():
        for test_set, measures in record["arithmetic"].items():
            row = {"model": model, "test set": test_set, "equations": record["equations"]}
            for name, (mean, se) in measures.items():
                row[name.replace("_", " ")] = f"{mean:.4f} ({se:.4f})"
            figure = published.ARITHMETIC.get((model if "history" in record else "llm", test_set))
            rows.append(row | ({"published": f"{figure:.4f}"} if figure and with_published else {}))
    note = (
        "Answer probability is that of the whole answer, from its sign to its end. Token "
        "probability is the mean over its tokens, each given the true ones before it. Integer "
        "correct is the share of greedy answers with the right integer part."
    )
    title = "Arithmetic on fresh equations, mean (SE)"
    return Table("arithmetic", title, pd.DataFrame(rows), (note,))


def _shapes_in(curves: Mapping[str, Any]) -> str:
    names = [name for name, x in curves.items() if has_papers_shape(x["parameters"], x["r2"])]
    return ", ".join(names) or "none"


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
    return {**cells, "paper's shapes": _shapes_in(curves)}


def trace_section(measures: Measures, recipe: str) -> Section:
    arithmetic = pd.DataFrame.from_dict({n: _arithmetic(x) for n, x in measures.items()}, "index")
    scores = pd.DataFrame.from_dict({n: x["scores"] for n, x in measures.items()}, "index")
    means = scores.map(lambda pair: 100 * pair[0])
    shown = scores.map(lambda pair: f"{100 * pair[0]:.1f} ({100 * pair[1]:.1f})")
    cells = pd.concat([arithmetic.map("{:.3f}".format), shown], axis=1).rename("{:,}".format)
    note = (
        "On fresh ecological equations: the probability of the whole answer, the share of greedy "
        "answers with the right integer part, and the R² of a linear read-out of the answer. Then "
        "cross-validated R² for choice rates, in percent (SE over folds)."
    )
    last, first_probe = max(measures), means.columns[0]
    finding = (
        f"After {last:,} equations, the network gives the right answer a probability of "
        f"{arithmetic['answer probability'][last]:.2f}, and explains "
        f"{means[first_probe][last]:.0f}% of the variance in choice rates ({first_probe}). "
        f"That share is highest, at {means[first_probe].max():.0f}%, after "
        f"{means[first_probe].idxmax():,} equations."
    )
    drawn = over_training({"arithmetic": arithmetic, "R² in percent": means})
    ends = {"untrained": measures[0]["methods"], f"after {last:,}": measures[last]["methods"]}
    items = [
        Table("training", "Over training", cells.reset_index(names="equations"), (note,), True),
        Picture("over_training", "Arithmetic and choice rates over training", drawn),
        _shapes(measures),
        *implicit_items(ends, with_published=True),
    ]
    return Section("One network over its training", recipe, [finding], items)


def _arithmetic(measures: Mapping[str, Any]) -> dict[str, float]:
    found = measures["arithmetic"]["ecological"]
    return {
        "answer probability": found["answer_probability"][0],
        "integer correct": found["integer_correct"][0],
        "read-out R²": measures["read_out_r2"],
    }


def _shapes(measures: Measures) -> Table:
    rows = []
    for equations, found in measures.items():
        shapes = {name: _shapes_in(x) for name, x in found["methods"].items()}
        rows.append({"equations": f"{equations:,}", **shapes})
    title = "Implicit functions that have the paper's shape"
    return Table("shapes", title, pd.DataFrame(rows), (SHAPE_RULE,), headline=True)
