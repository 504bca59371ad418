"""What counts as an extreme change of a spread. Changes have shape (spreads, bars), on the device."""

from typing import Any

import numpy as np

from gpupairs.backend import Array


def quantile_thresholds(xp: Any, changes: Array, long: float, short: float) -> tuple[Array, Array]:
    """Those quantiles of each row's rises, and of its falls as negative numbers. NaN where it has none."""
    return _quantile_of_rises(xp, changes, long), -_quantile_of_rises(xp, -changes, 1 - short)


def threshold_scores(xp: Any, changes: Array, long: Array, short: Array) -> Array:
    """-1 at the long threshold and 1 at the short one. A side without a threshold scores zero."""
    reach = xp.where(changes > 0, long[:, None], -short[:, None])
    return -changes / xp.where(xp.isnan(reach), np.inf, reach)


def _quantile_of_rises(xp: Any, changes: Array, level: float) -> Array:
    """Linear between the nearest two, as NumPy's `quantile`."""
    rising, rows = changes > 0, xp.arange(len(changes))
    ordered = xp.sort(xp.where(rising, changes, np.nan), axis=1)
    place = xp.maximum(rising.sum(axis=1) - 1, 0) * float(level)
    below, above = ordered[rows, xp.floor(place).astype(int)], ordered[rows, xp.ceil(place).astype(int)]
    return below + (above - below) * (place % 1)
