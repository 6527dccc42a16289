"""Where a fitted model's predictions, each made before its choice, differ from what people did."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import trace_model
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.tasks.cohort import Sitting
from cogsmith.tasks.layout import Field, Trials
from cogsmith.tasks.outcomes import state_of
from cogsmith.tasks.task import Task

_FEWEST = 15  # choices in a condition
_SHOWN = 8
_MOST_LEVELS = 6

# What is counted, whether each choice was one, the model's probability of that, and what splits it.
Event = tuple[str, pd.Series, pd.Series, list[pd.Series]]


def misfits(task: Task, people: Sequence[Trials], fit: Fit, settings: FitSettings) -> list[str]:
    """In words, the clearest first, and at most one for each way of splitting the choices."""
    points = [person.parameters for person in fit.participants]
    sittings = [Sitting(person.id, None, person, np.arange(len(person.rows))) for person in people]
    trace = trace_model(fit.model, task.layout, sittings, points, settings=settings)
    trials = _trials(task, people)
    rows = np.vstack([person.rows for person in people])
    events: list[Event] = []
    for index, choice in enumerate(trace.layout.choices):
        scored = rows[:, choice.scored] > 0
        of_choice = _events(task, index, trials, trace.probabilities[index])
        events += [(what, did.where(scored), p, splits) for what, did, p, splits in of_choice]
    for name, summary in trace.summaries.items():
        events += _rank_events(task, task.layout.field(name), trials, summary)
    found = []
    for what, happened, expected, splits in events:
        cells = pd.DataFrame({"did": happened, "model": expected, "person": trials["(person)"]})
        for split in splits:
            groups = cells.dropna().groupby(split)
            described = [_described(what, str(x), y) for x, y in groups if len(y) >= _FEWEST]
            found += [max(described)] if described else []
    return list(dict.fromkeys(text for _, text in sorted(found, reverse=True)))[:_SHOWN]


def _trials(task: Task, people: Sequence[Trials]) -> pd.DataFrame:
    rows = np.vstack([person.rows for person in people])
    lengths = np.concatenate([np.diff([0, *person.block_ends]) for person in people])
    columns = {x.name: rows[:, x.offset] for x in task.layout.fields if not x.shape}
    for field in task.layout.fields:
        if field.kind == "number" and field.shape[:1] == (2,):
            pairs = rows[:, field.span].reshape(len(rows), 2, -1)
            for k, gaps in enumerate((pairs[:, 1] - pairs[:, 0]).T[:_MOST_LEVELS]):
                at = f", {k}" if len(field.shape) == 2 else ""
                columns[f"{field.name}[1{at}] - task.{field.name}[0{at}]"] = gaps
    return pd.DataFrame(columns).assign(
        **{
            "(person)": np.repeat(np.arange(len(people)), [len(person.rows) for person in people]),
            "(block)": np.repeat(np.arange(len(lengths)), lengths),
        }
    )


def _events(task: Task, index: int, trials: pd.DataFrame, committed: np.ndarray) -> Iterator[Event]:
    name = task.layout.choices[index].name
    chosen = trials[name].where(trials[name] >= 0)
    state, _ = state_of(task.spec, index)
    ways = [(f"repeat their last {name}", ["(block)"], "the trial's number in its block")]
    if state:
        what = f"repeat their last {name} for the same {state.name}"
        ways.append((what, ["(block)", state.name], "the count of presentations"))
    for what, keys, counted in ways:
        by = [trials[key] for key in keys]
        last = chosen.groupby(by).shift()
        repeated = (chosen == last).astype(float).where(last.notna())
        expected = committed[np.arange(len(last)), last.fillna(0).astype(int)]
        history = _history(task, index, trials, by)
        before = repeated.groupby(by).shift().map({1: "after a repeat", 0: "after a switch"})
        count = _levels(chosen.groupby(by).cumcount() + 1, f"when {counted}")
        splits = [
            *history,
            before,
            count,
            *(x + ", " + y for x in history[:1] for y in (before, count)),
        ]
        yield what, repeated, pd.Series(expected), splits
    revealed = tuple(x.name for x in task.layout.fields if x.after <= index and x.name != "skipped")
    inputs = [x for x in trials if x.partition("[")[0] in revealed]
    splits = [_levels(trials[x], f"when task.{x}") for x in inputs]
    splits.append(pd.Series("overall", trials.index))
    for option in range(1, min(committed.shape[1], _MOST_LEVELS)):
        happened = (chosen == option).astype(float)
        yield f"choose {name} = {option}", happened, pd.Series(committed[:, option]), splits


def _rank_events(
    task: Task, field: Field, trials: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[Event]:
    """Where times or ratings fall within their predicted distributions. A rating covers a stretch
    of its distribution, and counts for each side by its share of that."""

    def over(level: float) -> pd.Series:
        width = (summary["up_to"] - summary["below"]).clip(lower=1e-12)
        return (1 - (level - summary["below"]) / width).clip(0, 1)

    def always(share: float) -> pd.Series:
        return pd.Series(share, trials.index)

    blocks = trials["(block)"]
    timed_choice = {time: choice for choice, time in task.spec.time_names.items()}.get(field.name)
    earlier = [x.name for x in task.layout.fields if x.offset < field.offset]
    names = [x for x in trials if x.partition("[")[0] in set(earlier) - {"skipped", timed_choice}]
    splits = [_levels(trials[x], f"when task.{x}") for x in names]
    splits.append(
        _levels(blocks.groupby(blocks).cumcount() + 1, "when the trial's number in its block")
    )
    for name in filter(None, [task.learning.outcome, field.name]):
        splits.append(_levels(trials[name].groupby(blocks).shift(), f"when the last {name}"))
    yield f"have task.{field.name} above its predicted median", over(0.5), always(0.5), splits
    overall = [pd.Series("overall", trials.index)]
    for end, happened in (("lowest", 1 - over(0.1)), ("highest", over(0.9))):
        yield f"have task.{field.name} in its predicted {end} tenth", happened, always(0.1), overall


def _history(task: Task, index: int, trials: pd.DataFrame, by: list[pd.Series]) -> list[pd.Series]:
    """The last outcome, and with it whether the state that followed was the usual one."""
    if not (outcome := task.learning.outcome):
        return []
    after = _levels(trials[outcome].groupby(by).shift(), f"when the last {outcome}")
    history = [
        after,
        _levels(trials[outcome].groupby(by).shift(2), f"when the {outcome} before the last"),
    ]
    name = task.layout.choices[index].name
    for field in task.layout.fields:
        is_seen = field.name not in [choice.name for choice in task.layout.choices]
        if is_seen and field.after == index + 1 and not field.shape and field.name != outcome:
            values = trials[field.name]
            if field.kind == "number":
                history.append(after + _levels(values.groupby(by).shift(), f" and {field.name}"))
                continue
            usual = values == values.groupby(trials[name]).transform(lambda x: x.mode().iloc[0])
            words = {
                1: f" and {field.name} was the usual one",
                0: f" and {field.name} was a rare one",
            }
            history.append(after + usual.astype(float).groupby(by).shift().map(words))
    return history


def _levels(values: pd.Series, words: str) -> pd.Series:
    """Each value, or thirds if there are many."""
    if values.nunique() <= _MOST_LEVELS:
        return values.map(lambda x: f"{words} is {x:g}", na_action="ignore").astype(object)
    thirds = values.groupby(pd.qcut(values, 3, duplicates="drop"), observed=True)
    ranges = zip(thirds.transform("min"), thirds.transform("max"), strict=True)
    texts = pd.Series([f"{words} is {low:g} to {high:g}" for low, high in ranges], dtype=object)
    return texts.where(values.notna())


def _described(what: str, when: str, cells: pd.DataFrame) -> tuple[float, str]:
    gaps = cells["did"] - cells["model"]
    z = abs(gaps.sum()) / np.sqrt((cells["model"] * (1 - cells["model"])).sum() + 1)
    text = (
        f"People {what} {cells['did'].mean():.0%} of the time {when}; the model expects "
        f"{cells['model'].mean():.0%} ({len(cells):,} choices, z = {z:.1f}"
    )
    by_person = 100 * gaps.groupby(cells["person"]).mean()
    if len(by_person) > 1:
        text += f"; people's own gaps run from {by_person.min():+.0f} to {by_person.max():+.0f}"
    return z, f"{text})."
