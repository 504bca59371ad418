"""A C-vine for each group, fitted tree by tree: the edges of a tree are a batch of pairs.

The target is never the root of a tree. The last edge then joins it to the last partner given all the others, and
that edge's conditional distribution is the target's given every partner: no integral is needed.
"""

import numpy as np

from gpupairs.backend import Device
from gpupairs.data.groups import OK
from gpupairs.models.copulas.candidates import PENALTIES, Candidates
from gpupairs.models.copulas.families import FAMILIES
from gpupairs.models.copulas.pairs import Columns, compare, join_columns
from gpupairs.models.copulas.sample import kendall_taus

_PARAMETERS = [parameter.name for family in FAMILIES.values() for parameter in family.parameters]


def fit_trees(
    cpu: Device, u: np.ndarray, taus: np.ndarray, candidates: Candidates, training: int
) -> tuple[Columns, np.ndarray]:
    """A row for each edge; and P(target | partners) after the training bars, which is NaN if any edge has no fit.

    The columns ``a``, ``b`` and ``given`` hold places in the group. The arrays are those of `Sample.map`.
    """
    (size, count, bars), order, trees = u.shape, _vine_order(taus), []
    # The rows of `u` go by place in that order and then by group, so the last ones are the roots.
    u, sound = u[order.T, np.arange(count)].reshape(-1, bars), np.ones(count, bool)
    for root in range(size - 1, 0, -1):
        places, groups = np.indices((root, count)).reshape(2, -1)
        edges = np.stack([places * count + groups, root * count + groups])
        tau = kendall_taus(cpu, u[:, :training], *edges)
        fits, u = compare(cpu, u[edges], tau, candidates, training, 0 if root > 1 else training, both_tails=True)
        best = {name: values[edges[0], fits["best"].argmax(axis=1)] for name, values in fits.items()}
        u[best["status"] != OK], sound[groups[best["status"] != OK]] = 0.5, False

        tree = {"group": groups, "tree": np.full(len(groups), size - root), "a": order[groups, places]}
        tree |= {"b": order[groups, root], "given": np.fromiter(map(tuple, order[groups, :root:-1]), object)}
        columns = dict.fromkeys(["family", "tau", "rotation", *_PARAMETERS], np.full(len(groups), np.nan)) | best
        trees.append(tree | {name: values for name, values in columns.items() if name not in (*PENALTIES, "best")})
    return join_columns(trees), np.where(sound[:, None], u, np.nan)


def _vine_order(taus: np.ndarray) -> np.ndarray:
    """The target, then the roots from the last tree to the first. Each root is the partner most tied to the rest."""
    left, order = np.ones(taus.shape[:2], bool), np.zeros(taus.shape[:2], int)
    for place in range(order.shape[1] - 1, 0, -1):
        ties = np.where(left, (np.abs(taus) * left[:, None]).sum(axis=2), -1)
        order[:, place] = 1 + ties[:, 1:].argmax(axis=1)
        left[np.arange(len(order)), order[:, place]] = False
    return order
