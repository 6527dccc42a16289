def model(task, lapse=(0, 1)):
    """Equal weights: picks the product with more good ratings, and guesses on a tie."""
    while task.next_trial():
        lean = (1 - lapse) * np.sign(np.sum(task.ratings[1] - task.ratings[0])) / 2
        task.choose((0.5 - lean, 0.5 + lean))
