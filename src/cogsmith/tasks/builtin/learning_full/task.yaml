name: learning_full
description: >-
  People chose again and again between two symbols, to win points. Each symbol gave +1 or -1 with
  its own fixed, unknown probability. They then saw the reward of the chosen symbol, and the forgone reward
  that the other symbol would have given.
  On half of the trials the computer made the choice for them. Each block had new symbols.
dataset: chambon20
participant: participant
block: block
keep: {feedback: [full]}
trial:
  - choose: choice
    options: [0, 1]
    scored_if: free
    relabel: true  # in the data, 1 is always the better symbol
  - see: reward
    role: outcome
    simulate: {given: [choice], stored: [outcome_0, outcome_1]}
  - see: forgone
    role: forgone
    simulate: {given: [choice], stored: [outcome_1, outcome_0]}
narrative: "chose {choice}, got {reward}, forgone {forgone}"
splits: {prompt: 2, validation: 6}
template: template.py
literature: [rw_four_rates, rw_two_rates, rw_sticky, rw, fictive_trace]
check: accuracy_by_reward_level
