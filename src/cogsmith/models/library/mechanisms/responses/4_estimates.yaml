# Answers that follow an outcome or a target: what moves them, and what widens them.
format: 1

mechanisms:
  surprise_tracking:
    kind: tracking rate
    equation: G gains (1 - G) * S / (1 + S), with S = (E / (surprise_point * typical_miss)) ^ 2
    source: after Nassar, Wilson, Heasly & Gold 2010
    needs: [tracking]
    excludes: [change_points]
    for_each: rating
    yields: true
    parameters:
      surprise_point: {bounds: [0.1, 12], start: 3}
    remember: update_rate += (1 - update_rate) * miss**2 / (miss**2 + (surprise_point * typical_miss) ** 2)

  change_points:
    kind: tracking rate
    equation: >-
      G gains (1 - G) * C, the chance of a change. Its log odds are those of hazard +
      change_sensitivity * log(1 / scale_span / the normal density of E, with variance V + N).
      N = typical_miss ^ 2, and U = V / (V + N). V starts at N, and becomes (C + (1 - C) * U) * N +
      C * (1 - C) * (E * (1 - U)) ^ 2
    source: Nassar, Rumsey, Wilson, Parikh, Heasly & Gold 2012 (unconfirmed)
    needs: [tracking]
    for_each: rating
    yields: true
    parameters:
      hazard: {bounds: [0.001, 0.999], start: 0.1}
      change_sensitivity: {bounds: [0, 2], start: 0.7}
    setup: doubt, unsure = 1.0, 0.5
    remember: |
      unsure = doubt / (doubt + 1)
      surprisal = 0.5 * ((1 - unsure) * (miss / typical_miss) ** 2 + np.log(2 * np.pi * (doubt + 1) * (typical_miss / scale_span) ** 2))
      change = sigmoid(np.log(hazard / (1 - hazard)) + change_sensitivity * surprisal)
      doubt = change + (1 - change) * (unsure + change * (miss * (1 - unsure) / typical_miss) ** 2)
      update_rate += (1 - update_rate) * change

  uncertain_tracking:
    kind: tracking rate
    equation: G gains (1 - G) * uncertainty_share * U, as it was before this outcome
    source: after McGuire, Nassar, Gold & Kable 2014 (unconfirmed)
    needs: [tracking, change_points]
    for_each: rating
    yields: true
    parameters:
      uncertainty_share: {bounds: [0, 1], off: 0}
    remember: update_rate += (1 - update_rate) * uncertainty_share * unsure

  shown_value:
    kind: estimate
    equation: after a trial that shows it, the answer moves shown_share of the way to shown_later
    source: after Bruckner, Nassar, Li & Eppinger 2020 (unconfirmed)
    for_each: rating_feedback
    yields: true
    parameters:
      shown_share: {bounds: [0, 1], off: 0}
    setup: last_shown = np.nan
    expect: expected += 0.0 if np.isnan(last_shown) else shown_share * gap_between(last_shown, expected)
    remember: last_shown = shown_later

  angle_offset:
    kind: rating
    equation: the angle gains angle_offset
    source: after Bae, Olkkonen, Allred & Flombaum 2015 (unconfirmed)
    needs: [on_a_circle]
    for_each: rating
    yields: true
    parameters:
      angle_offset: {bounds: [-0.5, 0.5], off: 0, times: scale_span}
    expect: expected += angle_offset

  target_attraction:
    kind: serial dependence
    equation: >-
      the angle gains target_pull * X * exp((1 - X ^ 2) / 2), where X is the last trial's to_report
      less this one's, over target_reach
    source: Fischer & Whitney 2014 (unconfirmed)
    needs: [has_target]
    for_each: rating
    yields: true
    parameters:
      target_pull: {bounds: [-0.06, 0.06], off: 0, times: scale_span}
      target_reach: {bounds: [0.03, 0.25], start: 0.12, times: scale_span}
    setup: last_target = np.nan
    expect: |
      apart = 0.0 if np.isnan(last_target) else gap_between(last_target, to_report) / target_reach
      expected += target_pull * apart * np.exp(0.5 - 0.5 * apart**2)
    remember: last_target = to_report

  answer_attraction:
    kind: serial dependence
    equation: >-
      the angle gains answer_pull * X * exp((1 - X ^ 2) / 2), where X is the last answer less
      to_report, over answer_reach
    source: after Pascucci, Mancuso, Santandrea, Della Libera, Plomp & Chelazzi 2019 (unconfirmed)
    needs: [has_target, last_answer]
    for_each: rating
    yields: true
    parameters:
      answer_pull: {bounds: [-0.06, 0.06], off: 0, times: scale_span}
      answer_reach: {bounds: [0.03, 0.25], start: 0.12, times: scale_span}
    expect: |
      apart = 0.0 if np.isnan(last_answer) else gap_between(last_answer, to_report) / answer_reach
      expected += answer_pull * apart * np.exp(0.5 - 0.5 * apart**2)

  set_size_noise:
    kind: scatter
    equation: the SD is multiplied by items_held ^ noise_growth
    source: Bays & Husain 2008 (unconfirmed)
    needs: [set_sizes]
    for_each: rating
    yields: true
    parameters:
      noise_growth: {bounds: [-0.5, 1.5], off: 0}
    expect: scatter *= items_held**noise_growth

  update_noise:
    kind: scatter
    equation: the SD gains update_noise * how far the answer is expected to move
    source: Nassar, Bruckner & Frank 2019 (unconfirmed)
    needs: [tracking]
    for_each: rating
    yields: true
    parameters:
      update_noise: {bounds: [0, 1], start: 0.1}
    expect: scatter += update_noise * abs(update_rate * miss)

models:
  delta_tracker:
    family: prediction
    mechanisms: [tracking, update_noise]
    source: after Nassar, Wilson, Heasly & Gold 2010
    yields: true
  change_point_tracker:
    family: prediction
    mechanisms: [delta_tracker, change_points, uncertain_tracking]
    source: after Nassar, Rumsey, Wilson, Parikh, Heasly & Gold 2012
    yields: true
