"""Users' tables of sectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpupairs.errors import InputError, listing, warn


def sectors_of(assets: pd.Index, table: Any) -> pd.Series:
    """The sector of each asset that has one, from a Series, a dict, or a table with a column named for sectors."""
    if isinstance(table, pd.DataFrame):
        named = [column for column in table.columns if "sector" in str(column).lower()] or list(table.columns)
        if len(named) != 1:
            raise InputError(f"pass the column of sectors (--sector-column): one of {listing(table.columns, 9)}")
        table = table[named[0]]
    if not isinstance(table, pd.Series | Mapping):
        raise InputError(f"sectors must be a Series, dict or table indexed by asset, not {table!r:.60}")
    sectors = pd.Series(table)
    if sectors.index.has_duplicates:
        raise InputError(f"the sectors list {listing(sectors.index[sectors.index.duplicated()])} more than once")
    rows = sectors.index.get_indexer(assets)
    if sectors.dtype.kind == "i":  # a clustering's labels, in which -1 is noise
        clustered = np.append((sectors >= 0).to_numpy(bool, na_value=True), True)[rows]
        assets, rows = assets[clustered], rows[clustered]
    known = np.append(sectors.notna(), False)[rows]
    if len(known) and not known.any():
        raise InputError(f"the sectors must be indexed by the assets' names, such as {listing(assets, 2)}")
    if not known.all():
        warn(f"these assets have no sector, and are left out: {listing(assets[~known])}")
    return sectors.iloc[rows[known]]
