"""A table or figure, and a finding, for each control experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cogsmith.papers.gecco.agents import LEARNERS
from cogsmith.papers.gecco.contamination import THRESHOLD
from cogsmith.papers.gecco.regressions import Effects, Varied
from cogsmith.report import figures
from cogsmith.report.sections import Code, Item, Picture
from cogsmith.report.tables import Table
from cogsmith.search.verdict import WINNER

_MODEL = (
    "The validation participants' BIC under each run's best model, with random intercepts for "
    "participant and run. The last two columns leave out the run, as the paper does."
)


@dataclass(frozen=True)
class Part:
    items: Sequence[Item]
    finding: str = ""


def ablations(llm: str, effects: Effects | None) -> Part:
    if not effects:
        return Part([])
    clear = effects.table[effects.table["p"] < 0.05]
    listed = ", ".join(f"{row.effect} ({row.estimate:+.1f})" for row in clear.itertuples())
    finding = (
        f"With {llm}, the prompt ablations that clearly change BIC (p < 0.05): {listed or 'none'}."
    )
    title = f"Prompt ablations with {llm}: the change in BIC"
    table = Table(f"ablations-{llm}", title, effects.table, (_MODEL, *effects.remarks), True)
    return Part([table], finding if len(effects.table) else "")


def conditions(llm: str, searches: Varied) -> Part:
    rows, notes, code = [], [], list[Item]()
    for (task, name), search in searches.items():
        if not search:
            notes.append(f"On {task}, the LLM wrote no template that works, so nothing followed.")
            continue
        best = pd.DataFrame(
            {m: fit.mean(m) for m in ("bic", "aic")} for fit in search.best_of_runs().values()
        )
        row = {"task": task, "condition": name, "template bic": search.template.mean("bic")}
        row |= {
            "best bic": best["bic"].mean(),
            "sem": best["bic"].sem(),
            "best aic": best["aic"].mean(),
        }
        rows.append(row | {"valid": f"{search.validity()['valid_after_repair']:.0%}"})
        if name == "own_template":
            title = f"{task}: the template that {llm} wrote"
            code.append(Code(f"template-{task}-{llm}", title, search.template.model.source))
        budget = search.budget
    about = (
        f"{budget}. Means over runs, on the validation participants. `aic` feeds AIC back in place "
        "of BIC. Without a template, a search starts from random guessing."
    )
    title = f"Searches with {llm}, by condition"
    return Part(
        [Table(f"conditions-{llm}", title, pd.DataFrame(rows), (about, *notes), True), *code]
    )


def llm_features(effects: Effects | None, known: Sequence[str], unknown: Sequence[str]) -> Part:
    """`known` and `unknown` are the searches' LLMs with and without listed features."""
    if not effects:
        return Part(
            [],
            "There is no regression on LLM features: `controls.features` names none of them.",
        )
    notes = [f"{llm} is left out: it is not in `controls.features`." for llm in unknown]
    llms = ", ".join(known)
    notes += [_MODEL, f"Size is log10 of the parameter count. The LLMs: {llms}.", *effects.remarks]
    title = "Features of the LLM: the change in BIC"
    return Part(
        [Table("llm_features", title, effects.table, tuple(notes), True)], " ".join(effects.remarks)
    )


def contamination(llm: str, record: Mapping[str, Any]) -> Part:
    cells = pd.DataFrame.from_dict(record["fits"], orient="index")
    flagged = cells["log B"] > THRESHOLD
    works = flagged["memorised control"] and not flagged["novel control"]
    prompts = flagged[cells.index.str.endswith(" prompt")]
    finding = f"LogProber flags {prompts.sum()} of {len(prompts)} prompts as known to {llm}"
    finding += (
        ", and tells its two controls apart."
        if works
        else ", but fails a control, so this says little."
    )
    cells["flagged"] = flagged.map({True: "yes", False: "no"})
    note = f"A text is flagged if log B > {THRESHOLD}. Surprise is in nats a token. {finding}"
    name, title = f"logprober-{llm}", f"LogProber on {llm}"
    table = Table(name, title, cells.reset_index(names="text"), (note,), True)
    return Part([table, Picture(name, title, figures.cumulative(record["curves"]))], finding)


