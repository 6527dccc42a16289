def model(task, search_strength=(-2, 5), beta=(0, 10)):
    """A model-played LLM's winner on `memory`: search until a key pays, then practise it."""
    successes = np.zeros((6, 3))
    tried = np.zeros((6, 3))
    last = np.zeros(3)
    while task.next_trial():
        picture = task.stimulus
        if successes[picture].any():
            logits = beta * np.log1p(successes[picture])
        else:
            logits = search_strength * (last * (1 - tried[picture]) - tried[picture])
        choice = task.choose(softmax(logits))
        successes[picture, choice] += task.reward
        tried[picture, choice] = 1
        last[:] = 0
        last[choice] = 1
