"""`plan`'s power with few trials, against that of the full posterior on studies simulated here.

`python -m benchmarks.power_agreement DESIGN STUDIES` runs one design. Fits are kept, so it resumes.
"""

import logging
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import cogsmith
from benchmarks.measuring import finish, report

N_TRIALS, CHANCES = 40, (0.3, 0.7)
LOGITS = {"rate": (-0.8, 0.7, 1), "beta": (-0.4, 0.7, 10)}  # mean, SD and the upper bound
DESIGNS = {  # the people, the effect on beta, and how `fit` is told of it
    "between": (20, 1.0, {"covariates": "x"}),
    "within": (20, 1.0, {"by": "x"}),
    "covariate": (40, 0.5, {"covariates": "x"}),
}
RULE = {"given": ["choice"], "probability": list(CHANCES)}
STEPS = [{"choose": "choice", "options": [0, 1]}, {"see": "reward", "simulate": RULE}]
TASK = {"participant": "id", "trial": STEPS}


def learner(task, rate=(0, 1), beta=(0, 10)):
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))  # noqa: F821
        values[choice] += rate * (task.reward - values[choice])


def study(design, rng):
    n, size, _ = DESIGNS[design]
    scores = rng.standard_normal((40, 2))
    ids, x = np.arange(40), np.repeat(["a", "b"], 20)
    if design == "covariate":
        x = rng.standard_normal(n)
        scores[:, 1] = size * x + np.sqrt(1 - size**2) * scores[:, 1]
    else:
        if design == "within":
            ids, scores[n:] = ids % n, 0.5 * scores[:n] + np.sqrt(0.75) * scores[n:]
        scores[:, 1] += size * np.where(x == "b", 0.5, -0.5)
    means, sds, tops = np.transpose([*LOGITS.values()])
    rate, beta = (tops * expit(means + sds * scores)).T
    values, everyone, rows = np.full((40, 2), 0.5), np.arange(40), []
    for _ in range(N_TRIALS):
        choice = (rng.random(40) < expit(beta * (values[:, 1] - values[:, 0]))).astype(int)
        reward = (rng.random(40) < np.take(CHANCES, choice)).astype(int)
        values[everyone, choice] += rate * (reward - values[everyone, choice])
        rows.append(pd.DataFrame({"id": ids, "x": x, "choice": choice, "reward": reward}))
    return pd.concat(rows).sort_values(["id", "x"], kind="stable", ignore_index=True)


def by_posterior(design, number):
    data = study(design, np.random.default_rng(number))
    try:
        fits = cogsmith.fit(TASK, learner, data=data, **DESIGNS[design][2])
    except cogsmith.CogsmithError as error:
        if not str(error).startswith("The model learner failed"):
            raise
        return None
    return fits.summary("effects").set_index("parameter").loc["beta", "p"]


def by_plan(design):
    n, size, _ = DESIGNS[design]
    noise = np.random.default_rng(0).standard_normal(1_000_000)
    people = {name: top * expit(mean + sd * noise) for name, (mean, sd, top) in LOGITS.items()}
    stated = {name: (x.mean(), x.std()) for name, x in people.items()}
    asked = {"people": n, "trials": N_TRIALS, "effect": {"beta": size}, "design": design}
    return cogsmith.plan(TASK, learner, parameters=stated, **asked).table["power"][0]


def main(design="between", n_studies=300):
    logging.getLogger("cogsmith").setLevel(logging.WARNING)
    quick = 100 * by_plan(design)
    report(f"{design}: power by `plan`, in points", quick)
    found = []
    for number in range(int(n_studies)):
        found.append(by_posterior(design, number))
        print(f"study {number + 1}: p = {found[-1]}", file=sys.stderr, flush=True)
    full = 100 * np.mean([p is not None and p < 0.05 for p in found])
    report(
        f"{design}: by the posterior, in {len(found)} studies ({found.count(None)} refused)", full
    )
    report("  its standard error", np.sqrt(full * (100 - full) / len(found)))
    report("  the gap", abs(full - quick), at_most=7)
    finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
