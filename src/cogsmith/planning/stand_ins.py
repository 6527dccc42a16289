"""Makes a task of a schedule. Its people respond at random, and only hold places for a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cogsmith.checks.simulation import taken_evenly
from cogsmith.data import tables
from cogsmith.errors import CogsmithError
from cogsmith.planning.schedules import Schedule, require_design
from cogsmith.tasks import answers
from cogsmith.tasks.coder import Coder
from cogsmith.tasks.columns import BLOCK, PARTICIPANT
from cogsmith.tasks.outcomes import learning_in
from cogsmith.tasks.rules import drawn_outcomes, given_codes
from cogsmith.tasks.steps import FLAG, Choose, Outcome, See, leaves
from cogsmith.tasks.task import Task, coded_trials
from cogsmith.tasks.task_file import TaskFile
from cogsmith.tasks.trial_files import Rows

N_STAND_INS = 64


def stand_in_task(spec: TaskFile, folder: Path, schedule: Schedule) -> Task:
    require_design(spec, schedule)
    taken = taken_evenly(N_STAND_INS, len(schedule.lists))
    lists = [schedule.lists[x].sort_values(BLOCK, kind="stable") for x in taken]
    cells = pd.concat([x.assign(**{PARTICIPANT: str(i + 1)}) for i, x in enumerate(lists)])
    cells[BLOCK] = cells.groupby([PARTICIPANT, BLOCK], sort=False).ngroup().to_numpy()
    cells = cells.fillna("")  # lists from several files need not have the same columns
    rng = np.random.default_rng(0)
    for step in spec.trial:
        if isinstance(step, Choose):
            cells = cells.assign(**_choices(Coder(spec, cells), step, rng))
        elif not isinstance(step, See):
            if step.range and not (step.step or step.count):
                raise CogsmithError(
                    f"With no data, it is not known how fine the scale of {step.name} is. Give it "
                    "a `step`, such as `step: 1`."
                )
            cells = cells.assign(**{step.source: cells.get(step.source, "")})
        elif isinstance(step.simulate, Outcome):
            cells = cells.assign(**_outcomes(Coder(spec, cells), step, step.simulate, rng))
    coder, complete = Coder(spec, cells), pd.Series(True, cells.index)
    everyone = coded_trials(coder, cells, complete)
    for step, scale in zip(spec.scales, coder.layout.scales, strict=True):
        if tables.is_empty(cells[step.source]).all():  # then it is given wherever it is asked
            is_asked = answers.was_asked(spec, step, cells).to_numpy().reshape(N_STAND_INS, -1)
            for person, own in zip(everyone, is_asked, strict=True):
                person.rows[own, scale.scored], person.rows[own, scale.offset] = 1, scale.low
    rows = Rows(cells, pd.DataFrame(), (), 0, (), ())
    learning = learning_in(coder)
    return Task(spec, folder, coder.layout, rows, cells, complete, coder, everyone, learning, (), 0)


def with_scales_of(task: Task) -> TaskFile:
    """Its task file, with the steps that its data show each scale to have."""
    steps = {x.name: x.step for x in task.layout.scales}
    trial = [
        x.model_copy(update={"step": steps[x.name]}) if x.name in steps else x
        for x in task.spec.trial
    ]
    return task.spec.model_copy(update={"trial": tuple(trial)})


def _choices(coder: Coder, step: Choose, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """One that the schedule has is kept, as it may be forced."""
    cells = coder.cells
    liking = rng.uniform(0.5, 1, (len(cells), len(step.options)))
    if rule := step.available:
        masks = coder.grid(rule.mask, FLAG, optional=True)
        liking *= masks[(np.arange(len(cells)), *given_codes(coder, rule.given))] != 0
    written = np.array(step.codebook.written(), object)
    chosen = written[liking.argmax(axis=1)]
    if step.source in cells:
        own = cells[step.source]
        is_known = step.codebook.positions(own).notna()
        is_absent = tables.is_empty(own) | step.codebook.is_missed(own)
        tables.refuse(own, ~is_known & ~is_absent, f"is not one of {list(step.codes)}")
        chosen = np.where(is_known, own, chosen)
    blank = {step.time: np.full(len(cells), "")} if step.time and step.time not in cells else {}
    return {step.source: chosen, **blank}


def _outcomes(
    coder: Coder, step: See, rule: Outcome, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """They are drawn, as the library takes its scales from them. An optional one stays absent
    where the schedule has it so."""
    names, levels = leaves(step.source), step.codebook.written()
    unknown = [x for x in names if x not in coder.cells or not step.may_be_absent]
    filler = dict.fromkeys(unknown, levels[0] if levels else "0")
    coder = replace(coder, cells=coder.cells.assign(**filler))
    given = given_codes(coder, rule.given)
    drawn = drawn_outcomes(coder, step, rule, rng)[(np.arange(len(coder.cells)), *given)]
    drawn = drawn.reshape(len(drawn), -1).astype(float)
    drawn[(given < 0).any(axis=0)] = np.nan
    if levels:
        texts = np.array([*levels, ""])[np.nan_to_num(drawn, nan=-1).astype(int)]
    else:
        texts = np.where(np.isnan(drawn), "", drawn.astype(str))
    return dict(zip(names, texts.T, strict=True))
