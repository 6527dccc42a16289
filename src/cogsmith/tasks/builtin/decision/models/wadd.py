def model(task, lapse=(0, 1)):
    """Weighted additive: picks the product whose ratings, weighted by validity, sum higher."""
    while task.next_trial():
        evidence = np.sum(task.validities * (task.ratings[1] - task.ratings[0]))
        verdict = np.sign(evidence) if abs(evidence) > 1e-9 else 0.0
        lean = (1 - lapse) * verdict / 2
        task.choose((0.5 - lean, 0.5 + lean))
