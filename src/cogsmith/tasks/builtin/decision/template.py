def model(task, beta=(0, 20)):
    """Prefers the product with more good ratings."""
    while task.next_trial():
        values = np.zeros(2)
        for expert in range(4):
            weight = 1.0
            values += weight * task.ratings[:, expert]
        task.choose(softmax(beta * values))
