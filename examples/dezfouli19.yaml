# Dezfouli, Griffiths, Ramos, Dayan & Balleine 2019 (Apache-2.0). docs/datasets.md has its source.
name: dezfouli19
description: >-
  People pressed either of two keys, at their own pace, to win food. In each block one key paid
  more often than the other, and which one was decided afresh.
data: ../data/dezfouli19/choices_diagno.csv.zip
participant: ID
block: trial  # the file's `block` is not the block
trial:
  - {choose: key, options: [R1, R2]}  # `choice` is recoded so that R1 is the better key
  - {see: reward}
splits: {seed: 0, stratify: diag}
template: delta_rule
