"""Wrote numpyro.json: the full posterior of simulated learners, by NUTS, under cogsmith's priors.

From the repository's root, with numpyro and pandas: python -m tests.reference.sample_with_numpyro
"""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro.diagnostics import summary
from numpyro.infer import MCMC, NUTS

from benchmarks.learners import simulate_learners

SAMPLE = {"seed": 7, "n_people": 50, "effect": 0.4}


def hierarchy(score, choices, rewards):
    means = numpyro.sample("means", dist.Normal(0, 3).expand([2]))
    effects = numpyro.sample("effects", dist.Normal(0, 3).expand([2]))
    spreads = numpyro.sample("spreads", dist.HalfNormal(2.5).expand([2]))
    noise = numpyro.sample("noise", dist.Normal().expand([len(score), 2]))
    shares = jax.nn.sigmoid(means + score[:, None] * effects + spreads * noise)
    rate, beta = numpyro.deterministic("people", shares * jnp.array([1, 10])).T

    def trial(values, seen):
        choice, reward = seen
        log_p = jax.nn.log_sigmoid((2 * choice - 1) * beta * (values[:, 1] - values[:, 0]))
        change = rate[:, None] * (reward[:, None] - values) * jax.nn.one_hot(choice, 2)
        return values + change, log_p

    _, log_p = jax.lax.scan(trial, jnp.zeros((len(score), 2)), (choices.T, rewards.T))
    numpyro.factor("choices", log_p.sum())


if __name__ == "__main__":
    numpyro.enable_x64()
    learners = simulate_learners(**SAMPLE)
    sampler = MCMC(NUTS(hierarchy), num_warmup=1000, num_samples=2500, num_chains=4)
    score = (learners.people["score"].to_numpy() - 20) / 5
    sampler.run(jax.random.key(0), score, learners.choices[:, 0], learners.rewards[:, 0])
    draws = sampler.get_samples()
    chains = summary(sampler.get_samples(group_by_chain=True))
    figures = {
        "numpyro": numpyro.__version__,
        "sample": SAMPLE,
        "n_rewards": int(learners.rewards.sum()),
        "largest_r_hat": round(max(float(x["r_hat"].max()) for x in chains.values()), 4),
        "divergences": int(sampler.get_extra_fields()["diverging"].sum()),
    }
    for name, tail in {"means": 0.05, "effects": 0.025, "spreads": 0.05, "people": 0.05}.items():
        low, high = np.quantile(draws[name], [tail, 1 - tail], axis=0)
        parts = {"mean": draws[name].mean(0), "sd": draws[name].std(0), "low": low, "high": high}
        figures[name] = {part: np.round(np.array(x), 4).tolist() for part, x in parts.items()}
    Path(__file__).with_name("numpyro.json").write_text(json.dumps(figures) + "\n")
