"""Which trials have their responses, and which choices were never asked."""

import pandas as pd

from cogsmith.data import tables
from cogsmith.errors import CogsmithError, Doubt
from cogsmith.tasks.steps import FLAG, Choose, Codebook, Respond
from cogsmith.tasks.task_file import TaskFile

_NEVER = 8  # trials without a response, before that is no longer chance
_MANY_MISSES = 0.15  # of the trials


def was_asked(spec: TaskFile, choice: Choose | Respond, cells: pd.DataFrame) -> pd.Series:
    if not choice.asked_if:
        return pd.Series(True, cells.index)
    column, step = spec.asked_by(choice)
    if step and step.codes:
        return step.codebook.positions(cells[column]).isin(asking_options(choice, step.codebook))
    return tables.labels(cells[column]).isin(_asking_labels(choice))


def asking_options(choice: Choose | Respond, earlier: Codebook) -> list[int]:
    """The options of an earlier step, by code or by name, after which a choice is asked."""
    places = earlier.places()
    if unknown := [code for code in _asking_labels(choice) if code not in places]:
        raise CogsmithError(
            f"{choice.name} is asked if an earlier step is {unknown[0]!r}, but that is one of "
            f"{list(earlier.names)}. Name the code, as in `asked_if: {{STEP: [CODE]}}`."
        )
    return [places[code] for code in _asking_labels(choice)]


def _asking_labels(choice: Choose | Respond) -> list[str]:
    codes = next(iter(choice.asked_if.values())) if isinstance(choice.asked_if, dict) else (1,)
    return [tables.label(code) for code in codes]


def complete_trials(spec: TaskFile, cells: pd.DataFrame) -> pd.Series:
    """Which rows have every choice that was asked for."""
    complete = pd.Series(True, index=cells.index)
    for step in spec.choices:
        complete &= _answered(step, cells) | ~was_asked(spec, step, cells)
    return complete


def with_unasked_choices(spec: TaskFile, cells: pd.DataFrame) -> TaskFile:
    """Among several choices, one that has no response wherever it is unscored was not asked."""
    steps = list(spec.trial)
    for step in spec.choices if len(spec.choices) > 1 else ():
        if step.scored_if and not step.asked_if:
            unscored = FLAG.positions(cells[step.scored_if]) == 0
            others = [
                _answered(other, cells)[unscored].any() for other in spec.choices if other != step
            ]
            if any(others) and not _answered(step, cells)[unscored].any():
                steps[steps.index(step)] = step.model_copy(update={"asked_if": step.scored_if})
    return spec.model_copy(update={"trial": tuple(steps)})


def with_flags_filled(spec: TaskFile, cells: pd.DataFrame) -> pd.DataFrame:
    """Where a choice was not asked, the file need not say if it was forced or what was on offer."""
    for step in spec.choices:
        unasked = ~was_asked(spec, step, cells)
        for name in step.flags if step.asked_if else ():
            if name != spec.asked_by(step)[0]:
                filled = cells[name].mask(unasked & tables.is_empty(cells[name]), "1")
                cells = cells.assign(**{name: filled})
    return cells


def check_responses(spec: TaskFile, cells: pd.DataFrame, notes: list[str]) -> None:
    complete = complete_trials(spec, cells)
    for step in spec.choices:
        _check_blanks(spec, step, cells, notes)
        if step.asked_if:
            _describe_unasked(spec, step, cells, notes)
        else:
            _refuse_if_never_asked(spec, step, cells)
            _refuse_if_often_unanswered(spec, step, cells)
        if len(spec.choices) > 1 and (n_lost := int((_answered(step, cells) & ~complete).sum())):
            notes.append(
                f"{step.name} is left out in {n_lost:,} trials that lack another response."
            )
        taken = set(step.codebook.positions(cells[step.source]).dropna())
        if len(taken) > 1 and (unused := [x for i, x in enumerate(step.codes) if i not in taken]):
            notes.append(f"No one ever chose {tables.listed(map(repr, unused))} in {step.name}.")


def _are_many(misses: pd.Series) -> bool:
    return bool(misses.sum() >= _NEVER and misses.mean() > _MANY_MISSES)


