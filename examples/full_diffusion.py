def model(
    task,
    boundary=(0.3, 4),
    bias=(0.3, 0.7),
    delay=(0.15, 0.5),
    middle=(-3, 3),
    slope=(0, 1.5),
    drift_sd=(0, 4),
    start_range=(0, 0.6),
    delay_range=(0, 0.3),
):
    """Ratcliff's diffusion, whose drift grows with brightness and levels off."""
    while task.next_trial():
        drift = middle + slope * min(max(task.strength - 16, -8), 8)
        task.choose(diffusion(drift, boundary, bias, delay, drift_sd, start_range, delay_range))
