# Both papers' main results, as far as a CPU goes. docs/pipeline.md explains each setting.
format: 3
profile: standard
simulated: false
mlruns: mlruns

choice_datasets: [choices13k, cpc18, gershman20, ericson15, choices13k_all]
variants: [uniform, uniform_ablated, ecological, ecological_ablated]
more_seeds: [1, 2]
equations:
  count: 350000
  terms: [2, 3, 4]
  gamble_share: 0.9
  whole_share: 0.9
  seed: 0
network: {hidden: 104, layers: 3, heads: 4, context: 48, dropout: 0.0}
training: {budget: 320000, batch_size: 64, learning_rate: 0.002, checks: 5, snapshots: 3, seed: 0}
folds: {count: 10, seed: 0}
probe: {penalty: ridge, layers: [], pairs: true, mirrored: true}
baselines: [expected_value, prospect, cumulative_prospect, hyperbolic, hyperbolic_power, itch, mlp, trees]
inspection:
  variants: [uniform, uniform_ablated, ecological, ecological_ablated]
  equations: 2000
llm_rows:
  llms: [distilgpt2]
  datasets: [choices13k, cpc18, gershman20, ericson15]
  equations: 200
predictor: {variant: ecological, datasets: [choices13k, cpc18, ericson15]}

tasks: [decision, learning_full, learning_partial, planning, memory]
proposers: [smollm2]
search: {library: true, metric: evidence, protocol: auto, runs: 1, iterations: 2, candidates: 8, repairs: 1, prompt_trials: 2, seed: 0}
fitting: {starts: 20, seed: 0, seconds: 15, seconds_per_participant: 2}
comparison: {literature: all, held_out_trials: true, simulations: 5, gru: true}
recovery: 24
analysis: {}
rates:
  datasets: [choices13k, ericson15]
  feedback: [regret]  # docs/choice-rates.md says how to compare it with the score alone
  reference: trees
  transfer: {choices13k: cpc18}
  search: {runs: 1, iterations: 2, candidates: 4, repairs: 0, reruns: 0}  # here they seldom help
  fitting: {starts: 4, seconds: 90}
controls: {llms: [], tasks: [], conditions: [], agents: [], readers: []}

llms:
  smollm2: {model: HuggingFaceTB/SmolLM2-1.7B-Instruct, temperature: 0.8}
  library: {backend: none}
  distilgpt2: {backend: local, model: distilbert/distilgpt2}

sweep:
  datasets: [choices13k, intertemporal]
  seeds: [0, 1]
  rungs: 5
  minutes: 80
  fixed: {budget: 491520, batch_size: 128, learning_rate: 0.003, checks: 16, patience: 2}
  tables:
    A3:
      factors: {count: [10000, 100000, 1000000], hidden: [16, 104, 320]}
    A4:
      factors: {value_exponent: [0, -0.945, -2], probability_shape: [0.27, 1, 2]}
      fixed: {count: 1000000, hidden: 104}
tune:
  objective: choices13k
  trials: 20
  fixed: {budget: 30000, checks: 6}
  space:
    learning_rate: {low: 0.0005, high: 0.01, log: true}
    batch_size: [32, 64, 128]
    gamble_share: {low: 0.0, high: 1.0}
