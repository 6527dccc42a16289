"""Whether the standard models of circles, mixtures, counts and times give their parameters back.

People are simulated from stated populations, and get the whole posterior. Arguments: the names of
studies. Each sample's result is kept in `.cogsmith/standard_models`, so a run that is stopped goes
on from there.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks import designs
from benchmarks.measuring import finish, report, timed
from cogsmith.checks.simulation import simulate_trials
from cogsmith.fits.fit import fit_all
from cogsmith.fits.people import FitSettings
from cogsmith.fits.plan import AnalysisSettings, plan_analysis
from cogsmith.models.catalog import find_model
from cogsmith.models.contract import Model, bounds_of
from cogsmith.storage import WORK, read_record, seed_from, work_folder, write_record
from cogsmith.tasks.task import load_task


@dataclass(frozen=True)
class Study:
    task: Mapping
    trials: Callable[[int, np.random.Generator], pd.DataFrame]
    model: str | Model
    # Each parameter's median, and the SD of its logit.
    main: Mapping[str, tuple[float, float]]
    others: Mapping[str, tuple[float, float]]
    n_people: int = 30
    n_samples: int = 2


def _timed(arguments: str, prediction: str) -> Model:
    head = f"def model(task, speed=(0, 10), boundary=(0.3, 4), delay=(0.1, 0.8), {arguments}):"
    return Model(
        "model", f"{head}\n    while task.next_trial():\n        task.choose({prediction})\n"
    )


_WHEEL = (designs.COLOUR_WHEEL, designs.colour_wheel)
_BUCKET = (designs.HELICOPTER, designs.helicopter)
_DOTS = (designs.DOTS, designs.dots)
_FEWER_DOTS = (designs.DOTS, partial(designs.dots, n_trials=300))  # for the slowest posteriors
_NOISE, _GUESSES = {"angle_noise": (18, 0.35)}, {"guess_rate": (0.2, 0.8)}
_MOVING = {"rating_noise": (5, 0.5), "update_noise": (0.2, 0.6)}
_PACE = {"speed": (2.5, 0.5), "boundary": (1.5, 0.4), "delay": (0.35, 0.4)}
_DIFFUSION = "diffusion(speed * task.strength, boundary, {}, delay{})"
_PUMPING = """def model(task, usual=(1, 120), growth=(-1, 1), spread=(0, 1)):
    while task.next_trial():
        task.respond(negative_binomial(usual * np.exp(growth * task.size), spread**-2))
