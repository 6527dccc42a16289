def model(task, alpha=(0, 1), beta=(0, 10)):
    """Rescorla-Wagner with one learning rate."""
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax((beta * values[0], beta * values[1])))
        values[choice] += alpha * (task.reward - values[choice])
