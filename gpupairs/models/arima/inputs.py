"""The user's series, and the row on which forecasts start."""

from typing import Any

import numpy as np
import pandas as pd

from gpupairs.backend import on_host
from gpupairs.data.calendar import TRAINING_BARS, spell_time, start_row, time_order
from gpupairs.data.reading import as_table
from gpupairs.errors import InputError


def read_series(series: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The user's series as a table, and as an array with a row for each."""
    table = as_table(on_host(series))
    if table.empty:
        raise InputError(f"the table has {len(table):,} rows and {table.shape[1]:,} columns; there is nothing to model")
    if time_order(table.index) is not None:
        raise InputError("the rows are not in order of time; call sort_index() on the table first")
    return table, np.ascontiguousarray(table.to_numpy().T)


def first_forecast(index: pd.Index, start: Any, least: int) -> int:
    """The number of rows before `start`, which is a date or a row's number, as in `backtest`."""
    # Not half of a short table, as there: a forecast would then depend on how many bars follow it.
    first = TRAINING_BARS if start is None else start_row(index, start)
    if not least <= first < len(index):
        span = f"{len(index):,} rows, from {spell_time(index[0])} to {spell_time(index[-1])}"
        need = f"at least {least} rows to train on and one to forecast from"
        raise InputError(f"start={start!r} is row {first:,} of {span}; pass a start that leaves {need}")
    return first
