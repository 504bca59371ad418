"""How the same jobs are done without gpupairs. Each function yields the names and seconds of its peers.

A peer goes from the price table to a labelled result, and is spared cleaning. Where no library has the job, it is
the usual few lines of pandas or of `np.polyfit`. One that loops over items is timed on
one or a few, and scaled.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import bottleneck
import hyper_corr
import numpy as np
import pandas as pd
import pyvinecopulib as pv
import statsmodels.api as sm
from arch import unitroot
from scikit_posthocs import posthoc_vanwaerden
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster as clustering
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from statsmodels.tsa.vector_ar.vecm import coint_johansen
from threadpoolctl import threadpool_limits

import gpupairs as gp
from benchmarks import trading
from benchmarks.environments import run_peer
from benchmarks.everything.cases import FAMILIES
from benchmarks.everything.inputs import TOP, Inputs
from benchmarks.measure import once, timed
from gpupairs.stats.reversion import hurst_lags

Times = Iterator[tuple[str, float]]


def best(call: Callable[[], Any]) -> float:
    """With or without the libraries' threads, whichever is faster."""
    first, _ = once(call)
    if first > 5:
        return first
    threaded, _ = timed(call, budget=0.5, warm_up=False)
    with threadpool_limits(1):
        return min(threaded, timed(call, budget=0.5, warm_up=False)[0])


def returns(prices: pd.DataFrame) -> np.ndarray:
    return prices.pct_change().to_numpy()[1:]


def read_csv(t: Inputs) -> Times:
    yield "pandas", best(lambda: pd.read_csv(t.csv, index_col=0, parse_dates=True))
    yield "pandas with Arrow", best(lambda: pd.read_csv(t.csv, index_col=0, engine="pyarrow"))


def read_parquet(t: Inputs) -> Times:
    yield "pandas", best(lambda: pd.read_parquet(t.parquet))


def clean_prices(t: Inputs) -> Times:
    yield "pandas", best(lambda: t.prices.where(t.prices > 0).ffill(limit=5).dropna(axis=1))


def ranks(t: Inputs) -> Times:
    def labelled(rank: Callable[..., np.ndarray]) -> pd.DataFrame:
        return pd.DataFrame(rank(t.prices.to_numpy(), axis=0) / t.bars, t.prices.index, t.prices.columns, copy=False)

    yield "pandas", best(lambda: t.prices.rank(pct=True))
    yield "SciPy", best(lambda: labelled(stats.rankdata))
    yield "Bottleneck", best(lambda: labelled(bottleneck.nanrankdata))


def ecdf(t: Inputs) -> Times:
    yield "statsmodels", best(lambda: t.prices.apply(lambda x: sm.distributions.ECDF(x)(x), raw=True))


@cache
def _outside(environment: str, file: Path) -> dict[str, float]:
    return run_peer(environment, f"{environment}_sample.py", file)


@cache
def _ranking(t: Inputs) -> float:
    return best(lambda: t.prices.pct_change().rank(pct=True))


def quadruples(t: Inputs, method: str, count: int | None = None) -> Times:
    count = count or t.assets * math.comb(min(50, t.assets - 1), 3)
    yield "ArbitrageLab", _ranking(t) + _outside("arbitragelab", t.npy)[method] * count


def _best_pairs(t: Inputs, costs: Callable[[np.ndarray], np.ndarray]) -> float:
    """`costs` takes a row of returns for each asset, and gives the upper triangle."""

    def ranking() -> pd.DataFrame:
        scores = costs(returns(t.prices).T)
        kept = scores.argpartition(TOP)[:TOP] if len(scores) > TOP else np.arange(len(scores))
        kept = kept[scores[kept].argsort()]
        a, b = (t.prices.columns.take(side[kept]) for side in np.triu_indices(t.assets, 1))
        return pd.DataFrame({"a": a, "b": b, "score": scores[kept]})

    return best(ranking)


