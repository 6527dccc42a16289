format: 1
mechanisms:
  fatigue:
    equation: logit -= tiring * the times that the option was chosen
    source: Our lab's pilot
    needs: counting
    parameters:
      tiring: {bounds: [0, 1], off: 0}
    choose: logits -= tiring * counts[state]
models:
  tired_learner: {mechanisms: [delta_rule, fatigue]}
