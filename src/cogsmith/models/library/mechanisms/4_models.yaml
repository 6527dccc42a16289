# The classic models, as compositions. `name@1` is for the first choice of a trial alone, and
# `a=b` ties two parameters. Each has the library's softmax and bounds, which may not be its source's.
format: 1
models:
  rescorla_wagner:
    family: bandits
    mechanisms: [delta_rule]
    source: Rescorla & Wagner 1972
  sticky_learner:
    family: bandits
    mechanisms: [delta_rule, perseveration]
    source: after Lau & Glimcher 2005
  choice_kernel:
    family: bandits
    mechanisms: [delta_rule, choice_trace]
    source: Wilson & Collins 2019
  forgetful_learner:
    family: bandits
    mechanisms: [delta_rule, unchosen_decay]
    source: Ito & Doya 2009 (unconfirmed)
  kalman_explorer:
    family: bandits
    mechanisms: [delta_rule, kalman_filter, variance_bonus]
    source: after Daw, O'Doherty, Dayan, Seymour & Dolan 2006
  confirmatory_learner:
    family: bandits
    mechanisms: [delta_rule, confirmation_bias]
    source: Palminteri, Lefebvre, Kilford & Blakemore 2017
  win_stay_lose_shift:
    family: bandits
    mechanisms: [win_stay, lose_shift]
    source: Worthy, Hawthorne & Otto 2013
  double_update:
    family: reversal
    mechanisms: [delta_rule, fictive_update, fictive_rate=learning_rate]
    source: after Gläscher, Hampton & O'Doherty 2009
  pearce_hall:
    family: reversal
    mechanisms: [delta_rule, associability]
    source: Li, Schiller, Schoenbaum, Phelps & Daw 2011
  hidden_markov:
    family: reversal
    mechanisms: [hidden_state_inference]
    source: after Hampton, Bossaerts & O'Doherty 2006
  pvl_delta:
    family: Iowa gambling
    mechanisms: [delta_rule, outcome_curvature, punishment_sensitivity]
    source: Ahn, Busemeyer, Wagenmakers & Stout 2008
  pvl_decay:
    family: Iowa gambling
    mechanisms: [pvl_delta, unchosen_decay, unchosen_decay=learning_rate]
    source: Ahn, Busemeyer, Wagenmakers & Stout 2008 (unconfirmed)
  expectancy_valence:
    family: Iowa gambling
    mechanisms: [delta_rule, wins_and_losses, changing_noise]
    source: after Busemeyer & Stout 2002
  value_and_frequency:
    family: Iowa gambling
    mechanisms: [delta_rule, valence_rates, win_frequency, choice_trace, frequency_rate=learning_rate]
    source: after the ORL model of Haines, Vassileva & Ahn 2018
  pavlovian_go_nogo:
    family: go/no-go
    mechanisms: [delta_rule, bias, pavlovian_bias, lapse, outlook_rate=learning_rate]
    source: Guitart-Masip, Huys, Fuentemilla, Dayan, Duzel & Dolan 2012
  gain_loss_learner:
    family: probabilistic selection
    mechanisms: [delta_rule, valence_rates]
    source: Frank, Moustafa, Haughey, Curran & Hutchison 2007
  model_free_two_step:
    family: two-step
    mechanisms: [delta_rule@1, delta_rule@2, eligibility_trace, perseveration@1]
    source: Daw, Gershman, Seymour, Dayan & Dolan 2011
  model_based_two_step:
    family: two-step
    mechanisms: [delta_rule@2, model_based, perseveration@1]
    source: Daw, Gershman, Seymour, Dayan & Dolan 2011
  hybrid_two_step:
    family: two-step
    mechanisms: [model_free_two_step, model_based]
    source: Daw, Gershman, Seymour, Dayan & Dolan 2011
  learning_and_memory:
    family: working memory
    mechanisms: [delta_rule, working_memory, memory_capacity, remembered_errors, lapse]
    source: after Collins & Frank 2012
  expected_utility:
    family: risk
    mechanisms: [expected_value, curvature]
    source: von Neumann & Morgenstern 1944 (unconfirmed)
  mean_variance:
    family: risk
    mechanisms: [expected_value, risk_aversion]
    source: after Markowitz 1952 (unconfirmed)
  weighted_utility:
    family: risk
    mechanisms: [expected_utility, probability_weighting]
    source: after Karmarkar 1978 (unconfirmed)
  prospect_theory:
    family: risk
    mechanisms: [expected_utility, loss_aversion, cumulative_weighting]
    source: after Tversky & Kahneman 1992
  hyperbolic:
    family: delay
    mechanisms: [expected_value, hyperbolic_discounting]
    source: Mazur 1987
  hyperbolic_with_magnitude:
    family: delay
    mechanisms: [hyperbolic, magnitude_effect]
    source: Vincent 2016
    yields: true
  exponential:
    family: delay
    mechanisms: [expected_value, exponential_discounting]
    source: Samuelson 1937
  quasi_hyperbolic:
    family: delay
    mechanisms: [exponential, present_bias]
    source: Laibson 1997
  itch:
    family: delay
    mechanisms: [expected_value, relative_amounts, absolute_delays, relative_delays, sooner_bias]
    source: Ericson, White, Laibson & Cohen 2015
  equal_weights:
    family: attributes
    mechanisms: [attribute_sum]
    source: Dawes 1979
  naive_bayes:
    family: attributes
    mechanisms: [attribute_sum, log_odds_weights]
    source: Lee & Cummins 2004 (unconfirmed)
