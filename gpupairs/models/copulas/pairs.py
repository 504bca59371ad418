"""Every candidate's fit to each pair, and the conditional probabilities under the best."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpupairs.backend import Device
from gpupairs.data.groups import OK
from gpupairs.models.copulas.candidates import PENALTIES, Candidates
from gpupairs.models.copulas.sample import FAILED

#: A table that is yet to be named. Its column ``group`` says which group each row is of.
Columns = dict[str, np.ndarray]

#: pyvinecopulib's name for each way to mirror a pair, u -> 1 - u, by whether the first and the second asset are.
_ROTATIONS = np.array([[0, 270], [90, 180]])


def fit_pairs(
    cpu: Device, u: np.ndarray, taus: np.ndarray, candidates: Candidates, training: int
) -> tuple[Columns, np.ndarray]:
    """A row for each pair and family; and P(a | b) after the training bars. The arrays are those of `Sample.map`."""
    columns, later = compare(cpu, u, taus[:, 0, 1], candidates, training, training, both_tails=False)
    columns["group"] = np.indices(columns["tau"].shape)[0]
    return {name: values.ravel() for name, values in columns.items()}, later


def compare(
    cpu: Device, u: np.ndarray, tau: np.ndarray, candidates: Candidates, training: int, first: int, *, both_tails: bool
) -> tuple[Columns, np.ndarray]:
    """Columns of shape (pairs, families); and P(a | b) under the best family, or NaN, from the bar `first` on.

    A family that has only positive dependence mirrors b where tau is negative. With `both_tails` it is also fitted
    with its tails swapped, and the likelier way is kept.
    """
    pairs, shape = np.arange(len(tau)), (len(tau), len(candidates.models))
    parameters: Columns = defaultdict(lambda: np.full(shape, np.nan))
    likelihood, counts, mirrors, points = np.empty(shape), np.empty(shape), np.zeros((2, *shape), int), []
    for k, model in enumerate(candidates.models):
        ways = 2 if both_tails and not model.signed else 1
        swapped, rows = np.indices((ways, len(tau))).reshape(2, -1)
        opposed = (tau[rows] < 0) & (not model.signed)
        tried, start = np.stack([swapped, swapped ^ opposed]), np.where(opposed, -tau[rows], tau[rows])
        fit = model.fit(cpu, _mirrored(u[:, rows, :training], tried), start, candidates.invert_tau)
        found = np.where(np.isfinite(fit.log_likelihood), fit.log_likelihood, -np.inf)
        kept = found.reshape(ways, len(tau)).argmax(axis=0) * len(tau) + pairs
        likelihood[:, k], counts[:, k], mirrors[:, :, k] = found[kept], fit.parameters[kept], tried[:, kept]
        points.append(fit.points[kept])
        for name, values in model.columns(points[k]).items():
            parameters[name][:, k] = values

    fitted = likelihood > -np.inf
    criteria = {name: add(counts, training) - 2 * likelihood for name, add in PENALTIES.items()}
    best = fitted & (criteria[candidates.criterion].argmin(axis=1, keepdims=True) == np.arange(shape[1]))
    later = np.full((len(tau), u.shape[2] - first), np.nan)
    for k, model in enumerate(candidates.models):
        won = best[:, k]
        below = model.conditional(_mirrored(u[:, won, first:], mirrors[:, won, k]), points[k][won])
        later[won] = _mirrored(below, mirrors[0, won, k])

    columns = {
        "family": np.broadcast_to([model.name for model in candidates.models], shape),
        "tau": np.broadcast_to(tau[:, None], shape),
        "rotation": _ROTATIONS[*mirrors],
    }
    numbers = parameters | {"log_likelihood": likelihood} | criteria
    columns |= {name: np.where(fitted, values, np.nan) for name, values in numbers.items()}
    return columns | {"best": best, "status": np.where(fitted, OK, FAILED)}, later


def join_columns(parts: Sequence[Columns]) -> Columns:
    """The parts' rows, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _mirrored(u: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return np.where(marked[..., None], 1 - u, u)
