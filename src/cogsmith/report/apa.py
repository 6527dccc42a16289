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
    "mc_error": "Error of the evidence score",
    "p_new_person": "Prediction for new people",
    "p_new_blocks": "Prediction for new blocks",
    "new_person_error": "Error for new people",
    "new_blocks_error": "Error for new blocks",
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
_ESTIMATES = ("mean", "spread", "effect", "logit", "correlation", "reliability")
# These cannot pass 1, and so have no zero before the point.
_AT_MOST_ONE = ("r", "correlation", "reliability", "share", "covered", "share within the band")
_CHANCES = {"p": 3, "p_holm": 3, "exceedance": 2, "protected_exceedance": 2}  # and their decimals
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


def share(value: float) -> str:
    """A correlation, or anything else that cannot pass 1."""
    return signed(below_one(f"{value:z.2f}"))


def worded(table: Table, columns: Sequence[str] = (), notes: Sequence[str] | None = None) -> Table:
    """With only these `columns`, if any are named. Its CSV keeps them all, by their short names."""
    shown: dict[str, pd.Series] = {}
    for name in table.cells.filter(columns) if columns else table.cells:
        stem, is_interval = re.findall(r"(.*?)( \d+%)?$", name)[0]
        heading = _HEADINGS.get(stem, stem.replace("_", " ").capitalize())
        texts = _texts(stem, table.cells[name])
        shown[heading] = (shown[heading] + " " + texts).str.strip() if is_interval else texts
    notes = NOTES.get(table.name, table.notes) if notes is None else notes
    return replace(table, cells=pd.DataFrame(shown), notes=tuple(notes), data=table.cells)


def _texts(name: str, column: pd.Series) -> pd.Series:
    """An estimate and its interval are text already."""
    _, *plain = (text for [text] in grid(column.to_frame()))
    texts = pd.Series(plain, column.index, str)
    if column.dtype.kind != "f":
        texts = texts.map(signed) if name in _ESTIMATES else texts
        return texts.map(below_one) if name in _AT_MOST_ONE else texts
    if digits := _CHANCES.get(name):
        least = 10**-digits
        texts = column.map(f"{{:.{digits}f}}".format).mask(column < least, f"< {least}")
        texts = texts.mask(column > 1 - least, f"> {1 - least}").map(below_one)
    elif name in _AT_MOST_ONE:
        texts = column.map(share)
    elif name.endswith("_error"):
        texts = texts.mask(column < 0.001, "< 0.001")
    return texts.map(signed).where(column.notna(), "")
