"""A selection remembers the last row that it has seen, so that a backtest can start after it."""

from typing import Any

import numpy as np
import pandas as pd

from gpupairs.data.calendar import default_training, position, start_row
from gpupairs.data.groups import as_selection


def stamp(table: pd.DataFrame, end: Any, key: str = "end") -> pd.DataFrame:
    """Note that row's label in the table's `attrs`."""
    if isinstance(end, pd.Timestamp | int | np.integer):  # as JSON, which is how Parquet stores it
        table.attrs[key] = end.isoformat() if isinstance(end, pd.Timestamp) else int(end)
    return table


def rows_seen(groups: Any, index: pd.Index) -> int:
    """How many of these rows a selection has seen, as far as its `stamp` tells."""
    table = as_selection(groups)
    marks = getattr(table, "attrs", {})
    # Keeping only the pairs that a hold-out period confirmed is selecting on that period.
    end = marks["holdout_end"] if "holdout_end" in marks and all(table.get("confirmed", [False])) else marks.get("end")
    if isinstance(end, str) and isinstance(index, pd.DatetimeIndex):
        return position(index, "end", pd.Timestamp(end), "right")
    return int((index <= end).sum()) if isinstance(end, int) and index.dtype.kind == "i" else 0


def first_row(index: pd.Index, start: Any, groups: Any) -> int:
    """The row that ``start`` means; by default the one after those that the groups were selected on, if it is known."""
    if start is not None:
        return start_row(index, start)
    seen = rows_seen(groups, index)
    return seen if 0 < seen < len(index) - 1 else default_training(len(index))
