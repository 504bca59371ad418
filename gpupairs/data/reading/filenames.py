"""What a file's path says about it."""

import re
from collections.abc import Sequence
from pathlib import Path

from gpupairs.data.reading import vocabulary as words

# The name of a file or folder that says what it holds or when, but not of which asset.
_NO_ASSET = re.compile(
    r"(prices?|data|history|quotes|bars|ohlcv?|close|eod|daily|weekly|monthly|part\W?\d+|\w+=.*"
    r"|(19|20)\d\d([-_.]?(\d\d|q\d)){0,2}|[-_. ])+",
    re.IGNORECASE,
)


def unzipped(path: Path) -> Path:
    """The path without its ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def asset_names(paths: Sequence[Path]) -> list[str]:
    """The asset of each file, should it not name one: its partition (``ticker=AAPL/``), its name or its folder."""
    ancestry = [[unzipped(path).stem, *path.absolute().parts[-2:0:-1], ""] for path in paths]
    levels = list(zip(*ancestry, strict=False))
    telling = [level for level in levels if len(paths) > 1 and not all(map(_NO_ASSET.fullmatch, level))] or levels
    names = telling[0]
    # One name for all the files is no asset's if their folders differ, unless it is spelled as a ticker.
    if len(set(names)) == 1 and not (names[0].isupper() or names[0].isdecimal()):
        names = next((level for level in telling if len(set(level)) > 1), names)
    return [words.clean_name(_partition(path) or name) for path, name in zip(paths, names, strict=True)]


def _partition(path: Path) -> str:
    pairs = (folder.partition("=") for folder in path.parts[-2::-1])
    return next((value for column, _, value in pairs if value and words.key(column) in words.ASSET_NAMES), "")
