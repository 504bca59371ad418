"""Plots of pair measures and distributions."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from gpupairs.backend import DeviceName
from gpupairs.data.names import name_order
from gpupairs.report.plot.canvas import GREY, Axes, cleaned, finish, legend, one_series, panels, some_groups, text
from gpupairs.report.plot.groups import rank_scatter
from gpupairs.selection.rankings import MEASURES, rank_pairs
from gpupairs.stats.distribution import ecdf

#: Pairs x bars for `measures`: some seconds of work, and far more pairs than the picture has cells.
_MAX_WORK = 200_000_000


def quantiles(prices: Any, pair: Any, *, device: DeviceName = "auto", ax: Axes = None) -> Axes:
    """The quantile plot of a pair's returns, whose mean distance to the diagonal is the ``"diagonal"`` measure."""
    names = some_groups(pair)[0]
    panel = rank_scatter(prices, [names[:2]], device=device, ax=ax)
    panel.get_legend().remove()
    return finish(panel, "Quantile plot", text(names[0]), text(names[1]))


def measures(
    prices: Any, *, on: Literal["returns", "prices"] = "returns", device: DeviceName = "auto", ax: Axes = None
) -> Axes:
    """Kendall's tau over all pairs, and each other measure against it. Darker cells hold more pairs.

    Of a large table it takes evenly spaced assets, and the first panel says how many.
    """
    axes = panels(ax, len(MEASURES), columns=3, size=(4.4, 3.6))
    clean = cleaned(prices)
    bars, assets = clean.prices.shape
    count = min(assets, math.isqrt(2 * _MAX_WORK // bars))
    chosen = name_order(clean.prices.columns)[np.arange(count) * assets // count]
    clean, upper = replace(clean, prices=clean.prices.iloc[:, chosen]), np.triu_indices(count, 1)
    scores = {name: rank_pairs(clean, name, on=on, matrix=True, device=device).to_numpy()[upper] for name in MEASURES}
    for panel, (name, values) in zip(axes, scores.items(), strict=True):
        if name == "kendall":
            panel.hist(values[np.isfinite(values)], bins=60)
            finish(panel, f"The pairs of {count:,} of {assets:,} assets" if count < assets else "", name, "pairs")
        else:
            panel.hexbin(scores["kendall"], values, gridsize=50, bins="log", mincnt=1, cmap="viridis_r", linewidths=0)
            finish(panel, x="kendall", y=name)
    return axes


def ecdfs(series: Any, *, device: DeviceName = "auto", ax: Axes = None) -> Axes:
    """The step ECDF of a series beside the linear one. They differ visibly on a few dozen values."""
    [panel], values = panels(ax), one_series(series).dropna().to_numpy()
    linear, step = (ecdf(values, kind=kind, device=device) for kind in ("linear", "step"))
    margin = 0.1 * np.ptp(values)
    x = np.union1d(values, np.linspace(values.min() - margin, values.max() + margin, 400))
    panel.step(x, step(x), where="post", color=GREY, label="step")
    panel.plot(x, linear(x), label="linear")
    legend(panel)
    return finish(panel, "Empirical distribution", "value", "probability")
