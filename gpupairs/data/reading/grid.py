"""The form that every source takes before anything is known about its layout."""

import datetime as dt
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gpupairs.data.reading.numbers import is_missing
from gpupairs.errors import InputError

_SAMPLE_ROWS = 20
_ARROW_READY = {"string", "floating", "integer", "mixed-integer-float", "decimal", "date", "empty"}


class NoRowsError(InputError):
    """A source has at most a header, as a bulk download's file has for each ticker that failed."""


@dataclass(frozen=True)
class Grid:
    """Labelled columns whose cells are as the source had them: text, numbers or timestamps.

    Attributes
    ----------
    labels
        One per column: an asset, a field or "Date". It is "" where a column has no name.
    cells
        The data rows.
    assets
        The asset that each column belongs to, where the header has a level for that.
    index
        The row labels of an in-memory table, which are kept if no column holds dates.
    decimal
        The decimal mark if no number shows it, or None if either is likely in this kind of source.
    name
        What to call the asset of a source that holds one and does not name it.
    """

    labels: Sequence[Hashable]
    cells: pa.Table
    assets: Sequence[Hashable] | None = None
    index: pd.Index | None = None
    decimal: str | None = "."
    name: str | None = None

    @cached_property
    def columns(self) -> list[pa.ChunkedArray]:
        """The cells by column. Arrow would make new objects each time, which adds up in a wide table."""
        return list(self.cells.columns)


def to_cells(columns: Sequence[Any]) -> pa.Table:
    """Gather Arrow columns in a table. They go by position, since labels may repeat."""
    return pa.table(list(columns), names=[str(at) for at in range(len(columns))])


def to_column(values: Collection[Any]) -> pa.Array:
    """Python objects as an Arrow column: of their own type if they share one, otherwise as text."""
    if pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer"):
        values = [None if isinstance(value, str) and is_missing(value) else value for value in values]
    if pd.api.types.infer_dtype(values) in _ARROW_READY:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            pass  # Such as integers beyond 64 bits, which text can hold.
    # Timestamps go this way too: Arrow would move them all into the first one's time zone.
    return pa.array([to_text(value) for value in values], pa.string())


def to_text(value: Any) -> str:
    """Spell a cell as a CSV file would have it."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return str(value).removesuffix(".0")


def sample(column: pa.ChunkedArray) -> list[str]:
    """The first few cells that are not empty, as text."""
    if column.null_count:
        head = column.slice(0, _SAMPLE_ROWS * 5).drop_null()
        column = head if len(head) else column.drop_null()
    return list(filter(None, map(to_text, column.slice(0, _SAMPLE_ROWS).to_pylist())))


def encode(column: pa.ChunkedArray) -> tuple[pa.Array, NDArray[np.int32]]:
    """A column's distinct cells, an empty one included, and each row's position among them."""
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    chunks = column.dictionary_encode(null_encoding="encode").chunks
    # The chunks share one dictionary.
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
