"""Arithmetic-GPT's tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from cogsmith.fits.cross_validation import Row, paired_test
from cogsmith.papers.arithmetic_gpt.prediction.combined import COMBINED, THEORIES
from cogsmith.papers.arithmetic_gpt.probe import PAPERS_PROBE
from cogsmith.papers.arithmetic_gpt.report import published
from cogsmith.report.tables import Table


@dataclass(frozen=True)
class Result:
    dataset: str
    model: str  # a variant, "untrained", "baselines", "predictor", or an LLM's own name
    is_llm: bool
    row: Row

    @property
    def is_probe(self) -> bool:
        return not self.is_llm and self.model not in ("baselines", "predictor")

    @property
    def label(self) -> str:
        is_plain = not self.is_llm and not self.is_probe
        name = self.row.name if is_plain else f"{self.model}, {self.row.name}"
        return name if self.is_llm else name.replace("_", " ")

    @property
    def published_row(self) -> str:
        return self.model if self.row.name == PAPERS_PROBE else self.row.name


def findings(results: Sequence[Result], tuned: Sequence[str]) -> list[str]:
    probes = {(r.model, r.dataset): r.row.score.r2 for r in results if r.row.name == PAPERS_PROBE}
    if not (models := [model for model, _ in probes if model != "untrained"]):
        return []
    model = "ecological" if "ecological" in models else models[0]
    scores = []
    for dataset in dict.fromkeys(result.dataset for result in results):
        where = f"{dataset}, where our recipe was tuned" if dataset in tuned else dataset
        untrained = probes["untrained", dataset]
        scores.append(f"{probes[model, dataset]:.0%} on {where} (untrained: {untrained:.0%})")
    return [
        "Can a small network that has only seen sums predict which option people pick in a new "
        f"problem? By the paper's method, the {model.replace('_', ' ')} network explains this "
        f"much of the variance: {'; '.join(scores)}."
    ]


def worth_of_combining(results: Sequence[Result]) -> list[str]:
    scores = {(r.dataset, r.row.name): r.row.score for r in results if not (r.is_llm or r.is_probe)}
    lines = []
    for dataset in (dataset for dataset, name in scores if name == COMBINED):
        full = scores[dataset, COMBINED]
        line = f"The combined predictor explains {full.r2:.1%} on {dataset}."
        rivals = {"trees": "trees alone", THEORIES[0]: "the discovered theory"}
        for name, rival in rivals.items():
            if other := scores.get((dataset, name)):  # a study may leave out any baseline
                gain, p = 100 * (full.r2 - other.r2), paired_test(full, other)[1]
                side = "better than" if gain > 0 else "worse than"
                verdict = side if p < 0.05 else "not detectably different from"
                line += f" It is {verdict} {rival} ({gain:+.1f} points, p = {p:.2g})."
        lines.append(line)
    return lines


def intervals(records: Mapping[str, Any]) -> Table:
    rows = [
        {
            "predictor": name,
            "problems of": test["dataset"],
            "for people": test["people"],
            "held out": test["held_out"],
            "R²": f"{test['r2']:.1%}",
            "RMSE": f"{test['rmse']:.3f}",
            "inside": f"{test['coverage']:.1%}",
            "mean width": f"{test['width']:.2f}",
        }
        for name, record in records.items()
        for test in record["tests"]
    ]
    notes = [
        "R² is the squared r over all held-out problems. A kind, such as ambiguous gambles, is "
        "held out from every dataset at once. Intervals are calibrated on the other folds or kinds."
    ]
    for name, record in records.items():
        if more := ", ".join(f"{x} ({n:,} problems)" for x, n in record["related"].items()):
            notes.append(f"The {name} predictor also learnt from {more}.")
    title = "The combined method of cogsmith predict, and its 90% intervals"
    return Table("intervals", title, pd.DataFrame(rows), tuple(notes))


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
    fitted = {result.label for result in results if result.row.in_sample is not None}
    shown = [r for r in results if r.label in fitted or r.row.name == PAPERS_PROBE]
    cells = _grid(shown, cell, published.IN_SAMPLE, comparable)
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
    for first, second in combinations([r for r in results if r.row.name == PAPERS_PROBE], 2):
        if first.dataset == second.dataset:
            a, b = first.row.score, second.row.score
            points = 100 * (a.r2 - b.r2)
            rows.append((first.dataset, first.model, second.model, points, *paired_test(a, b)))
    cells = pd.DataFrame(rows, columns=["dataset", "first", "second", "R² points", "t", "p"])
    note = (
        "Final-layer probes, paired over folds, with Nadeau and Bengio's correction, and with the "
        "variance over seeds where there are several. No correction for the number of tests."
    )
    cells = cells.sort_values("dataset", kind="stable")
    return Table("paired_tests", "Differences between variants", cells, (note,))
