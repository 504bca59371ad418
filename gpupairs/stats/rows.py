"""Passes over every row of a table of shape (series, bars): returns, centring and scaling."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpupairs.backend import Array, Device, inline, kernel, lane_sum, lanes, map_tiles
from gpupairs.data.universe import Prices


def each_row(device: Device, work: Callable[[slice], object], series: Array) -> None:
    """Run a quick pass that needs no memory of its own. Only a large table is worth sharing among threads."""
    map_tiles(device, work, len(series), item_bytes=series.shape[1] // 4, label="preparing")


def returns_of(device: Device, prices: Prices) -> Array:
    """Each bar's price over the one before, less one. Shape (assets, bars - 1)."""
    if len(prices.rows) < len(prices.table):  # the other rows need not be copied to the device
        prices = Prices(prices[:], np.arange(len(prices.rows)))
    table, assets = device.array(prices.table), device.array(prices.rows)
    out = device.xp.empty((len(assets), table.shape[1] - 1))
    each_row(device, lambda rows: _returns(device, len(out[rows]), table, assets[rows], out[rows]), out)
    return out


def centre(device: Device, series: Array) -> tuple[Array, Array]:
    """Each row less its mean, and the means. A constant row becomes exactly zero."""
    centred, means = device.xp.empty(series.shape), device.xp.empty(len(series))
    centre_into(device, series, centred, means)
    return centred, means


def centre_into(device: Device, series: Array, centred: Array, means: Array) -> None:
    """`centre`, into arrays that do not overlap `series`."""
    _centre(device, len(series), series, centred, means)


def row_moments(device: Device, series: Array) -> tuple[Array, Array]:
    """Each row's mean, and what gives it unit length about that; zero for a constant row."""
    means, scales = device.xp.empty(len(series)), device.xp.empty(len(series))
    each_row(device, lambda rows: _moments(device, len(means[rows]), series[rows], means[rows], scales[rows]), series)
    return means, scales


def rescale(device: Device, series: Array, means: Array, scales: Array, dtype: Any = np.float64) -> Array:
    """Each row less its mean, times its scale."""
    out = device.xp.empty(series.shape, dtype)
    each_row(
        device, lambda rows: _rescale(device, len(out[rows]), series[rows], means[rows], scales[rows], out[rows]), out
    )
    return out


@inline
def _lane_mean(x: Array) -> float:
    """That of a constant is exact."""
    total = 0.0
    for bar in lanes(len(x)):
        total += x[bar] - x[0]
    return x[0] + lane_sum(total) / len(x)


@kernel
def _returns(row: int, prices: Array, assets: Array, out: Array) -> None:
    price = prices[assets[row]]
    for bar in lanes(out.shape[1]):
        out[row, bar] = price[bar + 1] / price[bar] - 1


@kernel
def _centre(row: int, series: Array, centred: Array, means: Array) -> None:
    mean = _lane_mean(series[row])
    means[row] = mean
    for bar in lanes(series.shape[1]):
        centred[row, bar] = series[row, bar] - mean


@kernel
def _moments(row: int, series: Array, means: Array, scales: Array) -> None:
    mean, squares = _lane_mean(series[row]), 0.0
    for bar in lanes(series.shape[1]):
        squares += (series[row, bar] - mean) * (series[row, bar] - mean)
    squares = lane_sum(squares)
    means[row], scales[row] = mean, 1 / np.sqrt(squares) if squares > 0 else 0.0


@kernel
def _rescale(row: int, series: Array, means: Array, scales: Array, out: Array) -> None:
    for bar in lanes(series.shape[1]):
        out[row, bar] = (series[row, bar] - means[row]) * scales[row]
