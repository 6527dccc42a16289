def model(task, learning_rate=(0, 1), beta=(0, 10)):
    """Learns the values of the chosen carpet and genie from the reward."""
    carpets = np.zeros(2)
    genies = np.zeros((2, 2))
    while task.next_trial():
        carpet = task.choose(softmax(beta * carpets))
        genie = task.choose(softmax(beta * genies[task.state]))
        carpets[carpet] += learning_rate * (task.reward - carpets[carpet])
        genies[task.state, genie] += learning_rate * (task.reward - genies[task.state, genie])
