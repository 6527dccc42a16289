def model(task, learning_rate=(0, 1), beta=(0, 10)):
    """Learns the value of the chosen option."""
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        values[choice] += learning_rate * (task.reward - values[choice])
