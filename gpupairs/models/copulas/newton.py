"""Newton's method for many small maximisations at once, within bounds. No row's path depends on another's."""

import itertools
from collections.abc import Callable

import numpy as np

from gpupairs.backend import Device

#: From row numbers and a point for each, shape (rows, parameters), to a log-likelihood for each.
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: The step of the finite differences, which reach this far beyond the bounds.
STEP = 1e-4
#: A step that promises less than this leaves about its square to gain.
_TOLERANCE = 1e-3
_LONGEST_STEP, _HALVINGS, _MAX_STEPS = 1.0, 12, 60


def stoppable(device: Device, objective: Objective) -> Objective:
    """The same, but it stops after Ctrl-C as a kernel would. One fit can take many seconds, and launches none."""

    def checked(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        device.stop_if_abandoned()
        return objective(rows, points)

    return checked


def maximise(objective: Objective, start: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best point and its value, which is NaN if the search failed. `bounds` has shape (2, parameters)."""
    points, rows = start.copy(), np.arange(len(start))
    values = objective(rows, points)
    for _ in range(_MAX_STEPS):
        if not (len(rows) and points.shape[1]):
            return points, values
        rows = rows[climb(objective, rows, points, values, bounds) > _TOLERANCE]
    values[rows] = np.nan
    return points, values


def climb(
    objective: Objective, rows: np.ndarray, points: np.ndarray, values: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Move those rows of `points` and `values` one step uphill. Return the gain promised, or 0 where none was found."""
    here = points[rows]
    slope, curvature = _derivatives(objective, rows, here, values[rows])
    free = ~np.where(slope > 0, here >= bounds[1] - STEP, here <= bounds[0] + STEP)
    # Taking each curvature as downward turns a saddle or a valley into a way up.
    bends, axes = np.linalg.eigh(curvature * free[:, :, None] * free[:, None, :])
    step = np.einsum("pij,pj,pkj,pk->pi", axes, 1 / np.maximum(np.abs(bends), 1e-3), axes, slope * free)
    promised = (slope * step).sum(axis=1) / 2
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    trying, moved = np.flatnonzero(promised > _TOLERANCE**2), np.zeros(len(rows), bool)
    for halving in range(_HALVINGS):
        if not len(trying):
            break
        there = (here[trying] + step[trying] / 2**halving).clip(*bounds)
        found = objective(rows[trying], there)
        better = found > values[rows[trying]]
        points[rows[trying[better]]], values[rows[trying[better]]] = there[better], found[better]
        moved[trying[better]], trying = True, trying[~better]
    return promised * moved


def _derivatives(
    objective: Objective, rows: np.ndarray, here: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gradients and Hessians by finite differences; zero for a row whose objective is not finite nearby."""
    count, shifts = here.shape[1], STEP * np.eye(here.shape[1])
    corners = list(itertools.combinations(range(count), 2))
    moves = np.array([*shifts, *-shifts, *(shifts[i] + shifts[j] for i, j in corners)])
    gains = objective(np.repeat(rows, len(moves)), (here[:, None] + moves).reshape(-1, count)).reshape(len(rows), -1)
    gains -= value[:, None]
    up, down = gains[:, :count], gains[:, count : 2 * count]
    curvature = (up + down)[:, :, None] * np.eye(count)
    for k, (i, j) in enumerate(corners, 2 * count):
        curvature[:, i, j] = curvature[:, j, i] = gains[:, k] - up[:, i] - up[:, j]
    broken = ~np.isfinite(curvature).all(axis=(1, 2))
    up[broken] = down[broken] = curvature[broken] = 0
    return (up - down) / (2 * STEP), curvature / STEP**2
