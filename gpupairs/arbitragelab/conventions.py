"""ArbitrageLab's habits that several wrappers share: objects that hold prices, steps in order, and column order."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gpupairs.data.cleaning import CleanPrices, clean_prices
from gpupairs.data.names import column_positions
from gpupairs.data.universe import warn_of_cleaning
from gpupairs.errors import InputError
from gpupairs.models.arima.inputs import read_series

T = TypeVar("T")


def cleaned(prices: Any, **options: Any) -> CleanPrices:
    """Clean once, with one warning, for all the calls that an object will make."""
    if isinstance(prices, CleanPrices):
        return prices
    clean = clean_prices(prices, **options)
    warn_of_cleaning(clean)
    return clean


def one_series(option: str, series: Any) -> pd.Series:
    """A Series of numbers, from any container with one column."""
    table = read_series(series)[0]
    if table.shape[1] != 1:
        raise InputError(f"{option} must be one series, not {table.shape[1]:,}; gp.forecast and gp.Quantile take many")
    return table.iloc[:, 0]


def result_of(step: str, result: T | None) -> T:
    """What an earlier step left, or an error that names the step."""
    if result is None:
        raise InputError(f"call {step} first")
    return result


def in_column_order(pairs: pd.DataFrame, clean: CleanPrices) -> pd.MultiIndex:
    """The pairs, each with its earlier column first. Scripts look them up that way, and ours go by name."""
    positions = np.sort(column_positions(clean.prices, pairs[["a", "b"]].to_numpy(object)), axis=1)
    return pd.MultiIndex([clean.prices.columns] * 2, positions.T)


def stacked_returns(clean: CleanPrices, groups: Any) -> Any:
    """A plot of cumulative returns for each group, one below the other: the axes, or an array if there are several."""
    from gpupairs.report import plot
    from gpupairs.report.plot.canvas import drawn, panels

    if not len(groups):
        raise InputError("there are no groups to plot")
    axes = panels(None, len(groups), columns=1)
    for group, ax in zip(groups, axes, strict=True):  # one call would stop at twelve
        plot.cumulative_returns(clean, [group], ax=ax)
    return drawn(axes)
