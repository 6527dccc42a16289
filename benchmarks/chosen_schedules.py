"""What a chosen schedule gains over a random one, for pairs of models that are alike."""

# ruff: noqa: F821

import logging

import cogsmith
from benchmarks.measuring import finish, report


def hyperbolic(task, log_k=(-7, 0), beta=(0, 1)):
    k = np.exp(log_k)
    while task.next_trial():
        later = 100 / (1 + k * (task.wait + task.extra))
        chance = sigmoid(beta * (later - task.sooner / (1 + k * task.wait)))
        task.choose((1 - chance, chance))


def exponential(task, log_k=(-7, 0), beta=(0, 1)):
    k = np.exp(log_k)
    while task.next_trial():
        later = 100 * np.exp(-k * (task.wait + task.extra))
        chance = sigmoid(beta * (later - task.sooner * np.exp(-k * task.wait)))
        task.choose((1 - chance, chance))


def present_biased(task, log_k=(-7, 0), beta=(0, 1), bias=(0, 1)):
    k = np.exp(log_k)
    while task.next_trial():
        later = 100 * bias * np.exp(-k * (task.wait + task.extra))
        sooner = task.sooner * (bias if task.wait > 0 else 1) * np.exp(-k * task.wait)
        chance = sigmoid(beta * (later - sooner))
        task.choose((1 - chance, chance))


def curved(task, power=(0.2, 1.5), beta=(0, 1)):
    while task.next_trial():
        chance = sigmoid(beta * (100 * task.odds ** (1 / power) - task.sure))
        task.choose((1 - chance, chance))


def weighted(task, gamma=(0.3, 1.5), beta=(0, 1)):
    while task.next_trial():
        weight = task.odds**gamma / (task.odds**gamma + (1 - task.odds) ** gamma) ** (1 / gamma)
        chance = sigmoid(beta * (100 * weight - task.sure))
        task.choose((1 - chance, chance))


def recent(task, rate=(0, 1), beta=(0, 10)):
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        values[choice] += rate * (task.reward - values[choice])


def averaging(task, prior_trials=(0, 20), beta=(0, 10)):
    values, counts = np.full(2, 0.5), np.full(2, prior_trials)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        counts[choice] += 1
        values[choice] += (task.reward - values[choice]) / counts[choice]


CHOICE = {"choose": "choice", "options": [0, 1]}
REWARD = {"see": "reward", "simulate": {"given": ["choice"], "probability": ["left", "right"]}}
PAIRS = [
    (
        (recent, averaging),
        {"rate": (0.15, 0.05), "prior_trials": (3, 1.5), "beta": (4, 1.5)},
        {"left": (0.05, 0.95), "right": (0.05, 0.95)},
    ),
    (
        (curved, weighted),
        {"power": (0.75, 0.12), "gamma": (0.7, 0.12), "beta": (0.15, 0.05)},
        {"odds": (0.05, 0.95), "sure": (5, 95)},
    ),
    (
        (hyperbolic, exponential),
        {"log_k": (-4.5, 0.6), "beta": (0.15, 0.05)},
        {"wait": (0, 200), "extra": (5, 365), "sooner": (5, 95)},
    ),
    (
        (present_biased, exponential),
        {"log_k": (-4.5, 0.6), "beta": (0.15, 0.05), "bias": (0.7, 0.1)},
        {"wait": (0, 200), "extra": (5, 365), "sooner": (5, 95)},
    ),
]

if __name__ == "__main__":
    logging.getLogger("cogsmith").setLevel(logging.WARNING)
    for models, parameters, ranges in PAIRS:
        learns = "left" in ranges
        task = {"trial": [CHOICE, REWARD] if learns else [*({"see": x} for x in ranges), CHOICE]}
        asked = {"people": [5, 10], "trials": 30, "vary": ranges, "phases": 2}
        asked["parameters"] = parameters
        gain = cogsmith.plan(task, *models, **asked).gain
        print(gain.round(3).to_string(index=False))
        names = " or ".join(model.__name__ for model in models)
        # A pair that random schedules already tell apart leaves little to gain.
        target = 15 if gain["random"][1] < 0.8 else None
        report(f"{names}: the larger gain, in points", 100 * gain["gain"][1:].max(), target)
    finish()
