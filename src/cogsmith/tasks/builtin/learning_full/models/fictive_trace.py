def model(
    task, alpha_gain=(0, 1), alpha_loss=(0, 1), alpha_fictive=(0, 1), decay=(0, 1), beta=(0, 10)
):
    """Our reading of the paper's winner: two rates, forgetting, and a trace of forgone rewards."""
    values = np.zeros(2)
    fictive = np.zeros(2)
    while task.next_trial():
        logit = beta * (values[1] + fictive[1] - values[0] - fictive[0])
        choice = task.choose((sigmoid(-logit), sigmoid(logit)))
        error = task.reward - values[choice]
        values[choice] += (alpha_gain if error >= 0 else alpha_loss) * error
        values[1 - choice] *= 1 - decay
        fictive[1 - choice] += alpha_fictive * (task.forgone - fictive[1 - choice])
