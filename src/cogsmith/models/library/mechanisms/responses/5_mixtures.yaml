# Other kinds of answer. Each takes its share of the trials from all that stand before it.
format: 1

mechanisms:
  wide_answers:
    kind: stray answers
    equation: in wide_share of the trials, the SD is multiplied by widening
    source: after van den Berg, Shin, Chou, George & Ma 2012 (unconfirmed)
    for_each: rating
    yields: true
    parameters:
      wide_share: {bounds: [0, 1], start: 0.2}
      widening: {bounds: [1, 10], start: 3}
    blend: likely_answer = mixture((1 - wide_share, likely_answer), (wide_share, spread_around(expected, widening * scatter)))

  swaps:
    kind: swaps
    equation: >-
      where items_held is over 1, swap_rate of the answers lie around one of the distractors, with
      the same SD
    source: Bays, Catalao & Husain 2009 (unconfirmed)
    for_each: rating
    yields: true
    parameters:
      swap_rate: {bounds: [0, 1], start: 0.1}
    blend: |
      swapped = swap_rate * (items_held > 1)
      likely_answer = mixture((1 - swapped, likely_answer), (swapped, spread_around(distractors, scatter)))

  swaps_by_item:
    kind: swaps
    equation: >-
      1 - (1 - item_swap_rate) ^ (items_held - 1) of the answers lie around one of the distractors,
      with the same SD
    source: after van den Berg, Awh & Ma 2014 (unconfirmed)
    needs: [set_sizes]
    excludes: [swaps]
    for_each: rating
    yields: true
    parameters:
      item_swap_rate: {bounds: [0, 0.4], start: 0.03}
    blend: |
      swapped = 1 - (1 - item_swap_rate) ** (items_held - 1)
      likely_answer = mixture((1 - swapped, likely_answer), (swapped, spread_around(distractors, scatter)))

  random_answers:
    kind: stray answers
    equation: guess_rate of the answers are uniform over the scale
    source: Zhang & Luck 2008 (unconfirmed)
    for_each: rating
    yields: true
    parameters:
      guess_rate: {bounds: [0, 1], start: 0.05}
    blend: likely_answer = mixture((1 - guess_rate, likely_answer), (guess_rate, uniform()))

  memory_slots:
    kind: stray answers
    equation: where items_held is over slots, 1 - slots / items_held of the answers are uniform
    source: Zhang & Luck 2008 (unconfirmed)
    needs: [set_sizes]
    for_each: rating
    yields: true
    parameters:
      slots: {bounds: [0.05, 1.25], start: 0.45, times: most_items}
    blend: |
      retained = min(1.0, slots / items_held)
      likely_answer = mixture((retained, likely_answer), (1 - retained, uniform()))

  guesses_by_item:
    kind: stray answers
    equation: 1 - (1 - item_loss_rate) ^ (items_held - 1) of the answers are uniform
    source: after Bays, Catalao & Husain 2009 (unconfirmed)
    needs: [set_sizes]
    excludes: [memory_slots]
    for_each: rating
    yields: true
    parameters:
      item_loss_rate: {bounds: [0, 0.6], start: 0.07}
    blend: |
      retained = (1 - item_loss_rate) ** (items_held - 1)
      likely_answer = mixture((retained, likely_answer), (1 - retained, uniform()))

  outcome_matching:
    kind: repeated answers
    equation: after a block's first answer, matching_rate of the answers are just the last outcome
    source: after Bruckner, Nassar, Li & Eppinger 2020 (unconfirmed)
    needs: [tracking]
    for_each: rating
    yields: true
    parameters:
      matching_rate: {bounds: [0, 1], start: 0.05}
    blend: likely_answer = mixture((1 - matching_rate, likely_answer), (matching_rate, point_mass(standing + miss)))

  staying:
    kind: repeated answers
    equation: after a block's first answer, stay_rate of the answers are just the last one
    source: Bruckner, Nassar, Li & Eppinger 2020 (unconfirmed)
    needs: [last_answer]
    for_each: rating
    yields: true
    parameters:
      stay_rate: {bounds: [0, 1], start: 0.2}
    blend: likely_answer = mixture((1 - stay_rate, likely_answer), (stay_rate, point_mass(last_answer)))

  staying_when_close:
    kind: repeated answers
    equation: >-
      after a block's first answer, the next is just the last one with log odds stay_odds - urge *
      how far from it the answer is expected
    source: Bruckner, Nassar, Li & Eppinger 2020 (unconfirmed)
    needs: [last_answer]
    excludes: [staying]
    for_each: rating
    yields: true
    parameters:
      stay_odds: {bounds: [-8, 8], start: 0}
      urge: {bounds: [0, 400], start: 25, per: scale_span}
    blend: |
      stays = 0.0 if np.isnan(last_answer) else sigmoid(stay_odds - urge * abs(gap_between(expected, last_answer)))
      likely_answer = mixture((1 - stays, likely_answer), (stays, point_mass(last_answer)))

models:
  memory_and_guesses:
    family: memory on a circle
    mechanisms: [angle, random_answers]
    source: Zhang & Luck 2008
    yields: true
  three_part_mixture:
    family: memory on a circle
    mechanisms: [memory_and_guesses, swaps]
    source: Bays, Catalao & Husain 2009
    yields: true
  slot_memory:
    family: memory on a circle
    mechanisms: [memory_and_guesses, memory_slots]
    source: after Zhang & Luck 2008
    yields: true
  resource_memory:
    family: memory on a circle
    mechanisms: [memory_and_guesses, set_size_noise]
    where_suited: [swaps_by_item]
    source: after Bays, Catalao & Husain 2009
    yields: true
  serial_dependence:
    family: memory on a circle
    mechanisms: [memory_and_guesses, target_attraction]
    source: after Fischer & Whitney 2014
    yields: true
  satisficing_tracker:
    family: prediction
    mechanisms: [change_point_tracker, staying_when_close]
    source: after Bruckner, Nassar, Li & Eppinger 2020
    yields: true