"""

STUDIES = {
    "memory_and_guesses": Study(*_WHEEL, "memory_and_guesses", _NOISE | _GUESSES, {}, n_samples=3),
    "three_part_mixture": Study(
        *_WHEEL, "three_part_mixture", _NOISE | _GUESSES | {"swap_rate": (0.15, 0.8)}, {}
    ),
    "slot_memory": Study(
        *_WHEEL, "slot_memory", _NOISE | {"slots": (3.5, 0.45)}, {"guess_rate": (0.02, 0.8)}
    ),
    "resource_memory": Study(
        *_WHEEL,
        "resource_memory",
        {"angle_noise": (11, 0.35), "item_swap_rate": (0.05, 0.8), **_GUESSES},
        {"noise_growth": (0.4, 0.25)},
    ),
    "serial_dependence": Study(
        *_WHEEL,
        "serial_dependence",
        {"angle_noise": (10, 0.35), "target_pull": (2, 0.25)},
        {"guess_rate": (0.04, 0.8), "target_reach": (35, 0.4)},
    ),
    "delta_tracker": Study(
        *_BUCKET,
        "delta_tracker",
        _MOVING | {"tracking_rate": (0.6, 0.9)},
        {"baseline": (150, 0.05)},
    ),
    "satisficing_tracker": Study(
        *_BUCKET,
        "satisficing_tracker",
        _MOVING | {"tracking_rate": (0.3, 1), "stay_odds": (0, 0.4), "urge": (0.15, 0.7)},
        {
            "baseline": (150, 0.05),
            "hazard": (0.1, 1.2),
            "change_sensitivity": (0.6, 0.7),
            "uncertainty_share": (0.5, 0.8),
        },
        n_samples=1,
    ),
    "censored_counts": Study(
        designs.BALLOONS,
        designs.balloons,
        Model("model", _PUMPING),
        {"usual": (40, 0.5), "growth": (0.2, 0.3), "spread": (0.3, 0.6)},
        {},
    ),
    "go_no_go": Study(
        designs.GO_NO_GO,
        designs.go_no_go,
        _timed("bias=(0.1, 0.9)", _DIFFUSION.format("bias", "")),
        _PACE | {"bias": (0.6, 0.4)},
        {},
        n_samples=1,
    ),
    "collapsing_bounds": Study(
        *_DOTS,
        _timed("collapse=(0, 1)", _DIFFUSION.format(0.5, ", collapse=collapse")),
        _PACE | {"boundary": (2, 0.4), "collapse": (0.35, 0.8)},
        {},
        n_samples=1,
    ),
    "lba": Study(
        *_FEWER_DOTS,
        _timed(
            "urgency=(0, 6), start=(0, 1)",
            "lba(urgency + speed * task.strength * np.array([-0.5, 0.5]), boundary, "
            "start * boundary, delay)",
        ),
        _PACE | {"delay": (0.25, 0.5), "urgency": (2.5, 0.4)},
        {"start": (0.45, 0.5)},
        n_people=20,
        n_samples=1,
    ),
    "full_diffusion": Study(
        *_FEWER_DOTS,
        _timed("sv=(0, 3), sz=(0, 0.8), st=(0, 0.2)", _DIFFUSION.format(0.5, ", sv, sz, st")),
        _PACE,
        {"sv": (1, 0.5), "sz": (0.25, 0.5), "st": (0.13, 0.7)},
        n_people=16,
        n_samples=1,
    ),
}


def recovered(study: Study, seed: int) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    design = load_task(study.task, study.trials(study.n_people, rng))
    model = find_model(design, study.model)
    truth = pd.DataFrame(index=[person.id for person in design.everyone])
    for name, (low, high) in bounds_of(model.source).items():
        median, sd = {**study.main, **study.others}[name]
        logits = rng.normal(logit((median - low) / (high - low)), sd, len(truth))
        truth[name] = low + (high - low) * expit(logits)
    task = load_task(study.task, simulate_trials(design, model, truth.to_dict("index"), seed))
    plan = plan_analysis(task, task.participants(), AnalysisSettings(), FitSettings())
    [fit], seconds = timed(lambda: fit_all([model], plan))
    rows = [
        [name, truth.loc[person.id, name], value, *person.intervals[name]]
        for person in fit.participants
        for name, value in person.parameters.items()
    ]
    return {"rows": rows, "seconds": seconds}


def _kept(name: str, number: int) -> dict:
    path = Path(WORK, "standard_models", f"{name} {number}.json")
    if not path.is_file():
        write_record(path, recovered(STUDIES[name], seed_from(number, name)))
    return read_record(path)


def main() -> None:
    work_folder(Path())
    for name in sys.argv[1:] or STUDIES:
        study = STUDIES[name]
        samples = [_kept(name, number) for number in range(study.n_samples)]
        rows = [row for sample in samples for row in sample["rows"]]
        table = pd.DataFrame(rows, columns=["name", "true", "fitted", "low", "high"])
        seconds = np.mean([sample["seconds"] for sample in samples])
        report(f"{name}, {len(samples)} x {study.n_people} people: seconds a sample", seconds)
        for parameter, own in table.groupby("name", sort=False):
            least = 0.8 if parameter in study.main else None
            report(f"  r of {parameter}", own["true"].corr(own["fitted"]), least)
        covered = 100 * table["true"].between(table["low"], table["high"]).mean()
        report(f"  % of {len(table)} intervals that hold the truth", covered, 86, 94)
    finish()


if __name__ == "__main__":
    main()
