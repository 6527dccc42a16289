name: decision
description: >-
  On each trial people saw two products, A (option 0) and B (option 1), and chose the one they
  thought was of higher quality. Four experts had rated each product as good (1) or bad (0).
  People were told each expert's validity, which is how often that expert is right.
  There was no feedback.
dataset: hilbig14
participant: participant
constants:
  validities: [0.9, 0.8, 0.7, 0.6]
trial:
  - see: ratings
    column:
      - [A_feature1, A_feature2, A_feature3, A_feature4]
      - [B_feature1, B_feature2, B_feature3, B_feature4]
  - choose: choice
    column: decisions
    options: [0, 1]
narrative: "{ratings} chose {choice}"
labels:
  choice: {0: A, 1: B}
splits: {prompt: 3, validation: 23}
template: template.py
literature: [pwadd, pwadd_reduced, wadd, ttb, eqw, discounted_validities]
check: heuristic_agreement
