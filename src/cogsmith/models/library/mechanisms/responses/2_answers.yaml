# What every answer on a scale starts from. Later mechanisms move it, widen it, or mix others in.
format: 1

mechanisms:
  rating:
    kind: rating
    equation: a rating is normal around baseline, with SD rating_noise, and censored at the scale's ends
    source: Tobin 1958
    needs: [on_a_line]
    for_each: rating
    parameters:
      baseline: {bounds: [-1, 1], start: 0, times: scale_span, around: scale_middle}
      rating_noise: {bounds: [0, 1], start: 0.2, times: scale_span}
    expect: |
      expected = baseline
      scatter = rating_noise
    blend: likely_answer = spread_around(expected, scatter)

  angle:
    kind: rating
    equation: >-
      an angle is von Mises around to_report, with SD angle_noise; kappa = 1 / that SD in radians,
      squared
    source: Wilken & Ma 2004 (unconfirmed)
    needs: [on_a_circle]
    for_each: rating
    yields: true
    parameters:
      angle_noise: {bounds: [0.002, 0.3], start: 0.05, times: scale_span}
    expect: |
      expected = to_report
      scatter = angle_noise
    blend: likely_answer = spread_around(expected, scatter)

  count:
    kind: rating
    equation: >-
      a count is negative binomial with mean usual_count, and variance that mean + count_noise ^ 2
    source: Cameron & Trivedi 1986 (unconfirmed)
    needs: [counted]
    for_each: rating
    yields: true
    parameters:
      usual_count: {bounds: [-0.5, 1], start: -0.1, times: scale_span, around: scale_middle}
      count_noise: {bounds: [0.001, 1], start: 0.1, times: scale_span}
    expect: |
      expected = usual_count
      scatter = count_noise
    blend: likely_answer = spread_around(expected, scatter)

  last_answer:
    for_each: rating
    yields: true
    setup: last_answer = np.nan
    remember: |
      if not np.isnan(rated):
          last_answer = rated

  tracking:
    kind: estimate
    equation: >-
      after a block's first answer, the next is expected at the last + G * E, where E is the outcome
      less that answer, and the rate G is tracking_rate
    source: Nassar, Wilson, Heasly & Gold 2010
    needs: [follows_outcome]
    excludes: [outcome_forecast, anchoring]
    for_each: rating
    yields: true
    parameters:
      tracking_rate: {bounds: [0, 1], start: 0.5}
    setup: standing, miss, update_rate = np.nan, 0.0, 0.0
    expect: expected = expected if np.isnan(standing) else standing + update_rate * miss
    remember: |
      standing = standing + update_rate * miss if np.isnan(rated) else rated
      miss = 0.0 if np.isnan(coming - standing) else gap_between(coming, standing)
      update_rate = tracking_rate
