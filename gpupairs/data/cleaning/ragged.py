"""A table on its way to being clean: the steps that `clean_prices` takes, and their record."""

from typing import Any

import numpy as np
import pandas as pd

from gpupairs.data.calendar import spell_time
from gpupairs.data.cleaning.coverage import rows_to_keep
from gpupairs.data.cleaning.gaps import fill_gaps, find_runs, find_spikes
from gpupairs.data.cleaning.report import NO_ASSET, Entries, tabulate
from gpupairs.errors import InputError

#: Prices checked at a time: few enough that the temporaries stay in cache.
_BLOCK = 1 << 16
_FLAWS = ("missing", "not a positive number", "spike")
#: With a larger share of negative values, a table holds something other than prices.
_MAX_NEGATIVE = 0.25


class Ragged:
    """Prices of shape (assets, bars). Only the assets that have a flaw are ever looked at closely."""

    def __init__(self, table: pd.DataFrame, spike: float | None) -> None:
        self.table, self.index = table, table.index
        self.values = table.to_numpy().T
        self.kept = np.ones(len(self.values), dtype=bool)
        self.missing = np.zeros(len(self.values), dtype=int)
        self.log: list[Entries] = []
        self.rows = np.arange(len(table))
        self.filled: tuple[np.ndarray, np.ndarray] | None = None
        self.suspects, self.moves = _find_suspects(self.values, spike or np.inf), _count_moves(self.values)
        #: For each suspect and bar: 0 if the price is good, or else its flaw's position in `_FLAWS` plus one.
        self.flaws = np.zeros((len(self.suspects), len(table)), dtype=np.int8)
        if len(self.suspects):
            prices = self.values[self.suspects]
            if (negative := (prices < 0).sum() / self.values.size) > _MAX_NEGATIVE:
                raise InputError(f"{negative:.0%} of the values are negative; pass prices, not returns or spreads")
            self.flaws[np.isnan(prices)] = 1
            self.flaws[(prices <= 0) | np.isinf(prices)] = 2
            if spike is not None:
                self.flaws[find_spikes(np.where(self.flaws, np.nan, prices), spike)] = 3

    def drop_empty_rows(self, min_share: float, max_gap: int) -> None:
        """Drop the rows in which hardly any asset has a price."""
        if not len(self.suspects):
            return
        present = np.ones(self.values.shape, dtype=bool)
        present[self.suspects] = self.flaws == 0
        keep = rows_to_keep(present, min_share, max_gap)
        if keep.sum() < 2:
            raise InputError(
                f"only {keep.sum()} of {len(keep):,} rows hold positive prices; is this a table of prices?"
            )
        if not keep.all():
            _, first, last = find_runs(~keep[None])
            self._record("dropped", "nearly empty", np.full(len(first), NO_ASSET), first, last)
            self.rows = self.rows[keep]
            self.index, self.values, self.flaws = self.index[keep], self.values[:, keep], self.flaws[:, keep]
            self.moves = _count_moves(self.values)

    def refuse_gaps(self) -> None:
        """Raise an error that names the first gap, if there is one."""
        rows, bars = np.nonzero(self.flaws)
        if len(rows):
            asset, flaw = self.table.columns[self.suspects[rows[0]]], _FLAWS[self.flaws[rows[0], bars[0]] - 1]
            raise InputError(
                f"{asset!r} has a gap at {spell_time(self.index[bars[0]])} ({flaw}), one of {len(rows):,} in "
                "the table; fill='forward' carries prices over short gaps"
            )

    def exclude_incomplete(self, max_gap: int) -> int:
        """Exclude the assets whose gaps cannot be filled. Return the number that have any prices."""
        if not len(self.suspects):
            return len(self.kept)
        self.missing[self.suspects] = (self.flaws != 0).sum(axis=1)
        rows, first, last = find_runs(self.flaws != 0)
        opens, closes, long = first == 0, last == len(self.index) - 1, last - first >= max_gap
        rules = {"no prices": opens & closes, "starts late": opens, "ends early": closes & long, "long gap": long}
        for reason, runs in rules.items():
            self._exclude(reason, self.suspects[rows[runs]], first[runs], last[runs])
        return len(self.kept) - int((opens & closes).sum())

    def fill(self, fill: str) -> None:
        """Fill the gaps of the assets that are left."""
        rows = np.flatnonzero(self.kept[self.suspects] & self.flaws.any(axis=1))
        if not len(rows):
            return
        assets, flaws = self.suspects[rows], self.flaws[rows]
        gappy = np.where(flaws, np.nan, self.values[assets])
        self.filled = assets, fill_gaps(gappy, fill)
        self.moves[assets] = _count_moves(fill_gaps(gappy, "forward"))
        for code, reason in enumerate(_FLAWS, 1):
            row, first, last = find_runs(flaws == code)
            self._record("filled", reason, assets[row], first, last)

    def lowest_prices(self) -> np.ndarray:
        """Each asset's, bad ticks aside."""
        lowest = self.values.min(axis=1)
        lowest[self.suspects] = np.where(self.flaws, np.inf, self.values[self.suspects]).min(axis=1)
        return lowest

    def exclude(self, reason: str, marked: np.ndarray) -> None:
        """Exclude the marked assets."""
        self._exclude(reason, np.flatnonzero(marked))

    def _exclude(self, reason: str, assets: np.ndarray, first: Any = 0, last: Any = None) -> None:
        """Each asset is reported once, for the first reason that applies."""
        if not len(assets):
            return
        _, first, last = np.broadcast_arrays(assets, first, len(self.index) - 1 if last is None else last)
        once = np.unique(assets, return_index=True)[1]
        once = once[self.kept[assets[once]]]
        self._record("excluded", reason, assets[once], first[once], last[once])
        self.kept[assets] = False

    def _record(self, action: str, reason: str, assets: np.ndarray, first: np.ndarray, last: np.ndarray) -> None:
        if len(assets):
            self.log.append(Entries(action, reason, assets, self.rows[first], self.rows[last], last - first + 1))

    def report(self) -> pd.DataFrame:
        """Every change so far. A fill no longer counts once its asset has been excluded."""
        log = [part.of(self.kept[part.assets]) if part.action == "filled" else part for part in self.log]
        return tabulate(log, self.table)

    def result(self) -> pd.DataFrame:
        """The table as it stands: a view of the one that came in, if nothing has changed."""
        if not self.log:
            return self.table.copy(deep=False)
        values = self.values[self.kept]
        if self.filled is not None:
            assets, prices = self.filled
            values[np.cumsum(self.kept)[assets[self.kept[assets]]] - 1] = prices[self.kept[assets]]
        return pd.DataFrame(values.T, self.index, self.table.columns[self.kept], copy=False)


def _find_suspects(values: np.ndarray, spike: float) -> np.ndarray:
    """The assets that may have a gap or a bad tick. A narrow range clears most, and small steps most of the rest."""
    lowest = values.min(axis=1)
    with np.errstate(all="ignore"):
        calm = values.max(axis=1) / spike < lowest
        calm &= lowest > 0
        ranging, step = np.flatnonzero(~calm & (lowest > 0)), max(_BLOCK // values.shape[1], 16)
        for start in range(0, len(ranging), step):
            prices = values[block := ranging[start : start + step]]
            growth = prices[:, 1:] / prices[:, :-1]
            calm[block] = (growth.max(axis=1) < spike) & (growth.min(axis=1) > 1 / spike)
    return np.flatnonzero(~calm)


def _count_moves(values: np.ndarray) -> np.ndarray:
    return (values[:, 1:] != values[:, :-1]).sum(axis=1, dtype=np.int32)
