"""Fits a model to each participant by maximum likelihood, in the sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cogsmith.data import tables
from cogsmith.engine.optimiser import EDGE
from cogsmith.engine.sandbox.client import MEGABYTES, run_in_sandbox
from cogsmith.errors import CogsmithError
from cogsmith.executor import capacity, compute, parallel_map
from cogsmith.fits.likelihood import Likelihood
from cogsmith.fits.result import Fit, ParticipantFit
from cogsmith.models import contract
from cogsmith.models.contract import Bounds, Model, ModelError
from cogsmith.responses.choices import CHOICES
from cogsmith.settings import Settings
from cogsmith.storage import seed_from
from cogsmith.tasks.layout import Floats, Layout, Trials

HELD_OUT_SHARE = 0.25
_MIN_PARTICIPANTS_PER_WORKER = 4  # each worker compiles the model again


class FitSettings(Settings):
    starts: int = Field(default=20, ge=1, le=10_000)
    seed: NonNegativeInt = 0
    seconds: PositiveFloat = 30  # a model's time limit is this, plus the next for each participant
    seconds_per_participant: NonNegativeFloat = 60
    megabytes: int = Field(default=MEGABYTES, ge=1024)
    workers: PositiveInt | None = None  # by default, one for each core, or the cluster's threads

    def seconds_for(self, n_participants: int) -> float:
        return self.seconds + self.seconds_per_participant * n_participants

    def unhurried(self) -> "FitSettings":
        """A search's time limit only keeps it moving; a chosen model gets all the time it needs."""
        return FitSettings(**self.model_dump(exclude={"seconds", "seconds_per_participant"}))


def starting_points(bounds: Bounds, participant: str, settings: FitSettings) -> Floats:
    """In the unit cube. They do not depend on who else is fitted, or on which worker.

    A Latin hypercube puts a start near each bound, where narrow optima such as a tiny learning
    rate lie, and independent draws often miss them.
    """
    # These are SciPy's draws, without the second and a half that importing scipy.stats takes.
    [rng] = np.random.default_rng(seed_from(settings.seed, participant)).spawn(1)
    within = rng.uniform(size=(settings.starts, len(bounds)))
    strata = np.transpose([rng.permutation(settings.starts) + 1 for _ in bounds])
    return np.clip((strata - within) / settings.starts, 0.001, 0.999)


def fit_model(
    model: Model,
    layout: Layout,
    people: Sequence[Trials],
    settings: FitSettings,
    near: Mapping[str, float] | None = None,
) -> Fit:
    """Raises ModelError if the model breaks the contract for anyone. `near` replaces the starts."""
    bounds = contract.check(model.source, layout)
    predicted = contract.as_predicted(model.source, layout)
    extras = [{"starts": starting_points(bounds, p.id, settings).tolist()} for p in people]
    if near:
        shares = [(near[name] - low) / (high - low) for name, (low, high) in bounds.items()]
        extras = [{"starts": [np.clip(shares, EDGE, 1 - EDGE).tolist()]} for _ in people]
    results, about = run_on_people("fit", model, layout, people, extras, settings)
    fit = assemble_fit(model, bounds, predicted, people, results, about["compiled"])
    return replace(fit, why_interpreted=about.get("why_interpreted"))


def fit_likelihood(likelihood: Likelihood, people: Sequence[Trials], settings: FitSettings) -> Fit:
    """The same for a function in the paper's format."""
    model, bounds = likelihood.model, likelihood.bounds
    parts = [
        {
            "arguments": likelihood.arguments(likelihood.rows_of(person)),
            "starts": starting_points(bounds, person.id, settings).tolist(),
        }
        for person in people
    ]
    # It runs interpreted, which is some hundred times slower than a model.
    patient = settings.changed(seconds_per_participant=20 * settings.seconds_per_participant)
    results, _ = spread({"kind": "fit_likelihood", "source": model.source}, parts, patient)
    layout = likelihood.task.layout.only([CHOICES])
    return assemble_fit(model, bounds, layout, people, results, False)


