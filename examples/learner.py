def model(task, rate=(0, 1), beta=(0, 20)):
    """Learns the value of the chosen door from its rewards."""
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        values[choice] += rate * (task.reward - values[choice])