def _refuse_if_often_unanswered(spec: TaskFile, choice: Choose, cells: pd.DataFrame) -> None:
    others = [_answered(step, cells) for step in spec.choices if step != choice]
    column = cells[choice.source]
    is_blank = ~_answered(choice, cells) & ~choice.codebook.is_missed(column)
    if others and _are_many(lost := is_blank & pd.concat(others, axis=1).all(axis=1)):
        raise CogsmithError(
            f"{choice.name} has no response in {lost.sum():,} trials that have every other, which "
            "would be lost whole. If it was not asked there, give it `asked_if`; if they are "
            f"misses, say `missed: [{column[lost].iloc[0] or 'null'}]`."
        )


def _answered(step: Choose, cells: pd.DataFrame) -> pd.Series:
    return step.codebook.positions(cells[step.source]).notna()


def _check_blanks(spec: TaskFile, step: Choose, cells: pd.DataFrame, notes: list[str]) -> None:
    column = cells[step.source]
    codebook = step.codebook
    blank = tables.is_empty(column) & ~codebook.is_missed(column) & was_asked(spec, step, cells)
    unlisted = blank & ~tables.labels(column).isin(codebook.labels())
    if not unlisted.any():
        return
    count = f"{unlisted.sum():,} empty cells of {step.source!r}"
    if codebook.blank is not None:
        notes.append(f"{count} are the option {codebook.names[codebook.blank]!r}.")
    elif tables.SPACE in codebook.labels() and not (column == tables.SPACE).any():
        raise CogsmithError(
            f"No cell holds the option ' ', and there are {count}: the file may have lost its "
            "spaces. If those cells are that option, write it as null; if they are misses, say "
            "`missed: [null]`."
        )
    elif codebook.positions(column).nunique() == 1 and _are_many(unlisted):
        only = codebook.written()[int(codebook.positions(column).max())]
        raise Doubt(
            f"There are {count}, and all others are {only!r}. If not responding is a choice, say "
            f"`options: [{only}, null]`; if they are misses, `missed: [null]`.",
            {"options": [only, None]},
            step.name,
        )
    elif _are_many(is_space := column == tables.SPACE) and unlisted[is_space].all():
        raise CogsmithError(
            f"{is_space.sum():,} cells of {step.source!r} hold a space. If that is the space bar, "
            'list " " under `options`; if they are misses, under `missed`.'
        )
    elif "none" in codebook.labels() or (column[unlisted] == tables.SPACE).any():
        notes.append(f"{count} ({tables.listed(map(repr, column[unlisted].unique()))}) are misses.")


def _describe_unasked(spec: TaskFile, step: Choose, cells: pd.DataFrame, notes: list[str]) -> None:
    asked = was_asked(spec, step, cells)
    column, _ = spec.asked_by(step)
    if not asked.any():
        values = tables.listed(map(repr, cells[column].unique()))
        raise CogsmithError(f"By `asked_if`, {step.name} is never asked. {column!r} has {values}.")
    note = f"{step.name} is not asked in {(~asked).sum():,} trials, by {column!r}"
    if n_ignored := int((_answered(step, cells) & ~asked).sum()):
        note += f"; {n_ignored:,} of them hold a response, which is ignored"
    notes.append(f"{note}. There, task.choose returns a negative number.")


def _refuse_if_never_asked(spec: TaskFile, choice: Choose, cells: pd.DataFrame) -> None:
    answered = _answered(choice, cells)
    others = [_answered(step, cells) for step in spec.choices if step != choice]
    if not others or answered.all():
        return
    has_others = pd.concat(others, axis=1).any(axis=1)
    for step in spec.trial[: spec.trial.index(choice)]:
        if not step.codes or not isinstance(step.source, str):
            continue
        before = step.codebook.positions(cells[step.source])
        counts = answered[has_others].groupby(before[has_others]).agg(["sum", "size"])
        never = counts.index[(counts["sum"] == 0) & (counts["size"] >= _NEVER)]
        if len(never) and counts["sum"].any():
            asking = [str(step.codes[int(x)]) for x in counts.index if x not in never]
            raise CogsmithError(
                f"{choice.name} never has a response after {step.name} is "
                f"{step.codes[int(never[0])]!r}, so those trials would be lost whole. If it was "
                f"not asked, give it `asked_if: {{{step.name}: [{', '.join(asking)}]}}`; or leave "
                "them out with `keep`."
            )
