name: reversal
description: People choose between two doors. One pays more often, and now and then they swap.
participant: id
order: trial
trial:
  - {choose: door, options: [left, right]}
  - see: reward
    simulate: {given: [door], probability: [p_left, p_right]}
