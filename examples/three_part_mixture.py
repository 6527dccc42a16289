def model(
    task,
    kappa=(0, 150),
    kappa_loss=(0, 2),
    guess=(-8, 2),
    guess_growth=(-1, 5),
    swap=(-8, 2),
    swap_growth=(-1, 5),
):
    """Memory, swaps and guesses (Bays, Catalao & Husain, 2009), each changing with the set size."""
    while task.next_trial():
        load = np.log(task.set_size)
        precision = kappa * np.exp(-kappa_loss * load)
        guessed = np.exp(guess + guess_growth * load)
        swapped = np.exp(swap + swap_growth * load) * (task.set_size > 1)
        total = 1 + guessed + swapped
        task.respond(
            mixture(
                (1 / total, von_mises(task.target, precision)),
                (swapped / total, von_mises(task.others, precision)),
                (guessed / total, uniform()),
            )
        )
