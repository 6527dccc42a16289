def model(task, alpha_gain=(0, 1), alpha_loss=(0, 1), beta=(0, 10)):
    """Rescorla-Wagner with one rate for positive and one for negative prediction errors."""
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax((beta * values[0], beta * values[1])))
        error = task.reward - values[choice]
        values[choice] += (alpha_gain if error >= 0 else alpha_loss) * error
