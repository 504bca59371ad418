"""Prices as a trader knew them at the time: nothing here looks at a later bar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpupairs.backend import Array, kernel, map_tiles, open_device
from gpupairs.data.calendar import infer_bars_per_year
from gpupairs.data.cleaning.clean import FILL_MARK
from gpupairs.data.history import History
from gpupairs.errors import InputError

#: An asset's state on a bar: it has a price; it has none, for now; it has had none for too long, or never.
QUOTED, MISSING, GONE = 0, 1, 2
#: So many assets settle, for nearly every bar, that the market was open.
_WITNESSES = 32


@dataclass(frozen=True, eq=False)
class Tape:
    """Arrays of shape (assets, bars), on the host.

    Attributes
    ----------
    marks
        What a share is worth: its latest price, and zero before its first.
    states
        `QUOTED`, `MISSING` or `GONE`. Only a quoted price can be traded.
    """

    names: pd.Index
    index: pd.Index
    marks: np.ndarray
    states: np.ndarray
    bars_per_year: float


def causal_history(prices: Any, cleaning: dict[str, Any] | None = None) -> History:
    """The raw prices, unless gaps have been or would be filled from later bars."""
    history = History.of(prices, cleaning)
    for fill in history.options.get("fill"), getattr(prices, "attrs", {}).get(FILL_MARK):
        if fill in ("linear", "mean"):
            raise InputError(f"fill={fill!r} uses later prices, so a backtest would look ahead; use fill='forward'")
    return history


def read_tape(history: History, columns: np.ndarray | slice = slice(None), delisting_return: float = 0.0) -> Tape:
    """The tape of those columns.

    Cleaning knows a bad tick by the bar after it. Here a move of that size is instead not believed, and counts as
    missing, until the next price confirms it.
    """
    table, options = history.table, history.settings
    source = table.to_numpy().T
    rows = np.arange(len(source))[columns]
    marks, states = np.empty((len(rows), len(table))), np.empty((len(rows), len(table)), np.int8)
    open_bars = (source[:_WITNESSES] > 0).any(axis=0)
    open_bars[~open_bars] = (source[:, ~open_bars] > 0).any(axis=0)
    rules = float(options["spike"] or np.inf), int(options["max_gap"]), 1.0 + delisting_return
    with open_device("cpu") as cpu:

        def work(tile: slice) -> None:
            _mark(cpu, len(rows[tile]), cpu.array(source[rows[tile]]), open_bars, *rules, marks[tile], states[tile])

        map_tiles(cpu, work, len(rows), item_bytes=32 * len(table), label="prices")
    year = options["bars_per_year"] or infer_bars_per_year(table.index)
    return Tape(table.columns[columns], table.index, marks, states, year)


@kernel
def _mark(
    asset: int,
    prices: Array,
    open_bars: Array,
    spike: float,
    max_gap: int,
    recovery: float,
    marks: Array,
    states: Array,
) -> None:
    """Bars on which the market is not open do not lengthen a gap."""
    believed, latest, waited = 0.0, 0.0, max_gap + 1
    for bar in range(prices.shape[1]):
        price, state = prices[asset, bar], MISSING
        if price > 0 and price < np.inf:
            usual = price < believed * spike and price * spike > believed
            if usual or believed == 0 or (price < latest * spike and price * spike > latest):
                believed, state = price, QUOTED
            latest, waited = price, 0
        else:
            waited += 1 if open_bars[bar] else 0
            state = GONE if waited > max_gap else MISSING
        states[asset, bar] = state
        # A crash on the last bar is how companies fail, and counts. A leap that nothing confirmed does not.
        marks[asset, bar] = min(believed, latest) * recovery if state == GONE else believed
