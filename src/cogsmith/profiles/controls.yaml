# GeCCo's control experiments, sized for a CPU. docs/pipeline.md explains each setting.
format: 3
profile: controls
simulated: false
mlruns: mlruns

choice_datasets: []
variants: []
more_seeds: []
equations:
  count: 50000
  terms: [2, 3, 4]
  gamble_share: 0.9
  whole_share: 0.9
  seed: 0
network: {hidden: 104, layers: 3, heads: 4, context: 48, dropout: 0.0}
training: {budget: 40000, batch_size: 64, learning_rate: 0.002, checks: 5, seed: 0}
folds: {count: 10, seed: 0}
probe: {penalty: ridge, layers: [], pairs: true}
baselines: [expected_value]
inspection: {variants: [], equations: 2000}
llm_rows: {llms: [], datasets: [], equations: 200}
predictor: {variant: ecological, datasets: []}

tasks: [learning_partial]
proposers: [smollm2, smollm2_360m, smollm2_135m, granite, smollm3]
search: {metric: bic, protocol: auto, runs: 3, iterations: 2, candidates: 3, repairs: 1, reruns: 0, prompt_trials: 4, seed: 0}
fitting: {starts: 10, seed: 0, seconds: 15, seconds_per_participant: 2}
comparison: {literature: main, held_out_trials: false, simulations: 2}
recovery: 12
analysis: {}
rates: {datasets: [], feedback: [regret], reference: trees, transfer: {}, search: {}, fitting: {starts: 5, seconds: 90}}
controls:
  llms: [smollm2]
  tasks: [learning_partial]
  conditions: [no_feedback, no_data, no_description, no_template, aic, own_template]
  agents: [take_the_best_0, take_the_best_25, take_the_best_50, tallying_0, tallying_25, tallying_50, two_rates, sticky]
  agent_search: {runs: 1, candidates: 4, prompt_trials: 6}
  identification_runs: 4
  identification_trials: 12
  reasoning_tokens: 48
  programs: 4
  code_tokens: 250
  readers: [distilgpt2]
  features:
    HuggingFaceTB/SmolLM2-1.7B-Instruct: {family: smollm2, billions: 1.7, reasoning: false}
    HuggingFaceTB/SmolLM2-360M-Instruct: {family: smollm2, billions: 0.36, reasoning: false}
    HuggingFaceTB/SmolLM2-135M-Instruct: {family: smollm2, billions: 0.135, reasoning: false}
    ibm-granite/granite-3.3-2b-instruct: {family: granite, billions: 2.5, reasoning: false}
    HuggingFaceTB/SmolLM3-3B: {family: smollm3, billions: 3.1, reasoning: false}  # under `edit`

llms:
  smollm2: {model: HuggingFaceTB/SmolLM2-1.7B-Instruct, temperature: 0.8}
  smollm2_360m: {model: HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0.8}
  distilgpt2: {backend: local, model: distilbert/distilgpt2}
  smollm2_135m: {model: HuggingFaceTB/SmolLM2-135M-Instruct, temperature: 0.8}
  granite: {model: ibm-granite/granite-3.3-2b-instruct, temperature: 0.8}
  smollm3: {model: HuggingFaceTB/SmolLM3-3B, temperature: 0.8}
