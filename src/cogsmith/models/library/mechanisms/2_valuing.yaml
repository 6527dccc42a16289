# How described options are valued. Amounts are counted in typical amounts, so no unit matters.
format: 1
mechanisms:
  prospects:
    value: |
      amounts = given_amounts
      chances = given_chances

  waiting:
    value: delays = given_delays

  expected_value:
    kind: valuing
    equation: x = an amount / typical_amount; V = the sum of p * x; logit += sensitivity * V
    source: von Neumann & Morgenstern 1944; Luce 1959 (unconfirmed)
    needs: [prospects]
    parameters:
      sensitivity: {bounds: [0, 50], off: 0}
    value: |
      utilities = amounts
      weights = chances
    total: worth = (weights * utilities).sum(axis=1)
    choose: logits += sensitivity * worth

  curvature:
    kind: utility
    equation: in V, x becomes its utility, sign(x) * |x| ^ curvature
    source: Tversky & Kahneman 1992
    needs: [expected_value]
    parameters:
      curvature: {bounds: [0.01, 2], off: 1}
    value: utilities = np.sign(amounts) * np.abs(amounts) ** curvature

  loss_curvature:
    kind: utility
    equation: the utility of a loss is -|x| ^ loss_curvature
    source: Tversky & Kahneman 1992
    needs: [curvature, losses]
    parameters:
      loss_curvature: {bounds: [0.01, 2], off: curvature}
    value: utilities = np.where(amounts < 0, -np.abs(amounts) ** loss_curvature, utilities)

  loss_aversion:
    kind: utility
    equation: the utility of a loss is multiplied by loss_aversion
    source: Kahneman & Tversky 1979
    needs: [expected_value, losses]
    parameters:
      loss_aversion: {bounds: [0, 5], off: 1}
    value: utilities = np.where(amounts < 0, loss_aversion * utilities, utilities)

  probability_weighting:
    kind: weighting
    equation: in V, p becomes p ^ distortion / the option's sum of p ^ distortion
    source: after Karmarkar 1978 (unconfirmed)
    needs: [expected_value, risk]
    parameters:
      distortion: {bounds: [0.05, 2], off: 1}
    value: |
      raised = chances**distortion
      weights = raised / raised.sum(axis=1, keepdims=True)

  cumulative_weighting:
    kind: weighting
    equation: >-
      in V, p becomes w(P(an x of that sign, at least as far from 0)) - w(P(one further)), with
      equal outcomes merged; w(p) = p ^ gamma / (p ^ gamma + (1 - p) ^ gamma) ^ (1 / gamma)
    source: Tversky & Kahneman 1992
    needs: [expected_value, risk]
    excludes: [probability_weighting]
    parameters:
      gamma: {bounds: [0.28, 2], off: 1}
    value: |
      weights = np.zeros(chances.shape)
      for option in range(n_options):
          for k, amount in enumerate(amounts[option]):
              if chances[option, k] > 0:
                  beyond = chances[option] @ (amount * amounts[option] > amount * amount)
                  beyond += (chances[option, :k] * (amounts[option, :k] == amount)).sum()
                  ends = np.minimum(np.array([beyond, beyond + chances[option, k]]), 1)
                  ends = ends**gamma / (ends**gamma + (1 - ends) ** gamma) ** (1 / gamma)
                  weights[option, k] = ends[1] - ends[0]

  pessimism:
    kind: risk attitude
    equation: V moves towards the worst outcome's utility, by pessimism
    source: Erev, Ert, Plonsky, Cohen & Cohen 2017 (unconfirmed)
    needs: [expected_value, risk]
    parameters:
      pessimism: {bounds: [-1, 1], off: 0}
    total: worth += pessimism * (np.where(chances > 0, utilities, np.inf).min(axis=1) - worth)

  optimism:
    kind: risk attitude
    equation: V moves towards the best outcome's utility, by optimism
    source: after Lopes 1987 (unconfirmed)
    needs: [expected_value, risk]
    parameters:
      optimism: {bounds: [-1, 1], off: 0}
    total: worth += optimism * (np.where(chances > 0, utilities, -np.inf).max(axis=1) - worth)

  variability:
    value: |
      gaps = amounts - (chances * amounts).sum(axis=1, keepdims=True)
      spreads = np.sqrt((chances * gaps * gaps).sum(axis=1))
    needs: [prospects, risk]

  risk_aversion:
    kind: risk attitude
    equation: V -= risk_aversion * the standard deviation of x
    source: after Markowitz 1952 (unconfirmed)
    needs: [expected_value, variability]
    parameters:
      risk_aversion: {bounds: [-2, 2], off: 0}
    total: worth -= risk_aversion * spreads

  ambiguous_worst_case:
    kind: ambiguity
    equation: >-
      with hidden probabilities, which count as even, V moves towards the worst utility, by caution
    source: Gilboa & Schmeidler 1989 (unconfirmed)
    needs: [expected_value]
    parameters:
      caution: {bounds: [-1, 1], off: 0}
    total: worth += caution * hidden * (utilities.min(axis=1) - worth)

  ambiguity_aversion:
    kind: ambiguity
    equation: logit -= ambiguity_aversion, if the option's probabilities are hidden
    source: Ellsberg 1961 (unconfirmed)
    parameters:
      ambiguity_aversion: {bounds: [-5, 5], off: 0}
    choose: logits -= ambiguity_aversion * hidden

  time_sensitivity:
    kind: discounting
    equation: a delay d becomes typical_delay * (d / typical_delay) ^ time_sensitivity
    source: Rachlin 2006
    needs: [waiting]
    parameters:
      time_sensitivity: {bounds: [0.05, 2], off: 1}
    value: delays = typical_delay * (delays / typical_delay) ** time_sensitivity

  hyperbolic_discounting:
    kind: discounting
    equation: V /= 1 + k * d, with log k = log_discount_rate
    source: Mazur 1987
    needs: [expected_value, waiting]
    parameters:
      log_discount_rate: {bounds: [-9, 6], start: -1, around: typical_log_rate}
    value: |
      discount_rate = np.exp(log_discount_rate)
      k_times_delay = discount_rate * delays
    total: worth /= 1 + k_times_delay

  magnitude_effect:
    kind: magnitude
    equation: log k falls by magnitude_slope * log(the option's sum of p * |x|)
    source: Vincent 2016
    needs: [hyperbolic_discounting]
    yields: true
    parameters:
      magnitude_slope: {bounds: [-2, 3], off: 0}
    value: k_times_delay /= ((chances * np.abs(amounts)).sum(axis=1) + 1e-9) ** magnitude_slope

  exponential_discounting:
    kind: discounting
    equation: V *= exp(-k * d), with log k = log_impatience
    source: Samuelson 1937
    needs: [expected_value, waiting]
    excludes: [hyperbolic_discounting]
    parameters:
      log_impatience: {bounds: [-9, 6], start: -1.5, around: typical_log_rate}
    value: impatience = np.exp(log_impatience)
    total: worth *= np.exp(-impatience * delays)

  present_bias:
    kind: discounting
    equation: V is multiplied by future_weight, unless it is paid now
    source: Laibson 1997
    needs: [expected_value, waiting]
    parameters:
      future_weight: {bounds: [0, 1], off: 1}
    total: worth *= np.where(delays > 0, future_weight, 1.0)

  range_scaling:
    kind: scaled noise
    equation: V is divided by the range of all utilities on offer, to the power range_scaling
    source: Wilcox 2011 (unconfirmed)
    needs: [expected_value]
    parameters:
      range_scaling: {bounds: [0, 1.5], off: 0}
    total: |
      possible_utilities = on_offer(np.where(chances > 0, utilities, (chances * utilities).sum(axis=1, keepdims=True)))
      worth /= (possible_utilities.max() - possible_utilities.min() + 1e-9) ** range_scaling

  magnitude_scaling:
    kind: scaled noise
    equation: V is divided by the options' mean |V|, to the power magnitude_scaling
    source: after Louie, Khaw & Glimcher 2013
    needs: [expected_value]
    excludes: [range_scaling]
    parameters:
      magnitude_scaling: {bounds: [0, 1.5], off: 0}
    total: worth /= (np.abs(on_offer(worth)).mean() + 1e-9) ** magnitude_scaling

  variability_scaling:
    kind: scaled noise
    equation: >-
      V /= 1 - variability_scaling + variability_scaling * sqrt(the options' summed variance of x)
    source: after Busemeyer & Townsend 1993 (unconfirmed)
    needs: [expected_value, variability]
    parameters:
      variability_scaling: {bounds: [0, 0.999], off: 0}
    total: worth /= 1 + variability_scaling * (np.linalg.norm(on_offer(spreads)) - 1)

  chance_of_regret:
    kind: comparison
    equation: >-
      logit += regret_weight * the sum over other options of P(it pays more) - P(it pays less)
    source: Erev, Ert, Plonsky, Cohen & Cohen 2017 (unconfirmed)
    needs: [prospects, risk]
    parameters:
      regret_weight: {bounds: [-5, 5], off: 0}
    choose: |
      for option in range(n_options):
          for k, amount in enumerate(amounts[option]):
              advantage = on_offer(chances * np.sign(amount - amounts)).sum()
              logits[option] += regret_weight * chances[option, k] * advantage

  best_worst_case:
    kind: comparison
    equation: logit += security, for the option whose worst outcome is the best
    source: after Brandstätter, Gigerenzer & Hertwig 2006
    needs: [prospects, risk]
    parameters:
      security: {bounds: [-5, 5], off: 0}
    choose: |
      worst = np.where(chances > 0, amounts, np.inf).min(axis=1)
      logits += security * (worst == on_offer(worst).max())

  best_best_case:
    kind: comparison
    equation: logit += potential, for the option whose best outcome is the best
    source: after Lopes 1987 (unconfirmed)
    needs: [prospects, risk]
    parameters:
      potential: {bounds: [-5, 5], off: 0}
    choose: |
      best = np.where(chances > 0, amounts, -np.inf).max(axis=1)
      logits += potential * (best == on_offer(best).max())

  chance_of_gain:
    kind: comparison
    equation: logit += gain_chance_weight * P(x > 0)
    source: Payne 2005 (unconfirmed)
    needs: [prospects, risk]
    parameters:
      gain_chance_weight: {bounds: [-10, 10], off: 0}
    choose: logits += gain_chance_weight * (chances * (amounts > 0)).sum(axis=1)

  chance_of_loss:
    kind: comparison
    equation: logit -= loss_chance_weight * P(x < 0)
    source: Payne 2005 (unconfirmed)
    needs: [prospects, risk, losses]
    parameters:
      loss_chance_weight: {bounds: [-10, 10], off: 0}
    choose: logits -= loss_chance_weight * (chances * (amounts < 0)).sum(axis=1)

  certainty_effect:
    kind: comparison
    equation: logit += certainty, for a sure option
    source: Kahneman & Tversky 1979
    needs: [prospects, risk]
    parameters:
      certainty: {bounds: [-5, 5], off: 0}
    choose: |
      best = np.where(chances > 0, amounts, -np.inf).max(axis=1)
      logits += certainty * (best == np.where(chances > 0, amounts, np.inf).min(axis=1))

  complexity_aversion:
    kind: comparison
    equation: >-
      logit -= complexity_aversion * log(the number of outcomes that the option lists with p > 0)
    source: Sonsino, Benzion & Mador 2002 (unconfirmed)
    needs: [prospects, risk]
    parameters:
      complexity_aversion: {bounds: [-5, 5], off: 0}
    choose: logits -= complexity_aversion * np.log((1.0 * (chances > 0)).sum(axis=1))

  relative_amounts:
    kind: trade-off
    equation: with E = the sum of p * x, logit += relative_amount * E / the options' mean |E|
    source: Ericson, White, Laibson & Cohen 2015
    needs: [prospects]
    parameters:
      relative_amount: {bounds: [0, 20], off: 0}
    choose: |
      means = (chances * amounts).sum(axis=1)
      logits += relative_amount * means / (np.abs(on_offer(means)).mean() + 1e-9)

  absolute_delays:
    kind: trade-off
    equation: logit -= delay_weight * d
    source: Ericson, White, Laibson & Cohen 2015
    needs: [waiting]
    parameters:
      delay_weight: {bounds: [0, 10], off: 0, per: typical_delay}
    choose: logits -= delay_weight * delays

  relative_delays:
    kind: trade-off
    equation: logit -= relative_delay * d / the options' mean d
    source: Ericson, White, Laibson & Cohen 2015
    needs: [waiting]
    parameters:
      relative_delay: {bounds: [0, 10], off: 0}
    choose: logits -= relative_delay * delays / (on_offer(delays).mean() + 1e-9)

  sooner_bias:
    kind: trade-off
    equation: logit += sooner_bias, for the soonest option
    source: Ericson, White, Laibson & Cohen 2015
    needs: [waiting]
    parameters:
      sooner_bias: {bounds: [-5, 5], off: 0}
    choose: logits += sooner_bias * (delays == on_offer(delays).min())

  attribute_sum:
    kind: attributes
    equation: logit += attribute_beta * the sum of the option's attributes / attribute_ranges
    source: Dawes 1979
    parameters:
      attribute_beta: {bounds: [0, 30], off: 0}
    setup: importance = np.ones(n_attributes)
    choose: logits += attribute_beta * (attributes @ importance)

  stated_weights:
    kind: attribute weights
    equation: an attribute weighs (its stated weight / the largest) ^ selectivity
    source: after Payne, Bettman & Johnson 1993; Bergert & Nosofsky 2007 (unconfirmed)
    needs: [attribute_sum]
    parameters:
      selectivity: {bounds: [0, 20], off: 0}
    setup: importance *= (stated / stated.max()) ** selectivity

  log_odds_weights:
    kind: attribute weights
    equation: an attribute of validity v weighs log(v / (1 - v))
    source: Lee & Cummins 2004 (unconfirmed)
    needs: [attribute_sum, validities]
    setup: importance *= np.log(stated / (1 - stated))

  falling_weights:
    kind: attribute weights
    equation: the attribute of rank k by stated weight, from 0, weighs rank_discount ^ k
    source: after Martignon & Hoffrage 2002 (unconfirmed)
    needs: [attribute_sum]
    parameters:
      rank_discount: {bounds: [0, 1], off: 1}
    setup: importance *= rank_discount**ranks

  take_the_best:
    kind: attributes
    equation: >-
      logit += best_cue_weight, for the options that are left when those that are behind drop out at
      each attribute, in order of stated weight
    source: Gigerenzer & Goldstein 1996
    parameters:
      best_cue_weight: {bounds: [0, 20], off: 0}
    choose: |
      leading = np.ones(n_options) * is_on_offer
      for cue in cue_order:
          scores = np.where(leading > 0, attributes[:, cue], -np.inf)
          leading = 1.0 * (scores == scores.max())
      logits += best_cue_weight * leading

  tallying:
    kind: attributes
    equation: logit += tally_weight * the number of attributes on which no option is better
    source: Russo & Dosher 1983 (unconfirmed)
    parameters:
      tally_weight: {bounds: [-10, 10], off: 0}
    choose: logits += tally_weight * (1.0 * (attributes == on_offer(attributes).max(axis=0))).sum(axis=1)
