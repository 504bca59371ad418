"""CSV, TSV and other delimited text, gzipped or not."""

import csv
import gzip
import io
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpupairs.data.reading import vocabulary as words
from gpupairs.data.reading.dates import is_date
from gpupairs.data.reading.grid import Grid, to_cells
from gpupairs.data.reading.headers import HEAD_ROWS, HeaderFinder, Row
from gpupairs.data.reading.numbers import BATCH_CELLS, PLAIN_DECIMAL, is_number, is_text, is_word, only_mark
from gpupairs.data.reading.options import Options
from gpupairs.errors import InputError

_SEPARATORS = ",;\t|"
# A line that starts with a date and has a decimal, or is very long, is no title. A few show all there is to see.
_SURELY_DATA = re.compile(r'"?\d+[-/]\d+[-/]\d.*?\.\d|(?=.*?\.).{2000}')
_ENOUGH_DATA_LINES = 12
# Dialect detection takes time in proportion to its sample, and the start of a line shows as much as the rest.
_SAMPLE_LINES, _SAMPLE_WIDTH = 30, 400
# Arrow makes an array per column and block, so a wide file needs large blocks.
_BLOCK_BYTES_PER_COLUMN, _LEAST_BLOCK_BYTES = 2**12, 2**20


def read_delimited(path: Path, options: Options, find_header: HeaderFinder) -> Grid:
    """Read a text file, leaving as text every cell whose meaning could depend on the layout."""
    data = _read_utf8(path, options.encoding)
    lines = _first_lines(data)
    hint = re.fullmatch(r'"?sep=(.)"?\W*', lines[0]) if lines else None
    if hint:
        lines[0] = "\n"
    separator = hint[1] if hint else _detect_separator(lines)

    numbered = list(_split(lines, separator))
    width = max((len(row) for _, row in numbered), default=0)
    head = [row + [""] * (width - len(row)) for _, row in numbered]
    # The header is told of decimal commas only where they could have split a cell in two.
    header = find_header(head, options if separator == "," else replace(options, decimal="."))
    skipped = numbered[header.start - 1][0] if header.start else 0

    # Arrow is many times faster, but takes neither rows of unequal length nor padding before a quote.
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    attempts = [] if padded else _likely_types(head[-1], header.labels, options)
    # Looking for line breaks within quotes slows Arrow down, and many files have quotes in the header alone.
    quoted = data.find(b'"', sum(map(len, lines[:skipped]))) >= 0
    tables = (_read_regular(data, separator, skipped, quoted, types) for types in attempts)
    cells = next((table for table in tables if table is not None), None)
    if cells is None:
        cells = _read_ragged(islice(_lines(data), skipped, None), separator, skipped, head[-1])
    _refuse_open_quotes(head[: header.start], cells.columns if quoted else [], separator, data)
    return Grid(header.labels, cells, header.assets, decimal="." if separator in ", " else None)


def _read_utf8(path: Path, encoding: str | None) -> bytes:
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    if encoding is None and data.isascii():  # already UTF-8, and two copies of a large file take a fifth of the time
        return data
    return data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def _first_lines(data: bytes) -> list[str]:
    lines, filled, sure = [], 0, 0
    for line in _lines(data):
        lines.append(line)
        filled += bool(line.strip(_SEPARATORS + " \n"))
        sure += bool(_SURELY_DATA.match(line))
        if filled == HEAD_ROWS or sure == _ENOUGH_DATA_LINES:
            break
    return lines