def heuristics(llm: str, answers: pd.DataFrame, p_values: Mapping[str, float]) -> Part:
    cells = answers.pivot_table("correct", ["truth", "noise"], "style", sort=False).reset_index()
    results = []
    for style, correct in answers.groupby("style", sort=False)["correct"]:
        results.append(f"{style} {correct.sum()} of {len(correct)} (p = {p_values[style]:.2f})")
    finding = f"{llm} names a simulated agent's heuristic rightly with: {', '.join(results)}."
    notes = (finding, "Chance is a half, which is also all that is possible at a noise of 0.5.")
    title = f"Identifying simulated heuristics with {llm}: the share correct"
    return Part([Table(f"heuristics-{llm}", title, cells, notes, True)], finding)


def learners(llm: str, record: Mapping[str, Any]) -> Part:
    programs = record["programs"]
    cells = pd.DataFrame(
        {
            "truth": LEARNERS,
            "the LLM's program": record.get("test"),
            "the lower BIC": record["by_bic"],
        }
    )
    finding = (
        f"Of {len(programs)} programs by {llm} that should identify simulated learners, "
        f"{sum('validation' in program for program in programs)} ran."
    )
    if "test" in record:
        finding += f" The best is right for {sum(record['test']) / 2:.0%} of the test agents."
    errors = [
        f"One failed: {p['error']}"
        for p in [*programs, {"error": record.get("test_error")}]
        if p.get("error")
    ]
    name, title = f"learners-{llm}", f"Identifying simulated learners with {llm}"
    items: list[Item] = [
        Table(name, f"{title}: the share correct", cells, (finding, *errors), True)
    ]
    return Part(items + [Code(name, title, record.get("best", ""))] * ("best" in record), finding)


def generation(llm: str, records: Mapping[str, Mapping[str, Any]]) -> Part:
    rows = [
        {
            "agents": agent,
            **{f"{model} bic": own["bic"].get(model) for model in (WINNER, "truth", "template")},
            "p": own["p_against_truth"],
            "agreement": own.get("agreement"),
            "template's": own["template_agreement"],
        }
        for agent, own in records.items()
    ]
    n_level = sum(
        WINNER in own["bic"]
        and (own["bic"][WINNER] <= own["bic"]["truth"] or own["p_against_truth"] >= 0.05)
        for own in records.values()
    )
    finding = (
        f"The winner by {llm} is not clearly worse than the true model for {n_level} of "
        f"{len(records)} groups of simulated agents."
    )
    notes = (
        "On the test agents. p tests the winner against the truth. Agreement is the share of "
        "unseen trials on which a model prefers what the truth does. A number is percent noise.",
        *(f"{agent}: {own['failure']}" for agent, own in records.items() if "failure" in own),
    )
    title = f"Generating models of simulated agents with {llm}"
    return Part([Table(f"generation-{llm}", title, pd.DataFrame(rows), notes, True)], finding)


def variance(reader: str, records: Mapping[str, Mapping[str, Any]]) -> Part:
    rows = [
        {"task": task, "winner by, and measure": name, **row}
        for task, record in records.items()
        for name, row in record["rows"].items()
    ]
    finding = (
        f"The winner has a lower NLL than {reader} reading the trials in "
        f"{sum(row['t'] > 0 for row in rows)} of {len(rows)} comparisons."
    )
    note = (
        "As in the paper, the winner is scored on the choices that it was fitted to, and the LLM "
        "over its whole vocabulary. Held out, both predict the last quarter, among the keys on "
        "offer. t > 0 favours the winner (paired, two-sided)."
    )
    title = f"Explainable variance: the test participants' NLL under {reader}"
    return Part(
        [Table(f"variance-{reader}", title, pd.DataFrame(rows), (note,), True)],
        finding * bool(rows),
    )
