import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpupairs as gp


@pytest.mark.parametrize("ties", ["average", "min", "max", "ordinal"])
@pytest.mark.parametrize("bars", [1, 2, 300])
def test_equals_scipy(device, ties, bars):
    rng = np.random.default_rng(bars)
    values = rng.choice([-np.inf, -1, -0.0, 0.0, 2, np.inf, np.nan], size=(bars, 9))
    values[:, :3] = rng.normal(size=(bars, 3))
    values[:, 3], values[:, 4] = 7, np.nan
    table = pd.DataFrame(values, index=np.arange(bars)[::-1], columns=list("ihgfedcba"))
    expected = table.apply(lambda column: stats.rankdata(column, ties, nan_policy="omit") / max(column.count(), 1))
    with gp.resources(threads=2, memory=50_000):
        pd.testing.assert_frame_equal(gp.ranks(table, ties=ties, device=device), expected, check_exact=True)


def test_ties_do_not_invent_correlation(device):
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(2000, 2)) * (rng.random((2000, 2)) > 0.8)
    assert abs(gp.ranks(returns, device=device).corr().iloc[0, 1]) < 0.06


def test_unknown_tie_rule():
    with pytest.raises(gp.InputError, match="unknown ties 'first'"):
        gp.ranks(np.ones((3, 2)), ties="first")


@pytest.mark.parametrize("ties", ["average", "ordinal"])
def test_values_that_differ_only_in_their_last_bits(device, ties):
    """A few such values are put right one by one, and a row of nothing else is sorted again."""
    rng = np.random.default_rng(0)
    coarse = np.column_stack([rng.integers(-50, 50, 700), np.ones(700), -np.ones(700), np.zeros(700)])
    values = coarse + np.spacing(coarse) * rng.integers(-200, 200, coarse.shape)
    values[::97, 1:] = [np.nan, -np.nan, -0.0]
    expected = stats.rankdata(values, ties, axis=0, nan_policy="omit") / (~np.isnan(values)).sum(axis=0)
    np.testing.assert_array_equal(gp.ranks(values, ties=ties, device=device), expected)
