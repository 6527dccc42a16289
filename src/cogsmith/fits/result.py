"""What fitting gives: each participant's parameters and scores, and perhaps their population."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from cogsmith.errors import CogsmithError
from cogsmith.models import contract, plain_code
from cogsmith.models.contract import Model
from cogsmith.tasks.layout import CHOICES, Floats

Metric = Literal["bic", "aic", "evidence", "new_person"]
Row = dict[str, Any]

POPULATION_METRICS = ("evidence", "new_person")
FEWEST_IN_POPULATION = 4  # people; with fewer, models are compared by BIC unless told otherwise
AT_BOUND = 1e-4  # as a share of the range
_NEEDS = {
    "evidence": "a population fit",
    "new_person": "people to be held out",
    "new_blocks": "blocks to be held out",
}


def metric_name(metric: str) -> str:
    names = {"evidence": "evidence score", "new_person": "new-person score"}
    return names.get(metric, metric.upper())


@dataclass(frozen=True)
class ParticipantFit:
    id: str
    n_choices: int  # with any ratings, if the model predicts them
    nll: float  # at its lowest, in a population fit too
    parameters: dict[str, float]  # in a population fit, posterior means
    # Only a population fit has these, and only one whose posterior was sampled has intervals.
    intervals: dict[str, list[float]] | None = None
    maximum_likelihood: dict[str, float] | None = None
    log_evidence: float | None = None
    evidence_error: float | None = None
    # The log probability of choices that had no part in the fit.
    log_new_person: float | None = None
    log_new_blocks: float | None = None
    n_in_new_blocks: int | None = None
    draws: dict[str, list[float]] | None = None  # a few joint ones, from the posterior
    p_guessing: float | None = None  # that they answer at chance
    p_model: float | None = None  # in a mixture, that they follow this model
    person: str | None = None  # where each of someone's sessions is fitted as a participant

    @property
    def bic(self) -> float:
        return 2 * self.nll + len(self.best_point) * math.log(self.n_choices)

    @property
    def aic(self) -> float:
        return 2 * self.nll + 2 * len(self.best_point)

    @property
    def best_point(self) -> dict[str, float]:
        return self.parameters if self.maximum_likelihood is None else self.maximum_likelihood

    def to_json(self) -> Row:
        """What is not known is left out."""
        values = {**asdict(self), "bic": self.bic, "aic": self.aic}
        return {name: x for name, x in values.items() if not _is_unknown(x)}


@dataclass(frozen=True)
class Population:
    n_parameters: int  # its own, which the evidence score charges for
    n_rounds: int  # of EM
    shared: list[str]
    vector: list[float]  # EM's, as in `bayes.prior.Prior`
    converged: bool = True  # only a stored fit can say otherwise: a new one is refused
    # For each score, the Monte Carlo error of its summed logarithm.
    errors: dict[str, float] = field(default_factory=dict)
    widened: dict[str, list[float]] = field(default_factory=dict)  # the bounds that they had
    typical: Row = field(default_factory=dict)  # to simulate from: the posterior's, or else EM's
    # The rest is from the posterior.
    parameters: list[Row] = field(default_factory=list)  # each one's mean and spread
    effects: list[Row] = field(default_factory=list)  # of covariates, and between levels
    trends: list[Row] = field(default_factory=list)  # the mean along each covariate
    reliability: list[Row] = field(default_factory=list)
    correlations: list[Row] = field(default_factory=list)
    shares: list[Row] = field(default_factory=list)  # who guess, and in a mixture who follow it
    sampling: Row = field(default_factory=dict)  # how many draws, and how well they converged


@dataclass(frozen=True)
class Fit:
    model: Model
    participants: tuple[ParticipantFit, ...]
    compiled: bool
    no_effect: tuple[str, ...]  # parameters that move no participant's likelihood
    why_interpreted: str | None = None
    population: Population | None = None
    notes: tuple[str, ...] = ()  # on what the fitting assumed or found
    is_reference: bool = False  # a network, which has held-out scores and nothing else
    responses: tuple[str, ...] = (CHOICES,)  # that its likelihood is of
    refusal: str | None = None  # why it has scores and no estimates
    # The whole posterior's draws, as `inference.posterior` names them. JSON leaves it out.
    posterior: Mapping[str, Floats] | None = field(default=None, compare=False, repr=False)
    # A plain fit has no evidence, and stays quick. This adds it, when a comparison asks.
    add_evidence: "Callable[[Fit], Fit] | None" = field(default=None, compare=False, repr=False)

    def has(self, measure: str) -> bool:
        name = f"log_{measure}" if measure in _NEEDS else measure
        return not _is_unknown(getattr(self.participants[0], name))

    def values(self, measure: str) -> Floats:
        """Each participant's "nll", "bic" or "aic"; or on the scale of BIC, where lower is better,
        their "evidence", "new_person" or "new_blocks"."""
        if measure not in _NEEDS:
            return np.array([getattr(person, measure) for person in self.participants])
        if not self.has(measure):
            raise CogsmithError(f"For {self.model.name}, {measure} needs {_NEEDS[measure]}.")
        scores = -2 * self.values(f"log_{measure}")
        if measure == "evidence" and self.population:
            n_choices = self.values("n_choices").sum()
            scores += self.population.n_parameters * math.log(n_choices) / len(scores)
        return scores

    def by_person(self, values: Floats, how: Literal["mean", "sum"] = "mean") -> Floats:
        """From a row for each participant. Tests are over people, not over their sessions."""
        if not self.participants[0].person:
            return values
        people = pd.DataFrame(values).groupby([x.person for x in self.participants], sort=False)
        return np.reshape(people.agg(how).to_numpy(), (-1, *values.shape[1:]))

    def mean(self, measure: str) -> float:
        return float(self.values(measure).mean())

    def error(self, measure: str) -> float:
        """The Monte Carlo error of the mean of "evidence", "new_person" or "new_blocks"."""
        of_sum = (self.population.errors if self.population else {}).get(measure, math.nan)
        if measure == "evidence" and math.isnan(of_sum):  # a stored fit has each person's alone
            of_sum = float(np.linalg.norm(self.values("evidence_error")))
        return 2 * of_sum / len(self.participants)

    def per_choice(self, measure: str) -> float:
        """exp(mean log p), for "new_person" or "new_blocks"."""
        counts = self.values("n_choices" if measure == "new_person" else "n_in_new_blocks")
        return math.exp(-self.values(measure).sum() / 2 / counts.sum())

    def guessers(self) -> list[str]:
        """Those who more likely than not answer at chance."""
        return [person.id for person in self.participants if (person.p_guessing or 0) > 0.5]

    def share_at_bound(self) -> dict[str, float]:
        """Of the maximum-likelihood estimates."""
        source = self.model.source
        bounds = (plain_code if plain_code.is_plain(source) else contract).bounds_of(source)
        points = pd.DataFrame([person.best_point for person in self.participants])
        shares = {}
        for key, values in points.items():
            low, high = bounds.get(key) or bounds[key.partition("[")[0]]
            near = np.minimum(values - low, high - values).dropna() < AT_BOUND * (high - low)
            shares[key] = float(near.mean())
        return shares

    def to_frame(self) -> pd.DataFrame:
        """A row for each participant. An interval's ends are NAME_low and NAME_high."""
        rows = []
        for person in self.participants:
            scores = {k: x for k, x in person.to_json().items() if not isinstance(x, dict)}
            row = {"model": self.model.name, "participant": scores.pop("id"), **scores}
            if self.responses != (CHOICES,):
                row["responses"] = " ".join(self.responses)
            for name, value in {} if self.refusal else person.parameters.items():
                column = f"parameter_{name}" if name in row else name
                row[column] = math.nan if name in self.no_effect and not person.intervals else value
                if person.intervals:
                    row[f"{column}_low"], row[f"{column}_high"] = person.intervals[name]
            rows.append(row)
        return pd.DataFrame(rows)

    def to_json(self) -> Row:
        measures = [x for x in ("nll", "bic", "aic", *_NEEDS) if self.has(x)]
        optional = {
            "why_interpreted": self.why_interpreted,
            "population": self.population and asdict(self.population),
            "notes": list(self.notes),
            "refusal": self.refusal,
            "is_reference": self.is_reference,
            "responses": self.responses != (CHOICES,) and list(self.responses),
        }
        return {
            **asdict(self.model),
            **{f"mean_{measure}": self.mean(measure) for measure in measures},
            **{f"p_{x}": self.per_choice(x) for x in measures if x.startswith("new_")},
            "compiled": self.compiled,
            "no_effect": list(self.no_effect),
            **{name: value for name, value in optional.items() if value},
            "participants": [person.to_json() for person in self.participants],
        }

    @classmethod
    def from_json(cls, values: Row) -> "Fit":
        names = [x.name for x in fields(ParticipantFit)]
        unknown: Row = {"nll": math.nan}  # as a network's is
        people = tuple(
            ParticipantFit(**unknown | {name: person[name] for name in names if name in person})
            for person in values["participants"]
        )
        return cls(
            Model(values["name"], values["source"]),
            people,
            values["compiled"],
            tuple(values["no_effect"]),
            values.get("why_interpreted"),
            Population(**values["population"]) if "population" in values else None,
            tuple(values.get("notes", ())),
            values.get("is_reference", False),
            tuple(values.get("responses", [CHOICES])),
            values.get("refusal"),
        )


def _is_unknown(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
