# Ratings. Each mechanism adds to the rating that is expected, in the scale's own units.
format: 1

mechanisms:
  rating_input:
    kind: rating input
    equation: the rating gains slope * input, which was seen earlier in the trial
    source: after Anderson 1981 (unconfirmed)
    for_each: rating_input
    parameters:
      slope: {bounds: [-2, 2], off: 0, times: scale_span, per: input_spread}
    expect: expected += slope * input

  anchoring:
    kind: rating history
    equation: the rating gains anchoring * (the last rating - scale_middle)
    source: Rahnev, Koizumi, McCurdy, D'Esposito & Lau 2015
    for_each: rating
    parameters:
      anchoring: {bounds: [-1, 1], off: 0}
    setup: anchor = 0.0
    expect: expected += anchoring * anchor
    remember: |
      if not np.isnan(rated):
          anchor = rated - scale_middle

  rating_trend:
    kind: rating history
    equation: in trial t of a block, from 0, the rating gains trend * (t / typical_trial - 1)
    source: Jangraw et al. 2023
    for_each: rating
    parameters:
      trend: {bounds: [-0.5, 0.5], off: 0, times: scale_span}
    setup: trials_past = 0
    expect: expected += trend * (trials_past / typical_trial - 1)
    remember: trials_past += 1

  evidence_confidence:
    kind: confidence
    equation: the rating gains certainty_gain * (the softmax of the logits, for the choice, less chance)
    source: Pouget, Drugowitsch & Kepecs 2016
    for_each: rating
    parameters:
      certainty_gain: {bounds: [-3, 3], off: 0, times: scale_span}
    expect: expected += certainty_gain * (softmax(logits)[chosen] - 1 / n_on_offer)

  value_confidence:
    kind: confidence
    equation: the rating gains value_gain * the chosen option's Q
    source: Salem-Garcia, Palminteri & Lebreton 2023
    needs: [delta_rule]
    for_each: rating
    parameters:
      value_gain: {bounds: [-2, 2], off: 0, times: scale_span, per: unit}
    expect: expected += value_gain * values[state, chosen]

  margin_confidence:
    kind: confidence
    equation: the rating gains margin_gain * (the chosen option's Q - the options' mean Q)
    source: De Martino, Fleming, Garrett & Dolan 2013
    needs: [delta_rule]
    for_each: rating
    parameters:
      margin_gain: {bounds: [-4, 4], off: 0, times: scale_span, per: unit}
    expect: expected += margin_gain * (values[state, chosen] - on_offer(values[state]).mean())

  time_confidence:
    kind: confidence
    equation: the rating loses hesitation * log(the choice's time / typical_time)
    source: Kiani, Corthell & Shadlen 2014
    for_each: rating
    parameters:
      hesitation: {bounds: [-1, 1], off: 0, times: scale_span}
    expect: |
      if not np.isnan(choice_time):
          expected -= hesitation * np.log(choice_time / typical_time)

  recent_outcomes:
    kind: mood
    equation: M += mood_rate * (the outcome - M); the rating gains mood_weight * M
    source: after Vinckier et al. 2018
    for_each: rating
    parameters:
      mood_rate: {bounds: [0, 1], start: 0.3}
      mood_weight: {bounds: [-2, 2], off: 0, times: scale_span, per: felt_unit}
    setup: mood = 0.0
    expect: |
      mood += mood_rate * (felt - mood)
      expected += mood_weight * mood

  happiness:
    kind: mood
    equation: >-
      H *= happiness_memory, and then gains happiness_sure * the amount of a chosen sure option, or
      happiness_expected * a chosen gamble's expected amount + happiness_surprise * (the outcome -
      that); the rating gains H
    source: Rutledge, Skandali, Dayan & Dolan 2014
    needs: [prospects, risk]
    for_each: rating
    yields: true
    parameters:
      happiness_memory: {bounds: [0, 1], start: 0.6}
      happiness_sure: {bounds: [-1, 1], off: 0, times: scale_span, per: typical_amount}
      happiness_expected: {bounds: [-1, 1], off: 0, times: scale_span, per: typical_amount}
      happiness_surprise: {bounds: [-1, 1], off: 0, times: scale_span, per: typical_amount}
    setup: happiness = 0.0
    expect: |
      chosen_mean = typical_amount * (chances[chosen] * amounts[chosen]).sum()
      happiness *= happiness_memory
      if (chances[chosen] * (typical_amount * amounts[chosen] - chosen_mean) ** 2).sum() < 1e-12:
          happiness += happiness_sure * chosen_mean
      else:
          happiness += happiness_expected * chosen_mean + happiness_surprise * was_felt * (felt - chosen_mean)
      expected += happiness

  recent_surprises:
    kind: mood
    equation: S += momentum_rate * (r - Q(c) - S); the rating gains momentum_weight * S
    source: after Eldar & Niv 2015
    needs: [delta_rule]
    for_each: rating
    parameters:
      momentum_rate: {bounds: [0, 1], start: 0.3}
      momentum_weight: {bounds: [-2, 2], off: 0, times: scale_span, per: felt_unit}
    setup: momentum = 0.0
    expect: |
      other_reward = appraised(felt)
      momentum += momentum_rate * (was_felt * (other_reward - values[state, chosen]) - momentum)
      expected += momentum_weight * momentum

  outcome_forecast:
    kind: estimate
    equation: >-
      F += forecast_rate * (the outcome that follows - coming_middle - F); the rating gains
      forecast_weight * F
    source: after Nassar, Wilson, Heasly & Gold 2010
    for_each: rating
    parameters:
      forecast_rate: {bounds: [0, 1], start: 0.3}
      forecast_weight: {bounds: [-2, 2], off: 0, times: scale_span, per: coming_span}
    setup: forecast = 0.0
    expect: expected += forecast_weight * forecast
    remember: |
      if not np.isnan(coming):
          forecast += forecast_rate * (coming - coming_middle - forecast)
