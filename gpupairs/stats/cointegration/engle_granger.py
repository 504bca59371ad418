"""Engle and Granger's (1987) test for a tile of pairs or groups."""

from dataclasses import dataclass

import numpy as np

from gpupairs.backend import Array, Device, kernel, lanes
from gpupairs.stats.algebra import lagged_dot
from gpupairs.stats.cointegration.regression import Hedge, Levels
from gpupairs.stats.dickey_fuller import LagRule, unit_root_statistics
from gpupairs.stats.mackinnon import mackinnon_scores
from gpupairs.stats.moments import HEAD, LAGGED, MEAN, SQUARES, TAIL, TOTALS, series_moments
from gpupairs.stats.reversion import count_crossings, half_lives, hurst_exponents, hurst_lags, mean_crossings
from gpupairs.stats.status import Flaw

#: Arrays with a row for each group.
Rows = dict[str, Array]

#: The score of a group that could not be tested. It sorts last.
UNTESTED = 1e300


@dataclass
class EngleGranger:
    """The test with its settings, on one universe.

    A pair's spread is never formed: its moments are quadratic in the hedge ratio, so they follow from each
    asset's own moments and the pair's lagged cross-products.

    Attributes
    ----------
    directions
        How many of a group's members take a turn as the one that is regressed. The lowest statistic is kept.
    max_p
        Rows with a larger p-value are dropped before their other statistics are computed.
    """

    device: Device
    levels: Levels
    intercept: bool
    hedge: Hedge
    rule: LagRule
    directions: int
    max_p: float | None

    def __post_init__(self) -> None:
        self.bars, centred = self.levels.bars, self.levels.centred
        self.depth = max(self.rule.most, hurst_lags(self.bars))
        self.changes = centred[:, 1:] - centred[:, :-1]
        self.own = series_moments(self.device, centred, self.levels.means, self.depth)

    def group_bytes(self, size: int) -> int:
        """Working memory for one group."""
        matrix = self.device.scratch_bytes(self.rule.matrix)
        return matrix + 400 + (96 * (self.depth + 1) if size == 2 else 32 * self.bars)

    def test_rows(self, rows: slice) -> tuple[Rows, Array]:
        """Test each asset of `rows` with every later asset. See `_test` for the result.

        The cross-products at lags k and -k together are one matrix product, of b's changes with the sum of
        a's shifted both ways.
        """
        xp, centred = self.device.xp, self.levels.centred
        count, later = rows.stop - rows.start, len(centred) - rows.start
        shifted = xp.zeros((count, self.depth + 1, self.bars - 1))
        for lag in range(self.depth + 1):
            shifted[:, lag, lag:] = self.changes[rows, : self.bars - 1 - lag]
            shifted[:, lag, : self.bars - 1 - lag] += self.changes[rows, lag:]
        cross = (self.changes[rows.start :] @ shifted.reshape(-1, self.bars - 1).T).reshape(-1, self.depth + 1)
        a, b = xp.nonzero(xp.arange(count)[:, None] < xp.arange(later))
        members = xp.stack([a, b], axis=1) + rows.start
        products = xp.empty((len(a), 2, 2))
        products[:, 0, 1] = products[:, 1, 0] = (centred[rows] @ centred[rows.start :].T)[a, b]
        products[:, 0, 0], products[:, 1, 1] = self.levels.squares[members.T]
        return self._test(members, products, cross[b * count + a])

    def test_groups(self, members: Array) -> tuple[Rows, Array]:
        """Test the given groups. See `_test` for the result."""
        cross = None
        if members.shape[1] == 2:
            cross = self.device.xp.empty((len(members), self.depth + 1))
            _cross_products(self.device, len(members), self.changes, members, cross)
        return self._test(members, self.levels.products(members), cross)

    def p_values(self, scores: Array) -> Array:
        """MacKinnon's p-value, times the number of directions from which the best was picked.

        Total least squares has no direction, but leans towards the better one: undoubled, it passes 10% of
        independent walks at the 5% level.
        """
        tries = 2 if self.hedge == "tls" else self.directions
        return self.device.xp.minimum(tries * self.device.special.ndtr(scores), 1)

    def _test(self, members: Array, products: Array, cross: Array | None) -> tuple[Rows, Array]:
        """The rows that are kept, with each one's ``place`` in `members`; and the p-values of the others."""
        device, xp, size = self.device, self.device.xp, members.shape[1]
        rows = self._direction(members, products, cross)
        flaws = rows.pop("flaw")
        for first in range(1, self.directions):
            turn = device.array([first, *range(first), *range(first + 1, size)])
            turned = device.array(members[:, turn]), device.array(products[:, turn[:, None], turn])
            other = self._direction(*turned, cross)
            better = xp.flatnonzero(other["statistic"] < rows["statistic"])
            flaws = xp.maximum(flaws, other.pop("flaw"))
            for name, column in other.items():
                rows[name][better] = column[better]

        flaws[(flaws == 0) & xp.isnan(rows["statistic"])] = int(Flaw.DETERMINISTIC)
        scores = mackinnon_scores(device, rows["statistic"], "c" if self.intercept else "n", size)
        rows |= {"flaw": flaws, "score": xp.where(flaws == 0, scores, UNTESTED), "place": xp.arange(len(members))}
        dropped = xp.empty(0)
        if self.max_p is not None:
            p_values = self.p_values(rows["score"])
            passed = (p_values <= self.max_p) & (flaws == 0)
            dropped, kept = p_values[~passed & (flaws == 0)], xp.flatnonzero(passed)
            rows = {name: column[kept] for name, column in rows.items()}

        moments = rows.pop("moments")
        rows["hurst"] = hurst_exponents(device, moments, self.bars, hurst_lags(self.bars))
        rows["half_life"] = half_lives(device, moments, self.bars)
        if size == 2:
            a, b = device.array(rows["members"].T)
            rows["crossings"] = count_crossings(device, self.levels.centred, a, b, rows["ratios"].ravel())
        else:
            rows["crossings"] = mean_crossings(device, self.levels.spreads(rows["members"], rows["ratios"]))
        return rows, dropped

    def _direction(self, members: Array, products: Array, cross: Array | None) -> Rows:
        """Regress the first member on the rest, and test the spread."""
        device, xp = self.device, self.device.xp
        ratios, offsets, flaws = self.levels.fit(members, products, self.intercept, self.hedge)
        means = offsets * (not self.intercept)
        if cross is None:
            moments = series_moments(device, self.levels.spreads(members, ratios), means, self.depth)
        else:
            moments = xp.empty((len(members), 4, self.depth + 1))
            _pair_moments(device, len(members), self.own, members, products, cross, ratios, means, moments)
        statistics, lags = unit_root_statistics(device, moments, self.bars, 0, self.rule)
        return {
            "members": members.astype(np.int32),
            "ratios": ratios,
            "intercept": offsets - means,
            "statistic": statistics,
            "lags": lags,
            "moments": moments,
            "flaw": flaws,
        }


@kernel
def _cross_products(pair: int, changes: Array, members: Array, out: Array) -> None:
    a, b = changes[members[pair, 0]], changes[members[pair, 1]]
    for lag in range(out.shape[1]):
        out[pair, lag] = lagged_dot(a, b, lag) + lagged_dot(b, a, lag)


@kernel
def _pair_moments(
    pair: int, own: Array, members: Array, products: Array, cross: Array, ratios: Array, means: Array, out: Array
) -> None:
    a, b, ratio = own[members[pair, 0]], own[members[pair, 1]], ratios[pair, 0]
    for lag in lanes(out.shape[2]):
        out[pair, LAGGED, lag] = a[LAGGED, lag] - ratio * (cross[pair, lag] - ratio * b[LAGGED, lag])
        out[pair, HEAD, lag] = a[HEAD, lag] - ratio * b[HEAD, lag]
        out[pair, TAIL, lag] = a[TAIL, lag] - ratio * b[TAIL, lag]
    gram = products[pair]
    out[pair, TOTALS, SQUARES] = gram[0, 0] - ratio * (2 * gram[0, 1] - ratio * gram[1, 1])
    out[pair, TOTALS, MEAN] = means[pair]
