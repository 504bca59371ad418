"""The traditional method: pairwise rank correlations."""

from gpupairs.backend import Array, Const, kernel, lane_sum, lanes
from gpupairs.selection.partners.pairwise import Pairwise


class Traditional(Pairwise):
    """The sum of the pairwise Spearman correlations."""

    def merits(self, groups: Array) -> Array:
        """See the class."""
        out = self.device.xp.empty(len(groups))
        _sum_correlations(self.device, len(groups), Const(self.size), self.ranks, self.scales, groups, out)
        return out

    def pair_terms(self, pools: Array) -> Array:
        """The correlations themselves."""
        unit = self._gather(pools, self.scales)
        return unit @ unit.swapaxes(1, 2) + self._error


@kernel
def _sum_correlations(group: int, size: int, ranks: Array, scales: Array, groups: Array, out: Array) -> None:
    total = 0.0
    for bar in lanes(ranks.shape[1]):
        earlier = 0.0
        for member in range(size):
            asset = groups[group, member]
            unit = ranks[asset, bar] * scales[asset]
            total += unit * earlier
            earlier += unit
    out[group] = lane_sum(total)
