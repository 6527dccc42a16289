def model(task, alpha_common=(0, 1), alpha_rare=(0, 1), beta=(0, 10)):
    """Our reading of the paper's winner: plans over learned transitions, with two rates."""
    to_mountain_1 = np.array([1 - task.common, task.common])
    second = np.zeros((2, 2))
    while task.next_trial():
        best_gap = max(second[1, 0], second[1, 1]) - max(second[0, 0], second[0, 1])
        carpet = task.choose(softmax(beta * best_gap * to_mountain_1))
        state = task.state
        genie = task.choose(softmax(beta * second[state]))
        rate = alpha_common if state == carpet else alpha_rare
        to_mountain_1[carpet] += rate * (state - to_mountain_1[carpet])
        second[state, genie] += rate * (task.reward - second[state, genie])
