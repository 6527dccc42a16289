# What moves a choice besides value: its history, exploration, other inputs, bias and noise.
format: 1
mechanisms:
  last_choice:
    setup: last = np.zeros(n_options)
    remember: |
      last[:] = 0
      last[choice] = 1

  counting:
    setup: counts = np.zeros((n_states, n_options))
    remember: counts[state, choice] += 1

  perseveration:
    kind: perseveration
    equation: logit += stickiness, for the last response
    source: Lau & Glimcher 2005
    needs: [last_choice]
    parameters:
      stickiness: {bounds: [-5, 5], off: 0}
    choose: logits += stickiness * last

  state_perseveration:
    kind: perseveration
    equation: logit += state_stickiness, for what was chosen when this was last shown
    source: after Lau & Glimcher 2005 (unconfirmed)
    needs: [contexts]
    parameters:
      state_stickiness: {bounds: [-5, 5], off: 0}
    setup: last_here = np.zeros((n_states, n_options))
    choose: logits += state_stickiness * last_here[state]
    remember: |
      last_here[state] = 0
      last_here[state, choice] = 1

  choice_trace:
    kind: perseveration
    equation: H += habit_rate * (1 if chosen, else 0, minus H); logit += habit_weight * H
    source: Miller, Shenhav & Ludvig 2019
    parameters:
      habit_rate: {bounds: [0, 1], start: 0.3, like: learning_rate}
      habit_weight: {bounds: [-10, 10], off: 0}
    setup: habit = np.zeros((n_states, n_options))
    choose: logits += habit_weight * habit[state]
    remember: |
      habit[state] *= 1 - habit_rate
      habit[state, choice] += habit_rate

  second_trace:
    kind: perseveration
    equation: H2 += trace_rate * (1 if chosen, else 0, minus H2); logit += trace_weight * H2
    source: after Dezfouli, Griffiths, Ramos, Dayan & Balleine 2019 (unconfirmed)
    needs: [choice_trace]
    parameters:
      trace_rate: {bounds: [0, 1], start: 0.1}
      trace_weight: {bounds: [-10, 10], off: 0}
    setup: trace = np.zeros((n_states, n_options))
    choose: logits += trace_weight * trace[state]
    remember: |
      trace[state] *= 1 - trace_rate
      trace[state, choice] += trace_rate

  two_back:
    kind: sequence
    equation: logit += two_back, for the response before the last
    source: Lau & Glimcher 2005
    needs: [last_choice]
    parameters:
      two_back: {bounds: [-5, 5], off: 0}
    setup: before_last = np.zeros(n_options)
    choose: logits += two_back * before_last
    remember: before_last[:] = last

  alternation:
    kind: sequence
    equation: >-
      S += switch_rate * (1 after a switch, else 0, minus S); logit -= alternation * S, for the
      last response
    source: after Cho, Nystrom, Brown, Jones, Braver, Holmes & Cohen 2002
    needs: [last_choice]
    parameters:
      switch_rate: {bounds: [0, 1], start: 0.3}
      alternation: {bounds: [-10, 10], off: 0}
    setup: switching = 0.0
    choose: logits -= alternation * switching * last
    remember: switching += switch_rate * (last.sum() - last[choice] - switching)

  run_length:
    kind: sequence
    equation: logit += run_weight * log(1 + repeats in a row), for the last response
    source: after Rabin & Vayanos 2010 (unconfirmed)
    needs: [last_choice]
    parameters:
      run_weight: {bounds: [-5, 5], off: 0}
    setup: repeats = 0.0
    choose: logits += run_weight * np.log1p(repeats) * last
    remember: repeats = (repeats + 1) * last[choice]

  response_chains:
    kind: sequence
    equation: >-
      for the last two responses, C += chain_rate * (1 if chosen, else 0, minus C); logit +=
      chain_weight * C. A block begins as after the first option twice
    source: after Dezfouli & Balleine 2012 (unconfirmed)
    needs: [last_choice]
    parameters:
      chain_rate: {bounds: [0, 1], start: 0.2}
      chain_weight: {bounds: [-10, 10], off: 0}
    setup: |
      chains = np.zeros((n_options, n_options, n_options))
      older, newer = 0, 0
    choose: logits += chain_weight * chains[older, newer]
    remember: |
      chains[older, newer] *= 1 - chain_rate
      chains[older, newer, choice] += chain_rate
      older, newer = newer, choice

  win_stay:
    kind: last outcome
    equation: logit += win_stay * won, for the last choice that had an outcome in this state
    source: Worthy, Hawthorne & Otto 2013
    parameters:
      win_stay: {bounds: [-10, 10], off: 0}
    setup: just_won = np.zeros((n_states, n_options))
    choose: logits += win_stay * just_won[state]
    learn: |
      just_won[state] = 0
      just_won[state, choice] = won

  lose_shift:
    kind: last outcome
    equation: logit -= lose_shift * (1 - won), for the last choice that had an outcome in this state
    source: Worthy, Hawthorne & Otto 2013
    parameters:
      lose_shift: {bounds: [-10, 10], off: 0, like: win_stay}
    setup: just_lost = np.zeros((n_states, n_options))
    choose: logits -= lose_shift * just_lost[state]
    learn: |
      just_lost[state] = 0
      just_lost[state, choice] = 1 - won

  reward_rate_staying:
    kind: last outcome
    equation: R += richness_rate * (won - R); logit += rich_stay * R, for the last response
    source: Wittmann, Fouragnan, Folloni, Klein-Flügge, Chau, Khamassi & Rushworth 2020
    needs: [last_choice]
    parameters:
      richness_rate: {bounds: [0, 1], start: 0.3}
      rich_stay: {bounds: [-10, 10], off: 0}
    setup: richness = 0.0
    choose: logits += rich_stay * richness * last
    learn: richness += richness_rate * (won - richness)

  uncertainty_bonus:
    kind: exploration
    equation: logit += exploration / sqrt(1 + times chosen)
    source: after Auer, Cesa-Bianchi & Fischer 2002
    needs: [counting, partial_feedback]
    parameters:
      exploration: {bounds: [-10, 10], off: 0}
    choose: logits += exploration / np.sqrt(1 + counts[state])

  variance_bonus:
    kind: exploration
    equation: logit += exploration * sqrt(the Kalman filter's variance v)
    source: Daw, O'Doherty, Dayan, Seymour & Dolan 2006
    needs: [kalman_filter, partial_feedback]
    excludes: [uncertainty_bonus]
    yields: true
    parameters:
      exploration: {bounds: [-10, 10], off: 0}
    choose: logits += exploration * np.sqrt(variance[state])

  novelty_bonus:
    kind: exploration
    equation: logit += novelty, for an option that was never chosen
    source: Kakade & Dayan 2002
    needs: [counting, partial_feedback]
    parameters:
      novelty: {bounds: [-5, 5], off: 0}
    choose: logits += novelty * (counts[state] == 0)

  recency_bonus:
    kind: exploration
    equation: >-
      logit += curiosity * sqrt(the times in a row that the option was on offer and not chosen)
    source: Sutton 1990 (unconfirmed)
    needs: [partial_feedback]
    parameters:
      curiosity: {bounds: [-3, 3], off: 0}
    setup: waited = np.zeros((n_states, n_options))
    choose: logits += curiosity * np.sqrt(waited[state])
    remember: |
      waited[state] += is_on_offer
      waited[state, choice] = 0

  bias:
    kind: bias
    equation: logit += bias, for one option
    source: after Luce 1959 (unconfirmed)
    for_each: option
    parameters:
      bias: {bounds: [-5, 5], off: 0}
    choose: logits[target] += bias

  option_input:
    kind: input
    equation: logit += weight * input, which each option has
    source: McFadden 1974
    for_each: option_input
    parameters:
      weight: {bounds: [-10, 10], off: 0, per: input_spread}
    choose: logits += weight * input

  trial_input:
    kind: input
    equation: logit += effect * input, for one option
    source: McFadden 1974
    for_each: trial_input
    parameters:
      effect: {bounds: [-10, 10], off: 0, per: input_spread}
    choose: logits[target] += effect * input

  input_noise:
    kind: noise
    equation: the logits are multiplied by exp(focus * input)
    source: Swait & Adamowicz 2001 (unconfirmed)
    for_each: condition
    parameters:
      focus: {bounds: [-2, 2], off: 0, per: input_spread}
    scale: logits *= np.exp(min(focus * input, 20))

  changing_noise:
    kind: noise
    equation: >-
      in trial t of a block, from 1, the logits are multiplied by (t / typical_trial) ^ sharpening
    source: Busemeyer & Stout 2002
    parameters:
      sharpening: {bounds: [-2, 2], off: 0}
    setup: trial = 1
    scale: logits *= (trial / typical_trial) ** sharpening
    remember: trial += 1

  lapse:
    kind: noise
    equation: with chance lapse, the choice is a guess
    source: Wichmann & Hill 2001
    parameters:
      lapse: {bounds: [0, 1], off: 0}
    mix: policy += lapse * (guess - policy)
