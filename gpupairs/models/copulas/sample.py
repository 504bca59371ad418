"""Groups' returns as copulas see them: probabilities under each asset's marginal, and Kendall's tau."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from gpupairs.backend import Device, map_tiles, open_device
from gpupairs.data.groups import renumber
from gpupairs.errors import InputError
from gpupairs.stats.dependence import Kendall
from gpupairs.stats.distribution import ecdf

T = TypeVar("T")

#: Of prices. With fewer, AICc has no meaning for the largest mixture and little for the rest.
MIN_BARS = 20
#: Groups x pairs in a group x bars: some hours on one core.
MAX_WORK = 1_000_000_000
#: Bars in a tile's groups together: enough to hide the cost of Python's calls.
_TILE_BARS = 1 << 14
CONSTANT, FAILED, TOO_FEW = "constant returns", "fit failed", "too few returns"


@dataclass(frozen=True, eq=False)
class Sample:
    """The groups that can be fitted, on the host.

    Attributes
    ----------
    places
        Where each group was among those given. One whose returns are constant in training is left out.
    members
        Shape (groups, size): rows of `probabilities`, the target first.
    probabilities
        Shape (assets, bars), for the training bars and those after.
    taus
        Shape (groups, size, size), on the training bars, with a zero diagonal.
    """

    places: np.ndarray
    members: np.ndarray
    probabilities: np.ndarray
    taus: np.ndarray

    @classmethod
    def of(cls, device: Device, returns: np.ndarray, members: np.ndarray, training: int) -> Self:
        """From returns of shape (assets, bars), whose first `training` bars are those to fit on."""
        size = members.shape[1]
        first, second = np.triu_indices(size, 1)
        past = returns[:, :training]
        places = np.flatnonzero((past.max(axis=1) > past.min(axis=1))[members].all(axis=1))
        assets, members = renumber(members[places])
        returns = returns[assets]
        taus = np.zeros((len(members), size, size))
        if len(members):
            kendall = Kendall(device, device.array(returns[:, :training]))
            found = kendall.pairs(members[:, first].ravel(), members[:, second].ravel())
            taus[:, first, second] = taus[:, second, first] = found.reshape(len(members), -1)
            returns = _marginals(device, returns, training)
        return cls(places, members, returns, taus)

    def map(
        self, device: Device, work: Callable[[Device, slice, np.ndarray, np.ndarray], T], progress: bool
    ) -> list[T]:
        """Call `work` with the CPU, a tile, its probabilities of shape (size, groups, bars), and its taus.

        There is always a tile, if only an empty one.
        """
        (count, size), bars = self.members.shape, self.probabilities.shape[1]
        with open_device("cpu", progress) as cpu:
            cpu.abandoned = device.abandoned  # this may itself be running in a tile of that device

            def run(tile: slice) -> T:
                with np.errstate(all="ignore"):  # a failure shows as NaN, and becomes a status
                    return work(cpu, tile, self.probabilities[self.members[tile].T], self.taus[tile])

            # Pairs are fitted as a batch. Vines go one by one, and slowly, so that each is worth a tile.
            tiling = (
                {"item_bytes": 400 * bars, "least": _TILE_BARS // bars} if size == 2 else {"item_bytes": cpu.tile_bytes}
            )
            return map_tiles(cpu, run, count, label="copulas", **tiling) or [run(slice(0))]


def check_work(groups: int, size: int, bars: int) -> None:
    """Refuse what would take hours."""
    if groups * size * (size - 1) // 2 * bars > MAX_WORK:
        limit = f"the limit of {MAX_WORK:,} pairs x bars; select fewer groups"
        raise InputError(f"{groups:,} groups of {size} over {bars:,} bars are past {limit}")


def _marginals(device: Device, returns: np.ndarray, training: int) -> np.ndarray:
    """Average rank / (n + 1) at the n training returns, linear between them, and at most half a rank beyond.

    An ECDF alone leans upward, above all on ties. Its mean with its mirror image averages 1/2, but a tie is still
    one point to the copula, so a large one that is off the median makes the index drift.
    """
    below, above = (
        ecdf(each[:training], lower=0, upper=1, device=device.name, progress=False)(each)
        for each in (returns.T, -returns.T)
    )
    return np.ascontiguousarray(0.5 + (below - above).T * (training / (training + 1) / 2))
