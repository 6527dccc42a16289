"""The readable model of choices13k beside the trees, on the validation problems."""

import tempfile
from pathlib import Path

import numpy as np

import cogsmith
from benchmarks.measuring import finish, report, timed
from cogsmith.api import open_task
from cogsmith.papers.gecco.rate_verdict import reference_learner
from cogsmith.search.rates import predicted_rates, reference_predictions

if __name__ == "__main__":
    cogsmith.fetch_data()
    problems = open_task("choices13k", None)
    with tempfile.TemporaryDirectory() as scratch:
        search, seconds = timed(lambda: cogsmith.discover("choices13k", Path(scratch, "found")))
    print(search.winner.model.source)
    table = problems.splits.validation

    def explained(predicted: np.ndarray) -> float:
        return 100 * (1 - np.mean((table["rate"] - predicted) ** 2) / table["rate"].var(ddof=0))

    trees = explained(reference_predictions(problems.table, *reference_learner(None)))
    alone = search.candidate(search.explanation.arms[0]["model"]).fit
    report("Validation R² of the trees, out of fold", trees)
    report("  of the library alone", explained(predicted_rates(alone, table)))
    report("  of the winner", explained(predicted_rates(search.winner, table)), round(trees - 1, 2))
    report("Seconds for the search", seconds)
    finish()
