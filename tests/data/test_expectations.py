"""The quick check of sound data, against Great Expectations itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogsmith.data import expectations
from cogsmith.data.expectations import Suite

CELLS = [[0, 1, 2], [0.0, 1.0, 0.5, np.nan, np.inf, -1e301], ["0", "1", "<a>", None], [True, False]]
COLUMNS = st.sampled_from([*CELLS, [0, "1", None]]).flatmap(
    lambda cells: st.lists(st.sampled_from(cells), min_size=3, max_size=3)
)
SUITES = st.builds(
    Suite,
    ranges=st.fixed_dictionaries({"a": st.sampled_from([(0, 1), (None, None), (1, None)])}),
    codes=st.fixed_dictionaries({"b": st.sampled_from([[0, 1], ["0", "1", "<a>"], [False, True]])}),
    present=st.sampled_from([[], ["absent"]]),
    optional=st.sampled_from([[], ["a", "b"]]),
    unique=st.sampled_from([["b"], ["a", "b"]]),
    n_rows=st.sampled_from([None, 2, 3]),
    n_distinct=st.fixed_dictionaries({"b": st.integers(1, 3)}),
)


@pytest.mark.filterwarnings("ignore")
@given(COLUMNS, COLUMNS, st.sampled_from([3, 3, 3, 2, 0]), SUITES)
def test_the_quick_check_passes_nothing_that_great_expectations_fails(a, b, n_rows, suite):
    table = expectations._for_checking(pd.DataFrame({"a": a, "b": b})[:n_rows], suite)
    passed = [x for x in expectations._expectations(suite, table) if x.holds]
    assert expectations._run_expectations({"table": (table, passed)}, None) == []
