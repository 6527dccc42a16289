def model(
    task,
    alpha1=(0, 1),
    alpha2=(0, 1),
    trace=(0, 1),
    w=(0, 1),
    beta1=(0, 10),
    beta2=(0, 10),
    p=(-1, 1),
):
    """Mixes model-based values with SARSA(lambda) values, with perseveration (Daw et al. 2011)."""
    first = np.zeros(2)
    second = np.zeros((2, 2))
    last = 0  # -1 after carpet 0, +1 after carpet 1
    while task.next_trial():
        # With two options only the difference between their values matters.
        best_gap = max(second[1, 0], second[1, 1]) - max(second[0, 0], second[0, 1])
        planned = (2 * task.common - 1) * best_gap
        chance = sigmoid(beta1 * (w * planned + (1 - w) * (first[1] - first[0]) + p * last))
        carpet = task.choose((1 - chance, chance))
        state = task.state
        chance = sigmoid(beta2 * (second[state, 1] - second[state, 0]))
        genie = task.choose((1 - chance, chance))
        error = task.reward - second[state, genie]
        first[carpet] += alpha1 * (second[state, genie] - first[carpet] + trace * error)
        second[state, genie] += alpha2 * error
        last = 2 * carpet - 1
