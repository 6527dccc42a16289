# Written by cogsmith. params.yaml says what it runs on, and code.yaml stands for each
# stage's code. `cogsmith upgrade` keeps any stages and edits of your own.
stages:
  validate:
    cmd: cogsmith stage validate
    deps: [data]
    params: [code.yaml: [validate]]
    outs: [outputs/validated.txt, outputs/choice/.keep, outputs/gecco/.keep, outputs/rate_searches/.keep, outputs/rates/.keep, outputs/controls/.keep, outputs/populations/.keep, 
          outputs/more_seeds/.keep]
  prepare:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage prepare ${item}
      deps: [outputs/validated.txt, data]
      params: [code.yaml: [prepare]]
      outs: ['outputs/prepared/${item}.parquet']
  prepare_task:
    foreach: ${tasks}
    do:
      cmd: cogsmith stage prepare_task ${item}
      deps: [outputs/validated.txt, data, tasks]
      params: [simulated, code.yaml: [prepare_task]]
      outs: ['outputs/prepared/${item}.parquet', 'outputs/tasks/${item}-task.json', 'outputs/tasks/${item}-rivals.json', 'splits/${item}.json': {cache: false, persist: true}]
  equations:
    foreach: ${variants}
    do:
      cmd: cogsmith stage equations ${item}
      deps: [outputs/validated.txt]
      params: [equations, code.yaml: [equations]]
      outs: ['outputs/equations/${item}.safetensors']
  pretrain:
    foreach: ${variants}
    do:
      cmd: cogsmith stage pretrain ${item}
      deps: ['outputs/equations/${item}.safetensors']
      params: [network, training, code.yaml: [pretrain]]
      outs: ['outputs/models/${item}.safetensors']
  pretrain_again:
    matrix: {variant: '${variants}', seed: '${more_seeds}'}
    cmd: cogsmith stage pretrain_again ${item.variant} ${item.seed}
    deps: [outputs/validated.txt]
    params: [equations, network, training, code.yaml: [pretrain_again]]
    outs: ['outputs/more_seeds/${item.variant}-${item.seed}.safetensors']
  probe:
    matrix: {variant: '${variants}', dataset: '${choice_datasets}'}
    cmd: cogsmith stage probe ${item.variant} ${item.dataset}
    deps: ['outputs/models/${item.variant}.safetensors', 'outputs/prepared/${item.dataset}.parquet', outputs/more_seeds]
    params: [probe, folds, more_seeds, code.yaml: [probe]]
    outs: ['outputs/choice/scores/${item.dataset}/${item.variant}.json', 'outputs/best_models/${item.dataset}/${item.variant}.safetensors']
  probe_untrained:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage probe untrained ${item}
      deps: ['outputs/prepared/${item}.parquet']
      params: [network, training.seed, probe, folds, more_seeds, code.yaml: [probe_untrained]]
      outs: ['outputs/choice/scores/${item}/untrained.json']
  baselines:
    foreach: ${choice_datasets}
    do:
      cmd: cogsmith stage baselines ${item}
      deps: ['outputs/prepared/${item}.parquet']
      params: [baselines, folds, code.yaml: [baselines]]
      outs: ['outputs/choice/scores/${item}/baselines.json']
  llm_rows:
    matrix: {llm: '${llm_rows.llms}', dataset: '${llm_rows.datasets}'}
    cmd: cogsmith stage llm_rows ${item.llm} ${item.dataset}
    deps: ['outputs/prepared/${item.dataset}.parquet']
    params: ['llms.${item.llm}', probe.penalty, folds, code.yaml: [llm_rows]]
    outs: ['outputs/choice/scores/${item.dataset}/llm-${item.llm}.json']
  inspect:
    foreach: ${inspection.variants}
    do:
      cmd: cogsmith stage inspect ${item}
      deps: ['outputs/models/${item}.safetensors']
      params: [inspection.equations, equations, code.yaml: [inspect]]
      outs: ['outputs/choice/inspections/${item}.json']
  inspect_llm:
    foreach: ${llm_rows.llms}
    do:
      cmd: cogsmith stage inspect_llm ${item}
      deps: [outputs/validated.txt]
      params: ['llms.${item}', llm_rows.equations, equations, code.yaml: [inspect_llm]]
      outs: ['outputs/choice/inspections/llm-${item}.json']
  related:
    foreach: ${predictor.datasets}
    do:
      cmd: cogsmith stage related ${item}
      deps: [outputs/prepared, data]
      params: [choice_datasets, code.yaml: [related]]
      outs: ['outputs/related/${item}.parquet']
  predictor:
    foreach: ${predictor.datasets}
    do:
      cmd: cogsmith stage predictor ${item}
      deps: ['outputs/models/${predictor.variant}.safetensors', 'outputs/prepared/${item}.parquet', 'outputs/related/${item}.parquet']
      params: [probe, folds, code.yaml: [predictor]]
      outs: ['outputs/predictors/${item}.safetensors', 'outputs/choice/scores/${item}/predictor.json']
  search:
    matrix: {task: '${tasks}', llm: '${proposers}'}
    cmd: cogsmith stage search ${item.task} ${item.llm}
    deps: ['outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet']
    params: [search, fitting, 'llms.${item.llm}', code.yaml: [search]]
    outs: ['outputs/gecco/searches/${item.task}-${item.llm}': {persist: true}]
  compare:
    matrix: {task: '${tasks}', llm: '${proposers}'}
    cmd: cogsmith stage compare ${item.task} ${item.llm}
    deps: ['outputs/gecco/searches/${item.task}-${item.llm}/search.json', 'outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet', 'outputs/tasks/${item.task}-rivals.json']
    params: [comparison, fitting, code.yaml: [compare]]
    outs: ['outputs/gecco/verdicts/${item.task}-${item.llm}']
  recover:
    matrix: {task: '${tasks}', llm: '${proposers}'}
    cmd: cogsmith stage recover ${item.task} ${item.llm}
    deps: ['outputs/gecco/searches/${item.task}-${item.llm}/search.json', 'outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet', 'outputs/tasks/${item.task}-rivals.json']
    params: [recovery, fitting, code.yaml: [recover]]
    outs: ['outputs/gecco/recovery/${item.task}-${item.llm}.json']
  population:
    matrix: {task: '${tasks}', llm: '${proposers}'}
    cmd: cogsmith stage population ${item.task} ${item.llm}
    deps: ['outputs/gecco/verdicts/${item.task}-${item.llm}', 'outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet', data, tasks]
    params: [analysis, recovery, fitting, code.yaml: [population]]
    outs: ['outputs/populations/${item.task}-${item.llm}']
  population_checks:
    matrix: {task: '${tasks}', llm: '${proposers}'}
    cmd: cogsmith stage population_checks ${item.task} ${item.llm}
    deps: ['outputs/populations/${item.task}-${item.llm}', 'outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet', data, tasks]
    params: [analysis, recovery, fitting, code.yaml: [population_checks]]
    outs: ['outputs/populations/${item.task}-${item.llm}-checks.json']
  reference:
    foreach: ${rates.datasets}
    do:
      cmd: cogsmith stage reference ${item}
      deps: ['outputs/prepared/${item}.parquet', 'outputs/models/${predictor.variant}.safetensors']
      params: [rates.reference, probe, code.yaml: [reference]]
      outs: ['outputs/references/${item}.json']
  rate_search:
    matrix: {dataset: '${rates.datasets}', feedback: '${rates.feedback}', llm: '${proposers}'}
    cmd: cogsmith stage rate_search ${item.dataset} ${item.feedback} ${item.llm}
    deps: ['outputs/prepared/${item.dataset}.parquet', 'outputs/references/${item.dataset}.json', tasks]
    params: [search, fitting, rates.search, rates.fitting, 'llms.${item.llm}', code.yaml: [rate_search]]
    outs: ['outputs/rate_searches/${item.dataset}-${item.feedback}-${item.llm}': {persist: true}]
  rate_compare:
    matrix: {dataset: '${rates.datasets}', llm: '${proposers}'}
    cmd: cogsmith stage rate_compare ${item.dataset} ${item.llm}
    deps: [outputs/rate_searches, outputs/prepared, 'outputs/models/${predictor.variant}.safetensors']
    params: [rates.feedback, rates.transfer, probe, code.yaml: [rate_compare]]
    outs: ['outputs/rates/${item.dataset}-${item.llm}.json']
  vary_search:
    matrix: {task: '${controls.tasks}', condition: '${controls.conditions}', llm: '${controls.llms}'}
    cmd: cogsmith stage vary_search ${item.task} ${item.condition} ${item.llm}
    deps: ['outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet']
    params: [search, fitting, controls.programs, controls.code_tokens, 'llms.${item.llm}', code.yaml: [vary_search]]
    outs: ['outputs/controls/${item.task}-${item.condition}-${item.llm}': {persist: true}]
  generate:
    matrix: {agent: '${controls.agents}', llm: '${controls.llms}'}
    cmd: cogsmith stage generate ${item.agent} ${item.llm}
    deps: [outputs/validated.txt]
    params: [search, fitting, controls.agent_search, 'llms.${item.llm}', code.yaml: [generate]]
    outs: ['outputs/controls/${item.agent}-${item.llm}': {persist: true}]
  identify_heuristics:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage identify_heuristics ${item}
      deps: [outputs/validated.txt]
      params: [search.seed, controls.identification_runs, controls.identification_trials, controls.reasoning_tokens, 'llms.${item}', code.yaml: [identify_heuristics]]
      outs: ['outputs/controls/heuristics-${item}': {persist: true}]
  identify_learners:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage identify_learners ${item}
      deps: [outputs/validated.txt]
      params: [fitting, controls.programs, controls.code_tokens, 'llms.${item}', code.yaml: [identify_learners]]
      outs: ['outputs/controls/learners-${item}': {persist: true}]
  logprober:
    foreach: ${controls.llms}
    do:
      cmd: cogsmith stage logprober ${item}
      deps: [outputs/tasks]
      params: [tasks, 'llms.${item}', code.yaml: [logprober]]
      outs: ['outputs/controls/logprober-${item}']
  explainable_variance:
    matrix: {task: '${tasks}', reader: '${controls.readers}'}
    cmd: cogsmith stage explainable_variance ${item.task} ${item.reader}
    deps: ['outputs/tasks/${item.task}-task.json', 'outputs/prepared/${item.task}.parquet', outputs/gecco/verdicts]
    params: [fitting, controls.llms, 'llms.${item.reader}', code.yaml: [explainable_variance]]
    outs: ['outputs/controls/variance-${item.task}-${item.reader}']
  choice_report:
    cmd: cogsmith stage choice_report
    deps: [outputs/choice]
    params: [profile, choice_datasets, variants, inspection, llm_rows, predictor, code.yaml: [choice_report]]
    outs: [outputs/report/choice]
    metrics: [outputs/choice_metrics.json]
  gecco_report:
    cmd: cogsmith stage gecco_report
    deps: [outputs/gecco]
    params: [profile, tasks, proposers, code.yaml: [gecco_report]]
    outs: [outputs/report/gecco]
    metrics: [outputs/gecco_metrics.json]
  population_report:
    cmd: cogsmith stage population_report
    deps: [outputs/populations, data, tasks]
    params: [profile, tasks, proposers, analysis, recovery, fitting, code.yaml: [population_report]]
    outs: [outputs/report/population]
  rates_report:
    cmd: cogsmith stage rates_report
    deps: [outputs/rates]
    params: [profile, rates, proposers, code.yaml: [rates_report]]
    outs: [outputs/report/rates]
    metrics: [outputs/rates_metrics.json]
  controls_report:
    cmd: cogsmith stage controls_report
    deps: [outputs/controls, outputs/gecco]
    params: [profile, controls, tasks, proposers, code.yaml: [controls_report]]
    outs: [outputs/report/controls]
  report:
    cmd: cogsmith stage report
    deps: [outputs/report, data, scorings]
    params: [profile, code.yaml: [report]]
    outs: [outputs/report.html]

  # Only in cogsmith's own checkout, so that a plain `dvc repro` notices edits to the package.
  code:
    cmd: cogsmith stage code
    deps: [src/cogsmith]
    outs: [code.yaml]
