# How values are learned. docs/mechanisms.md explains the keys, the places and the roles.
# Within a place, lines are written in the order of these files. What is added after a release has
# `yields`, since a user's file may have its names already.
format: 1
mechanisms:
  received_outcome:
    appraise: reward = outcome

  delta_rule:
    kind: learning
    equation: Q starts at origin; error = r - Q(c); Q(c) += learning_rate * error; logit += beta * Q
    source: Rescorla & Wagner 1972
    needs: [received_outcome]
    parameters:
      learning_rate: {bounds: [0, 1], start: 0.3}
      beta: {bounds: [0, 20], off: 0, per: unit}
    setup: |
      start = origin
      values = np.full((n_states, n_options), origin)
    choose: logits += beta * values[state]
    rate: |
      error = reward - values[state, choice]
      rate = learning_rate
    learn: values[state, choice] += rate * error

  initial_value:
    kind: learning
    equation: Q starts at origin + initial_value
    source: Sutton & Barto 2018
    needs: [delta_rule]
    parameters:
      initial_value: {bounds: [-2, 2], off: 0, times: unit}
    setup: |
      start = origin + initial_value
      values[:] = start

  wins_and_losses:
    kind: outcome
    equation: r becomes attention_to_wins * amount_won - (1 - attention_to_wins) * amount_lost
    source: Busemeyer & Stout 2002
    needs: [delta_rule]
    excludes: [punishment_sensitivity]
    yields: true
    parameters:
      attention_to_wins: {bounds: [0, 1], start: 0.5}
    appraise: reward = attention_to_wins * amount_won - (1 - attention_to_wins) * amount_lost

  outcome_curvature:
    kind: outcome
    equation: r becomes outcome_scale * sign(r) * |r / outcome_scale| ^ outcome_curvature
    source: Ahn, Busemeyer, Wagenmakers & Stout 2008
    needs: [delta_rule, outcome_sizes]
    parameters:
      outcome_curvature: {bounds: [0.01, 2], off: 1}
    appraise: reward = outcome_scale * np.sign(reward) * abs(reward / outcome_scale) ** outcome_curvature

  punishment_sensitivity:
    kind: outcome
    equation: a negative r is multiplied by punishment_weight
    source: Ahn, Busemeyer, Wagenmakers & Stout 2008
    needs: [delta_rule, negative_outcomes]
    parameters:
      punishment_weight: {bounds: [0, 5], off: 1}
    appraise: reward = reward if reward >= 0 else punishment_weight * reward

  relative_outcomes:
    kind: outcome
    equation: r becomes r - V(s); after learning, V(s) += context_rate * (that - origin)
    source: after Palminteri, Khamassi, Joffily & Coricelli 2015
    needs: [delta_rule, fixed_options]
    parameters:
      context_rate: {bounds: [0, 1], off: 0}
    setup: context = np.zeros(n_states)
    appraise: reward = reward - context[state]
    learn: context[state] += context_rate * (reward - origin)

  eligibility_trace:
    kind: control
    equation: >-
      error gains (1 - eligibility) * (the Q of the trial's next choice, before it learns, - r)
    source: Daw, Gershman, Seymour, Dayan & Dolan 2011
    needs: [delta_rule, next.delta_rule]
    parameters:
      eligibility: {bounds: [0, 1], off: 1}
    rate: error += (1 - eligibility) * (next_values[next_state, next_choice] - reward)

  valence_rates:
    kind: learning rate
    equation: a negative error is learned at negative_rate
    source: Frank, Moustafa, Haughey, Curran & Hutchison 2007
    needs: [delta_rule]
    parameters:
      negative_rate: {bounds: [0, 1], off: learning_rate, like: learning_rate}
    rate: rate = rate if error >= 0 else negative_rate

  confirmation_bias:
    kind: learning rate
    equation: >-
      Q(c) learns from r, and Q(u) from the forgone r: at learning_rate from errors that favour the
      choice, and at disconfirming_rate from the others
    source: Palminteri, Lefebvre, Kilford & Blakemore 2017
    needs: [delta_rule]
    excludes: [valence_rates, counterfactual_learning, kalman_filter]
    parameters:
      disconfirming_rate: {bounds: [0, 1], start: 0.1, like: learning_rate}
    rate: rate = rate if error >= 0 else disconfirming_rate
    learn: |
      for other in rivals:
          other_reward = appraised(forgone)
          regret = other_reward - values[state, other]
          values[state, other] += (disconfirming_rate if regret >= 0 else learning_rate) * regret

  kalman_filter:
    kind: learning rate
    equation: >-
      the rate is v(c) / (v(c) + 1). Each variance v starts at prior_variance; after learning, v(c)
      *= 1 - the rate, and then every v gains learning_rate ^ 2 / (1 - learning_rate)
    source: after Daw, O'Doherty, Dayan, Seymour & Dolan 2006
    needs: [delta_rule]
    excludes: [valence_rates, associability, slowing_rate]
    parameters:
      prior_variance: {bounds: [0, 10], start: 1}
    setup: variance = np.full((n_states, n_options), prior_variance)
    rate: rate = variance[state, choice] / (variance[state, choice] + 1)
    learn: |
      variance[state, choice] *= 1 - rate
      variance += learning_rate**2 / (1 - learning_rate)

  associability:
    kind: learning rate
    equation: >-
      the rate is multiplied by A(c), which starts at 1; then A(c) += surprise_rate * (min(|error| /
      span, 1) - A(c))
    source: Pearce & Hall 1980; Li, Schiller, Schoenbaum, Phelps & Daw 2011 (unconfirmed)
    needs: [delta_rule]
    parameters:
      surprise_rate: {bounds: [0, 1], off: 0}
    setup: attention = np.ones((n_states, n_options))
    rate: rate = rate * attention[state, choice]
    learn: |
      surprise = min(abs(error) / span, 1)
      attention[state, choice] += surprise_rate * (surprise - attention[state, choice])

  slowing_rate:
    kind: learning rate
    equation: the rate is divided by (1 + the times that c was chosen before) ^ slowing
    source: Sutton & Barto 2018
    needs: [delta_rule, counting]
    parameters:
      slowing: {bounds: [0, 2], off: 0}
    rate: rate = rate / (1 + counts[state, choice]) ** slowing

  counterfactual_learning:
    kind: unchosen options
    equation: Q(u) += forgone_rate * (the forgone r - Q(u))
    source: after Camerer & Ho 1999
    needs: [delta_rule]
    parameters:
      forgone_rate: {bounds: [0, 1], off: 0, like: learning_rate}
    learn: |
      for other in rivals:
          other_reward = appraised(forgone)
          values[state, other] += forgone_rate * (other_reward - values[state, other])

  counterfactual_valence:
    kind: unchosen options
    equation: >-
      Q(u) moves towards the forgone r, by regret_rate if that is higher and by relief_rate if lower
    source: Palminteri, Lefebvre, Kilford & Blakemore 2017
    needs: [delta_rule]
    excludes: [counterfactual_learning, confirmation_bias]
    parameters:
      regret_rate: {bounds: [0, 1], off: 0, like: learning_rate}
      relief_rate: {bounds: [0, 1], off: 0, like: learning_rate}
    learn: |
      for other in rivals:
          other_reward = appraised(forgone)
          regret = other_reward - values[state, other]
          values[state, other] += (regret_rate if regret >= 0 else relief_rate) * regret

  fictive_update:
    kind: unchosen options
    equation: Q(u) += fictive_rate * (the r of an outcome of opposite - the one received, - Q(u))
    source: Gläscher, Hampton & O'Doherty 2009
    needs: [delta_rule]
    parameters:
      fictive_rate: {bounds: [0, 1], off: 0, like: learning_rate}
    learn: |
      imagined = appraised(opposite - outcome)
      for other in rivals:
          values[state, other] += fictive_rate * (imagined - values[state, other])

  unchosen_decay:
    kind: unchosen options
    equation: >-
      after learning, every Q but Q(c), in every state, moves towards its start by unchosen_decay
    source: Ito & Doya 2009 (unconfirmed)
    needs: [delta_rule]
    parameters:
      unchosen_decay: {bounds: [0, 1], off: 0, like: learning_rate}
    learn: |
      learned = values[state, choice]
      values += unchosen_decay * (start - values)
      values[state, choice] = learned

  forgetting:
    kind: unchosen options
    equation: at the end of a trial, every Q moves towards its start by forgetting
    source: Erev & Roth 1998 (unconfirmed)
    needs: [delta_rule]
    parameters:
      forgetting: {bounds: [0, 1], off: 0, like: learning_rate}
    remember: values += forgetting * (start - values)

  second_learner:
    kind: second learner
    equation: Q2 starts at origin; Q2(c) += second_rate * (r - Q2(c)); logit += second_beta * Q2
    source: Iigaya, Ahmadian, Sugrue, Corrado, Loewenstein, Newsome & Fusi 2019
    needs: [delta_rule]
    parameters:
      second_rate: {bounds: [0, 1], start: 0.7}
      second_beta: {bounds: [-20, 20], off: 0, per: unit}
    setup: second_values = np.full((n_states, n_options), origin)
    choose: logits += second_beta * second_values[state]
    learn: second_values[state, choice] += second_rate * (reward - second_values[state, choice])

  response_values:
    kind: second learner
    equation: >-
      A starts at origin; A(c) += response_rate * (r - A(c)) whatever was shown; logit +=
      response_beta * A
    source: Shahar, Moran, Hauser, Kievit, McNamee, Moutoussis & Dolan 2019
    needs: [received_outcome, contexts]
    parameters:
      response_rate: {bounds: [0, 1], start: 0.5}
      response_beta: {bounds: [-10, 10], off: 0, per: unit}
    setup: responses = np.full(n_options, origin)
    choose: logits += response_beta * responses
    learn: responses[choice] += response_rate * (reward - responses[choice])

  win_frequency:
    kind: second learner
    equation: F(c) += frequency_rate * (2 * won - 1 - F(c)); logit += frequency_weight * F
    source: after Haines, Vassileva & Ahn 2018
    needs: [graded_outcomes]
    parameters:
      frequency_rate: {bounds: [0, 1], start: 0.3, like: learning_rate}
      frequency_weight: {bounds: [-10, 10], off: 0}
    setup: frequency = np.zeros((n_states, n_options))
    choose: logits += frequency_weight * frequency[state]
    learn: frequency[state, choice] += frequency_rate * (2 * won - 1 - frequency[state, choice])

  hidden_state_inference:
    kind: second learner
    equation: >-
      B(c), the belief that c is the best option, is multiplied by win_odds if won and divided by it
      otherwise; B is normalised, and moves towards its even start by reversal; logit +=
      belief_weight * B
    source: after Hampton, Bossaerts & O'Doherty 2006
    needs: [fixed_options]
    parameters:
      win_odds: {bounds: [1, 20], start: 3}
      reversal: {bounds: [0, 1], start: 0.15}
      belief_weight: {bounds: [0, 20], off: 0}
    setup: belief = np.full((n_states, n_options), 1 / n_options)
    choose: logits += belief_weight * belief[state]
    learn: |
      belief[state, choice] *= win_odds if won else 1 / win_odds
      belief[state] = (1 - reversal) * belief[state] / belief[state].sum() + reversal / n_options

  model_based:
    kind: control
    equation: >-
      logit += planning * the sum over next states of P(state | option) * that state's highest Q,
      with P from counts that start at 1
    source: Daw, Gershman, Seymour, Dayan & Dolan 2011
    needs: [next.delta_rule, transitions]
    parameters:
      planning: {bounds: [0, 20], off: 0, per: unit}
    setup: arrivals = np.ones((n_states, n_options, n_next_states))
    choose: |
      planned = arrivals[state] @ next_values.max(axis=1) / arrivals[state].sum(axis=1)
      logits += planning * planned
    remember: arrivals[state, choice, next_state] += 1

  recent_transitions:
    kind: control
    equation: >-
      after each is counted, the chosen option's counts of transitions fade by transition_decay
    source: Gläscher, Daw, Dayan & O'Doherty 2010
    needs: [model_based]
    parameters:
      transition_decay: {bounds: [0, 0.9], off: 0}
    remember: arrivals[state, choice] *= 1 - transition_decay

  working_memory:
    kind: working memory
    equation: >-
      after an outcome, every W fades by memory_decay, and then W(c) = won; with chance
      memory_weight, the choice follows softmax(50 * W)
    source: after Collins & Frank 2012
    needs: [contexts]
    parameters:
      memory_weight: {bounds: [0, 1], off: 0}
      memory_decay: {bounds: [0, 1], start: 0.2}
    setup: memory = np.zeros((n_states, n_options))
    choose: reliance = memory_weight
    mix: policy += reliance * (softmax(50 * memory[state]) - policy)
    learn: |
      memory *= 1 - memory_decay
      memory[state, choice] = won

  memory_capacity:
    kind: working memory
    equation: memory_weight is scaled by min(1, capacity / the states seen so far in this block)
    source: Collins & Frank 2012
    needs: [working_memory, states]
    parameters:
      capacity: {bounds: [1, 10], off: 10}
    setup: seen = np.zeros(n_states)
    choose: |
      seen[state] = 1
      reliance = reliance * min(1, capacity / seen.sum())

  remembered_errors:
    kind: working memory
    equation: W(c) is -error_memory unless won
    source: after Collins 2018 (unconfirmed)
    needs: [working_memory]
    parameters:
      error_memory: {bounds: [0, 1], off: 0}
    learn: memory[state, choice] -= error_memory * (1 - won)

  pavlovian_bias:
    kind: bias
    equation: V(s) += outlook_rate * (r - V(s)); the logit of option go gains pavlovian * V(s)
    source: Guitart-Masip, Huys, Fuentemilla, Dayan, Duzel & Dolan 2012
    needs: [received_outcome, states]
    parameters:
      outlook_rate: {bounds: [0, 1], start: 0.3, like: learning_rate}
      pavlovian: {bounds: [-10, 10], off: 0, per: unit}
    setup: outlook = np.zeros(n_states)
    choose: logits[go] += pavlovian * outlook[state]
    learn: outlook[state] += outlook_rate * (reward - outlook[state])
