# Ratcliff & Rouder 1998, from the R package rtdists (GPL-3). docs/datasets.md has its source.
name: ratcliff98
description: >-
  People judged whether an array of pixels was dark or light. `strength` is how light it was, from
  0 to 32. In some blocks they were told to be fast, and in others to be accurate.
data: ../data/ratcliff98/rr98.rda
participant: id
block: [session, block]
order: trial
keep: {outlier: [false]}
trial:
  - {see: instruction, levels: [speed, accuracy]}
  - {see: strength}
  - {choose: response, options: [dark, light]}
splits: {prompt: 1, validation: 1}
