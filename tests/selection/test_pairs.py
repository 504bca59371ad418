import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gpupairs as gp
from tests.tables import random_prices, shuffled

MARKET = gp.simulate_market(100, 756)
PRICES = MARKET.prices


def as_sets(pairs):
    return set(map(frozenset, pairs[["a", "b"]].to_numpy()))


@pytest.mark.parametrize("groups", [None, "hdbscan", "all", MARKET.sectors, MARKET.sectors.to_dict()])
def test_planted_pairs_are_selected(device, groups):
    found = gp.select_pairs(PRICES, groups, max_q=0.001, device=device)
    planted = as_sets(MARKET.planted_pairs)
    assert as_sets(found.pairs) == planted & as_sets(found.candidates)
    assert len(found.pairs) >= (4 if found.clusters else 5)
    assert_frame_equal(gp.select_pairs(shuffled(PRICES), groups, max_q=0.001, device=device).pairs, found.pairs)


def test_candidates_name_the_first_rule_failed_and_the_funnel_counts_them():
    prices = PRICES.assign(Copy=PRICES["S00"])
    found = gp.select_pairs(prices, "all", max_hurst=0.42, max_half_life=14, min_crossings=25, top=6, device="cpu")
    rows = found.candidates
    broken = {
        "testable": rows["status"] != "ok",
        "cointegrated": rows["p_value"] > 0.05,
        "hurst": rows["hurst"] >= 0.42,
        "half-life": ~rows["half_life"].between(1, 14),
        "crossings": rows["crossings_per_year"] < 25,
    }
    expected = np.select(list(broken.values()), list(broken), "top").astype(object)
    expected[np.flatnonzero(expected == "top")[:6]] = ""
    assert rows["failed"].tolist() == expected.tolist()
    lost = rows["failed"].value_counts().reindex(found.funnel.index[1:])
    assert (-found.funnel["pairs"].diff()[1:] == lost.fillna(0)).all()
    assert found.funnel.loc["cointegrated", "chance"] == pytest.approx(0.05 * 5049)
    assert_frame_equal(found.pairs, rows[rows["failed"] == ""].drop(columns="failed").reset_index(drop=True))


def test_the_best_of_each_cluster():
    everything = gp.select_pairs(PRICES, MARKET.sectors, device="cpu").pairs
    best = gp.select_pairs(PRICES, MARKET.sectors.to_frame(), top_per_cluster=1, device="cpu").pairs
    assert_frame_equal(best, everything.drop_duplicates("cluster", ignore_index=True))


@pytest.mark.parametrize(("frequency", "days_per_bar"), [("B", 1), ("D", 1), ("h", 1 / 24), ("W", 252 / 52)])
def test_half_lives_are_in_days_whatever_the_bar(frequency, days_per_bar):
    prices = PRICES[MARKET.planted_pairs.iloc[0, :2]].set_axis(pd.date_range("2020", periods=756, freq=frequency))
    days = gp.cointegration(prices, device="cpu")["half_life"][0] * days_per_bar
    rules = {"min_half_life": days * 0.99, "max_half_life": days * 1.01, "min_crossings": 0}
    assert len(gp.select_pairs(prices, "all", device="cpu", **rules).pairs) == 1


@pytest.mark.parametrize("holdout", [252, 1 / 3, str(PRICES.index[504].date())])
@pytest.mark.parametrize("prepare", [pd.DataFrame, gp.clean_prices])
def test_the_holdout_plays_no_part_in_selecting(holdout, prepare):
    expected = gp.select_pairs(PRICES[:504], device="cpu").pairs
    dying = PRICES.copy()
    dying.loc[PRICES.index[600] :, expected["a"][0]] = np.nan
    found = gp.select_pairs(prepare(dying), holdout=holdout, device="cpu")
    assert_frame_equal(found.pairs[expected.columns], expected)
    assert "ends early" in found.pairs["holdout_status"][0]
    alive = found.pairs[found.pairs["holdout_status"] == "ok"]
    again = gp.cointegration(PRICES[504:], alive, direction="given", device="cpu")
    assert alive["holdout_p_value"].tolist() == pytest.approx(again["p_value"].tolist())
    assert found.funnel.loc["confirmed in hold-out", "pairs"] == (again["p_value"] <= 0.05).sum()


def test_an_empty_selection_says_which_rule_emptied_it():
    with pytest.warns(gp.GpupairsWarning, match="failed the rule 'crossings'"):
        assert gp.select_pairs(PRICES, min_crossings=500, holdout=200, device="cpu").pairs.empty
    with pytest.warns(gp.GpupairsWarning, match="no two assets share a cluster"):
        assert gp.select_pairs(random_prices(2, 150), {"A00": "x", "A01": "y"}, device="cpu").candidates.empty


def test_noise_among_labels_is_no_sector():
    clusters = gp.cluster(PRICES, min_samples=3, device="cpu")
    assert as_sets(gp.select_pairs(PRICES, clusters.labels, device="cpu").candidates) == as_sets(clusters.pairs())


def test_assets_without_a_sector_are_named():
    with pytest.warns(gp.GpupairsWarning, match="no sector.*'S00'"):
        found = gp.select_pairs(PRICES, MARKET.sectors[1:], device="cpu")
    assert "S00" not in found.candidates[["a", "b"]].to_numpy()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "sectors"}, "unknown groups"),
        ({"groups": 3}, "sectors must be a Series"),
        ({"groups": "all", "components": 3}, "would set up a clustering"),
        ({"groups": MARKET.sectors.reset_index(drop=True)}, "indexed by the assets' names"),
        ({"groups": pd.DataFrame(columns=["x", "y"])}, "--sector-column"),
        ({"max_half_life": 0.5}, "max_half_life must be"),
        ({"holdout": 10}, "each side needs 30"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(gp.InputError, match=message):
        gp.select_pairs(PRICES, device="cpu", **options)


def test_clusters_that_have_seen_the_holdout_are_refused():
    with pytest.raises(gp.InputError, match="past the prices to select on"):
        gp.select_pairs(PRICES, gp.cluster(PRICES, device="cpu"), holdout=100, device="cpu")


def test_sectors_may_be_whole_numbers_with_gaps():
    prices = gp.simulate_market(5, 200).prices
    sectors = pd.Series([0, 0, 0, None, -1], prices.columns, "Int64")
    with pytest.warns(gp.GpupairsWarning, match="no sector.*: 'S3'$"):
        found = gp.select_pairs(prices, sectors, max_p=1, max_hurst=9, min_crossings=0, device="cpu")
    assert set(found.candidates[["a", "b"]].to_numpy().ravel()) == {"S0", "S1", "S2"}
