def model(
    task,
    alpha_3=(0, 1),
    alpha_6=(0, 1),
    neglect=(0, 1),
    decay=(0, 1),
    weight=(0, 1),
    lapse=(1e-6, 1),
):
    """Our reading of the paper's winner: RL-WM, with load acting on the learning rate."""
    values = np.full((6, 3), 1 / 3)
    memory = np.full((6, 3), 1 / 3)
    while task.next_trial():
        shown = task.stimulus
        alpha = alpha_3 if task.set_size == 3 else alpha_6
        policy = weight * softmax(50 * memory[shown]) + (1 - weight) * softmax(50 * values[shown])
        action = task.choose((1 - lapse) * policy + lapse / 3)
        error = task.reward - values[shown, action]
        values[shown, action] += alpha * (1 if error > 0 else neglect) * error
        error = task.reward - memory[shown, action]
        stored = memory[shown, action] + (1 if error > 0 else neglect) * error
        memory += decay * (1 / 3 - memory)
        memory[shown, action] = stored
