"""From a grid in any layout to wide tables of numbers.

==========  ==========================================  ==============================
Layout      Columns                                     The asset is named by
==========  ==========================================  ==============================
wide        date, AAPL, MSFT                            each column's label
long        date, ticker, close, volume                 a column
panel       date, (close, AAPL), (close, MSFT), ...     a second level of the header
one asset   date, open, high, low, close                the file
==========  ==========================================  ==============================
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gpupairs.data.reading import vocabulary as words
from gpupairs.data.reading.bars import scatter, to_bars
from gpupairs.data.reading.columns import Columns, classify, own_timelines
from gpupairs.data.reading.dates import is_written_date
from gpupairs.data.reading.fields import Role, assign_assets, choose_fields, spread_fields
from gpupairs.data.reading.grid import Grid, encode, sample, to_text
from gpupairs.data.reading.options import Options
from gpupairs.data.reading.rows import read_rows
from gpupairs.errors import InputError, listing, warn

Piece = tuple[Role, pd.DataFrame]
# For each role, the assets by the position of the column that plays it for them.
_Choice = dict[Role, dict[int, Hashable]]


def extract(grid: Grid, options: Options) -> Iterator[Piece]:
    """The wide tables in a grid, each with its role and with one row per bar, oldest first."""
    if not len(grid.cells) or not grid.labels:
        raise InputError("the table is empty")
    if sum(is_written_date(to_text(label)) for label in grid.labels[:4]) > 1:
        raise InputError("the dates run across the columns; transpose the table so that each row is a bar")
    grid = spread_fields(grid, options)
    columns = classify(grid, options)
    if columns.assets is not None:
        return _from_rows(grid, columns, columns.assets, options)
    grid = assign_assets(grid, columns.numeric, options)
    if grid.assets is None:
        return _from_columns(grid, columns, _every_column(grid, columns), options)
    return _from_columns(grid, columns, _one_field_each(grid, grid.assets, columns, options), options)


def _every_column(grid: Grid, columns: Columns) -> _Choice:
    """All the columns of a wide table but those of remarks."""
    # Text that starts like a number is a price that cannot be read, which is an error and not a remark.
    odd = [at for at in columns.remarks if any(re.match(r"\W*\d", text) for text in sample(grid.columns[at]))]
    if remarks := [grid.labels[at] for at in columns.remarks if at not in odd]:
        warn(f"left out the columns {listing(remarks)}, which hold text and no numbers")
    chosen = {at: grid.labels[at] for at in sorted([*columns.numeric, *odd])}
    words.check_names(list(chosen.values()))
    return {"value": chosen}


def _one_field_each(grid: Grid, assets: Sequence[Hashable], columns: Columns, options: Options) -> _Choice:
    owned = defaultdict(list)
    for at in columns.numeric:
        owned[assets[at]].append(at)
    chosen: _Choice = defaultdict(dict)
    for asset, among in owned.items():
        for role, at in choose_fields(grid, among, options, any_name=len(owned) > 1).items():
            chosen[role][at] = asset
    return chosen


def _from_columns(grid: Grid, columns: Columns, chosen: _Choice, options: Options) -> Iterator[Piece]:
    """Tables whose assets each have a column in the grid."""
    for role, assets in chosen.items():
        for timeline, block in own_timelines(grid, columns, list(assets)):
            rows = read_rows(grid, block, timeline, options)
            names = pd.Index([assets[at] for at in block], tupleize_cols=False)
            yield role, to_bars(rows.values, rows.stamps[rows.positions], names, options)


def _from_rows(grid: Grid, columns: Columns, assets: int, options: Options) -> Iterator[Piece]:
    """Tables whose assets are named in the grid's rows. They come out in the order of their names."""
    distinct, codes = encode(grid.columns[assets])
    as_text = grid.name is not None or pa.types.is_floating(distinct.type)
    spelled = pd.Index([_asset(name, as_text) for name in distinct.to_pylist()], dtype=object)
    ranks, names = pd.factorize(spelled, sort=True)

    for role, at in choose_fields(grid, columns.numeric, options, any_name=True).items():
        rows = read_rows(grid, [at], columns.timeline, options)
        values, owners = rows.values[:, 0], ranks.astype(np.int32)[codes[rows.kept]]
        if unnamed := np.count_nonzero(~np.isnan(values[owners < 0])):
            raise InputError(
                f"{unnamed:,} rows have no asset in column {grid.labels[assets]!r}; fill them in. "
                "pandas.read_csv empties the ticker NA unless keep_default_na=False"
            )
        table = scatter(values, rows.positions, owners, rows.stamps.index, names, options.duplicates)
        # A name that stood only in a footer or a repeated header is no asset.
        seen = np.zeros(len(names) + 1, dtype=bool)  # The last is for -1, which is no name.
        seen[owners] = True
        used = seen[:-1]
        table = table if used.all() else table[:, used]
        yield role, to_bars(table, rows.stamps, pd.Index(names[used].tolist()), options)


def _asset(cell: Hashable, as_text: bool) -> Hashable:
    if not (as_text or isinstance(cell, str)):
        return cell
    # A column of whole numbers that once had a gap is saved with decimals.
    return re.sub(r"^(\d+)\.0$", r"\1", words.clean_name(to_text(cell))) or None