def _detect_separator(lines: Sequence[str]) -> str:
    filled = [line[:_SAMPLE_WIDTH].strip("\n") for line in lines if line.strip() and line[0] != "#"]
    # Titles and notes need not have the separator, but rows of data do.
    data = ([line for line in filled if re.search(r"\d", line)] or filled)[-_SAMPLE_LINES:]
    candidates = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in data) >= len(data)]
    if not candidates:
        return " " if 2 * sum(" " in line.strip() for line in data) > len(data) else ","
    if len(candidates) == 1 or not data:
        return candidates[0]

    import clevercsv

    # From the top, since the header is the one line that has no decimal commas.
    sample = [line for line in filled if any(mark in line for mark in candidates)][:_SAMPLE_LINES]
    dialect = clevercsv.Detector().detect("\n".join(sample).replace("\0", ""), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[-1]


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's stripped cells, after the number of lines read so far."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, list(map(str.strip, row))


def _likely_types(row: Row, labels: Sequence[Hashable], options: Options) -> list[list[pa.DataType]]:
    """Column types to try in turn: floats where a row has plain decimals, which is quickest, then text."""
    text, real = pa.string(), pa.float64()
    # These columns may hold names, and 1.10 is not the name 1.1, nor 0700 the name 700.
    names = {0, *words.find(labels, words.asset_labels(options.asset_column), range(len(labels)))}
    plain = [at not in names and PLAIN_DECIMAL.fullmatch(cell) for at, cell in enumerate(row)]
    if options.decimal != "," and any(match and only_mark(match[0]) for match in plain):
        return [[real if match else text for match in plain], [text] * len(row)]
    return [[text] * len(row)]


def _read_regular(
    data: bytes, separator: str, skipped: int, quoted: bool, types: Sequence[pa.DataType]
) -> pa.Table | None:
    """The data rows, or None unless every one has exactly these types."""
    schema = {str(at): kind for at, kind in enumerate(types)}
    block = max(_LEAST_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(types))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=list(schema), skip_rows=skipped, block_size=block, use_threads=len(data) > block
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
            # Arrow's own pool would keep the parser's buffers, where NumPy cannot reuse them.
            memory_pool=pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None


def _read_ragged(lines: Iterable[str], separator: str, skipped: int, model: Row) -> pa.Table:
    """The data rows, as wide as `model`: some programs leave empty cells off the end of a line."""
    width = len(model)

    def rows() -> Iterator[list[str]]:
        for line, row in _split(lines, separator):
            if not any(row) or row[0].startswith("# "):
                continue
            # Words after the last number are a remark. Anything else there has been pushed out of its column.
            extra = list(filter(None, row[width:]))
            remark = not extra or (is_number(model[-1]) and all(map(is_word, extra)))
            if not remark and any(cell[:1].isdigit() for cell in row):
                raise InputError(
                    f"line {skipped + line:,} has {len(row):,} cells and the header {width:,}; "
                    f"put quotes around values that contain {separator!r}"
                )
            yield row[:width] + [""] * (width - len(row))

    remaining = rows()
    tables = [to_cells([pa.array([], pa.string())] * width)]
    while batch := list(islice(remaining, 1 + BATCH_CELLS // width)):
        columns = ([cell or None for cell in cells] for cells in zip(*batch, strict=True))
        tables.append(to_cells([pa.array(cells, pa.string()) for cells in columns]))
    return pa.concat_tables(tables)


def _refuse_open_quotes(header: Sequence[Row], columns: Sequence[pa.ChunkedArray], separator: str, data: bytes) -> None:
    """Refuse a stray quote, which takes in the rows up to the next one, or all the rest, as part of one cell."""
    if any(_holds_rows(cell, separator, len(row)) for row in header[-1:] for cell in row if "\n" in cell):
        raise InputError("a quote in the header is never closed in that row; remove it")
    for column in filter(_has_line_breaks, columns):
        for at in pc.indices_nonzero(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            open_to_the_end = at + 1 == len(column) and data.count(b'"') % 2
            if open_to_the_end or _holds_rows(column[at].as_py(), separator, len(columns)):
                raise InputError(f"a quote in data row {at + 1:,} is never closed in that row; remove it")


def _has_line_breaks(column: pa.ChunkedArray) -> bool:
    """Search the bytes of all the cells at once: a search in each cell takes longer than parsing the file."""
    texts = (bytes(chunk.buffers()[-1] or b"") for chunk in column.chunks)
    return is_text(column) and any(b"\n" in text or b"\r" in text for text in texts)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell goes on with a line of data: a date and a number, or `width` cells with a price among them."""
    for line in cell.splitlines()[1:]:
        parts = [part.strip('" ') for part in line.split(separator)]
        dates = list(filter(is_date, parts))
        if dates and any(is_number(part) for part in parts if part != dates[0]):
            return True
        if len(parts) >= width and any(map(PLAIN_DECIMAL.fullmatch, parts)):
            return True
    return False
