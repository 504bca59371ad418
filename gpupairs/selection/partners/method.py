"""What the search needs to know about a way of scoring groups."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol

from gpupairs.backend import Array, Device
from gpupairs.data.universe import Prices
from gpupairs.selection.partners.groups import Batch
from gpupairs.stats.algebra import sums_of_squares, unit_scales
from gpupairs.stats.ranking import rank_rows
from gpupairs.stats.rows import returns_of


class Screen(Protocol):
    """A method's ceilings for the groups of the whole universe.

    Attributes
    ----------
    tail_bytes
        Working memory for each tail.
    """

    tail_bytes: int

    def survivors(self, tails: Array, last: int, cuts: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, in parts, the rows of `tails` and the heads after `last` whose ceilings reach that row's cut."""


class Method(ABC):
    """An exact score for a few groups, and a cheap ceiling on it for all the groups of a pool.

    Both are *merits*: the score times `sign`, so that larger is always better.

    Attributes
    ----------
    ranks
        Average ranks of returns less their mean, shape (assets, bars): exact multiples of one half.
    scales
        What gives each row of `ranks` unit length; zero if all its returns are equal.
    """

    sign = 1

    def __init__(self, device: Device, prices: Prices, size: int) -> None:
        self.device, self.size = device, size
        self.ranks = rank_rows(device, returns_of(device, prices))
        self.bars = int(self.ranks.shape[1])
        self.ranks -= (self.bars + 1) / 2
        self.scales = unit_scales(device, sums_of_squares(self.ranks))

    @abstractmethod
    def merits(self, groups: Array) -> Array:
        """In float64, for `groups` of positions in the universe, shape (groups, size)."""

    @abstractmethod
    def ceilings(self, pools: Array, batches: list[Batch]) -> Iterator[Array]:
        """For each batch, float32 of shape (pools, groups): never below the merit, rounding included."""

    @abstractmethod
    def screen(self, order: Array, allowed: Array | None) -> Screen:
        """For these assets, by their places in `order`. It may drop groups that are not `allowed`."""

    def sift(self, groups: Array, cuts: Array) -> Array | slice:
        """Index the groups that may reach their cut, if there is a way to tell that is cheaper than `merits`."""
        return slice(None)

    @abstractmethod
    def pool_bytes(self, pool_size: int) -> int:
        """The working memory that `ceilings` needs for one pool."""
