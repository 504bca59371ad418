"""What each column of a grid is for: times, names of assets, numbers or remarks."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from gpupairs.data.reading import vocabulary as words
from gpupairs.data.reading.grid import Grid, sample
from gpupairs.data.reading.numbers import PLAIN_DECIMAL, holds_numbers, is_number, is_text, is_word
from gpupairs.data.reading.options import Options
from gpupairs.data.reading.timelines import Timeline, find_timeline, holds_dates
from gpupairs.errors import InputError, listing

_MOSTLY_DISTINCT = 0.9


@dataclass(frozen=True)
class Columns:
    """A grid's columns by their use.

    Attributes
    ----------
    timeline
        When each row is, or None if only their order says so.
    assets
        The column that names each row's asset, in a long table.
    numeric, remarks, dates
        The other columns that have a label, by what they hold.
    """

    timeline: Timeline | None
    assets: int | None
    numeric: Sequence[int]
    remarks: Sequence[int]
    dates: Sequence[int]


def classify(grid: Grid, options: Options) -> Columns:
    """Find out what each column is for, and refuse a grid that has no prices or would lose some."""
    cells, labels = grid.columns, grid.labels
    texts = [at for at, column in enumerate(cells) if not holds_numbers(column)]
    timeline, used = find_timeline(grid, options, texts)

    # A column that is called a price is one, even if none of its cells can be read.
    texts = [at for at in texts if at not in used and not (is_text(cells[at]) and words.names_a_price(labels[at]))]
    unused = set(range(len(cells))).difference(used)
    _refuse_unnamed(grid, [at for at in sorted(unused.difference(texts)) if labels[at] == ""])
    _refuse_shifted(grid, [at for at in texts if at and labels[at] == ""])
    named = sorted(at for at in unused if labels[at] != "")
    assets = _find_assets(grid, options, used[0] if used else None, named, texts)
    if timeline is None and (odd := texts if assets is None else [assets]):
        raise InputError(
            f"no column holds dates, and column {labels[odd[0]]!r} holds {listing(sample(cells[odd[0]])[:1])}, "
            "which is not a price; remove it, or pass date_column= and date_format= (--date-column, --date-format)"
        )
    numeric = sorted(set(named).difference(texts, [assets]))
    if not numeric:
        raise InputError(f"none of the columns {listing(labels, 10)} holds prices")
    more_dates = [at for at in texts if holds_dates(cells[at])]
    remarks = [at for at in texts if labels[at] != "" and at not in more_dates]
    return Columns(timeline, assets, numeric, remarks, more_dates)


def own_timelines(grid: Grid, columns: Columns, chosen: Sequence[int]) -> Iterator[tuple[Timeline | None, list[int]]]:
    """Group columns by their dates. Terminals export each asset with its own, in a column to its left."""
    # pandas tells repeated labels apart as Date.1, Date.2 and so on.
    starts = [
        at
        for at in columns.dates
        if at > min(chosen) and words.key(grid.labels[at]).rstrip("0123456789") in ("", "unnamed", *words.DATE_NAMES)
    ]
    timelines = [columns.timeline, *(Timeline(grid.labels[at], grid.columns[at]) for at in starts)]
    for block, members in groupby(chosen, key=lambda at: bisect(starts, at)):
        yield timelines[block], list(members)


def _refuse_unnamed(grid: Grid, unnamed: Sequence[int]) -> None:
    """Refuse numbers under no label. As a rule a separator inside a value has pushed them there."""
    for at in unnamed:
        if numbers := list(filter(is_number, sample(grid.columns[at]))):
            raise InputError(
                f"column {at + 1} has no name but holds numbers such as {numbers[0]}; "
                "name it, or put quotes around values that contain the separator"
            )


def _refuse_shifted(grid: Grid, unnamed: Sequence[int]) -> None:
    """Refuse words under no label if a number stands before them, where the other rows have their words."""
    for at in unnamed:
        before, filled = grid.columns[at - 1], grid.columns[at].is_valid()
        usual = sample(before.filter(pc.invert(filled)))
        if usual and all(map(is_word, usual)) and any(map(is_number, sample(before.filter(filled)))):
            raise InputError(
                f"the row that ends in {sample(grid.columns[at])[0]!r} has a cell too many; "
                "put quotes around values that contain the separator"
            )


def _find_assets(
    grid: Grid, options: Options, dates: int | None, others: Sequence[int], texts: Sequence[int]
) -> int | None:
    """The column that names each row's asset, or None if the table is not a long one."""
    if options.asset_column is not None:
        return words.named_column(grid.labels, options.asset_column, "asset_column")
    if dates is None:
        named = words.find(grid.labels, words.ASSET_NAMES, others)
        return named[0] if named and words.price_fields(grid.labels) else None
    days = grid.columns[dates].drop_null()
    priced = any(words.kind_of(grid.labels[at]) in words.PRICE_KINDS for at in others)
    for at in words.find(grid.labels, words.ASSET_NAMES, others):
        # Assets may be numbered, and NAME and ID are tickers. But in a long table both dates and names
        # repeat, or else the name of its one asset does.
        column = grid.columns[at]
        names = {name.removesuffix(".0") for name in sample(column)}
        numbered = names and not all(map(PLAIN_DECIMAL.fullmatch, names))
        if at in texts or (numbered and ((priced and len(names) == 1) or (_repeats(days) and _repeats(column)))):
            return at

    # Whatever it is called, a column of text that tells apart the rows of one date names their assets.
    for at in texts if texts and _repeats(days) else []:
        if len(grid.cells.group_by([str(dates), str(at)]).aggregate([])) > _MOSTLY_DISTINCT * len(days):
            return at
    return None


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether values repeat as a rule, and not by the accident of a row saved twice."""
    return bool(pc.count_distinct(column).as_py() < _MOSTLY_DISTINCT * len(column))