def assemble_fit(
    model: Model,
    bounds: Bounds,
    layout: Layout,
    people: Sequence[Trials],
    results: Sequence[dict[str, Any]],
    compiled: bool,
) -> Fit:
    """`layout` has only the responses that the model predicts."""
    if silent := [person.id for person in people if not person.n_scored(layout)]:
        raise CogsmithError(
            f"{model.name} predicts {contract.in_words(layout.responses)}, and participant "
            f"{silent[0]} has none that is scored. `exclude` leaves people out."
        )
    participants = tuple(
        ParticipantFit(
            person.id,
            person.n_scored(layout),
            result["nll"],
            dict(zip(bounds, result["point"], strict=True)),
            person=person.person,
        )
        for person, result in zip(people, results, strict=True)
    )
    no_effect = [name for i, name in enumerate(bounds) if not any(r["matters"][i] for r in results)]
    if spoilt := [x.id for x, y in zip(people, results, strict=True) if y.get("n_impossible")]:
        raise ModelError(
            "contract",
            f"it cannot give some times of participant {tables.listed(spoilt)}. Let the delay be "
            "shorter, or set `too_fast` or `contaminants`",
        )
    notes = []
    if ruled_out := np.mean([result.get("ruled_out", 0) for result in results]):
        notes.append(f"task.require rules out about {ruled_out:.0%} of the values in its bounds")
    return Fit(
        model,
        participants,
        compiled,
        tuple(no_effect),
        notes=tuple(notes),
        responses=layout.responses,
    )


def evaluate_model(
    model: Model,
    layout: Layout,
    people: Sequence[Trials],
    parameters: Sequence[Mapping[str, float]],
    settings: FitSettings,
) -> Floats:
    """Each participant's NLL at the given parameters."""
    bounds = contract.check(model.source, layout)
    extras = [{"point": point_in(bounds, values)} for values in parameters]
    results, _ = run_on_people("evaluate", model, layout, people, extras, settings)
    return np.array([result["nll"] for result in results])


def committed_probabilities(
    model: Model, layout: Layout, person: Trials, parameters: Mapping[str, float]
) -> list[list[float]]:
    """What the model gives to `task.choose` and `task.respond`, for each call in turn."""
    extra = {"point": point_in(contract.check(model.source, layout), parameters)}
    [result], _ = run_on_people("predict", model, layout, [person], [extra], FitSettings())
    return list(result["probabilities"])


def split_trials(person: Trials, layout: Layout) -> tuple[Trials, Trials]:
    """The same trials twice: scored up to the last quarter, and scored in it."""
    flags = [step.scored for step in layout.steps]
    scored = np.flatnonzero(person.rows[:, flags].any(axis=1))
    cut = scored[int(len(scored) * (1 - HELD_OUT_SHARE))]
    first, last = person.rows.copy(), person.rows.copy()
    first[cut:, flags] = last[:cut, flags] = 0
    return replace(person, rows=first), replace(person, rows=last)


def held_out_nll(
    model: Model, layout: Layout, people: Sequence[Trials], settings: FitSettings
) -> Floats:
    """Refits on each participant's earlier trials, and scores the last quarter."""
    earlier, later = zip(*(split_trials(person, layout) for person in people), strict=True)
    fitted = fit_model(model, layout, earlier, settings).participants
    return evaluate_model(model, layout, later, [person.parameters for person in fitted], settings)


def point_in(bounds: Bounds, values: Mapping[str, float]) -> list[float]:
    if set(values) != set(bounds):
        raise CogsmithError(f"The model's parameters are {list(bounds)}, not {list(values)}.")
    for name, (low, high) in bounds.items():
        if not low <= values[name] <= high:
            raise CogsmithError(
                f"{name}={values[name]:g} is outside its bounds ({low:g}, {high:g})."
            )
    return [float(values[name]) for name in bounds]


def run_on_people(
    kind: str,
    model: Model,
    layout: Layout,
    people: Sequence[Trials],
    extras: Sequence[dict[str, Any]],
    settings: FitSettings,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    job = {"kind": kind, "source": model.source, "layout": layout.to_json()}
    parts = [{"trials": p.to_json(), **extra} for p, extra in zip(people, extras, strict=True)]
    return spread(job, parts, settings)


def spread(
    job: dict[str, Any], people: Sequence[dict[str, Any]], settings: FitSettings
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Shares the participants out among workers. Returns their results, and one whole answer."""
    workers = settings.workers or capacity()
    n_chunks = max(1, min(workers, len(people) // _MIN_PARTICIPANTS_PER_WORKER))

    def run(chunk: Sequence[int]) -> dict[str, Any]:
        seconds = settings.seconds_for(len(chunk))
        part = {**job, "people": [people[index] for index in chunk]}
        return compute(run_in_sandbox, part, seconds, settings.megabytes)

    chunks = [chunk.tolist() for chunk in np.array_split(np.arange(len(people)), n_chunks)]
    answers = list(parallel_map(run, chunks, n_chunks))
    results = [person for answer in answers for person in answer["people"]]
    return results, answers[0]
