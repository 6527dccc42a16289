"""Studies of a usual size that have not been run: a task, and its trials without real answers."""

import numpy as np
import pandas as pd

_OTHERS = [f"other_{number}" for number in range(1, 8)]

COLOUR_WHEEL = {
    "participant": "id",
    "trial": [
        {"see": "set_size"},
        {"see": "target"},
        {"see": "others", "column": _OTHERS, "optional": True},
        {"respond": "answer", "range": [1, 360], "circular": True},
    ],
}
HELICOPTER = {
    "participant": "id",
    "block": "block",
    "trial": [
        {"see": "noise"},
        {"respond": "bucket", "range": [0, 300], "step": 1},
        {"see": "bag", "role": "outcome", "simulate": "replay"},
    ],
}


def _trials(n_people: int, n_trials: int) -> pd.DataFrame:
    return pd.DataFrame({"id": np.arange(n_people).repeat(n_trials)})


def colour_wheel(n_people: int, rng: np.random.Generator, n_trials: int = 400) -> pd.DataFrame:
    table = _trials(n_people, n_trials)
    table["set_size"] = sizes = rng.integers(1, 9, len(table))
    colours = rng.integers(1, 361, (len(table), 8))
    table[["target", *_OTHERS]] = np.where(np.arange(8) < sizes[:, None], colours, np.nan)
    return table.assign(answer=rng.integers(1, 361, len(table)))


def helicopter(n_people: int, rng: np.random.Generator, n_trials: int = 400) -> pd.DataFrame:
    table = _trials(n_people, n_trials)
    table["block"] = 2 * np.arange(len(table)) // n_trials % 2
    table["noise"] = np.where(table["block"], 25, 10)
    places = rng.uniform(20, 280, len(table))[(rng.random(len(table)) < 0.125).cumsum()]
    table["bag"] = rng.normal(places, table["noise"]).round().clip(0, 300)
    return table.assign(bucket=rng.integers(0, 301, len(table)))


def _timed(options: list[str], **keys: object) -> dict[str, object]:
    choice = {"choose": "key", "options": options, "time": "rt", **keys}
    return {"participant": "id", "trial": [{"see": "strength"}, choice]}


DOTS = _timed(["left", "right"])
GO_NO_GO = _timed(["nogo", "go"], deadline=1.5)
BALLOONS = {
    "participant": "id",
    "trial": [{"see": "size"}, {"respond": "pumps", "count": True, "limit": "burst"}],
}


def dots(n_people: int, rng: np.random.Generator, n_trials: int = 400) -> pd.DataFrame:
    table = _trials(n_people, n_trials)
    table["strength"] = rng.choice([-1, -0.5, -0.2, 0.2, 0.5, 1], len(table))
    table["key"] = rng.choice(["left", "right"], len(table))
    return table.assign(rt=0.3 + rng.wald(0.5, 1, len(table)).clip(max=3.5))


def go_no_go(n_people: int, rng: np.random.Generator, n_trials: int = 400) -> pd.DataFrame:
    table = dots(n_people, rng, n_trials)
    goes = (table["key"] == "right") & (table["rt"] < 1.5)
    return table.assign(key=np.where(goes, "go", "nogo"), rt=table["rt"].where(goes))


def balloons(n_people: int, rng: np.random.Generator, n_trials: int = 90) -> pd.DataFrame:
    table = _trials(n_people, n_trials)
    table["size"] = rng.choice([-1, 0, 1], len(table))
    table["burst"] = rng.integers(1, 129, len(table))
    return table.assign(pumps=np.minimum(rng.integers(10, 90, len(table)), table["burst"]))
