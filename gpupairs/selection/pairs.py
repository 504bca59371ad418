"""`select_pairs`: Sarmento and Horta's (2020) four rules, applied inside clusters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpupairs.backend import DeviceName
from gpupairs.data.calendar import infer_year, position, spell_time
from gpupairs.data.cleaning import CleanPrices
from gpupairs.data.groups import OK, pairs_within
from gpupairs.data.history import History
from gpupairs.data.names import name_order
from gpupairs.data.sectors import sectors_of
from gpupairs.data.stamps import stamp
from gpupairs.data.universe import warn_of_cleaning
from gpupairs.errors import InputError, LookAheadError, check_choice, check_count, check_number, listing, warn
from gpupairs.selection.clustering import Clusters, cluster
from gpupairs.selection.clustering.methods import METHODS
from gpupairs.stats.cointegration import cointegration
from gpupairs.stats.dickey_fuller import MIN_BARS


@dataclass(frozen=True, eq=False, repr=False)
class PairSelection:
    """The pairs that passed, and what became of the others.

    Attributes
    ----------
    pairs
        The rows of `cointegration` that passed every rule, lowest p-value first, with their ``cluster``. With a
        hold-out period, also ``holdout_p_value``, ``holdout_status`` and ``confirmed``.
    candidates
        Every pair that was tested, with the first rule that it ``failed``, or an empty string.
    funnel
        The ``pairs`` left after each step. Beside each cointegration test stands the number that would pass it
        by ``chance`` if no pair were cointegrated.
    clusters
        The clustering that gave the candidates, if one did.
    clean
        The prices that it was selected on.
    """

    pairs: pd.DataFrame
    candidates: pd.DataFrame
    funnel: pd.DataFrame
    clusters: Clusters | None
    clean: CleanPrices

    @property
    def summary(self) -> str:
        """The outcome in one line. An empty selection names the rule that emptied it."""
        counts = self.funnel["pairs"]
        if len(self.pairs):
            return f"{len(self.pairs):,} of {len(self.candidates):,} candidate pairs were selected"
        if self.candidates.empty:
            return "no pair was selected: no two assets share a cluster; groups='all' tests every pair"
        step = int((counts == 0).argmax())
        return f"no pair was selected: the last {counts.iloc[step - 1]:,} failed the rule '{counts.index[step]}'"

    def __repr__(self) -> str:
        return f"PairSelection: {self.summary}\n{self.funnel.to_string(na_rep='', float_format='{:.1f}'.format)}"


def select_pairs(
    prices: Any,
    groups: Any = None,
    *,
    max_p: float = 0.05,
    max_hurst: float = 0.5,
    min_half_life: float = 1.0,
    max_half_life: float = 365.0,
    min_crossings: float = 12.0,
    max_q: float | None = None,
    top: int | None = None,
    top_per_cluster: int | None = None,
    holdout: Any = None,
    log: bool = True,
    device: DeviceName = "auto",
    progress: bool = True,
    **clustering: Any,
) -> PairSelection:
    """Select the pairs that are cointegrated and revert at a pace that can be traded.

    Parameters
    ----------
    prices
        A table of prices, which is cleaned first, or the result of `clean_prices`.
    groups
        Where candidates come from: a clustering method's name (by default ``"optics"``), the result of `cluster`,
        each asset's sector as a Series, dict or table, or ``"all"``.
    max_p, max_hurst
        The p-value of `cointegration` must be at most `max_p`, and the Hurst exponent below `max_hurst`.
    min_half_life, max_half_life
        In days on which the market is open, whatever the length of a bar.
    min_crossings
        Crossings of the mean in a year.
    max_q
        Also hold the false discovery rate among the candidates to this.
    top, top_per_cluster
        Keep only the pairs with the lowest p-values, overall or in each cluster.
    holdout
        The last bars to set aside: their number, their share, or their first date. They play no part in cleaning,
        clustering or selecting. Each selected pair is then tested again on them alone.
    log
        Whether to test log prices.
    **clustering
        Options of `cluster`, such as ``components`` or ``min_samples``.
    """
    for option, value in ("max_p", max_p), ("max_q", 1 if max_q is None else max_q):
        check_number(option, value, 0, 1)
    for option, value in ("max_hurst", max_hurst), ("min_half_life", min_half_life), ("min_crossings", min_crossings):
        check_number(option, value, 0)
    check_number("max_half_life", max_half_life, min_half_life)
    for option, count in ("top", top), ("top_per_cluster", top_per_cluster):
        check_count(option, 1 if count is None else count, 1)
    running: dict[str, Any] = {"device": device, "progress": progress}
    history = History.of(prices)
    split = len(history.table) if holdout is None else _split(history.table.index, holdout)
    clean = prices if holdout is None and isinstance(prices, CleanPrices) else history.clean(slice(split))
    if not isinstance(prices, CleanPrices):
        warn_of_cleaning(clean)
    clean.require(2, MIN_BARS)

    clusters, labels = _labels(clean, groups, clustering, running)
    if clusters is not None and type(clusters.end) is type(last := clean.prices.index[-1]) and clusters.end > last:
        seen = f"to {spell_time(clusters.end)}, past the prices to select on"
        raise LookAheadError(f"the clusters have seen the bars {seen}; pass a method's name as groups")
    found = _test(clean, labels, log, running)

    days = found["half_life"] * infer_year(clean.prices.index)[1] / clean.bars_per_year
    rules = {"testable": found["status"] == OK, "cointegrated": found["p_value"] <= max_p}
    if max_q is not None:
        rules["false discovery"] = found["q_value"] <= max_q
    rules["hurst"] = found["hurst"] < max_hurst
    rules["half-life"] = days.between(min_half_life, max_half_life)
    rules["crossings"] = found["crossings_per_year"] >= min_crossings
    funnel = _Funnel(len(found))
    for rule, passed in rules.items():
        funnel.apply(rule, passed, max_p if rule == "cointegrated" else math.nan)
    if top_per_cluster is not None:
        funnel.apply("top per cluster", pd.Series(funnel.alive).groupby(found["cluster"]).cumsum() <= top_per_cluster)
    if top is not None:
        funnel.apply("top", funnel.alive.cumsum() <= top)

    pairs = found[funnel.alive].reset_index(drop=True)
    if holdout is not None:
        try:
            again = cointegration(history.clean(slice(split, None)), pairs, log=log, direction="given", **running)
        except InputError as error:
            raise InputError(f"in the hold-out period, {error}") from error
        confirmed = again["p_value"] <= max_p
        pairs = pairs.assign(holdout_p_value=again["p_value"], holdout_status=again["status"], confirmed=confirmed)
        stamp(pairs, history.table.index[-1], "holdout_end")
        funnel.steps["confirmed in hold-out"] = int(confirmed.sum()), max_p * (again["status"] == OK).sum()
    selection = PairSelection(pairs, found.assign(failed=funnel.failures()), funnel.table(), clusters, clean)
    if pairs.empty:
        warn(selection.summary)
    return selection


class _Funnel:
    """Applies rules in turn, and remembers the first that each candidate failed."""

    def __init__(self, candidates: int) -> None:
        self._failed = np.zeros(candidates, np.int8)
        self.steps: dict[str, tuple[int, float]] = {"candidates": (candidates, math.nan)}

    @property
    def alive(self) -> np.ndarray:
        return self._failed == 0

    def apply(self, rule: str, passed: Any, chance: float = math.nan) -> None:
        before = self.alive
        self._failed[before & ~np.asarray(passed)] = len(self.steps)
        self.steps[rule] = int(self.alive.sum()), chance * before.sum()

    def failures(self) -> pd.Index:
        return pd.Index(["", *list(self.steps)[1:]]).take(self._failed)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.steps.values(), pd.Index(self.steps, name="step"), ["pairs", "chance"])


def _split(index: pd.Index, holdout: Any) -> int:
    """The number of bars before the hold-out period."""
    if isinstance(holdout, float):
        check_number("holdout", holdout, 0, 1)
        holdout = round(holdout * len(index))
    counted = isinstance(holdout, int | np.integer)
    split = len(index) - int(holdout) if counted else position(index, "holdout", holdout, "left")
    if min(split, len(index) - split) < MIN_BARS:
        raise InputError(f"holdout leaves {split:,} of {len(index):,} rows before it; each side needs {MIN_BARS}")
    return split


def _labels(
    clean: CleanPrices, groups: Any, clustering: dict[str, Any], running: dict[str, Any]
) -> tuple[Clusters | None, pd.Series | None]:
    """The clustering if there is one, and the label of each usable asset that has one; None for all pairs."""
    if "method" in clustering:
        raise InputError(f"pass the clustering method as groups={clustering['method']!r}")
    groups = "optics" if groups is None else groups
    if isinstance(groups, str):
        check_choice("groups", groups, (*METHODS, "all"))
    if isinstance(groups, str) and groups != "all":
        groups = cluster(clean, groups, **clustering, **running)  # type: ignore[arg-type]
    elif clustering:
        raise InputError(f"{listing(clustering)} would set up a clustering, but groups takes its place")
    if isinstance(groups, str):
        return None, None
    assets = clean.prices.columns[name_order(clean.prices.columns)]
    if isinstance(groups, Clusters):
        return groups, sectors_of(assets, groups.labels)
    return None, sectors_of(assets, groups)


def _test(clean: CleanPrices, labels: pd.Series | None, log: bool, running: dict[str, Any]) -> pd.DataFrame:
    """The candidates' tests, lowest p-value first."""
    if labels is None:
        return cointegration(clean, log=log, **running).assign(cluster=0)
    pairs = pairs_within(labels)
    found = cointegration(clean, pairs, log=log, **running).assign(cluster=pairs["cluster"])
    return found.sort_values(["p_value", "statistic"], kind="stable", ignore_index=True)
