def model(task, learning_rate=(0, 1), beta=(0, 10)):
    """Learns the value of each key for each picture."""
    values = np.zeros((6, 3))
    while task.next_trial():
        action = task.choose(softmax(beta * values[task.stimulus]))
        error = task.reward - values[task.stimulus, action]
        values[task.stimulus, action] += learning_rate * error
