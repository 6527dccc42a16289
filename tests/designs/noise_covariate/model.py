def model(
    task,
    gain_rate=(0, 1),
    loss_rate=(0, 1),
    beta=(0, 20),
    decay=(0, 1),
    stickiness=(-5, 5),
    bias=(-5, 5),
    lapse=(0, 1),
):
    """Two learning rates, decay of the unchosen value, stickiness, a bias and lapses."""
    values = np.full(2, 0.5)
    last = 0.0
    while task.next_trial():
        p = sigmoid(beta * (values[1] - values[0]) + stickiness * last + bias)
        p = (1 - lapse) * p + lapse / 2
        choice = task.choose(np.array([1 - p, p]))
        error = task.reward - values[choice]
        values[choice] += (gain_rate if error > 0 else loss_rate) * error
        values[1 - choice] += decay * (0.5 - values[1 - choice])
        last = 2.0 * choice - 1
