def model(task, lapse=(0, 1)):
    """Take the Best: follows the most valid expert who tells the products apart."""
    while task.next_trial():
        differences = task.ratings[1] - task.ratings[0]
        verdict = 0.0
        for difference in differences:  # the experts come in order of validity
            if verdict == 0:
                verdict = difference
        lean = (1 - lapse) * np.sign(verdict) / 2
        task.choose((0.5 - lean, 0.5 + lean))
