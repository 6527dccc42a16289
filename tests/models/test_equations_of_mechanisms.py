"""The code that runs is the printed equation, and each classic model is its paper's model."""

import re
from contextlib import chdir
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from math import isclose, log
from types import SimpleNamespace

import numpy as np
import plain_models as plain
import pytest
from conftest import load
from plain_models import Choice, Term, Trial
from test_library import N, designs, table

from cogsmith.engine import tape
from cogsmith.engine.program import Program
from cogsmith.models.catalog import task_library
from cogsmith.models.library.composition import compose, written_names
from cogsmith.models.library.definitions import OF_RATINGS, OF_TIMES, with_responses
from cogsmith.models.library.moves import composition_of, named
from cogsmith.models.library.parts import Library
from cogsmith.responses import diffusions, mixtures, points, races, scales
from cogsmith.storage import seed_from
from cogsmith.tasks.task import Task

MECHANISMS = [name for name, x in with_responses().mechanisms.items() if x.equation]
BASES = ("delta_rule", "expected_value", "attribute_sum")
# Three outcomes that are distinct, equal or impossible, or that leave a chance of nothing.
LOTTERIES = [
    ([40, 10, -20], [0.25, 0.5, 0.25]),
    ([-5, 30, -45], [0.25, 0.625, 0.125]),
    ([5, 60, 25], [0.375, 0.125, 0.5]),
    ([-10, -35, -20], [0.5, 0.25, 0.25]),
    ([30, -20, 30], [0.25, 0.25, 0.5]),
    ([-15, -15, 40], [0.125, 0.375, 0.5]),
    ([20, 20, 20], [0.25, 0.25, 0.5]),
    ([90, 10, -70], [0, 1, 0]),
    ([-80, 25, 0], [0, 0.75, 0.25]),
    ([50, 5, 15], [0.125, 0.25, 0.125]),
    ([0, 0, 0], [1, 0, 0]),
]
# Taken from 1 in floating point, these chances leave 1e-16.
DECIMALS = [([5, 60, 25], [0.2, 0.7, 0.1]), ([-15, -15, -15], [0.7, 0.2, 0.1])]


