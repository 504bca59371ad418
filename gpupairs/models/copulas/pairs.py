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


def fit_pairs(
    cpu: Device, u: np.ndarray, taus: np.ndarray, candidates: Candidates, training: int
) -> tuple[Columns, np.ndarray]:
    """A row for each pair and family; and P(a | b) under the best family, or NaN, after the training bars.

    The arrays are those of `Sample.map`. A family that has only positive dependence mirrors b where tau is negative.
    """
    tau, shape = taus[:, 0, 1], (len(taus), len(candidates.models))
    parameters: Columns = defaultdict(lambda: np.full(shape, np.nan))
    likelihood, counts, points = np.empty(shape), np.empty(shape), []
    opposed = (tau[:, None] < 0) & ~np.array([model.signed for model in candidates.models])
    for k, model in enumerate(candidates.models):
        start = np.where(opposed[:, k], -tau, tau)
        fit = model.fit(cpu, _mirrored(u[:, :, :training], opposed[:, k]), start, candidates.invert_tau)
        likelihood[:, k] = np.where(np.isfinite(fit.log_likelihood), fit.log_likelihood, -np.inf)
        counts[:, k] = fit.parameters
        points.append(fit.points)
        for name, values in model.columns(fit.points).items():
            parameters[name][:, k] = values

    fitted = likelihood > -np.inf
    criteria = {name: add(counts, training) - 2 * likelihood for name, add in PENALTIES.items()}
    best = fitted & (criteria[candidates.criterion].argmin(axis=1, keepdims=True) == np.arange(shape[1]))
    later = np.full((len(tau), u.shape[2] - training), np.nan)
    for k, model in enumerate(candidates.models):
        won = best[:, k]
        later[won] = model.conditional(_mirrored(u[:, won, training:], opposed[won, k]), points[k][won])

    columns = {
        "group": np.indices(shape)[0],
        "family": np.broadcast_to([model.name for model in candidates.models], shape),
        "tau": np.broadcast_to(tau[:, None], shape),
        "rotation": np.where(opposed, 270, 0),  # pyvinecopulib's name for mirroring b
    }
    numbers = parameters | {"log_likelihood": likelihood} | criteria
    columns |= {name: np.where(fitted, values, np.nan) for name, values in numbers.items()}
    columns |= {"best": best, "status": np.where(fitted, OK, FAILED)}
    return {name: values.ravel() for name, values in columns.items()}, later


def join_columns(parts: Sequence[Columns]) -> Columns:
    """The parts' rows, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _mirrored(u: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return np.stack([u[0], np.where(marked[:, None], 1 - u[1], u[1])])
