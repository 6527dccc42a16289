"""A winner, explained: who found it, the front of score against size, and its parts' worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from cogsmith.fits.result import Row
from cogsmith.fits.scores import SCORES
from cogsmith.report.tables import Table
from cogsmith.search.record import TEMPLATE, Explanation, Search


def outcome(search: Search) -> str:
    """What was found, in a sentence or two."""
    chosen = search.chosen
    metric = search.settings.metric
    if not chosen:
        return f"{search.label} wrote no valid new model."
    score = f"Validation {SCORES[metric].title}: {chosen.score(metric):.2f}"
    if chosen.name == TEMPLATE:
        return f"Nothing by {search.label} clearly beat the template, so it is kept. {score}."
    if chosen.n_constants and chosen.fit:
        score += (
            f" ({chosen.fit.mean(metric):.2f} before the charge for {chosen.n_constants} shared "
            f"or constant {'number' if chosen.n_constants == 1 else 'numbers'})"
        )
    found = (
        f"By {search.credit}. {score}, and the template's is {search.template.mean(metric):.2f}."
    )
    steps = list[str]()
    while chosen.proposer == "simplifier":
        steps.insert(0, chosen.job)
        chosen = search.candidate(chosen.parents[0])
    if steps:
        found += (
            f" It is {chosen.name}, simplified by the search ({'; '.join(steps)}), so its comments "
            "may tell of more than is left."
        )
    return found


def explanation_tables(
    explanation: Explanation | None, metric: str, name: str = "search", about: str = ""
) -> list[Table]:
    if not explanation:
        return []
    score = SCORES[metric].title
    units = explanation.units
    tables = [
        _arms(explanation.arms, score),
        _front(explanation.front, explanation.winner, score, units),
    ]
    if explanation.worth:
        tables.append(_worth(explanation.worth, score, units))
    # An LLM may use the library's parameters in another way, so its code alone says what it does.
    by = next(row["by"] for row in explanation.front if row["model"] == explanation.winner)
    if by == "library" and any(row.get("equation") for row in explanation.worth):
        tables.append(_equations(explanation.worth))
    titles = [f"{about}: {x.title}" if about else x.title.capitalize() for x in tables]
    return [
        replace(x, name=f"{name}-{x.name}", title=y) for x, y in zip(tables, titles, strict=True)
    ]


def arm_scores(arms: Sequence[Row]) -> dict[str, float | str]:
    return {row["arm"]: row.get("score", "not run") for row in arms}


def _arms(arms: Sequence[Row], score: str) -> Table:
    rows = [
        {
            "search": row["arm"],
            score: row.get("score"),
            "size": row.get("size"),
            "model": row.get("model", "not run"),
            "by": row.get("by"),
        }
        for row in arms
    ]
    cells = pd.DataFrame(rows).astype({"size": "Int64"})
    notes = []
    if arms[-1].get("by") == "library":
        notes.append("With both, the library's model stands: the LLM added nothing to it.")
    return Table("arms", "what each search would choose", cells, tuple(notes))


def _front(front: Sequence[Row], winner: str, score: str, units: str) -> Table:
    rows = [
        {
            "model": row["model"] + (" *" if row["model"] == winner else ""),
            "size": row["size"],
            "shared": row["shared"],
            score: row["score"],
            "behind": row["gap"],
            "SE": row["se"] if row["gap"] else None,
            "picked": f"{row['picked']:.0%}",
            "by": row["by"],
            "is": described,
        }
        for row, described in zip(front, _as_changes(front), strict=True)
    ]
    note = (
        "* The winner: the smallest model within noise of the best. `shared` counts numbers with "
        f"one value for everyone. `picked` is the share of 1,000 resamples of the {units} in which "
        "a model wins among the finalists; the search itself is not repeated. Any model "
        "with 10% or more has a row."
    )
    if any(row["is"].startswith("…") for row in rows):
        note += " … is the library model above."
    return Table("front", "the best model of each size", pd.DataFrame(rows), (note,))


def _as_changes(front: Sequence[Row]) -> Iterator[str]:
    """A library model by how it differs from the one above, where that is shorter."""
    above = list[str]()
    for row in front:
        if row["by"] != "library":
            yield row["is"]
            continue
        mechanisms, _, shared = row["is"].partition("; shared: ")
        words = mechanisms.split(" + ") + [f"shared {x}" for x in shared.split(", ") if x]
        changes = [f"+ {x}" for x in words if x not in above]
        changes += [f"- {x}" for x in above if x not in words]
        yield min(row["is"], " ".join(["…", *changes]), key=len)
        above = words


def _worth(worth: Sequence[Row], score: str, units: str) -> Table:
    rows = [
        {
            "part": row["name"],
            "from": row["proposer"],
            "worth": row.get("gap"),
            "SE": row.get("se"),
            "helps": f"{row['worse']:.0%}" if "worse" in row else None,
            "removed with it": ", ".join(row.get("takes_with_it", ())),
        }
        for row in worth
    ]
    cells = pd.DataFrame(rows)
    notes = [
        f"`worth` is how much the {score} rises when the part is removed and the rest is refitted. "
        f"`helps` is the share of resamples of the {units} in which it rises. The same {units} "
        "chose the model, so both flatter it."
    ]
    if cells["worth"].isna().any():
        notes.append("A part without a worth could not be switched off.")
    if not cells["removed with it"].any():
        cells = cells.drop(columns="removed with it")
    return Table("worth", "what each part of the winner is worth", cells, tuple(notes))


def _equations(worth: Sequence[Row]) -> Table:
    rows = {
        (row["name"].rpartition(" of ")[2].partition("@")[0], tuple(row["ties"])): row
        for row in worth
        if row.get("equation")
    }
    cells = pd.DataFrame(
        {
            "mechanism": name,
            "source": row["source"],
            "equation": row["equation"] + (f" (here {', '.join(ties)})" if ties else ""),
        }
        for (name, ties), row in rows.items()
    )
    note = "c is the chosen option, u another, r the outcome, x an amount and d a delay."
    return Table("equations", "the equations of its parts", cells, (note,))
