# Zorowitz, Solis, Niv & Bennett 2023 (MIT). docs/datasets.md has its source.
name: zorowitz23
description: >-
  People chose again and again among three options, each of which paid 1 or 0. One paid more often
  than the others, and which one changed now and then, without warning.
data: ../data/zorowitz23/data.csv
participant: subject
participants: [../data/zorowitz23/scores.csv, ../data/zorowitz23/metrics.csv]
include: {infreq: [0]}  # passed every attention check
# There is no `block`: the file's marks hidden reversals, at which people did not start afresh.
trial:
  - {choose: choice, options: [0, 1, 2]}
  - {see: outcome, simulate: {given: [choice], correct: correct, chances: [0.2, 0.8]}}
splits: {seed: 0, stratify: platform}
template: delta_rule
