# The published settings. They need GPUs, and access to the gated Llama models.
format: 3
profile: paper
simulated: false
mlruns: mlruns

choice_datasets: [choices13k, cpc18, gershman20, ericson15, choices13k_all]
variants: [uniform, uniform_ablated, ecological, ecological_ablated]
more_seeds: []
equations: {count: 1000000, terms: [2], gamble_share: 0.0, whole_share: 0.5, seed: 0}
network: {hidden: 320, layers: 8, heads: 8, context: 26, dropout: 0.2}
training:
  budget: 1800000000  # at most 2,000 passes, with a validation after every 100
  checks: 20
  patience: 1
  snapshots: 12  # back to about 900,000 equations
  batch_size: 2048
  optimizer: adamw
  learning_rate: 0.001
  schedule: constant
  loss_on: equation
  validation_share: 0.1
  seed: 0
folds: {count: 10, seed: 0}
probe: {penalty: lasso, layers: []}
baselines: [expected_value, prospect, cumulative_prospect, hyperbolic, hyperbolic_power, itch, mlp, trees]
inspection:
  variants: [uniform, uniform_ablated, ecological, ecological_ablated]
  equations: 20000
llm_rows:
  llms: [llama3]
  datasets: [choices13k, cpc18, gershman20, ericson15, choices13k_all]
  equations: 20000
predictor: {variant: ecological, datasets: [choices13k, cpc18, ericson15]}

tasks: [decision, learning_full, learning_partial, planning, memory]
proposers: [llama, qwen, r1]
search: {metric: bic, protocol: paper, runs: 5, iterations: 10, candidates: 3, repairs: 0, reruns: 5, prompt_trials: null, seed: 0}
fitting: {starts: 20, seed: 0}
comparison: {literature: all, held_out_trials: true, simulations: 10, gru: true}
recovery: 100
analysis: {}
rates:
  datasets: [choices13k, ericson15]
  feedback: [regret, score]
  reference: trees
  transfer: {choices13k: cpc18}
  search: {}
  fitting: {starts: 20, seconds: 1200}
controls:
  llms: [llama]
  tasks: [decision, learning_full, planning, memory]
  conditions: [no_feedback, no_data, no_description, no_template, aic, own_template]
  agents: [take_the_best_0, take_the_best_25, take_the_best_50, tallying_0, tallying_25, tallying_50, two_rates, sticky]
  agent_search: {}
  identification_runs: 10
  identification_trials: 40
  reasoning_tokens: 2048
  programs: 10
  code_tokens: 4096
  readers: [centaur]
  features:
    meta-llama/Llama-3.1-70B-Instruct: {family: llama, billions: 70, reasoning: false}
    Qwen/Qwen2.5-72B-Instruct: {family: qwen, billions: 72, reasoning: false}
    deepseek-ai/DeepSeek-R1-Distill-Llama-70B: {family: llama, billions: 70, reasoning: true}

llms:
  llama: {backend: local, model: meta-llama/Llama-3.1-70B-Instruct, temperature: 0.2, max_tokens: 4096}
  qwen: {backend: local, model: Qwen/Qwen2.5-72B-Instruct, temperature: 0.15, max_tokens: 4096}
  r1: {backend: local, model: deepseek-ai/DeepSeek-R1-Distill-Llama-70B, temperature: 0.1, max_tokens: 16384}
  llama3: {backend: local, model: meta-llama/Meta-Llama-3-70B-Instruct}
  centaur: {backend: local, model: marcelbinz/Llama-3.1-Centaur-70B}

sweep:
  datasets: [choices13k, intertemporal]
  seeds: [0]
  validation: 100000
  tables:
    A3:
      factors: {count: [10000, 100000, 1000000], hidden: [16, 104, 320]}
    A4:
      factors: {value_exponent: [0, -0.945, -2], probability_shape: [0.27, 1, 2]}
