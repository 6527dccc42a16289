"""`fit` on choice rates: one set of parameters for all problems."""

from collections.abc import Sequence
from pathlib import Path

from cogsmith.api.library import library_for_rates, rates_in, rates_model
from cogsmith.api.models import Data, GivenBounds, ledger_here, with_bounds
from cogsmith.console import progress
from cogsmith.errors import CogsmithError
from cogsmith.fits.analysis import constrained
from cogsmith.fits.cache import fit_or_recall
from cogsmith.fits.people import FitSettings
from cogsmith.fits.result import Fit
from cogsmith.fits.settings import AnalysisSettings
from cogsmith.models.contract import ModelError, failure_of
from cogsmith.tasks.rates import as_trials, split_problems


def fit_rates(
    task: str | Path,
    names: Sequence[str | Path],
    data: Data,
    split: str | None,
    bounds: GivenBounds,
    analysis: AnalysisSettings,
    fitting: FitSettings,
) -> list[Fit]:
    table = rates_in(task, data)
    assert table is not None
    splits = vars(split_problems(table))
    if split is not None and split not in splits:
        raise CogsmithError(f"There is no split {split!r}; there are {', '.join(splits)}.")
    if (problems := splits[split] if split else table).empty:
        raise CogsmithError(f"The {split} split of so few problems is empty.")
    library = library_for_rates(table)
    models = with_bounds([rates_model(library, name) for name in names], bounds)
    models = constrained(models, analysis) if analysis.fixed else models
    layout, trials = as_trials(problems)
    fits = []
    for model in progress("fitting", models, unit="model", leave=False):
        try:
            fits.append(fit_or_recall(model, layout, [trials], fitting))
        except ModelError as error:
            raise failure_of(model, error) from None
    if split in (None, "test") and (ledger := ledger_here(task, data)):
        ledger.record_scoring(
            f"fit to {'the test split' if split else 'everyone'}",
            {x.name: x.source for x in models},
        )
    return fits
