def model(task, learning_rate=(0, 1), scale=(0, 20), boundary=(0.1, 5), delay=(0, 2)):
    """Pedersen, Frank & Biele 2017: the difference between learned values is the drift."""
    values = np.full(2, 0.5)
    while task.next_trial():
        choice = task.choose(diffusion(scale * (values[1] - values[0]), boundary, 0.5, delay))
        values[choice] += learning_rate * (task.feedback - values[choice])
