def model(task, w1=(0, 20), w2=(0, 20), w3=(0, 20), w4=(0, 20)):
    """pWADD without beta, which only rescales the weights: the same fits with four parameters."""
    while task.next_trial():
        x = task.ratings
        evidence = w1 * (x[1, 0] - x[0, 0]) + w2 * (x[1, 1] - x[0, 1])
        evidence += w3 * (x[1, 2] - x[0, 2]) + w4 * (x[1, 3] - x[0, 3])
        task.choose((sigmoid(-evidence), sigmoid(evidence)))
