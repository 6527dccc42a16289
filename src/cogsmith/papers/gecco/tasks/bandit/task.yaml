name: simulated_bandit
description: >-
  People chose 150 times between two slot machines. Each machine gave a reward of 1 or 0, with its
  own fixed, unknown probability.
participant: agent
trial:
  - choose: choice
    options: [0, 1]
    relabel: true  # in the data, 1 is always the better machine
  - see: reward
    simulate: {given: [choice], probability: [0.2, 0.8]}
narrative: "chose {choice}, got {reward}"
splits: {prompt: 1, validation: 12}
template: template.py
