def model(task, beta=(-20, 20), eta_p=(0, 1), eta_n=(0, 1)):
    """Learns from good and from bad news at different rates (Zorowitz et al. 2023)."""
    values = np.full(3, 0.5)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        error = task.outcome - values[choice]
        values[choice] += (eta_p if error > 0 else eta_n) * error
