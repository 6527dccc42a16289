"""GeCCo's tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cogsmith.discovery.record import Search
from cogsmith.modeling.predictive import agreement
from cogsmith.modeling.verdict import WINNER
from cogsmith.report import published
from cogsmith.report.tables import Table


@dataclass(frozen=True)
class Discovery:
    task: str
    llm: str  # its name in params.yaml
    search: Search
    verdict: dict[str, Any]
    check: pd.DataFrame | None
    comparable: bool  # on the published data

    @property
    def name(self) -> str:
        return f"{self.task}-{self.llm}"


def on_validation(discoveries: Sequence[Discovery]) -> Table:
    rows = []
    for found in discoveries:
        search, rival = found.search, found.verdict["rival_on_validation"]
        metric, shares = search.settings.metric, search.validity()
        rows.append(
            {
                "task": found.task,
                "LLM": found.llm,
                "winner": search.winner.mean(metric) if search.winner else None,
                "template": search.template.mean(metric),
                "literature": rival[f"mean_{metric}"],
                "proposals": sum(candidate.repair_of is None for candidate in search.candidates),
                **{name.replace("_", " "): f"{share:.0%}" for name, share in shares.items()},
            }
        )
    notes = [f"{found.name}: {note}" for found in discoveries for note in found.search.notes]
    notes += [
        f"{d.name}: the LLM wrote no valid new model." for d in discoveries if not d.search.winner
    ]
    title = f"GeCCo on the validation participants: mean {metric.upper()}, lower is better"
    return Table("validation", title, pd.DataFrame(rows), tuple(notes))


def on_test(discoveries: Sequence[Discovery]) -> Table:
    rows = []
    for found in discoveries:
        metric, (*winner, rival) = found.search.settings.metric, found.verdict["pair"]
        row = {
            "task": found.task,
            "LLM": found.llm,
            "winner": _mean(winner[0], metric) if winner else None,
        }
        row |= {"literature": _mean(rival, metric), "model": rival["model"]}
        if winner:
            row |= {"t": rival["t"], "p": rival["p"], "PXP": winner[0]["protected_exceedance"]}
        if found.comparable and metric == "bic" and found.task in published.GECCO_BIC:
            row["published"] = "{:.2f} / {:.2f}".format(*published.GECCO_BIC[found.task])
        rows.append(row)
    notes = [
        "t > 0 favours the winner (paired, two-sided). PXP is its protected exceedance probability "
        "against the literature model.",
        "Published: the paper's winner / its literature model, on its own unstated split."
        * any("published" in row for row in rows),
        *(f"{found.name}: {note}" for found in discoveries for note in found.verdict["notes"]),
    ]
    title = f"GeCCo on the test participants: mean {metric.upper()} (SEM)"
    return Table("test", title, pd.DataFrame(rows), tuple(notes))


def _mean(row: dict[str, Any], metric: str) -> str:
    return f"{row[metric]:.2f} ({row['sem']:.2f})"


def details(found: Discovery) -> list[Table]:
    cautions = [
        f"{model}: {'; '.join(notes)}."
        for model, notes in found.verdict["cautions"].items()
        if notes
    ]
    cells = pd.DataFrame(found.verdict["table"])
    against = f"t and p test each model against the first. `{WINNER}` is in {found.name}.py."
    tables = [
        Table(
            f"{found.name}-models", f"{found.task}: test participants", cells, (against, *cautions)
        ),
        Table(
            f"{found.name}-mechanisms",
            f"{found.task}: new parameters, by name",
            found.search.mechanisms(),
        ),
    ]
    if found.check is not None:
        means = found.check.groupby(level="condition").mean()
        cells = means.join(agreement(found.check).add_prefix("r ")).reset_index()
        title = f"{found.task}: predictive check; r is across the test participants"
        tables.append(Table(f"{found.name}-check", title, cells))
    return tables
