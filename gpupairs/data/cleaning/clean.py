"""`clean_prices`: the rules, and the order in which they apply."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from gpupairs.backend import on_host
from gpupairs.data.calendar import between, infer_bars_per_year, spell_extent, spell_time
from gpupairs.data.cleaning.coverage import best_range
from gpupairs.data.cleaning.ragged import Ragged
from gpupairs.data.cleaning.report import summary
from gpupairs.data.limits import check_table
from gpupairs.data.reading import as_prices
from gpupairs.errors import InputError, check_choice, check_count, check_number

Fill = Literal["forward", "linear", "mean", "refuse"]

MAX_GAP = 5
#: The key in `attrs` under which a table remembers a fill that looked ahead.
FILL_MARK = "gpupairs_fill"
#: When the dates leave a smaller share of the assets than this, they are the wrong dates.
MIN_SURVIVORS = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class CleanPrices:
    """A complete table of positive prices. Pass it to any function in place of the raw table.

    Attributes
    ----------
    prices
        The rows and assets that were kept, with short gaps filled.
    report
        One row for each change: `asset`, `action` (dropped, excluded or filled), `reason`, and the `start`,
        `end` and number of the `bars` concerned.
    raw, options
        The table before cleaning, and the options that were applied to it.
    """

    prices: pd.DataFrame
    report: pd.DataFrame
    raw: pd.DataFrame
    options: dict[str, Any]

    @property
    def fill(self) -> Fill:
        """How gaps were filled."""
        return self.options["fill"]

    @property
    def bars_per_year(self) -> float:
        """As given, or else inferred from the index."""
        return self.options["bars_per_year"] or infer_bars_per_year(self.prices.index)

    @property
    def summary(self) -> str:
        """The report in one line."""
        return summary(self.report)

    def require(self, assets: int, bars: int) -> None:
        """Raise an error, which says what cleaning had to do with it, if the table is smaller than this."""
        rows, columns = self.prices.shape
        if rows < bars:
            cleaned = f" after cleaning ({self.summary})" if rows < len(self.raw) else ""
            raise InputError(f"the table has {rows} rows{cleaned}; at least {bars} are needed")
        if columns < assets <= self.raw.shape[1]:
            raise _too_few_assets(self.raw, self.report, assets)
        if columns < assets:
            raise InputError(f"at least {assets} assets are needed, and the table has {self.raw.shape[1]}")

    def __repr__(self) -> str:
        return f"CleanPrices: {spell_extent(self.prices)}; {self.summary}"


def clean_prices(
    prices: Any,
    *,
    start: Any = None,
    end: Any = None,
    fill: Fill = "forward",
    max_gap: int = MAX_GAP,
    spike: float | None = 4.0,
    min_row_share: float = 0.5,
    min_moves: float = 0.1,
    max_missing: float = 1.0,
    min_price: float = 0.0,
    volume: Any = None,
    min_volume: float = 0.0,
    bars_per_year: float | None = None,
) -> CleanPrices:
    """Drop nearly empty rows, remove bad ticks, fill short gaps and exclude the assets that cannot be used.

    Every function that takes prices does this with the defaults. For other settings, call it yourself and
    pass the result on.

    Parameters
    ----------
    prices
        A table of prices in any layout that `read_prices` knows. It is not changed.
    start, end
        The first and last date to use.
    fill
        ``"forward"`` carries the last price over a gap. ``"linear"`` and ``"mean"`` use later prices, and so
        look ahead. ``"refuse"`` makes any gap an error.
    max_gap
        The longest gap that is filled, in bars. An asset with a longer one is excluded.
    spike
        A price this many times above or below both neighbours, which agree, counts as missing. None keeps it.
    min_row_share
        A row is dropped if a smaller share of the assets that live through the period has a price in it.
    min_moves
        An asset is excluded if its price changes on a smaller share of the bars.
    max_missing
        An asset is excluded if a larger share of its prices is missing.
    min_price
        An asset is excluded if its price is ever lower.
    volume, min_volume
        An asset is excluded if its median in the table `volume` is below `min_volume`.
    bars_per_year
        Overrides the number inferred from the index.
    """
    check_choice("fill", fill, ("forward", "linear", "mean", "refuse"))
    check_count("max_gap", max_gap, 0)
    shares: dict[str, Any] = {"min_row_share": min_row_share, "min_moves": min_moves, "max_missing": max_missing}
    for option, share in shares.items():
        check_number(option, share, 0, 1)
    check_number("min_price", min_price, 0)
    check_number("min_volume", min_volume, 0)
    if spike is not None:
        check_number("spike", spike, 1.01)
    if bars_per_year is not None:
        check_number("bars_per_year", bars_per_year, 0.01, 1e9)
    if (volume is None) != (min_volume == 0):
        raise InputError("volume and min_volume go together: pass the table of volumes and the least median")

    earlier = prices if isinstance(prices, CleanPrices) else None
    table = between(as_prices(earlier.prices if earlier else on_host(prices)), start, end)
    if len(table) < 2 or table.empty:
        raise InputError(f"the table has {len(table)} rows of {table.shape[1]} assets; prices need 2 rows or more")
    check_table(table.shape[1], len(table))
    ragged = Ragged(table, spike)
    ragged.drop_empty_rows(min_row_share, max_gap)
    if fill == "refuse":
        ragged.refuse_gaps()
    listed = ragged.exclude_incomplete(max_gap)
    needed = max(int(np.ceil(MIN_SURVIVORS * listed)), min(2, listed - 1), 1)
    if ragged.kept.sum() < needed:
        raise _too_few_assets(table, ragged.report(), needed)
    ragged.fill(fill)
    ragged.exclude("hardly moves", ragged.moves < min_moves * (len(ragged.index) - 1))
    ragged.exclude("too many missing", ragged.missing > max_missing * len(ragged.index))
    if min_price:
        ragged.exclude("low price", ragged.lowest_prices() < min_price)
    if min_volume:
        traded = as_prices(on_host(volume)).reindex(index=ragged.index, columns=table.columns)
        if traded.isna().all(axis=None):
            raise InputError("the table of volumes has no asset and date in common with the prices")
        ragged.exclude("low volume", traded.fillna(0).median().to_numpy() < min_volume)
    if not ragged.kept.any():
        raise _too_few_assets(table, ragged.report(), 1)
    options = {"fill": fill, "max_gap": max_gap, "spike": spike, "bars_per_year": bars_per_year} | shares
    options |= {"min_price": min_price, "volume": volume, "min_volume": min_volume}
    result = ragged.result()
    if fill in ("linear", "mean"):
        result.attrs[FILL_MARK] = fill
    if earlier is None:
        return CleanPrices(result, ragged.report(), table, options)
    # Options left at their defaults stay as they were, and the earlier fill is still the one in the table.
    changed = {name: value for name, value in options.items() if name != "volume" and value != DEFAULTS[name]}
    options = earlier.options | changed | {"fill": earlier.fill} | ({"volume": volume} if min_volume else {})
    report = pd.concat([earlier.report, ragged.report()], ignore_index=True)
    return CleanPrices(result, report, between(earlier.raw, start, end), options)


DEFAULTS: dict[str, Any] = dict(clean_prices.__kwdefaults__ or {})


def patch_prices(table: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    """Clean as far as that excludes no asset. What remains of long gaps is NaN, also before a late start."""
    if len(table) < 2:
        return table.where(np.isfinite(table) & (table > 0))
    ragged = Ragged(table, options["spike"])
    ragged.drop_empty_rows(options["min_row_share"], options["max_gap"])
    values = ragged.values.copy()
    values[ragged.suspects] = np.where(ragged.flaws, np.nan, values[ragged.suspects])
    patched = pd.DataFrame(values.T, ragged.index, table.columns, copy=False)
    return patched.ffill(limit=options["max_gap"]) if options["max_gap"] and ragged.flaws.any() else patched


def _too_few_assets(table: pd.DataFrame, report: pd.DataFrame, needed: int) -> InputError:
    """The error for a table that cleaning has left too little of, with a better date range if there is one."""
    reasons = report.loc[report["action"] == "excluded", "reason"].value_counts()
    left = table.shape[1] - reasons.sum()
    why = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
    message = f"only {left:,} of {table.shape[1]:,} assets are left after cleaning ({why})"
    values = table.to_numpy().T
    shorter = table.iloc[best_range(np.isfinite(values) & (values > 0), needed)]
    if 2 <= len(shorter) < len(table):
        trial = Ragged(shorter, None)
        trial.exclude_incomplete(MAX_GAP)
        if trial.kept.sum() >= max(needed, left + 1):
            span = f"from {spell_time(shorter.index[0])} to {spell_time(shorter.index[-1])}"
            fix = "pass those as start and end (--start, --end)"
            return InputError(f"{message}; {trial.kept.sum():,} have prices {span}: {fix}")
    return InputError(f"{message}, and {needed:,} are needed; other dates, or looser rules such as max_gap, may help")
