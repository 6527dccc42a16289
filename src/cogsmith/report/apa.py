"""A population analysis's numbers and tables as a journal prints them, with headings in words."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cogsmith.fits.effects import EFFECT_LEVEL, LEVEL
from cogsmith.fits.scores import SCORES
from cogsmith.report.tables import Table, grid

_HEADINGS = {
    **{name: score.title[0].upper() + score.title[1:] for name, score in SCORES.items()},
    "sem": "SE",
    "t": "t",
    "p": "p",
    "r": "r",
    "nll": "Negative log likelihood",
    "mc_error": "Monte Carlo error",
    "p_new_person": "Prediction of new people",
    "p_new_blocks": "Prediction of new blocks",
    "new_person_error": "Error of that",
    "new_blocks_error": "Error for blocks",
    "p_holm": "Corrected p",
    "level": "Condition",
    "spread": "SD",
    "term": "Predictor",
    "logit": "Effect on the logit",
    "other": "Second parameter",
    "axis": "Plotted against",
    "rmse": "Typical error",
    "covered": "Coverage",
    "people": "Participants",
}
# These cannot pass 1, and so have no zero before the point.
_AT_MOST_ONE = "r correlation reliability share covered exceedance protected_exceedance".split()
_AT_MOST_ONE += ["share within the band"]
_CHANCES = ("p", "p_holm")
CREDIBLE = "Brackets hold {:.0%} credible intervals."
NOTES = {
    "population": (
        f"{CREDIBLE.format(LEVEL)} The SD is between participants, and 0 for a shared parameter.",
    ),
    "effects": (
        f"{CREDIBLE.format(EFFECT_LEVEL)} An effect is the change in the parameter's mean, with "
        "any other predictors held equal. The p value is twice the posterior probability of the "
        "opposite sign, and is corrected for all of that model's effects.",
    ),
    "correlations": (
        f"{CREDIBLE.format(EFFECT_LEVEL)} Correlations are between true values, on the logit "
        "scale, and allow for any predictors.",
    ),
    "reliability": (
        f"{CREDIBLE.format(EFFECT_LEVEL)} Reliability is the correlation of true values between "
        "sessions or conditions, on the logit scale. Estimates from single sessions agree less.",
    ),
    "mixture": (
        f"{CREDIBLE.format(LEVEL)} A participant is counted for a model if they more likely than "
        "not follow it. Each model's estimates describe only those who follow it.",
    ),
}


def signed(text: str) -> str:
    """With minus signs in place of hyphens."""
    return re.sub(r"(?<![\w.])-(?=[\d.])", "\N{MINUS SIGN}", text)


def below_one(text: str) -> str:
    return re.sub(r"(?<![\d.])0(?=\.)", "", text)


def p_value(value: float) -> str:
    return "p < .001" if value < 0.001 else below_one(f"p = {value:.3f}")


def worded(table: Table, columns: Sequence[str] = (), notes: Sequence[str] | None = None) -> Table:
    """With only these `columns`, if any are named. Its CSV keeps them all, by their short names."""
    cells = table.cells.filter(columns) if columns else table.cells
    shown: dict[str, pd.Series] = {}
    for (name, column), (_, *texts) in zip(
        cells.items(), zip(*grid(cells), strict=True), strict=True
    ):
        stem, level = re.findall(r"(.*?)( \d+%)?$", str(name))[0]
        heading = _HEADINGS.get(stem, stem.replace("_", " ").capitalize())
        own = pd.Series(texts, dtype=str)
        if stem in _CHANCES or stem in _AT_MOST_ONE:
            own = own.map(_two_decimals if stem not in _CHANCES else str).map(below_one)
        if (
            level
            or stem in ("mean", "spread", "effect", "logit", *_AT_MOST_ONE)
            or column.dtype.kind == "f"
        ):
            own = own.map(signed).str.replace("<", "< ")
        shown[heading] = (shown[heading] + " " + own).str.strip() if level else own
    notes = NOTES.get(table.name, table.notes) if notes is None else notes
    return replace(table, cells=pd.DataFrame(shown), notes=tuple(notes), data=table.cells)


def _two_decimals(text: str) -> str:
    return re.sub(r"-?\d+\.?\d*(e-\d+)?", lambda x: f"{float(x[0]):z.2f}", text).replace(
        "<0.00", "<0.01"
    )
