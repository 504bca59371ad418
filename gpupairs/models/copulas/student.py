"""The log-density of Student's copula, which would otherwise take most of the time of a fit.

pyvinecopulib inverts the t distribution twice for every bar. But with z the normal quantile, log(t quantile / z) is a
smooth function of z², so a Chebyshev series through a few exact values gives all the rest to about 1e-10.
"""

import numpy as np

from gpupairs.backend import Array, Scratch, kernel, open_device

#: Probabilities are held this far from 0 and 1, as in pyvinecopulib. `_REACH` is above the z² of that.
_MARGIN, _REACH = 1e-10, 41.0
_ANGLES = np.pi * (np.arange(32) + 0.5) / 32
_NODES = np.sqrt(_REACH * (1 + np.cos(_ANGLES)) / 2)
#: From the values at the nodes to the coefficients of the series.
_TO_SERIES = np.cos(np.outer(_ANGLES, np.arange(32))) / np.r_[32, [16] * 31]


def student_log_density(u: np.ndarray, rho: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """Shape (pairs, bars), from `u` of shape (2, pairs, bars)."""
    out = np.empty(u.shape[1:])
    with open_device("cpu") as cpu:
        special = cpu.special
        ratios = np.log(-special.stdtrit(nu[:, None], special.ndtr(-_NODES)) / _NODES)
        series = np.einsum("pn,nk->pk", ratios, _TO_SERIES)  # BLAS would round by the number of pairs
        z = cpu.array(special.ndtri(u.clip(_MARGIN, 1 - _MARGIN)))
        _log_density(cpu, len(out), z, series, cpu.array(rho), cpu.array(nu), out, *[Scratch((2, u.shape[2]))] * 2)
        scale = np.log(nu / 2) + 2 * (special.gammaln(nu / 2) - special.gammaln((nu + 1) / 2))
    return out + (scale - np.log1p(-rho * rho) / 2)[:, None]


@kernel
def _log_density(
    pair: int, z: Array, series: Array, rhos: Array, nus: Array, out: Array, t: Array, last: Array
) -> None:
    """All but the constant."""
    rho, nu, bars = rhos[pair], nus[pair], z.shape[2]
    for side in range(2):
        for bar in range(bars):
            t[side, bar], last[side, bar] = 0.0, 0.0
        for k in range(series.shape[1] - 1, -1, -1):  # Clenshaw's recurrence
            for bar in range(bars):
                x = (z[side, pair, bar] * z[side, pair, bar] * (2 / _REACH) - 1) * (2 if k > 0 else 1)
                t[side, bar], last[side, bar] = series[pair, k] + x * t[side, bar] - last[side, bar], t[side, bar]
    for bar in range(bars):
        a, b = z[0, pair, bar] * np.exp(t[0, bar]), z[1, pair, bar] * np.exp(t[1, bar])
        joint = 1 + ((a - rho * b) * (a - rho * b) / ((1 - rho) * (1 + rho)) + b * b) / nu
        out[pair, bar] = ((nu + 1) * np.log((1 + a * a / nu) * (1 + b * b / nu)) - (nu + 2) * np.log(joint)) / 2