def more_designs():
    rng = np.random.default_rng(2)

    def draw(*values):
        return rng.choice(values, N)

    def lotteries(n_options, among):
        """The same for both participants."""
        drawn = np.array(2 * [rng.choice(among, n_options, replace=False) for _ in range(N // 2)])
        columns, steps = {}, []
        for index, (name, role) in enumerate([("x", "amount"), ("p", "probability")]):
            names = [[f"{name}{i}{k}" for k in range(3)] for i in range(n_options)]
            columns |= {names[i][k]: drawn[:, i, index, k] for i, k in np.ndindex(n_options, 3)}
            steps.append({"see": name, "column": names, "role": role})
        return columns, steps

    two = {"choose": "choice", "options": [0, 1]}
    some = {"choose": "choice", "options": [0, 1, 2], "available": ["has0", "has1", "has2"]}
    absent = draw(0, 1, 2, 3)  # with 3, all are on offer
    offers = {f"has{i}": 1 * (absent != i) for i in range(3)}
    offers["choice"] = (absent + draw(1, 2)) % 3
    reward, mood = {"see": "reward"}, {"respond": "mood", "range": [0, 8]}
    forgone = {"see": "other", "role": "forgone", "optional": True}
    times = 0.3 + rng.wald(0.6, 1.5, N).round(3)
    pairs, of_pairs = lotteries(2, LOTTERIES)
    decimals, _ = lotteries(2, [*DECIMALS, *LOTTERIES[-3:]])
    whole, _ = lotteries(2, LOTTERIES[:4])
    own = {x: np.where(np.arange(N) < N // 2, pairs[x], whole[x]) for x in pairs}
    triples, of_triples = lotteries(3, LOTTERIES)
    delay = {"see": "d", "column": ["d0", "d1"], "role": "delay"}
    rated = table(choice=draw(0, 1), reward=draw(-20, 0, 30), mood=draw(*range(9)), **pairs)
    cues = [[f"x{i}{k}" for k in range(3)] for i in range(3)]
    return {
        "mixed feedback": (
            table(
                block=np.arange(N) // 20,
                cue=draw(0, 1),
                choice=draw(0, 1),
                reward=draw(-30, -5, 0, 10, 25, 40),
                other=draw(-30, -5, 0, 10, 25, 40, np.nan),
                mood=draw(*range(9), np.nan),
            ),
            {
                "block": "block",
                "trial": [{"see": "cue", "levels": [0, 1]}, two, reward, forgone, mood],
            },
        ),
        "timed feedback": (
            table(
                choice=draw(0, 1),
                rt=times,
                reward=draw(20, 35, 41, 60),
                other=draw(20, 35, 41, 60),
                mood=draw(*range(9)),
            ),
            {"trial": [two | {"time": "rt"}, reward, forgone, mood]},
        ),
        "confidence": (
            table(size=draw(1, 2, 5), rt=times, mood=draw(*range(9)), reward=draw(0, 1), **offers),
            {"trial": [{"see": "size"}, some | {"time": "rt"}, mood, reward]},
        ),
        "some remembered": (
            table(cue=draw(0, 1, 2), reward=draw(-1, 1), **offers),
            {"trial": [{"see": "cue", "levels": [0, 1, 2]}, some, reward]},
        ),
        "lotteries": (
            table(choice=draw(0, 1), d0=draw(0, 0, 3), d1=draw(0, 3, 40), **pairs),
            {"trial": [*of_pairs, delay, two]},
        ),
        "decimal chances": (table(choice=draw(0, 1), **decimals), {"trial": [*of_pairs, two]}),
        # The second participant, who gives the scales, never has a chance left over.
        "own lotteries": (table(choice=draw(0, 1), **own), {"trial": [*of_pairs, two]}),
        "sooner or later": (
            table(
                choice=draw(0, 1), a0=draw(5, 20), a1=draw(22, 60), d0=draw(0, 2), d1=draw(7, 30)
            ),
            {"trial": [{"see": "a", "column": ["a0", "a1"], "role": "amount"}, delay, two]},
        ),
        "some lotteries": (
            table(d0=draw(0, 3), d1=draw(0, 3, 40), d2=draw(1, 9), **triples, **offers),
            {"trial": [*of_triples, delay | {"column": ["d0", "d1", "d2"]}, some]},
        ),
        "rated lotteries": (rated, {"trial": [*of_pairs, two, reward, mood]}),
        "some outcomes": (
            rated.assign(reward=draw(-20, 0, 30, np.nan)),
            {"trial": [*of_pairs, two, reward | {"optional": True}, mood]},
        ),
        "some attributes": (
            table(**{x: draw(0, 1, 2 + k) for row in cues for k, x in enumerate(row)}, **offers),
            {
                "constants": {"validities": [0.6, 0.9, 0.7]},
                "trial": [{"see": "cues", "column": cues}, some],
            },
        ),
    }


DESIGNS = designs() | more_designs()
# Designs in which an option, an outcome or a leftover chance is absent, and what that bears on.
EDGES = {
    "some on offer": "recency_bonus fictive_update lapse",
    "some remembered": "working_memory",
    "confidence": """race value_urgency value_boundary conflict_boundary evidence_confidence
        margin_confidence""",
    "some lotteries": """range_scaling magnitude_scaling variability_scaling chance_of_regret
        best_worst_case best_best_case relative_amounts relative_delays sooner_bias""",
    "some attributes": "take_the_best tallying",
    "some outcomes": "recent_outcomes recent_surprises happiness",
    "decimal chances": """probability_weighting cumulative_weighting pessimism optimism
        range_scaling best_worst_case best_best_case certainty_effect complexity_aversion""",
    "own lotteries": "probability_weighting pessimism risk_aversion",
}


def options_in(design):
    return [step["options"] for step in DESIGNS[design][1]["trial"] if "choose" in step]


def trial_in(design, raw):
    """A printed clause has a level's or an option's position, from 0, and not its code."""
    _, keys = DESIGNS[design]
    row = dict(raw)
    for step in keys["trial"]:
        name = step.get("see") or step.get("choose")
        if codes := step.get("levels") or step.get("options"):
            row[name] = codes.index(raw[name]) if raw[name] in codes else None
        elif "column" in step:
            row[name] = np.vectorize(raw.get)(step["column"])
    return Trial(
        row,
        choices_in(design, row),
        rating=row.get("mood", row.get("guess", np.nan)),
        coming=row.get("reward", np.nan),
    )


def choices_in(design, row):
    """What a row means, by "Roles" in docs/mechanisms.md."""
    outcome = row.get("reward", np.nan)
    match design:
        case "estimates" | "colours" | "predictions" | "directions" | "counts":
            return []
        case "iowa":
            return [Choice(row["deck"], row["gain"] - row["loss"], n_options=4, row=row)]
        case "go/no-go":
            return [Choice(row["key"], outcome, state=row["cue"])]
        case "two-step":
            second = Choice(row["choice"], outcome, state=row["state"], n_states=3)
            return [Choice(row["first"], outcome), second]
        case "sometimes asked":
            second = Choice(row["choice"], outcome) if row["pay"] else None
            return [Choice(row["pay"], outcome), second]
    facts = {"state": row.get("cue", 0), "time": row.get("rt", np.nan)}
    facts["n_options"] = len(options_in(design)[0])
    if "has0" in row:
        facts["offered"] = [x for x in range(3) if row[f"has{x}"]]
    if "left" in row:
        facts["stimuli"] = [row["left"], row["right"]]
    if "other" in row:
        facts["forgone"] = {1 - row["choice"]: row["other"]}
    if "cues" in row:
        facts["attributes"] = row["cues"].tolist()
        facts["stated"] = DESIGNS[design][1]["constants"]["validities"]
    if "prize" in row:
        facts["hidden"] = [1] if np.isnan(row["chance"]) else []
        p = 0.5 if facts["hidden"] else row["chance"] / (100 if row["chance"] > 1 else 1)
        facts["lotteries"] = [[(row["sure"], 1)], [(row["prize"], p), (0, 1 - p)]]
    if "wait" in row:
        facts["delays"] = [0, row["wait"]]
    if "x" in row:
        facts["lotteries"] = [
            [*zip(amounts, chances, strict=True), (0, round(1 - sum(chances), 9))]
            for amounts, chances in zip(row["x"].tolist(), row["p"].tolist(), strict=True)
        ]
    if "a" in row:
        facts["lotteries"] = [[(amount, 1)] for amount in row["a"].tolist()]
    if "d" in row:
        facts["delays"] = row["d"].tolist()
    return [Choice(row["choice"], outcome, **facts)]


@dataclass
class Study:
    """A design's first participant, as cogsmith has them and as the raw table has them."""

    name: str
    task: Task
    library: Library
    blocks: list[list[Trial]]
    programs: dict = field(default_factory=dict)

    def estimates(self, composition, rng):
        dials = self.library.dials
        free = composition.dials(self.library)
        drawn = {x: rng.uniform(dials[x].low, dials[x].high) for x in free}
        return {x: drawn[composition.leader(x)] for x in written_names(self.library, composition)}

    def printed(self, composition, estimates):
        terms = []
        for part in map(self.library.parts.get, composition.parts):
            own = dict(zip(part.definition.parameters, map(estimates.get, part.dials), strict=True))
            term = Term(part.mechanism, part.equation, own, part.stage)
            term.is_of_rating = bool(part.rating)
            if part.mechanism in ("bias", "trial_input"):
                term.option = self.option_of(part)
            terms.append(term)
        return terms

    def option_of(self, part):
        """Of two, the second. Of more, the one that ends the part's name."""
        options = [str(x).lower() for x in options_in(self.name)[part.stage]]
        return 1 if len(options) == 2 else options.index(re.split("[:_]", part.name)[-1])

    def committed(self, composition, estimates):
        """What the composed model commits to, in the form of `plain_models`."""
        if composition not in self.programs:
            source = compose(self.library, composition)
            self.programs[composition] = Program(source, self.task.layout)
        program = self.programs[composition]
        found = []
        model = program.define(lambda cells, step, numbers: found.append(numbers))["_model"]
        cells, edges = tape.write_tape(program.layout, self.task.everyone[0])
        point = [estimates[x] for x in composition.dials(self.library)]
        program.run(model, cells.tolist(), edges, np.array(point), "0")
        parts = [self.library.parts[x] for x in composition.parts]
        timing = {x.stage: x.mechanism for x in parts if x.mechanism in OF_TIMES}
        numbers = iter(found)
        for trial in (trial for block in self.blocks for trial in block):
            for stage, choice in enumerate(trial.choices):
                committed = next(numbers)  # also for a choice that was not asked
                if choice:
                    yield as_plain(committed, choice, timing.get(stage))
            if any(x.rating for x in parts):
                yield as_answers(next(numbers))
        assert next(numbers, None) is None

    def predicted(self, terms):
        return [x for block in self.blocks for x in plain.predictions(terms, block)]

    def parts_of(self, *mechanisms):
        return [x.name for x in self.library.mechanisms if x.mechanism in mechanisms]

    def check(self, names, draw=0):
        """Returns the printed model, once it is seen to predict what the code does."""
        composition = composition_of(self.library, names)
        estimates = self.estimates(composition, seeded(self.name, composition, draw))
        terms = self.printed(composition, estimates)
        gaps = differences(self.committed(composition, estimates), self.predicted(terms))
        assert not gaps, f"{composition} in {self.name!r}, at {estimates}: {gaps[0]}"
        return terms

    def check_alone(self, mechanism, draw=0):
        """With what it needs, and with logits or delays for it to act on."""
        bases = self.parts_of(*BASES)
        if mechanism == "time_sensitivity":
            bases += self.parts_of("hyperbolic_discounting")
        assert self.parts_of(mechanism)
        return self.check([*bases, *self.parts_of(mechanism)], draw)


def seeded(*names):
    return np.random.default_rng(seed_from(" ".join(map(str, names))))


def differences(committed, predicted):
    """Relative ones, so that a choice that is all but certain is still a test."""
    return [
        f"prediction {index} is {np.array(one)} in the code, and {np.array(other)} by the equation"
        for index, (one, other) in enumerate(zip(committed, predicted, strict=True))
        if not all(map(is_close, one, other)) or len(one) != len(other)
    ]


def is_close(one, other):
    if one > 0 and other > 0:
        return isclose(log(one), log(other), rel_tol=1e-6, abs_tol=1e-6) or max(one, other) < 1e-200
    return isclose(one, other, rel_tol=1e-6, abs_tol=1e-12)


def as_answers(numbers):
    """The share of guesses, and then each other part's weight, spread and means."""
    parts = [np.array(x) for x in mixtures.parts_of(numbers) if scales.is_placed(x)]
    total = sum(x[mixtures.WEIGHT] for x in parts)
    found = [0]
    for part in parts:
        share = part[mixtures.WEIGHT] / total
        if part[mixtures.KIND] == mixtures.UNIFORM:
            found[0] += share
        else:
            found += [share, *part[points.SPREAD :][~np.isnan(part[points.SPREAD :])]]
    return found


def as_plain(numbers, choice, timing):
    if timing == "diffusion":
        delay, drift, boundary, bias, *in_full = numbers[diffusions.DELAY :]
        return [drift, boundary, bias, delay, *(in_full if any(in_full) else [])]
    if timing:
        drifts, *others = np.reshape(numbers[races.RUNNERS :], (-1, races.RUNNER_SIZE)).T
        [boundary], [start], [sd] = map(set, others)
        shared = [boundary, numbers[diffusions.DELAY]]
        return [*drifts[choice.offered], *shared, *([] if timing == "race" else [start, sd])]
    on_offer = np.array(numbers)[choice.offered]
    return list(on_offer / on_offer.sum())


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("designs")):
        return {name: study_of(name) for name in DESIGNS}


def study_of(name):
    trials, keys = DESIGNS[name]
    task = load(trials, **keys)
    rows = trials[trials["id"] == 0].to_dict("records")
    blocks = [
        [trial_in(name, row) for row in block]
        for _, block in groupby(rows, lambda row: row.get("block"))
    ]
    return Study(name, task, task_library(task), blocks)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_mechanism_is_its_printed_equation(studies, mechanism):
    """Until it has mattered to a prediction, so one that `plain_models` ignores cannot pass."""
    for draw, study in product(range(5), studies.values()):
        if study.name not in EDGES and study.parts_of(mechanism):
            terms = study.check_alone(mechanism, draw)
            if mechanism in (*BASES, *OF_TIMES, *OF_RATINGS):
                return
            renamed = [replace(x, mechanism="") if x.mechanism == mechanism else x for x in terms]
            if differences(study.predicted(terms), study.predicted(renamed)):
                return
    pytest.fail(f"{mechanism} has no plain implementation, or no design in which it matters")


@pytest.mark.parametrize("design", DESIGNS)
def test_mechanisms_are_their_equations_in_random_company(studies, design):
    """Everything that suits the design is dealt into models of 3 to 6, plus what those need."""
    study, rng = studies[design], seeded(design)
    bases = study.parts_of(*BASES)
    names = [x.name for x in study.library.mechanisms if x.name not in bases]
    waiting = rng.permutation(names).tolist()
    while waiting:
        company, size = [], rng.integers(3, 7)
        for name in [*waiting, *rng.permutation(names).tolist()]:
            is_wanted = len(company) < size and name not in company
            if is_wanted and composition_of(study.library, [*bases, *company, name]):
                company.append(name)
        assert waiting[0] in company
        study.check([*bases, *company])
        waiting = [x for x in waiting if x not in company]


@pytest.mark.parametrize("design", ["mixed feedback", "timed feedback", "iowa"])
def test_received_forgone_and_imagined_outcomes_are_changed_alike(studies, design):
    study, rng = studies[design], seeded(design)
    appraisals = study.parts_of(
        "wins_and_losses", "outcome_curvature", "punishment_sensitivity", "relative_outcomes"
    )
    learners = study.parts_of(
        "counterfactual_learning",
        "counterfactual_valence",
        "confirmation_bias",
        "fictive_update",
        "second_learner",
        "response_values",
        "recent_surprises",
    )
    for pair in product(appraisals, learners):
        names = [*pair]
        for other in rng.permutation([*appraisals, *learners])[:4].tolist():
            names += [other] if composition_of(study.library, [*names, other]) else []
        study.check(names)


@pytest.mark.parametrize(
    ("design", "mechanism"),
    [(design, x) for design, mechanisms in EDGES.items() for x in mechanisms.split()],
)
def test_an_equation_holds_where_something_is_absent(studies, design, mechanism):
    for draw in range(3):
        studies[design].check_alone(mechanism, draw)


DESIGNS_OF_FAMILY = {
    "bandits": ["full feedback"],
    "reversal": ["full feedback"],
    "Iowa gambling": ["iowa"],
    "go/no-go": ["go/no-go"],
    "probabilistic selection": ["stimuli"],
    "two-step": ["two-step"],
    "working memory": ["go/no-go"],
    "risk": ["gamble", "lotteries"],
    "delay": ["sooner or later"],
    "attributes": ["attributes"],
    "learning with times": ["timed", "timed feedback"],  # two options; the last shows both outcomes
    "memory on a circle": ["colours"],
    "prediction": ["predictions"],
}


@pytest.mark.parametrize("name", with_responses().models)
def test_a_classic_model_is_its_papers(studies, name):
    assert name in plain.CLASSICS, f"{name} has no function in plain_models"
    suited = DESIGNS_OF_FAMILY[with_responses().models[name].family]
    for design in [*suited, "raced and rated"] if name == "rl_race" else suited:
        study = studies[design]
        [block] = study.blocks
        composition = named(study.library, name)
        for draw in range(2):
            estimates = study.estimates(composition, seeded(name, draw))
            printed = {}
            for term in study.printed(composition, estimates):
                printed |= term.scales(block[0].row)
            free = {x: estimates[x] for x in composition.dials(study.library)}
            choices = [choice for trial in block for choice in trial.choices]
            choices = choices or [trial.row for trial in block]
            papers = plain.CLASSICS[name](SimpleNamespace(**free, **printed), choices)
            gaps = differences(study.committed(composition, estimates), papers)
            assert not gaps, f"{name} in {design!r}, at {free}: {gaps[0]}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", ["confidence", "some lotteries", "some attributes", "rated lotteries"]
)
def test_what_is_written_for_absent_options_compiles_to_the_same(studies, design):
    study = studies[design]
    names = EDGES.get(design, "happiness").replace("magnitude_scaling", "").split()
    composition = composition_of(study.library, study.parts_of(*BASES, *names))
    estimates = study.estimates(composition, seeded(design))
    point = np.array([[estimates[x] for x in composition.dials(study.library)]])
    program = Program(compose(study.library, composition), study.task.layout)
    interpreted = program.likelihood(study.task.everyone[0])(point)
    program.compile()
    assert program.compiled, program.why_interpreted
    assert program.likelihood(study.task.everyone[0])(point) == pytest.approx(interpreted)
