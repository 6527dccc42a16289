def model(task, w1=(0, 1), w2=(0, 1), w3=(0, 1), w4=(0, 1), beta=(0, 20)):
    """Probabilistic weighted additive model with free weights, as published."""
    while task.next_trial():
        x = task.ratings
        evidence = w1 * (x[1, 0] - x[0, 0]) + w2 * (x[1, 1] - x[0, 1])
        evidence += w3 * (x[1, 2] - x[0, 2]) + w4 * (x[1, 3] - x[0, 3])
        task.choose((sigmoid(-beta * evidence), sigmoid(beta * evidence)))
