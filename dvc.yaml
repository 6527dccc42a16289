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
      - ${code}/datasets/choice_table.py
      - ${code}/datasets/expectations.py
      - ${code}/datasets/suites.py
      - ${code}/pipeline/stages/data.py
    params: [simulated]
    outs:
      - outputs/validated.txt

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
        - ${code}/datasets/choice_files.py
        - ${code}/pipeline/stages/data.py
      outs:
        - outputs/prepared/${item}.parquet

  prepare_task:
    foreach: ${tasks}
    do:
      cmd: cogsmith stage prepare_task ${item}
      deps:
        - outputs/validated.txt
        - data
        - ${code}/datasets/sources.py
        - ${code}/datasets/readers.py
        - ${code}/datasets/choice_table.py
        - ${code}/pipeline/stages/data.py
      params: [simulated]
      outs:
        - outputs/prepared/${item}.parquet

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

  choice_report:
    cmd: cogsmith stage choice_report
    deps:
      - outputs/choice
      - ${code}/choice/scoring.py
      - ${code}/report/tables.py
      - ${code}/report/published.py
      - ${code}/report/choice_tables.py
      - ${code}/report/figures.py
      - ${code}/pipeline/stages/reporting.py
    params: [profile, choice_datasets, variants, inspection, llm_rows]
    outs:
      - outputs/report/choice
    metrics:
      - outputs/choice_metrics.json

  search:
    matrix: {task: "${tasks}", llm: "${proposers}"}
    cmd: cogsmith stage search ${item.task} ${item.llm}
    deps:
      - ${code}/datasets/tables.py
      - ${code}/modeling/task_file.py
      - ${code}/modeling/trial_files.py
      - ${code}/modeling/coding.py
      - ${code}/modeling/task.py
      - ${code}/modeling/layout.py
      - ${code}/modeling/contract.py
      - ${code}/modeling/allowed.py
      - ${code}/modeling/sandbox.py
      - ${code}/modeling/fitting.py
      - ${code}/modeling/worker/tape.py
      - ${code}/modeling/worker/rewrite.py
      - ${code}/modeling/worker/given.py
      - ${code}/modeling/worker/native.py
      - ${code}/modeling/worker/program.py
      - ${code}/modeling/worker/jobs.py
      - ${code}/modeling/worker/server.py
      - ${code}/tasks/${item.task}/task.yaml
      - ${code}/tasks/${item.task}/template.py
      - outputs/prepared/${item.task}.parquet
      - ${code}/llm/interface.py
      - ${code}/llm/loading.py
      - ${code}/llm/branching.py
      - ${code}/llm/local.py
      - ${code}/llm/endpoint.py
      - ${code}/llm/recording.py
      - ${code}/discovery/settings.py
      - ${code}/discovery/brief.py
      - ${code}/discovery/prompt.py
      - ${code}/discovery/replies.py
      - ${code}/discovery/edits.py
      - ${code}/discovery/guide.py
      - ${code}/discovery/protocols.py
      - ${code}/discovery/search.py
      - ${code}/discovery/record.py
      - ${code}/discovery/trials.py
    params: [search, fitting, "llms.${item.llm}"]
    outs:
      - outputs/gecco/searches/${item.task}-${item.llm}

  compare:
    matrix: {task: "${tasks}", llm: "${proposers}"}
    cmd: cogsmith stage compare ${item.task} ${item.llm}
    deps:
      - outputs/gecco/searches/${item.task}-${item.llm}/search.json
      - ${code}/datasets/tables.py
      - ${code}/modeling/task_file.py
      - ${code}/modeling/trial_files.py
      - ${code}/modeling/coding.py
      - ${code}/modeling/task.py
      - ${code}/modeling/layout.py
      - ${code}/modeling/contract.py
      - ${code}/modeling/allowed.py
      - ${code}/modeling/sandbox.py
      - ${code}/modeling/fitting.py
      - ${code}/modeling/worker/tape.py
      - ${code}/modeling/worker/rewrite.py
      - ${code}/modeling/worker/given.py
      - ${code}/modeling/worker/native.py
      - ${code}/modeling/worker/program.py
      - ${code}/modeling/worker/jobs.py
      - ${code}/modeling/worker/server.py
      - ${code}/tasks/${item.task}/task.yaml
      - ${code}/tasks/${item.task}/template.py
      - outputs/prepared/${item.task}.parquet
      - ${code}/tasks/${item.task}/models
      - ${code}/modeling/comparison.py
      - ${code}/modeling/simulation.py
      - ${code}/modeling/predictive.py
      - ${code}/modeling/verdict.py
      - ${code}/pipeline/stages/comparing.py
    params: [comparison, fitting]
    outs:
      - outputs/gecco/verdicts/${item.task}-${item.llm}

  gecco_report:
    cmd: cogsmith stage gecco_report
    deps:
      - outputs/gecco
      - ${code}/report/tables.py
      - ${code}/report/published.py
      - ${code}/report/gecco_tables.py
      - ${code}/report/figures.py
      - ${code}/pipeline/stages/reporting.py
    params: [profile, tasks, proposers]
    outs:
      - outputs/report/gecco
    metrics:
      - outputs/gecco_metrics.json
