name: memory
description: >-
  People learned which of three keys was correct for each picture. On each trial they saw one
  picture (`stimulus`), pressed a key, and got reward 1 if it was correct and 0 if not. Each block
  had 3 or 6 new pictures (`set_size`), and each picture was shown nine times.
dataset: rmus23
participant: participant
block: blocks
keep: {age_group: [young], blocks: [0, 1, 2, 3, 4]}
trial:
  - see: set_size
    column: set_sizes
  - see: stimulus
    levels: [0, 1, 2, 3, 4, 5]
  - choose: action
    column: actions
    options: [0, 1, 2]
    missed: [-2]
    relabel: true  # everyone had the same answer key, which a model could memorise
  - see: reward
    column: rewards
    simulate: {given: [action], correct: correct_answer}
narrative: "picture {stimulus} of {set_size}, key {action}, reward {reward}"
splits: {prompt: 3, validation: 8}
template: template.py
literature: [rlwm, load_dependent_rates]
check: learning_curves
