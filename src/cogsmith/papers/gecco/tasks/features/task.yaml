name: simulated_features
description: >-
  On each trial people chose between two options, A (option 0) and B (option 1). Each option had
  three features, which were whole numbers from 0 to 100. There was no feedback.
participant: agent
trial:
  - see: features
    column: [[a1, a2, a3], [b1, b2, b3]]
  - choose: choice
    options: [0, 1]
narrative: "{features} chose {choice}"
labels:
  choice: {0: A, 1: B}
splits: {prompt: 1, validation: 6}
template: template.py