def rank_pairs(t: Inputs, measure: str) -> Times:
    x, y = returns(t.prices.iloc[:, :2]).T
    upper = partial(squareform, checks=False)
    if measure == "kendall":
        hyper_corr.kendalltau(x, y)  # it compiles
        yield "SciPy", best(lambda: stats.kendalltau(x, y)) * t.all_pairs
        yield "hyper-corr", best(lambda: hyper_corr.kendalltau(x, y)) * t.all_pairs
    elif measure == "van_der_waerden":
        yield "scikit-posthocs", best(lambda: posthoc_vanwaerden([x, y])) * t.all_pairs
    elif measure == "pearson":
        yield "`np.corrcoef`", _best_pairs(t, lambda r: -upper(np.corrcoef(r)))
    elif measure == "spearman":
        yield "`spearmanr`", _best_pairs(t, lambda r: -upper(stats.spearmanr(r, axis=1)[0]))
        yield "Bottleneck", _best_pairs(t, lambda r: -upper(np.corrcoef(bottleneck.rankdata(r, axis=1))))
    elif measure == "distance":
        yield "scikit-learn", _best_pairs(t, lambda r: upper(metrics.euclidean_distances(r)))
        if t.assets <= 500 and t.bars <= 2_500:  # beyond, it is far the slower
            yield "`pdist`", _best_pairs(t, lambda r: pdist(np.ascontiguousarray(r)))
    else:
        yield "`pdist`", _best_pairs(t, lambda r: pdist(bottleneck.rankdata(r, axis=1), "cityblock"))


def _one_test(t: Inputs, bars: int | None = None) -> Times:
    x, y = np.log(t.x[:bars]), np.log(t.y[:bars])
    yield "statsmodels", best(lambda: sm.tsa.coint(x, y))
    yield "arch", best(lambda: unitroot.engle_granger(x, y, method="aic").pvalue)


def cointegration(t: Inputs) -> Times:
    return ((name, each * t.all_pairs) for name, each in _one_test(t))


def johansen(t: Inputs) -> Times:
    logs = np.log(t.prices.to_numpy()[:, :4])
    yield "statsmodels", best(lambda: coint_johansen(logs, 0, 1)) * len(t.groups)


def spreads(t: Inputs) -> Times:
    def residuals() -> pd.DataFrame:
        logs = dict(np.log(t.prices).items())
        fits = {(a, b): np.polyfit(logs[b], logs[a], 1) for a, b in t.pairs}
        columns = {(a, b): logs[a].to_numpy() - np.polyval(fit, logs[b].to_numpy()) for (a, b), fit in fits.items()}
        return pd.DataFrame(columns, t.prices.index)

    yield "`np.polyfit`", best(residuals)


def adf(t: Inputs) -> Times:
    yield "statsmodels", best(lambda: sm.tsa.adfuller(t.x)) * t.assets
    yield "arch", best(lambda: unitroot.ADF(t.x).pvalue) * t.assets


def hurst(t: Inputs) -> Times:
    lags = np.arange(1, hurst_lags(t.bars) + 1)

    def exponent(x: np.ndarray) -> float:
        return np.polyfit(np.log(lags), np.log([np.std(x[k:] - x[:-k]) for k in lags]), 1)[0]

    yield "NumPy", best(lambda: t.prices.apply(exponent, raw=True))


def half_life(t: Inputs) -> Times:
    yield (
        "`np.polyfit`",
        best(lambda: -np.log(2) / np.log(t.prices.apply(lambda x: np.polyfit(x[:-1], x[1:], 1)[0], raw=True))),
    )


def crossings(t: Inputs) -> Times:
    yield "pandas", best(lambda: (np.sign(t.prices - t.prices.mean()).diff().abs() == 2).sum())


def _loadings(prices: pd.DataFrame, solver: str) -> pd.DataFrame:
    return pd.DataFrame(PCA(10, svd_solver=solver).fit(scale(returns(prices))).components_.T, prices.columns)


@cache
def _reduced(t: Inputs, bars: int | None = None) -> tuple[float, np.ndarray]:
    """By the fastest of scikit-learn's exact solvers."""
    prices = t.prices.iloc[:bars]
    solvers = "arpack", "covariance_eigh" if t.assets <= len(prices) else "full"
    time = min(best(partial(_loadings, prices, solver)) for solver in solvers)
    return time, np.ascontiguousarray(_loadings(prices, "arpack"))


def pca(t: Inputs) -> Times:
    yield "scikit-learn", _reduced(t)[0]


def _optics(points: np.ndarray) -> np.ndarray:
    return clustering.OPTICS(min_samples=4, xi=0.1).fit_predict(points)


def _dbscan(points: np.ndarray) -> np.ndarray:
    distances = np.sort(NearestNeighbors(n_neighbors=5).fit(points).kneighbors(points)[0][:, -1])
    knee = (np.linspace(distances[0], distances[-1], len(distances)) - distances).argmax()
    return clustering.DBSCAN(distances[knee]).fit_predict(points)


def _hdbscan(points: np.ndarray) -> np.ndarray:
    return clustering.HDBSCAN(cluster_selection_method="leaf", copy=True).fit_predict(points)


