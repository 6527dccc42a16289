"""The findings and tables of discovery on choice rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogsmith.papers.gecco.rate_verdict import RegretEffect
from cogsmith.report.search_tables import explanation_tables
from cogsmith.report.sections import Code, Item, Section
from cogsmith.report.tables import Table
from cogsmith.search.record import Explanation
from cogsmith.search.verdict import WINNER


@dataclass(frozen=True)
class RateVerdict:
    dataset: str
    llm: str  # its name in params.yaml
    transfer: str | None  # the dataset that the winner was tried on
    record: dict[str, Any]
    regret_effect: RegretEffect | None
    data_notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.dataset}-{self.llm}"


def rates_section(verdicts: Sequence[RateVerdict], reference: str) -> Section:
    items, findings, later = list[Item](), [], []
    for one in verdicts:
        items += [f"{one.dataset}, searched by {one.record['llm']}", *_winner(one), _on_test(one)]
        findings.append(_finding(one))
        if one.record["runs"]:
            table, finding = _feedback(one)
            items.append(table)
            later += [finding] if finding else []
        if one.transfer:
            note = f"Every model keeps the parameters that it has from {one.dataset}."
            cells = _scores(one.record["transfer"]).filter(regex="^(?!validation)")
            title = f"From {one.dataset} to {one.transfer}"
            items.append(Table(f"{one.name}-transfer", title, cells, (note,)))
    llms = "; ".join(dict.fromkeys(one.record["llm"] for one in verdicts))
    budget = verdicts[0].record["budget"] if verdicts else ""
    recipe = f"{budget}, for each kind of feedback; {llms}; the reference is the {reference}."
    return Section("GeCCo on choice rates", recipe, findings, items, later)


def _scores(rows: list[dict[str, Any]]) -> pd.DataFrame:
    cells = pd.DataFrame(rows)
    cells["r2"] = (100 * cells["r2"]).map("{:.1f}".format)
    for name in ("mse", "nll_per_choice"):
        cells[name] = cells[name].map("{:.4f}".format)
    return cells.rename(columns={"r2": "R²"}).rename(columns=lambda name: name.replace("_", " "))


def _finding(one: RateVerdict) -> str:
    r2 = {row["model"]: row["r2"] for row in one.record["table"]}
    if not np.isfinite(r2.get(WINNER, np.nan)):
        return f"On {one.dataset}, {one.record['llm']} has no theory with a test score."
    credit = one.record.get("credit", one.record["llm"])
    others = ", ".join(f"{n} {x:.0%}" for n, x in r2.items() if n not in (WINNER, "template"))
    return (
        f"On the test problems of {one.dataset}, the theory by {credit} explains "
        f"{r2[WINNER]:.0%} of the variance in choice rates. Beside it: {others}."
    )


def _winner(one: RateVerdict) -> list[Item]:
    if not (fit := one.record.get("winner")):
        return []
    cells = pd.DataFrame(
        fit["participants"][0]["parameters"].items(), columns=["parameter", "value"]
    )
    notes = tuple(f"The winner: {caution}." for caution in one.record["cautions"])
    title = f"{one.dataset}: the winner, found with {one.record['feedback']} feedback"
    explanation = None
    if stored := one.record.get("explanation"):
        explanation = Explanation(**stored)
        title = f"{one.dataset}: the winner, by {one.record['credit']}"
    return [
        Code(one.name, title, fit["source"]),
        Table(f"{one.name}-parameters", f"{one.dataset}: the winner's parameters", cells, notes),
        *explanation_tables(explanation, one.record["metric"], one.name, one.dataset),
    ]


def _on_test(one: RateVerdict) -> Table:
    record, cells = one.record, _scores(one.record["table"])
    if record["ceiling"] is not None:
        cells.loc[len(cells), ["model", "R²"]] = ["noise ceiling", f"{100 * record['ceiling']:.1f}"]
    notes = (
        f"Every model is fitted to the {record['problems']['validation']:,} validation problems, "
        f"where n in BIC is {record['n']:,}: the sum of their counts, or one each without counts.",
        "t > 0 is a larger squared error than the first row's, paired over groups of problems.",
        *one.data_notes,
    )
    title = f"{one.dataset}: {record['problems']['test']:,} test problems, R² in percent"
    return Table(f"{one.name}-test", title, cells, notes, headline=True)


def _feedback(one: RateVerdict) -> tuple[Table, str]:
    runs, metric = pd.DataFrame(one.record["runs"]), one.record["metric"]
    runs[["feedback", "run"]] = runs["model"].str.split(expand=True)
    scores = runs.pivot(index="run", columns="feedback", values=f"validation_{metric}")
    r2 = 100 * runs.pivot(index="run", columns="feedback", values="r2")
    cells = pd.DataFrame(
        {
            "runs": scores.count(),
            f"validation {metric}": scores.mean(),
            "sem": scores.sem(),
            "test R²": r2.mean(),
            "R² sem": r2.sem(),
        }
    )
    finding = ""
    if effect := one.regret_effect:
        finding = (
            f"On {one.dataset}, regret feedback changes the validation {metric.upper()} by "
            f"{effect.change:+.0f} against the score alone (p = {effect.p:.2f}, paired over "
            f"{len(scores)} seeds)."
        )
    credit = (
        "Regret feedback is scientific regret minimisation (Agrawal, Peterson & Griffiths 2020), "
        "as automated in ASMR (github.com/marcelbinz/ASMR)."
    )
    title = f"{one.dataset}: the best model of each run of the LLM alone, by kind of feedback"
    return Table(f"{one.name}-feedback", title, cells.reset_index(), (finding, credit)), finding
