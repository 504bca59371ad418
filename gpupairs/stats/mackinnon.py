"""MacKinnon's (1994) approximate p-values for unit-root statistics.

His coefficients stand here because importing them from statsmodels takes longer than most scans.
"""

import math
from typing import NamedTuple

from gpupairs.backend import Array, Device

#: Added outside his range, where p is 0 or 1, so that scores still sort as the statistics do.
_BEYOND = 100.0


class _Curve(NamedTuple):
    """From `lowest` to `highest`, the normal quantile of p is one polynomial below `knee`, and another above."""

    lowest: float
    knee: float
    highest: float
    below: tuple[float, ...]
    above: tuple[float, ...]


#: By the trend, and the number of series in the regression.
_CURVES = {
    ("n", 1): _Curve(-19.04, -1.04, math.inf, (0.6344, 1.2378, 0.032496), (0.4797, 0.93557, -0.06999, 0.033066)),
    ("n", 2): _Curve(-19.62, -1.53, 1.51, (1.9129, 1.3857, 0.035322), (1.5578, 0.8558, -0.2083, -0.033549)),
    ("n", 3): _Curve(-21.21, -2.68, 0.86, (2.7648, 1.4502, 0.034186), (2.2268, 0.68093, -0.32362, -0.054448)),
    ("n", 4): _Curve(-23.25, -3.09, 0.88, (3.4336, 1.4835, 0.0319), (2.7654, 0.64502, -0.30811, -0.044946)),
    ("n", 5): _Curve(-21.63, -3.07, 1.05, (4.0999, 1.5533, 0.0359), (3.2684, 0.68051, -0.26778, -0.034972)),
    ("n", 6): _Curve(-25.74, -3.77, 1.24, (4.5388, 1.5344, 0.029807), (3.7268, 0.7167, -0.23648, -0.028288)),
    ("c", 1): _Curve(-18.83, -1.61, 2.74, (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)),
    ("c", 2): _Curve(-18.86, -2.62, 0.92, (2.92, 1.5012, 0.039796), (2.1945, 0.64695, -0.29198, -0.042377)),
    ("c", 3): _Curve(-23.48, -3.13, 0.55, (3.4699, 1.4856, 0.03164), (2.5893, 0.45168, -0.36529, -0.050074)),
    ("c", 4): _Curve(-28.07, -3.47, 0.61, (3.9673, 1.4777, 0.026315), (3.0387, 0.45452, -0.33666, -0.041921)),
    ("c", 5): _Curve(-25.96, -3.78, 0.79, (4.5509, 1.5338, 0.029545), (3.5049, 0.52098, -0.29158, -0.033468)),
    ("c", 6): _Curve(-23.27, -3.93, 1.0, (5.1399, 1.6036, 0.034445), (3.9489, 0.58933, -0.25359, -0.02721)),
    ("ct", 1): _Curve(-16.18, -2.89, 0.7, (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)),
}


def mackinnon_scores(device: Device, statistics: Array, trend: str, series: int) -> Array:
    """The normal quantile of each statistic's p-value."""
    xp, curve = device.xp, _CURVES[trend, series]
    below, above = _polynomial(curve.below, statistics), _polynomial(curve.above, statistics)
    scores = xp.where(statistics <= curve.knee, below, above)
    scores = xp.where(statistics < curve.lowest, statistics - _BEYOND, scores)
    return xp.where(statistics > curve.highest, statistics + _BEYOND, scores)


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    total = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total
