"""Cross-validated scores over pretraining seeds, and whether two recipes differ."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from cogsmith.choice.scoring import Score, paired_test

ALPHA = 0.05


def mean_and_se(seeds: Sequence[Score]) -> tuple[float, float]:
    """The SE is over seeds if there are several, and otherwise over folds."""
    values = [score.r2 for score in seeds]
    return float(np.mean(values)), float(stats.sem(values)) if len(seeds) > 1 else seeds[0].se


def within_noise(first: Sequence[Score], second: Sequence[Score]) -> bool:
    if min(len(first), len(second)) > 1:
        p = stats.ttest_ind(*([s.r2 for s in x] for x in (first, second)), equal_var=False).pvalue
    else:
        p = paired_test(first[0], second[0])[1]
    return not p < ALPHA
