"""Predictive checks: the same summary of people and of their fitted, simulated twins."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import simulate_cells
from cogsmith.errors import CogsmithError
from cogsmith.fits.result import Fit
from cogsmith.tasks import times
from cogsmith.tasks.answers import was_asked
from cogsmith.tasks.coder import scale_values
from cogsmith.tasks.columns import BLOCK, PARTICIPANT
from cogsmith.tasks.steps import leaves
from cogsmith.tasks.task import Task

OBSERVED = "observed"

# From a task's complete trials to rows of (condition, hit), indexed like the trials.
Check = Callable[[Task, pd.DataFrame], pd.DataFrame]


def _hits(condition: str | pd.Series, hit: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"condition": condition, "hit": hit})


def _numeric(trials: pd.DataFrame, columns: str | list[str]) -> pd.Series | pd.DataFrame:
    return trials[columns].astype(float)


def choice_shares(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """For any task: how often each option is chosen, and how often the last choice is repeated;
    and how often a time or a rating passes each quartile of the real ones."""
    parts = []
    for step in task.spec.choices:
        asked = trials[was_asked(task.spec, step, trials)]
        chosen = step.codebook.positions(asked[step.source])
        for index, option in enumerate(step.codes):
            parts.append(_hits(f"{step.name} is {option}", chosen == index))
        last = chosen.groupby(asked[BLOCK]).shift()
        parts.append(_hits(f"{step.name} repeats", chosen == last)[last.notna()])
    real = _times_and_ratings(task, task.coder.cells)
    for name, values in _times_and_ratings(task, trials).items():
        for quartile in real[name].quantile([0.25, 0.5, 0.75], "lower").dropna().unique():
            parts.append(_hits(f"{name} is over {quartile:.3g}", values.dropna() > quartile))
    return pd.concat(parts)


def _times_and_ratings(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    spec = task.spec
    columns = {step.name: scale_values(spec, step, trials) for step in spec.scales}
    for step in spec.choices:
        if step.time:
            seconds = times.seconds_of(spec, step, trials)
            scored = np.where(times.are_scored(step, seconds, trials), seconds, np.nan)
            columns[spec.time_names[step.name]] = scored
    return pd.DataFrame(columns, trials.index)


def heuristic_agreement(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """The share of choices that follow each heuristic, among trials on which it decides."""
    ratings = np.reshape(
        _numeric(trials, leaves(task.spec.step("ratings").source)), (len(trials), 2, -1)
    )
    gaps, validities = ratings[:, 1] - ratings[:, 0], np.array(task.spec.constants["validities"])
    # Weights that halve make the most valid expert who discriminates outweigh all the later ones.
    weights = {"TTB": 0.5 ** np.arange(4), "EQW": np.ones(4), "WADD": validities}
    chose_b, parts = _numeric(trials, "decisions") == 1, []
    for name, weight in weights.items():
        evidence = (gaps @ weight).round(9)
        parts.append(_hits(name, chose_b == (evidence > 0))[evidence != 0])
    return pd.concat(parts)


def accuracy_by_reward_level(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """Free choices of the better symbol, in each half of high- and low-reward blocks."""
    free = trials[_numeric(trials, "free") == 1]
    half = np.where(_numeric(free, "trial") <= 20, "early", "late")
    conditions = free["reward_level"] + " reward, " + half
    return _hits(conditions, _numeric(free, "choice") == 1)


def stay_probability(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """Repeats of the first choice, by the previous trial's reward and transition."""
    now = _numeric(trials, ["choice_1", "state", "reward"])
    before = now.groupby(trials[BLOCK]).shift().dropna()
    reward = pd.Series(np.where(before["reward"] == 1, "rewarded", "unrewarded"), before.index)
    transition = np.where(before["choice_1"] == before["state"], ", common", ", rare")
    stayed = now["choice_1"][before.index] == before["choice_1"]
    return _hits(reward + transition, stayed)


def learning_curves(task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """Correct choices by set size and by how often the stimulus has been shown, misses included."""
    shown = (task.cells.groupby([BLOCK, "stimulus"]).cumcount() + 1)[trials.index].astype(str)
    correct = _numeric(trials, "actions") == _numeric(trials, "correct_answer")
    return _hits("set size " + trials["set_sizes"] + ", " + shown, correct)


CHECKS: dict[str, Check] = {
    check.__name__: check
    for check in (
        choice_shares,
        heuristic_agreement,
        accuracy_by_reward_level,
        stay_probability,
        learning_curves,
    )
}


def predictive_check(task: Task, fits: Sequence[Fit], repeats: int, seed: int) -> pd.DataFrame:
    """A row for each participant and condition; a column for the data and one for each model."""
    if task.spec.check not in CHECKS:
        raise CogsmithError(
            f"There is no check {task.spec.check!r}; there are {', '.join(CHECKS)}."
        )

    def summarise(cells: pd.DataFrame) -> pd.Series:
        trials = cells[task.complete[cells.index]]
        hits = CHECKS[task.spec.check](task, trials)
        people = trials[PARTICIPANT].reindex(hits.index).rename("participant")
        return hits["hit"].groupby([people, hits["condition"]]).mean()

    ids = [person.id for person in fits[0].participants]
    columns = {OBSERVED: summarise(task.cells[task.cells[PARTICIPANT].isin(ids)])}
    for fit in fits:
        parameters = {person.id: person.parameters for person in fit.participants}
        twins = [
            summarise(simulate_cells(task, fit.model, parameters, seed + r)) for r in range(repeats)
        ]
        columns[fit.model.name] = pd.concat(twins, axis=1).mean(axis=1)
    check = pd.DataFrame(columns)
    is_predicted = check.drop(columns=OBSERVED).notna().any(axis=1).groupby(level="condition")
    is_whole = fits[0].responses == task.layout.responses
    return check if is_whole else check[is_predicted.transform("any")]


def agreement(check: pd.DataFrame) -> pd.DataFrame:
    """For each condition and model, the correlation with the data across participants."""

    def correlations(part: pd.DataFrame) -> pd.Series:
        return part.corr()[OBSERVED].drop(OBSERVED)

    return check.groupby(level="condition").apply(correlations).rename_axis(columns=None)
