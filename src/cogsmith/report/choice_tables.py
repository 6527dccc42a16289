"""Arithmetic-GPT's tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from cogsmith.choice.evaluation import Row
from cogsmith.choice.scoring import paired_test
from cogsmith.report import published
from cogsmith.report.tables import Table

FINAL = "final layer"


@dataclass(frozen=True)
class Result:
    dataset: str
    model: str  # a variant, "untrained", "baselines", or an LLM's own name
    is_llm: bool
    row: Row

    @property
    def label(self) -> str:
        name = self.row.name if self.model == "baselines" else f"{self.model}, {self.row.name}"
        return name if self.is_llm else name.replace("_", " ")

    @property
    def published_row(self) -> str:
        return self.model if self.row.name == FINAL else self.row.name


def findings(results: Sequence[Result], tuned: Sequence[str]) -> list[str]:
    probes = {(r.model, r.dataset): r.row.score.r2 for r in results if r.row.name == FINAL}
    if not probes:
        return []
    models = [model for model, _ in probes]
    model = "ecological" if "ecological" in models else models[0]
    scores = "; ".join(
        f"{probes[model, dataset]:.1%} on {dataset}"
        + ", where the recipe was tuned" * (dataset in tuned)
        + f" (untrained: {probes['untrained', dataset]:.1%})"
        for dataset in dict.fromkeys(result.dataset for result in results)
    )
    return [
        f"Of the variance in held-out choice rates, the final layer of the "
        f"{model.replace('_', ' ')} network explains {scores}."
    ]


def best_rows(results: Sequence[Result]) -> list[str]:
    lines = []
    for dataset in dict.fromkeys(result.dataset for result in results):
        best = max((r for r in results if r.dataset == dataset), key=lambda r: r.row.score.r2)
        lines.append(f"The best predictor of {dataset}: {best.label} ({best.row.score.r2:.1%}).")
    return lines


def cross_validated(
    results: Sequence[Result], comparable: Sequence[str], ceilings: Mapping[str, float | None]
) -> Table:
    def cell(row: Row) -> str:
        return f"{100 * row.score.r2:.1f} ({100 * row.score.se:.1f})"

    cells = _grid(results, cell, published.CROSS_VALIDATED, comparable)
    limits = {name: f"{100 * x:.1f}" for name, x in ceilings.items() if x is not None}
    if limits:
        cells = pd.concat([cells, pd.DataFrame([{"model": "noise ceiling", **limits}])])
    return Table("cross_validated", "Cross-validated R² in percent (SE)", cells)


def in_sample(results: Sequence[Result], comparable: Sequence[str]) -> Table:
    def cell(row: Row) -> str:
        return "n/a" if row.in_sample is None else f"{100 * row.in_sample:.1f}"

    note = (
        "Scored on the problems that were fitted, so these overstate prediction. Probes are "
        "unpenalised and adjusted for their size; n/a where predictors outnumber problems."
    )
    cells = _grid(results, cell, published.IN_SAMPLE, comparable)
    return Table("in_sample", "In-sample R² in percent", cells, (note,))


def _grid(
    results: Sequence[Result],
    cell: Callable[[Row], str],
    figures: Mapping[tuple[str, str], float],
    comparable: Sequence[str],
) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for result in results:
        row = rows.setdefault(result.label, {"model": result.label})
        row[result.dataset] = cell(result.row)
        figure = figures.get((result.published_row, result.dataset))
        if figure is not None and result.dataset in comparable:
            row[f"{result.dataset} published"] = f"{figure:.1f}"
    cells = pd.DataFrame(rows.values())
    datasets = dict.fromkeys(result.dataset for result in results)
    order = ["model", *(name for dataset in datasets for name in (dataset, f"{dataset} published"))]
    return cells[[name for name in order if name in cells]]


def errors(results: Sequence[Result]) -> Table:
    rows = [
        (r.dataset, r.label, r.row.score.r2, r.row.score.pooled_r2, f"{r.row.score.mse:.4f}")
        for r in sorted(results, key=lambda result: result.dataset)
    ]
    cells = pd.DataFrame(rows, columns=["dataset", "model", "mean r²", "pooled 1 - SSE/SST", "MSE"])
    return Table("errors", "Cross-validated fit and error", cells)


def paired_tests(results: Sequence[Result]) -> Table:
    rows = []
    for first, second in combinations([r for r in results if r.row.name == FINAL], 2):
        if first.dataset == second.dataset:
            a, b = first.row.score, second.row.score
            rows.append(
                (first.dataset, first.model, second.model, 100 * (a.r2 - b.r2), *paired_test(a, b))
            )
    cells = pd.DataFrame(rows, columns=["dataset", "first", "second", "R² points", "t", "p"])
    note = (
        "Final-layer probes, paired over folds, with Nadeau and Bengio's correction. One "
        "pretraining seed, and no correction for the number of tests."
    )
    return Table(
        "paired_tests",
        "Differences between variants",
        cells.sort_values("dataset", kind="stable"),
        (note,),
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


def implicit_parameters(inspections: Mapping[str, Any], with_published: bool) -> Table:
    rows = []
    for model, record in inspections.items():
        row = {"model": model}
        for name, function in record["functions"].items():
            row |= {key: f"{x:.2f}" for key, x in function["parameters"].items() if key != "scale"}
            row[f"{name} R²"] = f"{function['r2']:.2f}"
        rows.append(row)
    note = (
        "R² is how well the theory's form fits the points. Where it is low, or a parameter is at a "
        "limit (0.01 or 3 for alpha and beta, 0.01 or 20 for lambda), the parameters mean little."
    )
    cells = pd.DataFrame(rows + published.IMPLICIT * with_published)
    return Table("implicit_functions", "Parameters of the implicit functions", cells, (note,))
