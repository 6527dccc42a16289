name: learning_partial
description: >-
  People chose again and again between two symbols, to win points. Each symbol gave +1 or -1 with
  its own fixed, unknown probability. They then saw the reward of the chosen symbol only.
  On half of the trials the computer made the choice for them. Each block had new symbols.
dataset: chambon20
participant: participant
block: block
keep: {feedback: [partial]}
trial:
  - choose: choice
    options: [0, 1]
    scored_if: free
    relabel: true  # in the data, 1 is always the better symbol
  - see: reward
    simulate: {given: [choice], stored: [outcome_0, outcome_1]}
narrative: "chose {choice}, got {reward}"
splits: {prompt: 2, validation: 6}
template: template.py
literature: [rw_two_rates, rw_sticky, rw, outcome_valence]
check: accuracy_by_reward_level
