"""One row per bar, oldest first, and one value per bar and asset."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpupairs.data.reading.daily import is_daily, to_instants, trading_dates
from gpupairs.data.reading.dates import Stamps
from gpupairs.data.reading.numbers import BATCH_CELLS
from gpupairs.data.reading.options import Options
from gpupairs.errors import InputError

_SAMPLE_BARS = 256

Values = NDArray[np.float64]
Positions = NDArray[np.integer]


def to_bars(values: Values, stamps: Stamps, assets: pd.Index, options: Options) -> pd.DataFrame:
    """A wide table from rows in any order. Daily bars are labelled by their trading date, with no zone."""
    index, duplicates = _bar_index(stamps, options.timezone), options.duplicates
    if not _is_daily_by_asset(values, index):
        return _in_order(values, index, assets, duplicates)

    # Each asset keeps its own exchange's clock, so that Tokyo's Monday meets New York's.
    tables = []
    for at in range(len(assets)):
        rows = np.flatnonzero(~np.isnan(values[:, at]))
        dates = trading_dates(stamps[rows], options.timezone)
        tables.append(_in_order(values[rows, at, None], dates, assets[[at]], duplicates))
    return merge(tables, duplicates)


def _bar_index(stamps: Stamps, timezone: str | None) -> pd.Index:
    """The trading dates if the stamps are daily, and otherwise the stamps as they are."""
    index = stamps.index
    if isinstance(index, pd.DatetimeIndex) and is_daily(to_instants(index)[:_SAMPLE_BARS]):
        return trading_dates(stamps, timezone)
    return index


def is_tidy(frame: pd.DataFrame) -> bool:
    """Whether `to_bars` would leave a float64 frame's rows as they are."""
    index = frame.index
    if not isinstance(index, pd.DatetimeIndex):
        return True
    if not (index.is_monotonic_increasing and index.is_unique):
        return False
    if index.tz is None and index.is_normalized:
        return True
    head = frame.iloc[:, 0].to_numpy()[:_SAMPLE_BARS]
    return is_daily(to_instants(index)[:_SAMPLE_BARS][~np.isnan(head)]) is False


def _is_daily_by_asset(values: Values, index: pd.Index) -> bool:
    """Whether stamps that look intraday are only the daily bars of assets with different clocks."""
    if not isinstance(index, pd.DatetimeIndex) or (index.tz is None and index.is_normalized):
        return False
    instants, told = to_instants(index), False
    for column in values.T:
        daily = is_daily(instants[~np.isnan(column)])
        if daily is False:
            return False
        told |= daily is True
    return told


def _in_order(values: Values, index: pd.Index, assets: pd.Index, duplicates: str | None) -> pd.DataFrame:
    if isinstance(index, pd.DatetimeIndex) and not (index.is_monotonic_increasing and index.is_unique):
        rows, bars = pd.factorize(index, sort=True)
        if len(bars) == len(index):
            values = values[np.argsort(rows)]
        else:
            owners = np.tile(np.arange(len(assets)), len(rows))
            values = scatter(values.ravel(), np.repeat(rows, len(assets)), owners, bars, assets, duplicates)
        index = bars.rename(index.name)
    return pd.DataFrame(values, index=index, columns=assets, copy=False)


def scatter(
    values: Values, rows: Positions, columns: Positions, bars: pd.Index, assets: pd.Index, duplicates: str | None
) -> Values:
    """Put each value at its row and column of a new table. The same value given twice is no conflict."""
    table = np.full((len(assets), len(bars)), np.nan)
    flat = table.reshape(-1)
    for start in range(0, len(values), BATCH_CELLS):
        batch = slice(start, start + BATCH_CELLS)
        present = ~np.isnan(values[batch])
        new, cells = values[batch][present], (columns[batch].astype(np.intp) * len(bars) + rows[batch])[present]
        if duplicates is not None:
            kept = ~pd.Index(cells).duplicated(keep=duplicates)
            kept &= duplicates == "last" or np.isnan(flat[cells])
            flat[cells[kept]] = new[kept]
            continue
        # A value meets those of earlier batches before it is written, and those of its own batch after.
        other = flat[cells]
        flat[cells] = new
        other = np.where(np.isnan(other), flat[cells], other)
        if (clashes := np.flatnonzero(other != new)).size:
            column, row = divmod(cells[clashes[0]], len(bars))
            raise InputError(
                f"{assets[column]!r} has two values at {spell_bar(bars[row])}, {new[clashes[0]]} and "
                f"{other[clashes[0]]}; if they are of different assets, name their column with asset_column= "
                "(--asset-column) or each file after its asset; if not, keep one with duplicates='first' or "
                "'last' (--duplicates)"
            )
    return table.T


def spell_bar(label: Hashable) -> str:
    """A row's label for a message."""
    return str(label).removesuffix(" 00:00:00")


def merge(tables: Sequence[pd.DataFrame], duplicates: str | None) -> pd.DataFrame:
    """Join wide tables on their bars. An asset may be in several, as with one file per year."""
    if len(tables) == 1:
        return tables[0]
    indexes = _comparable([table.index for table in tables])
    rows, bars = pd.factorize(indexes[0].append(indexes[1:]), sort=True)
    owners, assets = pd.factorize(tables[0].columns.append([table.columns for table in tables[1:]]))
    rows_of = np.split(rows, np.cumsum([len(table) for table in tables[:-1]]))
    owners_of = np.split(owners, np.cumsum([table.shape[1] for table in tables[:-1]]))
    values = scatter(
        np.concatenate([table.to_numpy().ravel() for table in tables]),
        np.concatenate([np.repeat(r.astype(np.int32), len(o)) for r, o in zip(rows_of, owners_of, strict=True)]),
        np.concatenate([np.tile(o.astype(np.int32), len(r)) for r, o in zip(rows_of, owners_of, strict=True)]),
        bars,
        assets,
        duplicates,
    )
    return pd.DataFrame(values, index=bars.rename(indexes[0].name), columns=assets, copy=False)


def _comparable(indexes: list[pd.Index]) -> list[pd.Index]:
    """The indexes in one time zone, provided that their rows can be matched at all."""
    if not all(isinstance(index, pd.DatetimeIndex) for index in indexes):
        if all(index.equals(indexes[0]) and index.is_unique for index in indexes):
            return indexes
        raise InputError("files without dates cannot be lined up unless they have the same rows; add dates")
    zones = {str(index.tz) for index in indexes}
    if len(zones) > 1 and "None" in zones:
        raise InputError(
            "some files have intraday bars with a time zone, and others have daily bars or no zone; "
            "read the two kinds separately"
        )
    return indexes if len(zones) == 1 else [index.tz_convert("UTC") for index in indexes]
