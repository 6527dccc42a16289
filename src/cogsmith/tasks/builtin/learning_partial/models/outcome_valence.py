def model(task, alpha_win=(0, 1), alpha_loss=(0, 1), beta=(0, 10)):
    """Our reading of the paper's winner: the rate depends on the sign of the reward itself."""
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax((beta * values[0], beta * values[1])))
        rate = alpha_win if task.reward > 0 else alpha_loss
        values[choice] += rate * (task.reward - values[choice])
