"""What clustering needs from the distances between all points, a tile of rows at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpupairs.backend import Array, Device, kernel, lanes, map_tiles

T = TypeVar("T")


def kth_distances(device: Device, points: np.ndarray, k: int) -> np.ndarray:
    """Each point's distance to its k-th nearest, counting itself as the first."""

    def kth(squares: Array) -> np.ndarray:
        # CuPy's partition takes no NumPy integer.
        return device.host(device.xp.partition(squares, int(k) - 1, axis=1)[:, k - 1]).copy()

    return np.sqrt(np.concatenate(_over_distances(device, points, kth)))


def radius_graph(device: Device, points: np.ndarray, radius: float) -> Any:
    """A sparse matrix with an entry, of no particular size, for each two points within `radius`."""
    from scipy import sparse

    def near(squares: Array) -> Any:
        row, column = map(device.host, device.xp.nonzero(squares <= radius**2))
        return sparse.csr_array((np.full(len(row), radius / 2), (row, column)), shape=squares.shape)

    return sparse.vstack(_over_distances(device, points, near), format="csr")


def silhouettes(device: Device, points: np.ndarray, partitions: list[np.ndarray]) -> list[float]:
    """Rousseeuw's mean silhouette of each partition. One matrix product sums the distances to every cluster."""
    members = [labels[:, None] == np.unique(labels) for labels in partitions]
    stacked = device.array(np.hstack(members), float)
    sums = _over_distances(device, points, lambda squares: device.host(device.xp.sqrt(squares) @ stacked))
    totals = np.hsplit(np.vstack(sums), np.cumsum([member.shape[1] for member in members[:-1]]))
    scores = []
    for member, total in zip(members, totals, strict=True):
        sizes = member.sum(axis=0)
        others = member @ sizes - 1
        inside, outside = total[member] / np.maximum(others, 1), np.where(member, np.inf, total / sizes).min(axis=1)
        with np.errstate(invalid="ignore"):
            scores.append(
                float(np.mean(np.nan_to_num((outside - inside) / np.maximum(inside, outside)) * (others > 0)))
            )
    return scores


def knee(curve: np.ndarray) -> int:
    """Where a convex curve lies furthest below its chord."""
    return int((np.linspace(curve[0], curve[-1], len(curve)) - curve).argmax())


def _over_distances(device: Device, points: np.ndarray, reduce: Callable[[Array], T]) -> list[T]:
    coordinates = device.array(points.T.copy())

    def work(rows: slice) -> T:
        squares = device.xp.zeros((rows.stop - rows.start, len(points)))
        _add_squared_distances(device, len(squares), coordinates, rows.start, squares)
        return reduce(squares)

    return map_tiles(device, work, len(points), item_bytes=32 * len(points), label="distances")


@kernel
def _add_squared_distances(row: int, coordinates: Array, first: int, out: Array) -> None:
    for axis in range(len(coordinates)):
        here = coordinates[axis, first + row]
        for point in lanes(coordinates.shape[1]):
            out[row, point] += (coordinates[axis, point] - here) * (coordinates[axis, point] - here)
