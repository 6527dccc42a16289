def model(task, gain_rate=(0, 1), loss_rate=(0, 1), beta=(0, 10)):
    values = np.zeros(2)
    while task.next_trial():
        choice = task.choose(softmax(beta * values))
        error = task.reward - values[choice]
        values[choice] += (gain_rate if error >= 0 else loss_rate) * error
