def model(
    task,
    chosen_gain=(0, 1),
    chosen_loss=(0, 1),
    forgone_gain=(0, 1),
    forgone_loss=(0, 1),
    beta=(0, 10),
    kappa=(-5, 5),
):
    """Rates for chosen and forgone, positive and negative prediction errors, with stickiness."""
    values = np.zeros(2)
    last = 0  # -1 after option 0, +1 after option 1
    while task.next_trial():
        logit = beta * (values[1] - values[0]) + kappa * last
        choice = task.choose((sigmoid(-logit), sigmoid(logit)))
        error = task.reward - values[choice]
        values[choice] += (chosen_gain if error >= 0 else chosen_loss) * error
        error = task.forgone - values[1 - choice]
        values[1 - choice] += (forgone_gain if error >= 0 else forgone_loss) * error
        last = 2 * choice - 1