def _kmeans(points: np.ndarray) -> list[Any]:
    found = [clustering.KMeans(k, n_init=10).fit_predict(points) for k in range(2, min(31, len(points)))]
    return [(metrics.silhouette_score(points, k), metrics.calinski_harabasz_score(points, k)) for k in found]


def cluster(t: Inputs, method: str) -> Times:
    reducing, points = _reduced(t)
    fit = {"optics": _optics, "dbscan": _dbscan, "hdbscan": _hdbscan, "kmeans": _kmeans}[method]
    yield "scikit-learn", reducing + best(partial(fit, points))


def tsne(t: Inputs) -> Times:
    model = TSNE(perplexity=min(30, (t.assets - 1) / 3), random_state=0)
    yield "scikit-learn", best(partial(model.fit_transform, gp.pca(t.prices).loadings.to_numpy()))


def select_pairs(t: Inputs, bars: int | None = None) -> Times:
    reducing, points = _reduced(t, bars)
    sizes = np.bincount(_optics(points) + 1)[1:]
    tests = (sizes * (sizes - 1) // 2).sum() * min(each for _, each in _one_test(t, bars))
    yield "scikit-learn, arch", reducing + best(partial(_optics, points)) + tests


def arima(t: Inputs, series: int, **jobs: float) -> Times:
    each = _outside("statsforecast", t.npy)
    yield "statsforecast", series * sum(each[job] * count for job, count in jobs.items())


_FAMILIES = [getattr(pv.BicopFamily, name) for name in FAMILIES]


def fit_copulas(t: Inputs) -> Times:
    def fit(pair: tuple[str, str]) -> list[float]:
        u = pv.to_pseudo_obs(returns(t.prices[list(pair)]))
        return [pv.Bicop(family=family).fit(u).aic() for family in _FAMILIES]

    sample = t.copula_pairs[:4]
    yield "pyvinecopulib", best(lambda: list(map(fit, sample))) * len(t.copula_pairs) / len(sample)


def vines(t: Inputs, groups: list[tuple[str, ...]], train: int | None = None) -> Times:
    def fit(group: tuple[str, ...]) -> Any:
        u = pv.to_pseudo_obs(returns(t.prices[list(group)]))
        controls = pv.FitControlsVinecop(family_set=_FAMILIES, selection_criterion="aic")
        vine = pv.Vinecop.from_data(u[:train], controls, structure=pv.CVineStructure([*range(1, len(group) + 1)]))
        return vine.rosenblatt(u[train:]) if train else vine

    sample = groups[: max(5_000 // t.bars, 1)]
    yield "pyvinecopulib", best(lambda: list(map(fit, sample))) * len(groups) / len(sample)


def kalman_filter(t: Inputs) -> Times:
    ys, xs = np.log(t.prices.to_numpy()).T.reshape(-1, 2, t.bars).swapaxes(0, 1).copy()
    yield "statsmodels", best(lambda: trading.statsmodels_slopes(ys[0], xs[0])) * len(ys)
    yield "simdkalman", best(lambda: trading.simdkalman_slopes(ys, xs))


def signals(t: Inputs) -> Times:
    def sides() -> pd.DataFrame:
        logs, columns = np.log(t.prices), {}
        for a, b in t.pairs:
            x, y = logs[b].to_numpy(), logs[a].to_numpy()
            residuals = y - np.polyval(np.polyfit(x[: t.half], y[: t.half], 1), x)
            columns[a, b] = residuals[t.half :] / residuals[: t.half].std()
        z = pd.DataFrame(columns, t.prices.index[t.half :])
        return -np.sign(z).where(z.abs() >= 2).mask((z.abs() < 2) & (z * z.shift() <= 0), 0).ffill().fillna(0)

    yield "pandas", best(sides)


@cache
def _ledger(t: Inputs) -> float:
    """Vectorbt's seconds for each pair, given the finished orders of a sample."""
    pairs = t.pairs[:250]
    return trading.vectorbt_account(t.prices, gp.backtest(t.prices, pairs, start=t.half))["seconds"] / len(pairs)


def backtest(t: Inputs, pairs: int, strategy: Times) -> Times:
    return ((f"vectorbt, {name}", time + pairs * _ledger(t)) for name, time in strategy)


def lasso(t: Inputs) -> Times:
    x, y = np.log(t.x[: min(t.half, 700) + 1]), np.log(t.y[: min(t.half, 700) + 1])
    yield "`LassoCV`", best(lambda: trading.lasso_residual(x, y)) * len(t.pairs) * math.ceil((t.bars - t.half) / 30)


def walk_forward(t: Inputs) -> Times:
    """Only the selections."""
    return ((name, each * t.periods) for name, each in select_pairs(t, t.windows["formation"]))
