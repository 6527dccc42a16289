# The example data of HDDM's RL-DDM tutorial (BSD-2). docs/datasets.md has its source.
name: hddm_rlddm
description: >-
  People chose again and again between two symbols, and were told whether they had won. One symbol
  of each pair won more often than the other. Each block here is one of three pairs, whose trials
  were mixed in the experiment.
data: ../data/hddm_rlddm/rlddm_data.csv
participant: subj_idx
# The file codes the better symbol as 1. With a block for each pair, and the options relabelled in
# each, neither a bias nor another pair's last response can know which that is.
block: cond
recurring_blocks: resume
order: trial
trial:
  - {see: pair, column: cond, levels: [AB, CD, EF]}
  - choose: response
    options: {worse: 0, better: 1}
    relabel: true
    time: rt
    contaminants: 0.05  # as in HDDM
  - see: feedback
    simulate: {given: [pair, response], probability: [[0.2, 0.8], [0.3, 0.7], [0.4, 0.6]]}
splits: {prompt: 2, validation: 13, seed: 0}
literature: [rl_diffusion, rl_ddm.py, rl_diffusion_over_time, rl_diffusion_with_magnitude]
