# Ratcliff & Rouder 1998 with its response times, fitted apart for each person and instruction.
name: ratcliff98_times
description: >-
  People judged whether an array of pixels was dark or light. `strength` is how light it was, from
  0 to 32.
data: ../data/ratcliff98/rr98.rda
participant: [id, instruction]
block: [session, block]
order: trial
keep: {outlier: [false]}
trial:
  - {see: strength}
  - {choose: response, options: [dark, light], time: rt, contaminants: 0}
splits: {prompt: 2, validation: 2}
