# Timed choices. The logits of every other mechanism become the drift.
format: 1

mechanisms:
  diffusion:
    kind: accumulation
    equation: >-
      evidence drifts at logit(1) - logit(0) with unit noise, from half way between 0 and boundary;
      time = its arrival + delay
    source: Ratcliff 1978
    needs: [two_options]
    parameters:
      boundary: {bounds: [0.1, 6], start: 1.5, times: evidence_unit}
      delay: {bounds: [0, 2], start: 0.15, times: typical_time}
    pace: |
      drift = logits[1] - logits[0]
      threshold = boundary
      lean = 0.0
      latency = delay

  race:
    kind: accumulation
    equation: >-
      each option drifts at urgency + its logit - their mean, with unit noise; the first at
      race_boundary wins; time = its arrival + race_delay
    source: Tillman, Van Zandt & Logan 2020
    needs: [all_timed]
    excludes: [diffusion]
    parameters:
      urgency: {bounds: [0, 8], start: 1.5, per: evidence_unit}
      race_boundary: {bounds: [0.1, 6], start: 1.5, times: evidence_unit}
      race_delay: {bounds: [0, 2], start: 0.15, times: typical_time}
    pace: |
      drift = urgency + logits - (guess * logits).sum()
      threshold = race_boundary
      latency = race_delay

  ballistic_race:
    kind: accumulation
    equation: >-
      each option's drift is normal around lba_speed + its logit - their mean, with SD 1, and above
      0; it starts uniformly within lba_start of the way to lba_boundary; the first there wins; time
      = its arrival + lba_delay
    source: Brown & Heathcote 2008 (unconfirmed)
    needs: [all_timed]
    excludes: [diffusion, race]
    yields: true
    parameters:
      lba_speed: {bounds: [0, 8], start: 2}
      lba_boundary: {bounds: [0.1, 10], start: 2, times: typical_time}
      lba_start: {bounds: [0, 1], start: 0.4}
      lba_delay: {bounds: [0, 2], start: 0.15, times: typical_time}
    pace: |
      drift = lba_speed + logits - (guess * logits).sum()
      threshold = lba_boundary
      start_share = lba_start
      latency = lba_delay

  clock:
    needs: [timed]
    setup: elapsed = 1
    remember: elapsed += 1

  saturating_drift:
    kind: drift
    equation: the drift d becomes d / (1 + saturation * |d|)
    source: after Fontanesi, Gluth, Spektor & Rieskamp 2019
    needs: [diffusion]
    parameters:
      saturation: {bounds: [0, 3], off: 0, times: evidence_unit}
    pace: drift = drift / (1 + saturation * abs(drift))

  value_urgency:
    kind: drift
    equation: every drift gains value_urgency * the options' mean Q
    source: Miletić, Boag, Trutti, Stevenson, Forstmann & Heathcote 2021
    needs: [race, delta_rule]
    parameters:
      value_urgency: {bounds: [-5, 5], off: 0, per: unit}
    pace: drift = drift + value_urgency * on_offer(values[state]).mean()

  changing_boundary:
    kind: boundary
    equation: >-
      in trial t of a block, from 1, the boundary is multiplied by (t / typical_trial) ^
      boundary_change
    source: after Pedersen, Frank & Biele 2017
    needs: [clock]
    parameters:
      boundary_change: {bounds: [-1, 1], off: 0}
    pace: threshold *= (elapsed / typical_trial) ** boundary_change

  value_boundary:
    kind: boundary
    equation: the boundary is multiplied by exp(value_caution * the options' mean Q)
    source: after Fontanesi, Gluth, Spektor & Rieskamp 2019
    needs: [timed, delta_rule]
    parameters:
      value_caution: {bounds: [-2, 2], off: 0, per: unit}
    pace: threshold *= np.exp(min(value_caution * on_offer(values[state]).mean(), 20))

  conflict_boundary:
    kind: boundary
    equation: the boundary is divided by exp(conflict_caution * (the highest Q - the lowest))
    source: Frank, Gagne, Nyhus, Masters, Wiecki, Cavanagh & Badre 2015
    needs: [timed, delta_rule]
    parameters:
      conflict_caution: {bounds: [-2, 2], off: 0, per: unit}
    pace: threshold *= np.exp(min(conflict_caution * (on_offer(values[state]).min() - on_offer(values[state]).max()), 20))

  post_error_slowing:
    kind: boundary
    equation: the boundary is multiplied by exp(error_caution * (1 - won)), for the last outcome
    source: Dutilh, Vandekerckhove, Forstmann, Keuleers, Brysbaert & Wagenmakers 2012
    needs: [timed]
    parameters:
      error_caution: {bounds: [-1, 1], off: 0}
    setup: erred = 0.0
    pace: threshold *= np.exp(error_caution * erred)
    learn: erred = 1.0 - won

  wandering_pace:
    kind: boundary
    equation: >-
      P += pace_rate * (log(time / typical_time) - P); the boundary is multiplied by exp(pace_weight
      * P)
    source: after Wagenmakers, Farrell & Ratcliff 2004 (unconfirmed)
    parameters:
      pace_rate: {bounds: [0, 1], start: 0.3}
      pace_weight: {bounds: [-1, 1], off: 0}
    setup: slowness = 0.0
    pace: threshold *= np.exp(pace_weight * slowness)
    remember: |
      if not np.isnan(response_time):
          slowness += pace_rate * (np.log(response_time / typical_time) - slowness)

  input_boundary:
    kind: boundary
    equation: the boundary is multiplied by exp(care * input)
    source: Ratcliff & Rouder 1998 (unconfirmed)
    needs: [timed]
    for_each: condition
    parameters:
      care: {bounds: [-2, 2], off: 0, per: input_spread}
    pace: threshold *= np.exp(min(care * input, 20))

  changing_delay:
    kind: delay
    equation: >-
      in trial t of a block, from 1, the delay is multiplied by (t / typical_trial) ^ delay_change
    source: Dutilh, Vandekerckhove, Tuerlinckx & Wagenmakers 2009
    needs: [clock]
    parameters:
      delay_change: {bounds: [-1, 1], off: 0}
    pace: latency *= (elapsed / typical_trial) ** delay_change

  input_delay:
    kind: delay
    equation: the delay is multiplied by exp(lag * input)
    source: Voss, Rothermund & Voss 2004
    needs: [timed]
    for_each: condition
    parameters:
      lag: {bounds: [-1, 1], off: 0, per: input_spread}
    pace: latency *= np.exp(min(lag * input, 20))

  starting_bias:
    kind: starting point
    equation: the starting point's log odds gain head_start
    source: Ratcliff & McKoon 2008
    needs: [diffusion]
    for_each: option
    parameters:
      head_start: {bounds: [-2, 2], off: 0}
    pace: lean += head_start

  value_start:
    kind: starting point
    equation: the starting point's log odds gain value_start * (Q(1) - Q(0))
    source: after Mulder, Wagenmakers, Ratcliff, Boekel & Forstmann 2012
    needs: [diffusion, delta_rule]
    parameters:
      value_start: {bounds: [-4, 4], off: 0, per: unit}
    pace: lean += value_start * (values[state, 1] - values[state, 0])

  repeat_start:
    kind: starting point
    equation: the starting point's log odds lean to the last response, by repeat_start
    source: tested and rejected by Urai, de Gee, Tsetsos & Donner 2019
    needs: [diffusion, last_choice]
    parameters:
      repeat_start: {bounds: [-2, 2], off: 0}
    pace: lean += repeat_start * (last[1] - last[0])

  input_start:
    kind: starting point
    equation: the starting point's log odds gain expectation * input
    source: Mulder, Wagenmakers, Ratcliff, Boekel & Forstmann 2012
    needs: [diffusion]
    for_each: trial_input
    parameters:
      expectation: {bounds: [-2, 2], off: 0, per: input_spread}
    pace: lean += expectation * input

  drift_variability:
    kind: variability
    equation: the drift varies between trials, normally, with SD drift_sd
    source: Ratcliff 1978
    needs: [diffusion]
    yields: true
    costly: true
    parameters:
      drift_sd: {bounds: [0, 3], start: 0.5, per: evidence_unit}
    pace: drift_scatter = drift_sd

  start_variability:
    kind: variability
    equation: >-
      the starting point varies between trials, uniformly, by up to start_spread of its distance from
      the nearer boundary
    source: Ratcliff & Rouder 1998 (unconfirmed)
    needs: [diffusion]
    yields: true
    costly: true
    parameters:
      start_spread: {bounds: [0, 1], start: 0.2}
    pace: start_scatter = 2 * start_spread * sigmoid(-abs(lean))

  delay_variability:
    kind: variability
    equation: the delay varies between trials, uniformly, by up to delay_spread of itself
    source: Ratcliff & Tuerlinckx 2002 (unconfirmed)
    needs: [diffusion]
    yields: true
    costly: true
    parameters:
      delay_spread: {bounds: [0, 1], start: 0.2}
    pace: delay_scatter = 2 * delay_spread * latency

  collapsing_bounds:
    kind: boundary
    equation: the boundaries close in straight lines, by collapse_rate of their first distance a second
    source: after Hawkins, Forstmann, Wagenmakers, Ratcliff & Brown 2015 (unconfirmed)
    needs: [diffusion]
    yields: true
    costly: true
    parameters:
      collapse_rate: {bounds: [0, 1], off: 0, per: typical_time}
    pace: closing_speed = collapse_rate

models:
  rl_diffusion:
    family: learning with times
    mechanisms: [delta_rule, diffusion]
    source: Pedersen, Frank & Biele 2017
  rl_diffusion_over_time:
    family: learning with times
    mechanisms: [rl_diffusion, valence_rates, changing_boundary]
    source: after Pedersen, Frank & Biele 2017
  rl_diffusion_with_magnitude:
    family: learning with times
    mechanisms: [rl_diffusion, valence_rates, saturating_drift, value_boundary]
    where_suited: [counterfactual_valence, regret_rate=learning_rate, relief_rate=negative_rate]
    source: after Fontanesi, Gluth, Spektor & Rieskamp 2019
  rl_race:
    family: learning with times
    mechanisms: [delta_rule, race, value_urgency]
    source: Miletić, Boag, Trutti, Stevenson, Forstmann & Heathcote 2021
