"""A winner, explained: who found it, the front of score against size, and its parts' worth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from cogsmith.fits.result import Row
from cogsmith.fits.scores import SCORES
from cogsmith.report.tables import Table
from cogsmith.search.record import TEMPLATE, Explanation, Search

STABLE = 0.75  # the share of resamples in which a term must return to be claimed


def claims(parts: Sequence[Row]) -> list[str]:
    """The sentences of the grammar's stable terms, the weightiest first."""
    stable = [part for part in parts if (part.get("returns") or 0) >= STABLE]
    return [part["sentence"] for part in sorted(stable, key=lambda part: -part.get("gap", 0))]


def outcome(search: Search) -> str:
    """What was found, in a sentence or two."""
    chosen = search.chosen
    metric = search.settings.metric
    if not chosen:
        return f"{search.label} wrote no valid new model."
    score = f"Validation {SCORES[metric].title}: {chosen.score(metric):.2f}"
    if chosen.name == TEMPLATE:
        return f"Nothing by {search.label} clearly beat the template, so it is kept. {score}."
    charges = []
    if count := chosen.n_constants:
        charges.append(f"{count} shared or constant {'number' if count == 1 else 'numbers'}")
    if count := len(chosen.n_rivals):
        charges.append(f"choosing {count} of {search.n_terms:,} terms")
    if charges and chosen.fit:
        score += f" ({chosen.fit.mean(metric):.2f} before the charge for {' and '.join(charges)})"
    found = (
        f"By {search.credit}. {score}, and the template's is {search.template.mean(metric):.2f}."
    )
    found = " ".join([found, *claims(chosen.parts)])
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
    if terms := [row for row in explanation.worth if row.get("sentence")]:
        tables.append(_terms(terms, units))
    if _is_composed(by) and any(row.get("equation") for row in explanation.worth):
        tables.append(_equations(explanation.worth))
    if explanation.left:
        tables.append(_left(explanation.left, score))
    titles = [f"{about}: {x.title}" if about else x.title.capitalize() for x in tables]
    return [
        replace(x, name=f"{name}-{x.name}", title=y) for x, y in zip(tables, titles, strict=True)
    ]


def ideas_tables(search: Search, name: str = "search", about: str = "") -> list[Table]:
    if not search.ideas:
        return []
    used = " ".join(x.get("sentence", "") for x in search.chosen.parts) if search.chosen else ""
    rows = []
    for row in search.ideas:
        is_used = f"`{row['expression']}`" in used
        result = f"refused: {row['error']}" if row["error"] else "not in the winner"
        rows.append({"idea": row["idea"], "result": "in the winner" if is_used else result})
    title = f"{about}: the LLM's ideas" if about else "The LLM's ideas"
    return [Table(f"{name}-ideas", f"{title} for the grammar", pd.DataFrame(rows))]


def _is_composed(by: str) -> bool:
    return by.startswith(("library", "grammar"))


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
    if (by := arms[-1].get("by")) in ("library", "grammar"):
        notes.append(f"With both, the {by}'s model stands: the LLM added nothing to it.")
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
        note += " … is the nearest model above that is listed by its parts."
    return Table("front", "the best model of each size", pd.DataFrame(rows), (note,))


def _as_changes(front: Sequence[Row]) -> Iterator[str]:
    """A composed model by how it differs from the one above, where that is shorter."""
    above = list[str]()
    for row in front:
        if not _is_composed(row["by"]):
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


def _terms(terms: Sequence[Row], units: str) -> Table:
    rows = [
        {
            "term": row["name"],
            "says": row["sentence"],
            "known as": row["known_as"] or "new",
            "people": _percent(row.get("agree")),
            "returns": _percent(row.get("returns")),
            "verdict": "stable" if claims([row]) else "tentative",
        }
        for row in terms
    ]
    cells = pd.DataFrame(rows)
    notes = [
        f"`returns` is the share of 200 resamples of the {units} in which the term, or one nearly "
        "like it, earns its charge and beats its rivals, with the rest of the model as it is. "
        f"Under {STABLE:.0%} it may help to predict, but its sentence is no finding. `new` means "
        "only that it is on no list of known mechanisms here."
    ]
    if cells["people"].any():
        notes.append("`people` is the share whose weight has the sign that the sentence gives.")
    else:
        cells = cells.drop(columns="people")
    return Table("terms", "the grammar's terms, in words", cells, tuple(notes))


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"


def _left(left: Sequence[Row], score: str) -> Table:
    cells = pd.DataFrame({"pattern": row["sentence"], "gain": row["gain"]} for row in left)
    note = (
        f"The strongest patterns in the residuals. `gain` is the fall in the {score} that a quick "
        "test expects of each as a term, after its charges. Below zero it may well be chance. "
        "Above zero, it did not pay when refitted, or the search had no room or rounds for it."
    )
    return Table("left", "what the winner leaves unexplained", cells, (note,))


def _equations(worth: Sequence[Row]) -> Table:
    rows = {
        (row["name"].rpartition(" of ")[2].partition("@")[0], tuple(row["ties"])): row
        for row in worth
        if row.get("equation")
    }
    cells = pd.DataFrame(
        {
            "mechanism": name,
            "source": row["source"] or ("new" if "sentence" in row else ""),
            "equation": row["equation"] + (f" (here {', '.join(ties)})" if ties else ""),
        }
        for (name, ties), row in rows.items()
    )
    note = "c is the chosen option, u another, r the outcome, x an amount and d a delay."
    return Table("equations", "the equations of its parts", cells, (note,))
