"""Each person follows one of the models, or else guesses. Which, is summed over and never drawn.

Under a model that someone does not follow, their standard numbers stay standard normal (Carlin &
Chib 1995). Their logits then wait where that model fits them best, so the sampler has no gap to
cross between the models. This is a kernel, in the plain Python that the sandbox translates.
"""

import math

import numpy as np

from cogsmith.engine.bayes.prior import ATTENTIVE_COUNT, Floats
from cogsmith.engine.bayes.spread import softplus


def mix(
    logits: Floats,
    log_weights: Floats,
    log_likelihoods: Floats,
    chance: Floats,
    shares: Floats,
    belonging: Floats,
    by_logits: Floats,
    total: Floats,
) -> None:
    """`logits` are each model's among those who do not guess, and lastly that of guessing. Fills in
    everyone's `shares` and each person's `belonging`, and adds the log density to `total`."""
    n_models = len(log_weights)
    whole = 0.0
    for model in range(n_models):
        whole += math.exp(logits[model])
    log_shares = np.zeros(n_models + 1)
    log_attentive = -softplus(logits[n_models])
    log_shares[n_models] = -softplus(-logits[n_models])
    total[0] += log_shares[n_models] + ATTENTIVE_COUNT * log_attentive
    for model in range(n_models):
        total[0] += logits[model] - math.log(whole)
        log_shares[model] = log_attentive + logits[model] - math.log(whole)
    counts = np.zeros(n_models + 1)
    for person in range(len(chance)):
        largest = log_shares[n_models] + chance[person]
        belonging[n_models, person] = largest
        for model in range(n_models):
            height = log_weights[model, person] + log_likelihoods[model, person]
            belonging[model, person] = log_shares[model] + height
            largest = max(largest, belonging[model, person])
        mass = 0.0
        for model in range(n_models + 1):
            belonging[model, person] = math.exp(belonging[model, person] - largest)
            mass += belonging[model, person]
        total[0] += largest + math.log(mass)
        for model in range(n_models + 1):
            belonging[model, person] /= mass
            counts[model] += belonging[model, person]
    for model in range(n_models + 1):
        shares[model] = math.exp(log_shares[model])
    n_attentive = len(chance) - counts[n_models]
    for model in range(n_models):
        share = math.exp(logits[model]) / whole
        by_logits[model] = 1 + counts[model] - share * (n_models + n_attentive)
    everyone = 1 + ATTENTIVE_COUNT + len(chance)
    by_logits[n_models] = 1 + counts[n_models] - shares[n_models] * everyone


KERNELS = [mix]
