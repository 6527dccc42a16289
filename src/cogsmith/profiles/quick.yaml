# A first run: two small networks and two short searches. docs/pipeline.md explains each setting.
format: 3
profile: quick
simulated: false
mlruns: mlruns

choice_datasets: [choices13k]
variants: [ecological, ecological_ablated]
more_seeds: []
equations:
  count: 50000
  terms: [2, 3, 4]
  gamble_share: 0.9
  whole_share: 0.9
  seed: 0
network: {hidden: 104, layers: 3, heads: 4, context: 48, dropout: 0.0}
training: {budget: 40000, batch_size: 64, learning_rate: 0.002, checks: 5, snapshots: 2, seed: 0}
folds: {count: 10, seed: 0}
probe: {penalty: ridge, layers: [], pairs: true, mirrored: true}
baselines: [expected_value]
inspection: {variants: [], equations: 2000}
llm_rows: {llms: [], datasets: [], equations: 200}
predictor: {variant: ecological, datasets: [choices13k]}

tasks: [decision, learning_full]
proposers: [smollm2]
search: {library: true, metric: evidence, protocol: auto, runs: 1, iterations: 1, candidates: 6, repairs: 1, prompt_trials: 2, seed: 0}
fitting: {starts: 20, seed: 0, seconds: 15, seconds_per_participant: 2}
comparison: {literature: main, held_out_trials: false, simulations: 2, gru: true}
recovery: 12
analysis: {}
rates: {datasets: [], feedback: [regret], reference: trees, transfer: {}, search: {}, fitting: {starts: 5, seconds: 90}}
controls: {llms: [], tasks: [], conditions: [], agents: [], readers: []}

llms:
  smollm2: {model: HuggingFaceTB/SmolLM2-1.7B-Instruct, temperature: 0.8}
  library: {backend: none}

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
