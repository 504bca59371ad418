"""Tables unlike the other suites': hourly, weakly correlated, and rounded to cents, so with many ties."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

SIZES = {"small": (30, 250), "usual": (500, 1_260), "wide": (5_000, 2_500), "long": (400, 25_000)}
#: Rankings keep this many pairs.
TOP = 1_000
#: All the copulas would take hours. So many pairs and vines are fitted.
_COPULAS = {"small": (15, 7), "usual": (40, 6), "wide": (400, 16), "long": (20, 2)}


class Inputs:
    """One table, and what the calls take from it. Its files are kept in `folder`."""

    def __init__(self, size: str, folder: Path) -> None:
        self.size, self.folder = size, folder
        self.assets, self.bars = assets, bars = SIZES[size]
        rng = np.random.default_rng(99)
        walks = rng.standard_t(5, (assets, bars))
        for sector, factor in enumerate(rng.standard_t(5, (12, bars))):
            walks[sector::12] += 0.3 * factor
        walks *= 0.3 / bars**0.5
        prices = np.exp(np.cumsum(walks, axis=1, out=walks), out=walks)
        prices *= 40
        names = np.array([f"X{k}" for k in range(assets)], dtype=object)
        dates = pd.date_range("2020", periods=bars, freq="h", name="date")
        self.prices = pd.DataFrame(prices.round(2, out=prices).T, dates, list(names), copy=False)
        self.x, self.y = prices[:2]
        self.values, self.all_pairs, self.half = assets * bars, math.comb(assets, 2), bars // 2

        self.pairs = list(map(tuple, names.reshape(-1, 2)))
        self.groups = list(map(tuple, names[: assets // 4 * 4].reshape(-1, 4)))
        self.copula_pairs, self.vine_groups = self.pairs[: _COPULAS[size][0]], self.groups[: _COPULAS[size][1]]
        self.windows = {"formation": min(self.half, 252), "trading": min(self.half // 2, 126)}
        self.periods = len(range(self.windows["formation"], bars - 1, self.windows["trading"]))

    @cached_property
    def csv(self) -> Path:
        if not (file := self.folder / f"{self.size}.csv").exists():
            table = pa.table({"date": self.prices.index.as_unit("s"), **self.prices})
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))
        return file

    @cached_property
    def parquet(self) -> Path:
        if not (file := self.folder / f"{self.size}.parquet").exists():
            self.prices.to_parquet(file)
        return file

    @cached_property
    def npy(self) -> Path:
        """The first 52 assets, for the peers in other environments."""
        np.save(file := self.folder / f"{self.size}.npy", self.prices.to_numpy()[:, :52])
        return file
