def model(task, learning_rate=(0, 1), beta=(0, 20), stickiness=(-5, 5)):
    """Delta rule, perseveration."""
    values = np.zeros(2)
    last = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values + stickiness * last))
        error = task.reward - values[choice]
        values[choice] += learning_rate * error
        last[:] = 0
        last[choice] = 1
