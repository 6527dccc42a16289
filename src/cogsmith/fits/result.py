"""What fitting gives: each participant's parameters and scores, and perhaps their population."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from cogsmith.errors import CogsmithError
from cogsmith.fits.scores import HELD_OUT, SCORES
from cogsmith.migrations.fits import migrated_fit
from cogsmith.models import contract, plain_code
from cogsmith.models.contract import Model
from cogsmith.responses.choices import CHOICES
from cogsmith.storage import from_plain
from cogsmith.tasks.layout import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
AT_BOUND = 1e-4  # as a share of the range
PARTS = ("parameters", "effects", "correlations", "reliability", "shares")  # of a population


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
        return self.score("bic")

    @property
    def aic(self) -> float:
        return self.score("aic")

    def score(self, name: str) -> float:
        """Without any charge for the population's own parameters."""
        score = SCORES[name]
        if score.needs_population:
            return -2 * float(getattr(self, score.rests_on))
        return 2 * self.nll + len(self.best_point) * score.penalty(self.n_choices)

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
    vector: list[float]  # EM's, as in `engine.bayes.prior.Prior`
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


class _Shown:
    """How one fit, or several, appear in a notebook. `report.notebook` does the work."""

    def _views(self) -> Any:
        from cogsmith.report.notebook import Views

        return Views(self if isinstance(self, Fits) else Fits([self]))  # type: ignore[list-item]

    def __repr__(self) -> str:
        return str(self._views().overview())

    def summary(self, part: str = "parameters") -> pd.DataFrame:
        """A row for each parameter, with its mean and its SD between people.

        After a population fit these have intervals, and `part` may also be "effects",
        "correlations", "reliability" or "shares".
        """
        return self._views().summary(part)

    def plot(self, kind: str = "estimates") -> "Figure":
        """Each person's "estimates", the "effects" of covariates, the predictive "checks" of
        choices, or the "quantiles" of times and ratings. It is a Matplotlib figure."""
        figure: Figure = self._views().plot(kind)
        return figure

    def methods(self) -> str:
        """A paragraph for a paper, in which every statement follows from what ran."""
        return str(self._views().methods())

    def to_arviz(self) -> Any:
        """The posterior of one population fit, as ArviZ's InferenceData."""
        return self._views().to_arviz()


@dataclass(frozen=True, repr=False)
class Fit(_Shown):
    """One model's fit. `participants` has each person's, and `population` theirs together."""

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
    # JSON leaves out the rest. The posterior's draws are named as in `fits.posterior`.
    posterior: Mapping[str, Any] | None = field(default=None, compare=False)
    plan: Any = field(default=None, compare=False)  # the `fits.plan.Plan` that a user asked for
    # A plain fit has no evidence, and stays quick. This adds it, when a comparison asks.
    add_evidence: Callable[[Any], Any] | None = field(default=None, compare=False)

    @property
    def bounds(self) -> contract.Bounds:
        source = self.model.source
        return (plain_code if plain_code.is_plain(source) else contract).bounds_of(source)

    def has(self, measure: str) -> bool:
        name = SCORES[measure].rests_on if measure in SCORES else measure
        return not _is_unknown(getattr(self.participants[0], name))

    def values(self, measure: str) -> Floats:
        """Each participant's score, such as "bic" or "evidence", or a field such as "nll"."""
        if not (score := SCORES.get(measure)):
            return np.array([getattr(person, measure) for person in self.participants])
        if score.needs and not self.has(measure):
            raise CogsmithError(f"For {self.model.name}, {measure} needs {score.needs}.")
        values = np.array([person.score(measure) for person in self.participants])
        if self.population and score.needs_population and not score.holds_out:
            penalty = score.penalty(self.values("n_choices").sum())
            values += self.population.n_parameters * penalty / len(values)
        return values

    def by_person(self, values: Floats, how: Literal["mean", "sum"] = "mean") -> Floats:
        """From a row for each participant. Tests are over people, not over their sessions."""
        return by_person([x.person for x in self.participants], values, how)

    def mean(self, measure: str) -> float:
        return float(self.values(measure).mean())

    def error(self, measure: str) -> float:
        """The Monte Carlo error of the mean of "evidence", "new_person" or "new_blocks"."""
        of_sum = (self.population.errors if self.population else {}).get(measure, math.nan)
        return 2 * of_sum / len(self.participants)

    def per_choice(self, measure: str) -> float:
        """exp(mean log p), for "new_person" or "new_blocks"."""
        counts = self.values(SCORES[measure].counted_in)
        return math.exp(-self.values(measure).sum() / 2 / counts.sum())

    def guessers(self) -> list[str]:
        """Those who more likely than not answer at chance."""
        return [person.id for person in self.participants if (person.p_guessing or 0) > 0.5]

    def share_at_bound(self) -> dict[str, float]:
        """Of the maximum-likelihood estimates."""
        bounds = self.bounds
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
        measures = [x for x in ("nll", "bic", "aic", "evidence", *HELD_OUT) if self.has(x)]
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
            **{f"p_{x}": self.per_choice(x) for x in measures if x in HELD_OUT},
            "compiled": self.compiled,
            "no_effect": list(self.no_effect),
            **{name: value for name, value in optional.items() if value},
            "participants": [person.to_json() for person in self.participants],
        }

    @classmethod
    def from_json(cls, values: Row) -> "Fit":
        people = [{"nll": math.nan} | x for x in values["participants"]]  # a network has none
        return from_plain(cls, migrated_fit(values) | {"model": values, "participants": people})


# As a field of a stored record.
StoredFit = Annotated[Fit, PlainValidator(Fit.from_json), PlainSerializer(Fit.to_json)]


class Fits(_Shown, list[Fit]):
    """A fit for each model, in order, with any network's last. It is a list."""

    def __init__(self, fits: Iterable[Fit] = (), wider: Iterable[Fit] = ()) -> None:
        super().__init__(fits)
        self.wider = list(wider)  # the same models, without the criterion that `sensitivity` names

    @property
    def models(self) -> list[Fit]:
        return [fit for fit in self if not fit.is_reference]

    @property
    def estimated(self) -> list[Fit]:
        return [fit for fit in self.models if not fit.refusal]


def the_only(fits: Fit | Fits) -> Fit:
    """For what takes one fit, which `fit` gives in a list."""
    if isinstance(fits, Fit):
        return fits
    if len(fits.models) != 1:
        raise CogsmithError(f"This takes one fit, and there are {len(fits)}. Pick one: fits[0].")
    return fits[0]


def population_rows(fits: Iterable[Fit], part: str) -> pd.DataFrame:
    """Every model's rows of one of the PARTS."""
    fitted = [fit for fit in fits if fit.population]
    return pd.DataFrame(
        [{"model": x.model.name, **row} for x in fitted for row in getattr(x.population, part)]
    )


def _is_unknown(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def by_person(
    owners: list[str | None], values: Floats, how: Literal["mean", "sum"] = "mean"
) -> Floats:
    if not owners[0]:
        return values
    people = pd.DataFrame(values).groupby(owners, sort=False)
    return np.reshape(people.agg(how).to_numpy(), (-1, *values.shape[1:]))
