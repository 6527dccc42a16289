def model(task, discount=(0, 1), beta=(0, 20)):
    """Our reading of the paper's winner: each later expert's validity is discounted once more."""
    while task.next_trial():
        x = task.ratings
        evidence = 0.0
        for expert in range(4):
            evidence += task.validities[expert] * discount**expert * (x[1, expert] - x[0, expert])
        task.choose((sigmoid(-beta * evidence), sigmoid(beta * evidence)))
