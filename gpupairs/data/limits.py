"""The largest table that is taken, and the largest that is returned. Both are refused before any work is done."""

from gpupairs.errors import InputError

#: A power of two, because an asset's position is packed into the low bits of sorting keys.
MAX_ASSETS = 1 << 17
MAX_VALUES = 1_000_000_000


def check_table(assets: int, bars: int) -> None:
    """Refuse a table of prices that is too large."""
    if assets > MAX_ASSETS or assets * bars > MAX_VALUES:
        limit = f"{MAX_ASSETS:,} assets and {MAX_VALUES:,} prices"
        raise InputError(f"{assets:,} assets of {bars:,} bars is past the limit of {limit}; are the rows times?")


def check_values(what: str, values: int, fix: str) -> None:
    """Refuse to hold too many values."""
    if values > MAX_VALUES:
        raise InputError(f"{what} would take {values:,} values, past the limit of {MAX_VALUES:,}; {fix}")
