"""A network's measures over its training."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cogsmith.papers.arithmetic_gpt.report.figures import over_training
from cogsmith.papers.arithmetic_gpt.report.inspection_tables import (
    SHAPE_RULE,
    implicit_items,
    shapes_in,
)
from cogsmith.report.sections import Picture, Section
from cogsmith.report.tables import Table

Measures = Mapping[int, Mapping[str, Any]]  # by the equations trained on, from zero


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
        shapes = {name: ", ".join(shapes_in(x)) or "none" for name, x in found["methods"].items()}
        rows.append({"equations": f"{equations:,}", **shapes})
    title = "Implicit functions that have the paper's shape"
    return Table("shapes", title, pd.DataFrame(rows), (SHAPE_RULE,), headline=True)
