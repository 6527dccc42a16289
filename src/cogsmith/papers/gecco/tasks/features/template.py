def model(task, beta=(0, 20)):
    """Prefers the option with the larger sum of features."""
    while task.next_trial():
        values = np.zeros(2)
        for feature in range(3):
            gap = (task.features[1, feature] - task.features[0, feature]) / 100
            weight = 1.0
            values[1] += weight * gap
        task.choose(softmax(beta * values))
