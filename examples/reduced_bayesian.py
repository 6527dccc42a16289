def model(
    task,
    hazard=(0.001, 0.999),
    surprise=(0, 1),
    shrink=(0, 8),
    reward_bias=(-0.5, 0.5),
    sd=(1, 60),
    sd_slope=(0, 1),
    stay_odds=(-8, 8),
    stay_slope=(0, 1.5),
):
    """The reduced Bayesian model (Nassar et al., 2010), mixed with leaving the bucket in place
    (Bruckner et al., 2020). A helicopter that is shown has an SD of 10."""
    expected, variance, spread = 150.0, 100.0, 60.0
    bucket, stay = np.nan, 0.0
    while task.next_trial():
        moved = normal(expected, spread)
        bucket = task.respond(mixture((stay, point_mass(bucket)), (1 - stay, moved)))
        if math.isnan(bucket):
            bucket = expected
        noise = task.noise**2
        error = task.bag - bucket
        total = noise + variance
        log_odds = error**2 / (2 * total) + 0.5 * math.log(2 * math.pi * total) - math.log(300)
        change = sigmoid(surprise * log_odds + math.log(hazard / (1 - hazard)))
        doubt = variance / total
        rate = change + doubt - change * doubt + reward_bias * task.valuable
        expected = bucket + min(max(rate, 0), 1) * error
        if not math.isnan(task.helicopter):
            expected += variance / (variance + 100) * (task.helicopter - expected)
            variance = variance * 100 / (variance + 100)
            doubt = variance / (variance + noise)
        variance = (change + (1 - change) * doubt) * noise
        variance += change * (1 - change) * (error * (1 - doubt)) ** 2
        variance /= math.exp(shrink)
        spread = sd + sd_slope * abs(expected - bucket)
        stay = sigmoid(stay_odds - stay_slope * abs(expected - bucket))
