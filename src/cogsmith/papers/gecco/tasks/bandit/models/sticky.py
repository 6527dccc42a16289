def model(task, learning_rate=(0, 1), beta=(0, 10), stickiness=(-5, 5)):
    """Learns the value of the chosen option, and tends to repeat or avoid it."""
    values = np.zeros(2)
    last = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values + stickiness * last))
        values[choice] += learning_rate * (task.reward - values[choice])
        last[:] = 0
        last[choice] = 1
