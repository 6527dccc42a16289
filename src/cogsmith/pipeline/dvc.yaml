# Every study runs this pipeline, and its params.yaml says on what. Each stage depends only on the
# modules that decide its result, so that a changed figure or probe reruns no training or search.
stages:
  validate:
    cmd: cogsmith stage validate
    deps:
      - data
      - ${code}/datasets/sources.csv
      - ${code}/datasets/sources.py
      - ${code}/datasets/readers.py
      - ${code}/datasets/expectations.py
      - ${code}/datasets/suites.py
      - ${code}/pipeline/stages/data.py
    outs:
      - outputs/validated.txt
      - outputs/choice/.keep
      - outputs/gecco/.keep
      - outputs/rate_searches/.keep
      - outputs/rates/.keep
      - outputs/controls/.keep

  prepare:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage prepare ${item}
      deps:
        - outputs/validated.txt
        - data
        - ${code}/datasets/sources.py
        - ${code}/datasets/readers.py
        - ${code}/datasets/choice_table.py
        - ${code}/datasets/tables.py
        - ${code}/datasets/expectations.py
        - ${code}/datasets/suites.py
        - ${code}/pipeline/sources.py
        - ${code}/pipeline/stages/data.py
        - ${code}/datasets/choice_files.py
      outs:
        - outputs/prepared/${item}.parquet

  prepare_task:
    foreach: ${tasks}
    do:
      cmd: cogsmith stage prepare_task ${item}
      deps:
        - outputs/validated.txt
        - data
        - tasks
        - ${code}/tasks/builtin
        - ${code}/datasets/sources.py
        - ${code}/datasets/readers.py
        - ${code}/datasets/choice_table.py
        - ${code}/datasets/tables.py
        - ${code}/datasets/expectations.py
        - ${code}/datasets/suites.py
        - ${code}/pipeline/sources.py
        - ${code}/pipeline/stages/data.py
        - ${code}/tasks/task_file.py
        - ${code}/tasks/trial_files.py
        - ${code}/tasks/validation.py
        - ${code}/tasks/coding.py
        - ${code}/tasks/task.py
        - ${code}/mechanisms/generic.py
      params: [simulated]
      outs:
        - outputs/prepared/${item}.parquet
        - outputs/tasks/${item}-task.json
        - outputs/tasks/${item}-rivals.json

  equations:
    foreach: ${variants}
    do:
      cmd: cogsmith stage equations ${item}
      deps:
        - outputs/validated.txt
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/equations.py
      params: [equations]
      outs:
        - outputs/equations/${item}.safetensors

  pretrain:
    foreach: ${variants}
    do:
      cmd: cogsmith stage pretrain ${item}
      deps:
        - outputs/equations/${item}.safetensors
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/equations.py
        - ${code}/arithmetic/batches.py
        - ${code}/arithmetic/optimizer.py
        - ${code}/arithmetic/training.py
        - ${code}/arithmetic/pretraining.py
        - ${code}/arithmetic/weights.py
      params: [network, training]
      outs:
        - outputs/models/${item}.safetensors

  probe:
    matrix: {variant: "${variants}", dataset: "${choice_datasets}"}
    cmd: cogsmith stage probe ${item.variant} ${item.dataset}
    deps:
      - outputs/models/${item.variant}.safetensors
      - outputs/prepared/${item.dataset}.parquet
      - ${code}/arithmetic/settings.py
      - ${code}/arithmetic/tokenizer.py
      - ${code}/arithmetic/gpt.py
      - ${code}/arithmetic/embeddings.py
      - ${code}/arithmetic/weights.py
      - ${code}/choice/expressions.py
      - ${code}/choice/embedding.py
      - ${code}/choice/problems.py
      - ${code}/choice/probe.py
      - ${code}/choice/scoring.py
      - ${code}/choice/evaluation.py
      - ${code}/pipeline/stages/probing.py
    params: [probe, folds]
    outs:
      - outputs/choice/scores/${item.dataset}/${item.variant}.json

  probe_untrained:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage probe untrained ${item}
      deps:
        - outputs/prepared/${item}.parquet
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/embeddings.py
        - ${code}/arithmetic/weights.py
        - ${code}/choice/expressions.py
        - ${code}/choice/embedding.py
        - ${code}/choice/problems.py
        - ${code}/choice/probe.py
        - ${code}/choice/scoring.py
        - ${code}/choice/evaluation.py
        - ${code}/pipeline/stages/probing.py
      params: [network, training.seed, probe, folds]
      outs:
        - outputs/choice/scores/${item}/untrained.json

  baselines:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage baselines ${item}
      deps:
        - outputs/prepared/${item}.parquet
        - ${code}/choice/problems.py
        - ${code}/choice/probe.py
        - ${code}/choice/scoring.py
        - ${code}/choice/evaluation.py
        - ${code}/choice/theories.py
        - ${code}/choice/features.py
        - ${code}/choice/trees.py
        - ${code}/choice/baselines.py
        - ${code}/pipeline/stages/baselines.py
      params: [baselines, folds]
      outs:
        - outputs/choice/scores/${item}/baselines.json

  llm_rows:
    matrix: {llm: "${llm_rows.llms}", dataset: "${llm_rows.datasets}"}
    cmd: cogsmith stage llm_rows ${item.llm} ${item.dataset}
    deps:
      - outputs/prepared/${item.dataset}.parquet
      - ${code}/choice/problems.py
      - ${code}/choice/probe.py
      - ${code}/choice/scoring.py
      - ${code}/choice/evaluation.py
      - ${code}/choice/expressions.py
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/reading.py
      - ${code}/choice/llm_rows.py
    params: ["llms.${item.llm}", probe.penalty, folds]
    outs:
      - outputs/choice/scores/${item.dataset}/llm-${item.llm}.json

  inspect:
    foreach: ${inspection.variants}
    do:
      cmd: cogsmith stage inspect ${item}
      deps:
        - outputs/models/${item}.safetensors
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/equations.py
        - ${code}/arithmetic/batches.py
        - ${code}/arithmetic/ability.py
        - ${code}/choice/problems.py
        - ${code}/choice/expressions.py
        - ${code}/choice/theories.py
        - ${code}/choice/implicit.py
        - ${code}/arithmetic/embeddings.py
        - ${code}/arithmetic/weights.py
        - ${code}/pipeline/stages/inspecting.py
      params: [inspection.equations, equations]
      outs:
        - outputs/choice/inspections/${item}.json

  inspect_llm:
    foreach: ${llm_rows.llms}
    do:
      cmd: cogsmith stage inspect_llm ${item}
      deps:
        - outputs/validated.txt
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/equations.py
        - ${code}/arithmetic/batches.py
        - ${code}/arithmetic/ability.py
        - ${code}/choice/problems.py
        - ${code}/choice/expressions.py
        - ${code}/choice/theories.py
        - ${code}/choice/implicit.py
        - ${code}/llm/interface.py
        - ${code}/llm/loading.py
        - ${code}/llm/branching.py
        - ${code}/llm/reading.py
        - ${code}/choice/llm_rows.py
        - ${code}/pipeline/stages/inspecting.py
      params: ["llms.${item}", llm_rows.equations, equations]
      outs:
        - outputs/choice/inspections/llm-${item}.json

  predictor:
    foreach: ${predictor.datasets}
    do:
      cmd: cogsmith stage predictor ${item}
      deps:
        - outputs/models/${predictor.variant}.safetensors
        - outputs/prepared/${item}.parquet
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/embeddings.py
        - ${code}/arithmetic/weights.py
        - ${code}/choice/expressions.py
        - ${code}/choice/embedding.py
        - ${code}/choice/problems.py
        - ${code}/choice/probe.py
        - ${code}/choice/scoring.py
        - ${code}/choice/evaluation.py
        - ${code}/choice/features.py
        - ${code}/choice/trees.py
        - ${code}/choice/baselines.py
        - ${code}/choice/predictor.py
        - ${code}/pipeline/stages/predicting.py
      params: [probe, folds]
      outs:
        - outputs/predictors/${item}.safetensors

  search:
    matrix: {task: "${tasks}", llm: "${proposers}"}
    cmd: cogsmith stage search ${item.task} ${item.llm}
    deps:
      - outputs/tasks/${item.task}-task.json
      - outputs/prepared/${item.task}.parquet
      - ${code}/tasks/coding.py
      - ${code}/tasks/task.py
      - ${code}/search/settings.py
      - ${code}/search/proposers/brief.py
      - ${code}/search/proposers/prompt.py
      - ${code}/search/proposers/replies.py
      - ${code}/search/proposers/edits.py
      - ${code}/search/proposers/guide.py
      - ${code}/search/proposers/protocols.py
      - ${code}/search/loop.py
      - ${code}/search/record.py
      - ${code}/search/run.py
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/local.py
      - ${code}/llm/endpoint.py
      - ${code}/llm/recording.py
      - ${code}/mechanisms/generic.py
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
    params: [search, fitting, "llms.${item.llm}"]
    outs:
      - outputs/gecco/searches/${item.task}-${item.llm}

  compare:
    matrix: {task: "${tasks}", llm: "${proposers}"}
    cmd: cogsmith stage compare ${item.task} ${item.llm}
    deps:
      - outputs/gecco/searches/${item.task}-${item.llm}/search.json
      - outputs/tasks/${item.task}-task.json
      - outputs/prepared/${item.task}.parquet
      - outputs/tasks/${item.task}-rivals.json
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/tasks/coding.py
      - ${code}/mechanisms/generic.py
      - ${code}/inference/comparison.py
      - ${code}/checks/simulation.py
      - ${code}/checks/predictive.py
      - ${code}/search/verdict.py
      - ${code}/pipeline/stages/comparing.py
    params: [comparison, fitting]
    outs:
      - outputs/gecco/verdicts/${item.task}-${item.llm}

  recover:
    matrix: {task: "${tasks}", llm: "${proposers}"}
    cmd: cogsmith stage recover ${item.task} ${item.llm}
    deps:
      - outputs/gecco/searches/${item.task}-${item.llm}/search.json
      - outputs/tasks/${item.task}-task.json
      - outputs/prepared/${item.task}.parquet
      - outputs/tasks/${item.task}-rivals.json
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/tasks/coding.py
      - ${code}/checks/simulation.py
      - ${code}/checks/recovery.py
      - ${code}/pipeline/stages/recovering.py
    params: [recovery, fitting]
    outs:
      - outputs/gecco/recovery/${item.task}-${item.llm}.json

  reference:
    foreach: ${rates.datasets}
    do:
      cmd: cogsmith stage reference ${item}
      deps:
        - outputs/prepared/${item}.parquet
        - outputs/models/${predictor.variant}.safetensors
        - ${code}/arithmetic/settings.py
        - ${code}/arithmetic/tokenizer.py
        - ${code}/arithmetic/gpt.py
        - ${code}/arithmetic/embeddings.py
        - ${code}/arithmetic/weights.py
        - ${code}/choice/expressions.py
        - ${code}/choice/embedding.py
        - ${code}/choice/problems.py
        - ${code}/choice/probe.py
        - ${code}/choice/scoring.py
        - ${code}/choice/evaluation.py
        - ${code}/choice/theories.py
        - ${code}/choice/features.py
        - ${code}/choice/trees.py
        - ${code}/choice/baselines.py
        - ${code}/search/rates.py
        - ${code}/pipeline/stages/rate_search.py
      params: [rates.reference, probe]
      outs:
        - outputs/references/${item}.json

  rate_search:
    matrix: {dataset: "${rates.datasets}", feedback: "${rates.feedback}", llm: "${proposers}"}
    cmd: cogsmith stage rate_search ${item.dataset} ${item.feedback} ${item.llm}
    deps:
      - outputs/prepared/${item.dataset}.parquet
      - outputs/references/${item.dataset}.json
      - ${code}/choice/problems.py
      - ${code}/search/rates.py
      - ${code}/search/settings.py
      - ${code}/search/proposers/brief.py
      - ${code}/search/proposers/prompt.py
      - ${code}/search/proposers/replies.py
      - ${code}/search/proposers/edits.py
      - ${code}/search/proposers/guide.py
      - ${code}/search/proposers/protocols.py
      - ${code}/search/loop.py
      - ${code}/search/record.py
      - ${code}/search/run.py
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/local.py
      - ${code}/llm/endpoint.py
      - ${code}/llm/recording.py
      - ${code}/mechanisms/generic.py
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
    params: [search, fitting, rates.search, rates.fitting, "llms.${item.llm}"]
    outs:
      - outputs/rate_searches/${item.dataset}-${item.feedback}-${item.llm}

  rate_compare:
    matrix: {dataset: "${rates.datasets}", llm: "${proposers}"}
    cmd: cogsmith stage rate_compare ${item.dataset} ${item.llm}
    deps:
      - outputs/rate_searches
      - outputs/prepared
      - outputs/models/${predictor.variant}.safetensors
      - ${code}/arithmetic/settings.py
      - ${code}/arithmetic/tokenizer.py
      - ${code}/arithmetic/gpt.py
      - ${code}/arithmetic/embeddings.py
      - ${code}/arithmetic/weights.py
      - ${code}/choice/expressions.py
      - ${code}/choice/embedding.py
      - ${code}/choice/problems.py
      - ${code}/choice/probe.py
      - ${code}/choice/scoring.py
      - ${code}/choice/evaluation.py
      - ${code}/choice/theories.py
      - ${code}/choice/features.py
      - ${code}/choice/trees.py
      - ${code}/choice/baselines.py
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/search/rates.py
      - ${code}/search/rate_verdict.py
      - ${code}/pipeline/stages/rate_comparing.py
    params: [rates.feedback, rates.transfer, probe]
    outs:
      - outputs/rates/${item.dataset}-${item.llm}.json

  vary_search:
    matrix: {task: "${controls.tasks}", condition: "${controls.conditions}", llm: "${controls.llms}"}
    cmd: cogsmith stage vary_search ${item.task} ${item.condition} ${item.llm}
    deps:
      - outputs/tasks/${item.task}-task.json
      - outputs/prepared/${item.task}.parquet
      - ${code}/tasks/coding.py
      - ${code}/tasks/task.py
      - ${code}/search/settings.py
      - ${code}/search/proposers/brief.py
      - ${code}/search/proposers/prompt.py
      - ${code}/search/proposers/replies.py
      - ${code}/search/proposers/edits.py
      - ${code}/search/proposers/guide.py
      - ${code}/search/proposers/protocols.py
      - ${code}/search/loop.py
      - ${code}/search/record.py
      - ${code}/search/run.py
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/local.py
      - ${code}/llm/endpoint.py
      - ${code}/llm/recording.py
      - ${code}/mechanisms/generic.py
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/pipeline/stages/controls.py
    params: [search, fitting, controls.programs, controls.code_tokens, "llms.${item.llm}"]
    outs:
      - outputs/controls/${item.task}-${item.condition}-${item.llm}

  generate:
    matrix: {agent: "${controls.agents}", llm: "${controls.llms}"}
    cmd: cogsmith stage generate ${item.agent} ${item.llm}
    deps:
      - outputs/validated.txt
      - ${code}/controls/agents.py
      - ${code}/controls/tasks
      - ${code}/checks/simulation.py
      - ${code}/search/settings.py
      - ${code}/search/proposers/brief.py
      - ${code}/search/proposers/prompt.py
      - ${code}/search/proposers/replies.py
      - ${code}/search/proposers/edits.py
      - ${code}/search/proposers/guide.py
      - ${code}/search/proposers/protocols.py
      - ${code}/search/loop.py
      - ${code}/search/record.py
      - ${code}/search/run.py
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/local.py
      - ${code}/llm/endpoint.py
      - ${code}/llm/recording.py
      - ${code}/mechanisms/generic.py
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/pipeline/stages/controls.py
    params: [search, fitting, controls.agent_search, "llms.${item.llm}"]
    outs:
      - outputs/controls/${item.agent}-${item.llm}

  identify_heuristics:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage identify_heuristics ${item}
      deps:
        - outputs/validated.txt
        - ${code}/controls/agents.py
        - ${code}/controls/tasks
        - ${code}/controls/identification.py
        - ${code}/llm
        - ${code}/pipeline/stages/controls.py
      params: [search.seed, controls.identification_runs, controls.identification_trials, controls.reasoning_tokens, "llms.${item}"]
      outs:
        - outputs/controls/heuristics-${item}

  identify_learners:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage identify_learners ${item}
      deps:
        - outputs/validated.txt
        - ${code}/controls/agents.py
        - ${code}/controls/tasks
        - ${code}/controls/identification.py
        - ${code}/llm
        - ${code}/tasks/layout.py
        - ${code}/models/contract.py
        - ${code}/models/allowed.py
        - ${code}/inference/fitting.py
        - ${code}/models/sandbox
        - ${code}/models/paper_format/plain_code.py
        - ${code}/models/paper_format/likelihood.py
        - ${code}/pipeline/stages/controls.py
      params: [fitting, controls.programs, controls.code_tokens, "llms.${item}"]
      outs:
        - outputs/controls/learners-${item}

  logprober:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage logprober ${item}
      deps:
        - outputs/tasks
        - ${code}/controls/contamination.py
        - ${code}/search/proposers/brief.py
        - ${code}/search/proposers/prompt.py
        - ${code}/llm
        - ${code}/pipeline/stages/controls.py
      params: [tasks, "llms.${item}"]
      outs:
        - outputs/controls/logprober-${item}

  explainable_variance:
    matrix: {task: "${tasks}", reader: "${controls.readers}"}
    cmd: cogsmith stage explainable_variance ${item.task} ${item.reader}
    deps:
      - outputs/tasks/${item.task}-task.json
      - outputs/prepared/${item.task}.parquet
      - outputs/gecco/verdicts
      - ${code}/controls/variance.py
      - ${code}/llm
      - ${code}/tasks/layout.py
      - ${code}/models/contract.py
      - ${code}/models/allowed.py
      - ${code}/inference/fitting.py
      - ${code}/models/sandbox
      - ${code}/pipeline/stages/controls.py
    params: [fitting, controls.llms, "llms.${item.reader}"]
    outs:
      - outputs/controls/variance-${item.task}-${item.reader}

  choice_report:
    cmd: cogsmith stage choice_report
    deps:
      - outputs/choice
      - ${code}/choice/scoring.py
      - ${code}/report/tables.py
      - ${code}/report/sections.py
      - ${code}/report/figures.py
      - ${code}/report/published.py
      - ${code}/report/choice_tables.py
      - ${code}/pipeline/stages/choice_report.py
    params: [profile, choice_datasets, variants, inspection, llm_rows]
    outs:
      - outputs/report/choice
    metrics:
      - outputs/choice_metrics.json

  gecco_report:
    cmd: cogsmith stage gecco_report
    deps:
      - outputs/gecco
      - ${code}/report/tables.py
      - ${code}/report/sections.py
      - ${code}/report/figures.py
      - ${code}/report/published.py
      - ${code}/report/gecco_tables.py
      - ${code}/pipeline/stages/gecco_report.py
    params: [profile, tasks, proposers]
    outs:
      - outputs/report/gecco
    metrics:
      - outputs/gecco_metrics.json

  rates_report:
    cmd: cogsmith stage rates_report
    deps:
      - outputs/rates
      - ${code}/report/tables.py
      - ${code}/report/sections.py
      - ${code}/report/figures.py
      - ${code}/report/published.py
      - ${code}/report/rate_tables.py
      - ${code}/pipeline/stages/rates_report.py
    params: [profile, rates, proposers]
    outs:
      - outputs/report/rates
    metrics:
      - outputs/rates_metrics.json

  controls_report:
    cmd: cogsmith stage controls_report
    deps:
      - outputs/controls
      - outputs/gecco
      - ${code}/controls/regressions.py
      - ${code}/report/tables.py
      - ${code}/report/sections.py
      - ${code}/report/figures.py
      - ${code}/report/published.py
      - ${code}/report/control_tables.py
      - ${code}/pipeline/stages/controls_report.py
    params: [profile, controls, tasks, proposers]
    outs:
      - outputs/report/controls

  report:
    cmd: cogsmith stage report
    deps:
      - outputs/report
      - data
      - ${code}/report/page.py
      - ${code}/report/page.html
      - ${code}/pipeline/stages/page.py
    params: [profile]
    outs:
      - outputs/report.html
