"""Which files a path stands for, and which reader each one needs."""

import csv
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gpupairs.data.reading.delimited import read_delimited
from gpupairs.data.reading.filenames import unzipped
from gpupairs.data.reading.grid import Grid
from gpupairs.data.reading.headers import HeaderFinder
from gpupairs.data.reading.options import Options
from gpupairs.data.reading.workbooks import read_workbook
from gpupairs.errors import InputError

PathLike = str | os.PathLike[str]

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")


def to_path(given: PathLike) -> Path:
    """The path with its ``~`` expanded."""
    return Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises on "~$book.xlsx".


def list_files(paths: Sequence[PathLike]) -> list[Path]:
    """The files themselves, with each folder replaced by the tables anywhere under it."""
    files = []
    for given in paths:
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"a list of prices must hold paths of files, not a {type(given).__name__}")
        path = to_path(given)
        if not os.path.isdir(path):  # noqa: PTH112  Path's own raises on a name that is too long.
            files.append(path)
        elif found := sorted(file for file in path.rglob("*") if _is_table(file, path)):
            files += found
        else:
            raise InputError(f"the folder {path} holds no CSV, TSV, .txt, .xlsx or .parquet file")
    if not files:
        raise InputError("the list of files is empty")
    return files


def _is_table(file: Path, folder: Path) -> bool:
    # Editors, archivers and Excel leave files of their own beside the user's.
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)
    notes = file.stem.lower() in ("readme", "license", "licence")
    return unzipped(file).suffix.lower() in _TEXT + _WORKBOOKS + _PARQUET and not (hidden or notes or file.is_dir())


def load(path: Path, options: Options, find_header: HeaderFinder) -> Grid | pd.DataFrame:
    """A file's cells. Parquet knows its own header, index and types, so it comes as a DataFrame."""
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        return _read_parquet(path)
    return (read_workbook if suffix in _WORKBOOKS else read_delimited)(path, options, find_header)


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with path.open("rb") as file:
        table = pyarrow.parquet.ParquetFile(file, page_checksum_verification=True).read()
    try:
        return table.to_pandas()
    except Exception as error:  # Arrow trusts what pandas noted in the file, so damage there can raise anything.
        raise InputError(f"its index and columns cannot be restored ({error!r}); write the file again") from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a file into one `InputError` that starts with its path."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file or folder") from None
    except UnicodeError as error:
        fix = "name its encoding with encoding= (--encoding), such as 'cp1252' or 'utf-16'"
        if unzipped(path).suffix.lower() not in _TEXT:
            fix = f"unpack it if it is an archive, end its name in .parquet or .xlsx if it is one, or {fix}"
        raise InputError(f"{path}: {error}; {fix}") from None
    except (OSError, EOFError, ValueError, OverflowError, zlib.error, csv.Error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read: {reason}") from error
