"""The rows of a grid: when each one is, and which are not data at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpupairs.data.reading import vocabulary as words
from gpupairs.data.reading.bars import Positions, Values, spell_bar
from gpupairs.data.reading.dates import Stamps, is_date, parse_dates
from gpupairs.data.reading.grid import Grid, encode, to_cells, to_text
from gpupairs.data.reading.numbers import choose_decimal, is_fraction, is_missing, is_number, is_text, parse_numbers
from gpupairs.data.reading.options import Options
from gpupairs.data.reading.timelines import Timeline
from gpupairs.errors import InputError

_NO_BAR = re.compile(
    r"# |\W*(grand )?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|highest|lowest|difference"
    r"|change|source)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Rows:
    """The rows of some columns that are data.

    Attributes
    ----------
    stamps
        The distinct times.
    positions, values
        For each row that is kept, its position in `stamps` and its numbers.
    kept
        Which of the grid's rows those are.
    """

    stamps: Stamps
    positions: Positions
    values: Values
    kept: Positions | slice


def read_rows(grid: Grid, columns: Sequence[int], timeline: Timeline | None, options: Options) -> Rows:
    """Parse the times and some columns of numbers. Without a timeline, the rows keep their labels."""
    numbers = [grid.columns[at] for at in columns]
    kept: Positions | slice = slice(None)
    if timeline is None:
        stamps = Stamps(grid.index if grid.index is not None else pd.RangeIndex(len(grid.cells)))
        positions: Positions = np.arange(len(grid.cells))
    else:
        stamps, positions = _parse_timeline(timeline, options)
        if stamps.index.hasnans:
            valid = stamps.index.notna()
            _refuse_undated(grid, columns, np.flatnonzero(~valid[positions]), timeline, options)
            kept = np.flatnonzero(valid[positions])
            stamps, positions = stamps[valid], (np.cumsum(valid) - 1)[positions[kept]]
            numbers = to_cells(numbers).take(kept).columns

    def locate(row: int, column: int) -> str:
        asset = "" if grid.assets is None else f" of {grid.assets[columns[column]]!r}"
        return f"column {grid.labels[columns[column]]!r}{asset} at {spell_bar(stamps.index[positions[row]])}"

    if words.kind_of(grid.labels[columns[0]]) == "return":
        numbers = list(map(_without_letter_codes, numbers))
    decimal = options.decimal or choose_decimal(numbers, grid.cells, grid.decimal)
    return Rows(stamps, positions, parse_numbers(numbers, decimal, locate), kept)


def _parse_timeline(timeline: Timeline, options: Options) -> tuple[Stamps, Positions]:
    distinct, positions = encode(timeline.cells)
    if timeline.dated:
        stamps = parse_dates(distinct, options)
    else:
        numbers = pd.to_numeric(distinct.to_pandas(), errors="coerce")
        stamps = Stamps(pd.Index(numbers.convert_dtypes() if numbers.hasnans else numbers))
    return replace(stamps, index=stamps.index.rename(timeline.label or None)), positions


def _refuse_undated(
    grid: Grid, columns: Sequence[int], undated: Positions, timeline: Timeline, options: Options
) -> None:
    """Let a row go without a date only if it is blank, a note, a repeated header or a summary."""
    cells, when = grid.cells.take(undated).columns, timeline.cells.take(undated)
    filled = np.any([column.is_valid().to_numpy() for column in (when, *(cells[at] for at in columns))], axis=0)
    for at in np.flatnonzero(filled).tolist():
        row, text = undated[at] + 1, to_text(when[at].as_py())
        values = [to_text(cells[column][at].as_py()) for column in columns]
        if text and text == timeline.label:
            if any(values) and not all(_repeats_label(grid, *pair) for pair in zip(columns, values, strict=True)):
                raise InputError(f"data row {row:,} is a header with other columns; split the file there")
        elif not _NO_BAR.match(text) and (any(map(is_number, values)) or _is_shifted(text, cells, at)):
            if not text:
                raise InputError(f"data row {row:,} has prices but no date; fill it in or remove the row")
            order = {True: " with the day first", False: " with the month first", None: ""}[options.dayfirst]
            raise InputError(
                f"{text!r} in data row {row:,} is not a date{order}; correct it, or pass "
                "date_column= or date_format= (--date-column, --date-format)"
            )


def _is_shifted(when: str, cells: Sequence[pa.ChunkedArray], at: int) -> bool:
    """Whether a separator too many or too few has moved a row's price into a column that is not read."""
    row = [] if is_missing(when) else [text for column in cells if (text := to_text(column[at].as_py()))]
    footnote = len(row) <= 2 and not re.search(r"\d", when)
    # Beside another date, a price is that of an asset with a calendar of its own.
    return any(map(is_fraction, row)) and not (footnote or any(is_date(text) for text in row if text != when))


def _repeats_label(grid: Grid, column: int, cell: str) -> bool:
    asset_and_field = (grid.assets[column], grid.labels[column]) if grid.assets else ()
    return words.key(cell) == words.key(grid.labels[column]) or words.split_label(cell) == asset_and_field


def _without_letter_codes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """CRSP gives the reason for a missing return as a letter."""
    if not is_text(column):
        return column
    return pc.if_else(pc.match_substring_regex(column, r"^\s*\.?[A-Z]\s*$"), None, column)
