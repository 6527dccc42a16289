def model(
    task,
    boundary=(0.3, 4),
    bias=(0.1, 0.9),
    delay=(0, 0.5),
    darkest=(-8, 8),
    darker=(-8, 8),
    middle=(-8, 8),
    lighter=(-8, 8),
    lightest=(-8, 8),
):
    """A Wiener diffusion with a drift for each of five bands of brightness."""
    drifts = np.array([darkest, darker, middle, lighter, lightest])
    cuts = np.array([10.5, 13.5, 16.5, 19.5])
    while task.next_trial():
        task.choose(diffusion(drifts[(task.strength > cuts).sum()], boundary, bias, delay))
