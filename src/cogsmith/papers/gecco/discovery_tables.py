"""GeCCo's findings, tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cogsmith.checks.recovery import Recovery
from cogsmith.checks.signatures import agreement
from cogsmith.fits.comparison import table_caution
from cogsmith.fits.gru.reference import GRU
from cogsmith.fits.scores import SCORES
from cogsmith.models import contract
from cogsmith.report import figures
from cogsmith.report.population_tables import column_notes, exceedance_notes
from cogsmith.report.response_notes import response_notes
from cogsmith.report.search_tables import (
    arm_scores,
    claims,
    explanation_tables,
    ideas_tables,
    outcome,
)
from cogsmith.report.sections import Code, Item, Picture, Prose
from cogsmith.report.tables import Table
from cogsmith.search.record import TEMPLATE, Search
from cogsmith.search.verdict import WINNER
from cogsmith.storage import from_plain

_PUBLISHED = "Published: the BIC of the paper's winner / its literature model, on its own split."


@dataclass(frozen=True)
class Discovery:
    task: str
    llm: str  # its name in params.yaml
    search: Search
    verdict: dict[str, Any]
    check: pd.DataFrame | None
    recovery: dict[str, Any]
    comparable: bool  # on the published data

    @property
    def name(self) -> str:
        return f"{self.task}-{self.llm}"


def findings(discoveries: Sequence[Discovery]) -> tuple[list[str], list[str]]:
    """What each search found, in words for the opening of the page, and then in figures."""
    opening, lines = [], []
    for found in discoveries:
        search, (*winner, rival) = found.search, found.verdict["pair"]
        metric = search.settings.metric
        if not (search.chosen and winner):
            opening.append(f"On {found.task}, {search.label} has no model with a test score.")
            continue
        opening.append(f"On {found.task}, {_in_words(search)} {_against_rival(found)}")
        lines.append(
            f"On {found.task}, the winner, by {search.credit}, has a test {SCORES[metric].title} "
            f"of {winner[0][metric]:.1f}, against {rival[metric]:.1f} for {rival['model']}."
        )
    return [*opening, *_table_cautions(discoveries)], lines


def _in_words(search: Search) -> str:
    chosen = search.chosen
    assert chosen
    if chosen.name == TEMPLATE:
        return f"nothing by {search.label} clearly beat the template, the model it started from."
    if chosen.is_composed:
        # Ties, and which choice a mechanism serves, are for the tables.
        parts = chosen.job.partition("; shared: ")[0].split(" + ")
        names_once = dict.fromkeys(part.partition("@")[0] for part in parts if "=" not in part)
        mechanisms = ", ".join(names_once).replace("_", " ")
        found = f"the best model is by {search.credit}: {mechanisms or 'guessing'}."
        return " ".join([found, *claims(chosen.parts)])
    # An LLM's own account of its model may be untrue, so it is not quoted.
    names = ", ".join(contract.bounds_of(chosen.source)) or "none"
    return f"the best model is by {search.credit}. Its parameters are {names}."


def _against_rival(found: Discovery) -> str:
    metric, rival = found.search.settings.metric, found.verdict["pair"][-1]
    text = (
        f"For people whom the search never saw, its {SCORES[metric].title} is {_verdict(rival)} "
        f"that of its main rival, {rival['model']}."
    )
    pair = found.verdict.get("pair_on_new_people") or []
    if metric == "new_person" or len(pair) < 2:
        return text
    chances = " against ".join(f"{row['p_new_person']:.3f}" for row in pair)
    return (
        f"{text} Its predictions before it is fitted to them are {_verdict(pair[-1])} the "
        f"rival's (a typical response gets {chances})."
    )


def _verdict(rival: dict[str, Any]) -> str:
    if not rival["p"] < 0.05:
        return "not clearly different from"
    return "better than" if rival["t"] > 0 else "worse than"


def _table_cautions(discoveries: Sequence[Discovery]) -> list[str]:
    return [
        f"The winner of {found.name}: {caution}."
        for found in discoveries
        if found.search.winner and (caution := table_caution(found.search.winner.model))
    ]


def on_validation(discoveries: Sequence[Discovery]) -> Table:
    rows = []
    for found in discoveries:
        search, rival = found.search, found.verdict["rival_on_validation"]
        metric = search.settings.metric
        shares = search.validity() if search.proposals else {}
        if search.explanation:  # the other shares are in MLflow
            shares = {name: x for name, x in shares.items() if name == "valid_and_new"}
        rows.append(
            {
                "task": found.task,
                "LLM": found.llm,
                "winner": search.chosen.score(metric) if search.chosen else None,
                **(arm_scores(search.explanation.arms) if search.explanation else {}),
                "template": search.template.mean(metric),
                "literature": rival[f"mean_{metric}"],
                "proposals": sum(candidate.repair_of is None for candidate in search.proposals),
                **{name.replace("_", " "): f"{share:.0%}" for name, share in shares.items()},
            }
        )
    notes = [f"{found.name}: {note}" for found in discoveries for note in found.search.notes]
    notes += [
        f"{d.name}: the LLM wrote no valid new model." for d in discoveries if not d.search.winner
    ]
    notes += [
        f"{found.name}: the winner is by {found.search.credit}."
        for found in discoveries
        if (chosen := found.search.chosen) and (found.search.explanation or chosen.name == TEMPLATE)
    ]
    title = f"GeCCo on the validation participants: mean {SCORES[metric].title}, lower is better"
    return Table(
        "validation",
        title,
        pd.DataFrame(rows),
        (*notes, *_table_cautions(discoveries)),
        headline=True,
    )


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
        if winner and metric != "bic" and "bic" in rival:
            row["BIC"] = f"{winner[0]['bic']:.2f} / {rival['bic']:.2f}"
        if found.comparable and (metric == "bic" or "BIC" in row) and found.task in GECCO_BIC:
            row["published"] = "{:.2f} / {:.2f}".format(*GECCO_BIC[found.task])
        rows.append(row)
    notes = [
        "t > 0 favours the winner (paired, two-sided). PXP is its protected exceedance probability "
        "against the literature model.",
        _PUBLISHED if any("published" in row for row in rows) else "",
        *(
            f"{found.name}: {note}"
            for found in discoveries
            for note in [
                *found.verdict["notes"],
                *exceedance_notes(pd.DataFrame(found.verdict["pair"])),
            ]
        ),
    ]
    title = f"GeCCo on the test participants: mean {SCORES[metric].title} (SEM)"
    return Table(
        "test", title, pd.DataFrame(rows), (*notes, *_table_cautions(discoveries)), headline=True
    )


def on_new_people(discoveries: Sequence[Discovery]) -> list[Table]:
    rows = []
    for found in discoveries:
        if not found.verdict.get("pair_on_new_people"):
            continue
        *winner, rival = found.verdict["pair_on_new_people"]
        row = {
            "task": found.task,
            "LLM": found.llm,
            "winner": winner[0]["p_new_person"] if winner else None,
            "literature": rival["p_new_person"],
            "model": rival["model"],
        }
        row |= {"t": rival["t"], "p": rival["p"]} if winner else {}
        for other in found.verdict["table"]:
            if other["model"] == GRU and pd.isna(other["nll"]):
                mark = "" if pd.isna(other.get("caution")) else " *"
                row[GRU] = f"{other['p_new_person']:.3f}{mark}"
        rows.append(row)
    notes = [
        "Each model's population is fitted to everyone outside the test split, and frozen. t > 0 "
        "favours the winner (paired, two-sided)."
    ]
    if any(str(row.get(GRU)).endswith("*") for row in rows):
        notes.append("* The data are too few for the GRU to show how much is left to explain.")
    notes += response_notes([x for found in discoveries for x in found.search.template.responses])
    title = "GeCCo on the test participants as new people: exp(mean log p), higher is better"
    table = Table("new_people", title, pd.DataFrame(rows), tuple(notes), headline=True)
    return [table] if rows else []


def _mean(row: dict[str, Any], metric: str) -> str:
    return f"{row[metric]:.2f} ({row['sem']:.2f})"


def details(found: Discovery) -> list[Item]:
    search, name, task = found.search, found.name, found.task
    items: list[Item] = [f"{task}, searched by {search.label}"]
    if sample := found.verdict.get("sample"):
        items.append(Prose(f"{name}-sample", f"{task}: how the data was read", sample))
    if search.winner:
        metric, rival = search.settings.metric, found.verdict["rival_on_validation"]
        levels = {"template": search.template.mean(metric), rival["name"]: rival[f"mean_{metric}"]}
        items += [
            Code(name, f"{task}: the winner", search.winner.model.source),
            Prose(f"{name}-outcome", f"{task}: how it was chosen", [outcome(search)]),
            *explanation_tables(search.explanation, metric, name, task),
            *ideas_tables(search, name, task),
        ]
        if search.explanation:
            drawn = figures.front(search.explanation, search.screened, metric, levels)
            items.append(Picture(f"{name}-front", f"{task}: score against size", drawn))
        if not (curves := search.best_by_iteration()).empty:
            drawn = figures.search_progress(curves, metric, levels)
            items.append(Picture(f"{name}-search", f"{task}: the search of the LLM alone", drawn))
        if search.proposals:
            title = f"{task}: the LLM's new parameters, by name"
            items.append(Table(f"{name}-mechanisms", title, search.mechanisms()))
    cautions = [f"{m}: {'; '.join(x)}." for m, x in found.verdict["cautions"].items() if x]
    cells = pd.DataFrame(found.verdict["table"]).astype({"parameters": "Int64"})
    explained = column_notes(cells, search.template.responses)
    notes = ("t and p test each model against the first.", *explained, *cautions)
    items.append(Table(f"{name}-models", f"{task}: test participants", cells, notes))
    first = found.verdict["fits"][0]
    values = pd.DataFrame([person["parameters"] for person in first["participants"]])
    if first["name"] == WINNER and not values.empty:
        cells = values.describe().T[["mean", "std", "25%", "50%", "75%"]]
        title = f"{task}: the winner's parameters over the test participants"
        items.append(Table(f"{name}-parameters", title, cells.reset_index(names="parameter")))
    if found.check is not None:
        means = found.check.groupby(level="condition").mean()
        cells = means.join(agreement(found.check).add_prefix("r ")).reset_index()
        title, drawn = f"{task}: predictive check", figures.predictive_check(found.check)
        items += [
            Picture(f"{name}-check", title, drawn),
            Table(f"{name}-check", title, cells, ("r is across the test participants.",)),
        ]
    return items + _recovery(found)


def _recovery(found: Discovery) -> list[Item]:
    if not (record := found.recovery):
        return []
    name, title = f"{found.name}-recovery", f"{found.task}: recovery, on simulated participants"
    honest = (
        "When later trials were changed, in fresh processes, the largest change in an earlier "
        f"prediction of the winner's was {record['look_ahead']:g}."
    )
    if "confusion" not in record:
        cells = pd.DataFrame([{"look-ahead": record["look_ahead"]}])
        return [Table(name, f"{found.task}: the winner's check", cells, (honest, record["note"]))]
    recovery = from_plain(Recovery, record)
    own = recovery.parameters[recovery.parameters["model"] == WINNER]
    drawn = "Parameters are drawn from the population that fits the validation participants."
    return [
        Picture(name, title, figures.recovery(own, recovery.confusion)),
        Table(name, title, recovery.agreement(), (drawn, honest)),
    ]


GECCO_BIC = {  # on the test participants: the paper's winner, and its literature model
    "decision": (39.40, 51.97),
    "learning_full": (77.97, 85.24),
    "planning": (432.47, 437.38),
    "memory": (267.25, 275.2),
}
