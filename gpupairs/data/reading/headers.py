"""Where a file's table starts, and what the rows above it say about its columns."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from gpupairs.data.reading import vocabulary as words
from gpupairs.data.reading.dates import is_date, is_written_date
from gpupairs.data.reading.grid import NoRowsError
from gpupairs.data.reading.levels import merge_levels
from gpupairs.data.reading.numbers import is_fraction, is_number, is_word, parse_number
from gpupairs.data.reading.options import Options
from gpupairs.errors import InputError

# The header is looked for in this many rows, blank ones aside.
HEAD_ROWS = 100

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The position of the first data row, and the `labels` and `assets` of a `Grid`."""

    start: int
    labels: Sequence[Hashable]
    assets: Sequence[Hashable] | None = None


HeaderFinder = Callable[[Sequence[Row], Options], Header]


def find_price_header(head: Sequence[Row], options: Options) -> Header:
    """Read the header of a price table from a file's first rows, which are stripped and of equal length."""
    rows = {at: row for at, row in enumerate(head) if any(row)}
    start, dates = _find_start(rows, options)
    above = [row for at, row in rows.items() if at < start]
    data = [row for at, row in rows.items() if at >= start]
    if dates is None:
        dates = next((at for row in above for at, cell in enumerate(row) if _names_dates(cell, options)), None)
    # NumPy writes its header as a comment. Other comments are no part of the table.
    levels = [row for row in above if not row[0].startswith("#")] or [
        [row[0].lstrip("# "), *row[1:]] for row in above[-1:]
    ]
    levels = [
        list(map(words.clean_name, row)) for row in levels if any(cell for at, cell in enumerate(row) if at != dates)
    ]
    if not levels:
        return Header(start, _invent_labels(data, dates))

    if len(levels) == 1 and _omits_row_names(levels[0], data, dates, options):
        levels = [["", *levels[0][:-1]]]
        above[-1] = levels[0]
    stubs = {at for at, cell in enumerate(data[0]) if at == dates or is_word(cell)}
    labels, assets = merge_levels(levels, stubs, options)
    if dates is not None and words.key(labels[dates]) not in words.DATE_NAMES and above[-1][dates]:
        labels[dates] = above[-1][dates].lstrip("# ")  # yfinance gives it a row of its own.
    return Header(start, labels, assets)


def find_table_header(head: Sequence[Row], options: Options) -> Header:
    """Read the header of any other table: the first row that names every column in common use."""
    rows = {at: row for at, row in enumerate(head) if any(row) and not row[0].startswith("# ")}
    if not rows:
        raise InputError("there is no table in it")
    filled = [sum(map(bool, row)) for row in rows.values()]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    # pandas leaves the label of an index empty, so the header may be one short.
    at = next(at for (at, row), count in zip(rows.items(), filled, strict=True) if count + (not row[0]) >= usual)
    # R leaves it out altogether, so that the first full row is data, under a row of words that is one short.
    before = max((place for place in rows if place < at), default=at)
    *labels, last = rows[before]
    if len(labels) > 1 and not last and all(label[:1].isalpha() for label in labels) and any(map(is_number, rows[at])):
        return Header(before + 1, ["", *labels])
    return Header(at + 1, rows[at])


def _omits_row_names(labels: Row, data: Sequence[Row], dates: int | None, options: Options) -> bool:
    """Whether a header is R's, which has no cell over the row names and so is one column too far left."""
    if labels[-1] or not labels[0] or not any(row[-1] for row in data):
        return False
    if dates:
        return _names_dates(labels[dates - 1], options) or (
            data[0][0].isdecimal() and not _names_dates(labels[dates], options)
        )
    # Unquoted decimal commas make a row too long as well, but leave whole numbers only.
    split = options.decimal != "." and all(cell.isdigit() for row in data for cell in row[1:] if cell)
    return not split and (words.key(labels[0]) not in words.DATE_NAMES or data[0][0] == "1")


def _names_dates(label: Hashable, options: Options) -> bool:
    return label == options.date_column or words.key(label) in words.SURE_DATE_NAMES


def _has_value(row: Row, dates: int | None) -> bool:
    return any(is_number(cell) for at, cell in enumerate(row) if at != dates)


def _find_start(rows: dict[int, Row], options: Options) -> tuple[int, int | None]:
    """The first data row, and the column of dates if their shape gives it away."""
    order = list(rows)
    probes = [rows[order[min(len(order) * quarter // 4, len(order) - 1)]] for quarter in (1, 2, 3, 4) if rows]
    candidates = {at for row in probes for at, cell in enumerate(row) if is_date(cell)}
    counts = {at: sum(is_date(row[at]) for row in rows.values()) for at in sorted(candidates)}
    dates = max(counts, key=counts.__getitem__, default=None)

    dated = [at for at in order if dates is not None and is_date(rows[at][dates])]
    # A title may hold a date, but seldom beside a number. An asset that lists late has no numbers this early,
    # and then it takes a second date to tell its rows from a header of dates.
    dated = [at for at in dated if _has_value(rows[at], dates)] or dated[1:]
    if dates is not None and dated and (is_written_date(rows[dated[0]][dates]) or 2 * len(dated) >= len(order)):
        # The first bars may have no prices, or a date that is mistyped. Neither makes them a header.
        place = order.index(dated[0])
        while place and _continues_data(rows[order[place - 1]], rows[dated[0]], dates, options):
            place -= 1
        return order[place], dates

    # Without dates, data is what has numbers wherever a row from the middle of the table has them.
    model = max(probes, key=lambda row: sum(map(is_number, row)), default=[])
    numeric = [at for at, cell in enumerate(model) if is_number(cell)]
    for at, row in rows.items():
        counts_columns = list(row) == ["", *map(str, range(len(row) - 1))]
        is_header = counts_columns or any(_names_dates(cell, options) for cell in row)
        if _has_value(row, None) and not is_header and not any(is_word(row[column]) for column in numeric):
            return at, None
    empty = len(rows) < HEAD_ROWS and not any(map(str.isdigit, "".join(map("".join, rows.values()))))
    raise (NoRowsError if empty else InputError)("there are no rows of numbers in it")


def _continues_data(row: Row, model: Row, dates: int, options: Options) -> bool:
    """Whether the row above the data is data too, going by its date or else by its prices. `model` is a data row."""
    if row[dates][:1].isdigit() or is_date(row[dates]):
        return True
    if _names_dates(row[dates], options):
        return False
    values = [cell for at, cell in enumerate(row) if at != dates and not is_word(model[at])]
    fractions = sum(map(is_fraction, values))
    return fractions > 0 and fractions >= sum(map(is_word, values))


def _invent_labels(rows: Sequence[Row], dates: int | None) -> list[Hashable]:
    """Labels for a table without a header: open, high, low and close if they behave so, or else numbers."""
    width = max(at + 1 for row in rows for at, cell in enumerate(row) if cell)
    numeric = [at for at in range(width) if at != dates and not is_word(rows[0][at])]
    names: list[Hashable] = list(range(len(numeric)))
    bars = [[parse_number(row[at], ".") or 0.0 for at in numeric[:4]] for row in rows]
    if dates is not None and len(numeric) == 1:
        names = ["close"]
    elif len(numeric) >= 4 and all(low <= min(o, c) and max(o, c) <= high for o, high, low, c in bars):
        names[:5] = ["open", "high", "low", "close", "volume"][: len(numeric)]
    labels = dict(zip(numeric, names, strict=True))
    return [labels.get(at, "") for at in range(len(rows[0]))]
