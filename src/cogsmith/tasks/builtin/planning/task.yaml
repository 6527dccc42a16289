name: planning
description: >-
  On each trial people first chose one of two magic carpets. Carpet 0 usually flew to mountain 0 and
  carpet 1 to mountain 1 (with probability `common`), and otherwise to the other mountain. On the
  mountain (`state`) they chose one of its two genies, who gave a coin (reward 1) or nothing (0).
  Each genie's chance of giving a coin drifted slowly.
dataset: feher20
participant: participant
constants: {common: 0.7}
trial:
  - choose: choice_1
    options: [0, 1]
    missed: [-1]
  - see: state
    levels: [0, 1]
    simulate: {given: [choice_1], probability: [0.3, 0.7]}
  - choose: choice_2
    options: [0, 1]
    missed: [-1]
  - see: reward
    simulate:
      given: [state, choice_2]
      probability: [[reward_p_s0_0, reward_p_s0_1], [reward_p_s1_0, reward_p_s1_1]]
narrative: "carpet {choice_1}, mountain {state}, genie {choice_2}, reward {reward}"
splits: {prompt: 2, validation: 6}
template: template.py
literature: [hybrid, transition_rates]
check: stay_probability
