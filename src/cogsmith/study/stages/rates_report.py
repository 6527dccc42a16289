"""The stage that turns the searches on choice rates into their section of the report."""

import pandas as pd

from cogsmith.papers.gecco.rate_tables import RateVerdict, rates_section
from cogsmith.papers.gecco.rate_verdict import regret_effect
from cogsmith.storage import read_record
from cogsmith.study.params import Params, rate_verdict_file
from cogsmith.study.sources import data_notes
from cogsmith.study.stages.sections import save_metrics, save_section


def rates_report(params: Params) -> None:
    verdicts = []
    for dataset in params.rates.datasets:
        other = params.rates.transfer.get(dataset)
        notes = data_notes(params, [dataset, other] if other else [dataset])
        for llm in params.proposers:
            record = read_record(rate_verdict_file(dataset, llm))
            effect = regret_effect(pd.DataFrame(record["runs"]), record["metric"])
            verdicts.append(RateVerdict(dataset, llm, other, record, effect, tuple(notes)))
    save_section(params, "rates", rates_section(verdicts, params.rates.reference))
    scores = [
        (one.name, row["model"], row["r2"]) for one in verdicts for row in one.record["table"]
    ]
    save_metrics("rates", scores)
