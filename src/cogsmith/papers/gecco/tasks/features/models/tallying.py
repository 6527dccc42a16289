def model(task, noise=(0, 0.5)):
    while task.next_trial():
        b_is_better = np.sum(task.features[1] > task.features[0]) >= 2
        task.choose((noise, 1 - noise) if b_is_better else (1 - noise, noise))
