"""The tables of a population analysis, for the terminal and the page."""

from collections.abc import Sequence

import pandas as pd

from cogsmith.data.tables import in_order
from cogsmith.fits.bounds import widenings
from cogsmith.fits.comparison import compare
from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.result import Fit, population_rows
from cogsmith.fits.scores import SCORES
from cogsmith.report.response_notes import response_notes
from cogsmith.report.tables import Table


def comparison_cells(fits: Sequence[Fit], metric: str | None) -> pd.DataFrame:
    cells = compare(fits, metric)
    if sum(not fit.is_reference for fit in fits) > 1:
        return cells
    return cells.drop(columns=["t", "p", "exceedance", "protected_exceedance"])


def column_notes(cells: pd.DataFrame, responses: Sequence[str]) -> list[str]:
    shown = [x for name, x in SCORES.items() if (f"p_{name}" if x.holds_out else name) in cells]
    notes = [score.note for score in shown if score.note and "evidence" in cells]
    return notes + exceedance_notes(cells) + response_notes(responses)


def exceedance_notes(cells: pd.DataFrame) -> list[str]:
    """Says so where the mean and the exceedance of a comparison favour different models."""
    if "exceedance" not in cells or len(models := cells.dropna(subset="exceedance")) < 2:
        return []
    metric = cells.columns[cells.columns.get_loc("sem") - 1]
    by_mean, by_count = (
        models.loc[models[metric].idxmin()],
        models.loc[models["exceedance"].idxmax()],
    )
    if by_count["exceedance"] - by_mean["exceedance"] < 0.01:
        return []
    return [
        f"The mean {SCORES[metric].title} favours {by_mean['model']}, and the exceedance "
        f"{by_count['model']}. The mean adds up how much better a model is, so a few people with "
        "large gains can decide it. The exceedance is the chance that a model suits the most "
        "people, however small its lead in each. People may differ in their strategy."
    ]


def estimate_tables(fits: Sequence[Fit], wider: Sequence[Fit], lifted: str | None) -> list[Table]:
    """Those that have rows. `wider` are the same models without the criterion on `lifted`."""
    found = [_mixture(fits), _population(fits), _effects(fits, wider, lifted)]
    found += [_correlations(fits), _reliability(fits)]
    return [table for table in found if table]


def statements(fit: Fit) -> list[str]:
    """What a population fit decided by itself."""
    if not (population := fit.population):
        return []
    lines = widenings(population.widened, fit.bounds)
    if guessers := fit.guessers():
        lines.append(
            f"at chance, and so with no say in the population or its effects ({len(guessers)}): "
            f"participant {in_order(guessers)}"
        )
    if sampling := population.sampling:
        lines.append(
            f"converged, with R-hat at most {sampling['r_hat']:.3f}, at least "
            f"{sampling['ess']:.0f} effective draws, and {sampling['divergences']} divergences"
        )
    return lines


def number(value: float | None) -> str:
    """Three digits, in whatever unit a parameter has."""
    if value is None or pd.isna(value):
        return ""
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def interval(row: "pd.Series | dict[str, float]", name: str) -> str:
    low, high = number(row[f"{name}_low"]), number(row[f"{name}_high"])
    return f"[{low}, {high}]" if low != high or low not in ("", "0") else ""


def _with_interval(rows: pd.DataFrame, name: str, level: float) -> dict[str, pd.Series]:
    ends = rows.apply(interval, axis=1, name=name)
    return {name: rows[name].map(number), f"{name} {level:.0%}": ends}


def _population(fits: Sequence[Fit]) -> Table | None:
    if not len(rows := population_rows(fits, "parameters")):
        return None
    cells = rows[["model", "parameter", "level"]].dropna(axis=1, how="all")
    cells = cells.assign(
        **_with_interval(rows, "mean", LEVEL), **_with_interval(rows, "spread", LEVEL)
    )
    note = "The spread is the SD between people. It is 0 for a shared parameter."
    return Table("population", "Population means and SDs of the parameters", cells, (note,))


def sample_name(fit: Fit, lifted: str | None, is_wider: bool) -> str:
    how = "with no exclusion on" if is_wider else "after exclusion on"
    return f"{how} {lifted} (n = {len(fit.participants)})"


def _effects(fits: Sequence[Fit], wider: Sequence[Fit], lifted: str | None) -> Table | None:
    if not len(rows := population_rows(fits, "effects")):
        return None
    names = ["model", "parameter", "term"]
    if wider:
        rows = rows.assign(sample=sample_name(fits[0], lifted, False))
        more = population_rows(wider, "effects").assign(sample=sample_name(wider[0], lifted, True))
        rows = pd.concat([rows, more]).sort_index(kind="stable").reset_index(drop=True)
        names.append("sample")
    cells = rows[names].assign(
        **_with_interval(rows, "effect", EFFECT_LEVEL),
        **_with_interval(rows, "logit", EFFECT_LEVEL),
        p=rows["p"],
        p_holm=rows["p_holm"],
    )
    notes = (
        "The effect is the change in the parameter's mean, on its own scale, with any other "
        "covariates held equal. p is twice the posterior probability that the logit has the other "
        "sign, and p_holm corrects it for all of that model's effects.",
    )
    return Table("effects", "Effects on the parameters", cells, notes)


def _mixture(fits: Sequence[Fit]) -> Table | None:
    if not any(fit.participants[0].p_model is not None for fit in fits):
        return None
    rows = population_rows(fits, "shares").drop_duplicates(["who", "share"])
    rows = rows.sort_values("who", kind="stable")
    counts = {x.model.name: int((x.values("p_model") > 0.5).sum()) for x in fits}
    rows["model"] = rows["model"].where(rows["who"] != "guess", "(guessing)")
    cells = rows[["model"]].assign(
        **_with_interval(rows, "share", LEVEL),
        people=rows["model"].map(counts).fillna(len(fits[0].guessers())).astype(int),
    )
    note = (
        "people counts those who more likely than not follow it; --csv has each one's p_model. A "
        "model's population is that of those who follow it."
    )
    return Table("mixture", "Who follows which model", cells.reset_index(drop=True), (note,))


def _correlations(fits: Sequence[Fit]) -> Table | None:
    if not len(rows := population_rows(fits, "correlations")):
        return None
    names = rows[["model", "parameter", "other"]]
    cells = names.assign(**_with_interval(rows, "correlation", EFFECT_LEVEL))
    note = "They are of people's true values, as logits, beyond what any covariates explain."
    return Table("correlations", "Correlations between parameters", cells, (note,))


def _reliability(fits: Sequence[Fit]) -> Table | None:
    if not len(rows := population_rows(fits, "reliability")):
        return None
    names = rows.filter(["model", "parameter", "across"])
    cells = names.assign(**_with_interval(rows, "reliability", EFFECT_LEVEL))
    note = (
        "It is the correlation of people's true values, as logits, between sessions or conditions, "
        "beyond what any covariates explain. Estimates from single sessions agree less."
    )
    return Table("reliability", "Test-retest reliability", cells, (note,))
