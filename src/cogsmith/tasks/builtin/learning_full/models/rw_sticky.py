def model(task, alpha=(0, 1), beta=(0, 10), kappa=(-5, 5)):
    """Rescorla-Wagner with a bonus for repeating the last choice."""
    values = np.zeros(2)
    last = 0  # -1 after option 0, +1 after option 1
    while task.next_trial():
        choice = task.choose(softmax((0.0, beta * (values[1] - values[0]) + kappa * last)))
        values[choice] += alpha * (task.reward - values[choice])
        last = 2 * choice - 1
