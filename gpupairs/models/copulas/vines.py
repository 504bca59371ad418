"""A C-vine for each group, fitted by pyvinecopulib.

The target is never the root of a tree. The last edge then joins it to the last partner given all the others, and
that edge's conditional distribution is the target's given every partner: no integral is needed.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from gpupairs.backend import Device
from gpupairs.data.groups import OK
from gpupairs.models.copulas.candidates import Candidates
from gpupairs.models.copulas.families import FAMILIES
from gpupairs.models.copulas.pairs import Columns

_COLUMNS: dict[str, type] = {"group": int, "tree": int, "a": int, "b": int, "given": object, "family": object}
_COLUMNS |= {"tau": float, "rotation": int} | dict.fromkeys(["rho", "nu", "theta", "delta", "log_likelihood"], float)
_COLUMNS |= {"status": object}


def fit_groups(
    cpu: Device, u: np.ndarray, taus: np.ndarray, candidates: Candidates, training: int
) -> tuple[Columns, np.ndarray]:
    """A row for each edge of the vines that could be fitted; and P(target | partners) after the training bars, or NaN.

    The columns ``a``, ``b`` and ``given`` hold places in the group. The arrays are those of `Sample.map`.
    """
    import pyvinecopulib as pv

    controls = pv.FitControlsVinecop(
        family_set=[getattr(pv.BicopFamily, model.name) for model in candidates.models],
        parametric_method="itau" if candidates.invert_tau else "mle",
        selection_criterion="bic" if candidates.criterion == "sic" else "aic",
    )

    edges, later = [], np.full((len(taus), u.shape[2] - training), np.nan)
    for group, points in enumerate(u.transpose(1, 2, 0)):
        cpu.stop_if_abandoned()  # pyvinecopulib itself cannot be interrupted
        order = _vine_order(taus[group])
        with suppress(RuntimeError):  # how every C++ error arrives
            vine = pv.Vinecop.from_data(
                points[:training], controls, structure=pv.CVineStructure([k + 1 for k in order])
            )
            # pyvinecopulib leaves an edge independent when no candidate could be fitted to it.
            if np.isfinite(vine.loglik()) and not any(pv.BicopFamily.indep in tree for tree in vine.families):
                if len(points) > training:
                    later[group] = vine.rosenblatt(points[training:])[:, 0]
                edges += [{"group": group} | edge for edge in _edges(vine, order)]
    return {
        name: np.fromiter((edge.get(name, np.nan) for edge in edges), kind) for name, kind in _COLUMNS.items()
    }, later


def _vine_order(taus: np.ndarray) -> list[int]:
    """The target, then the roots from the last tree to the first. Each root is the partner most tied to the rest."""
    left, roots = list(range(len(taus))), []
    while len(left) > 1:
        roots.append(left.pop(1 + int(np.abs(taus[np.ix_(left[1:], left)]).sum(axis=1).argmax())))
    return [0, *reversed(roots)]


def _edges(vine: Any, order: list[int]) -> list[dict[str, Any]]:
    roots, edges = order[::-1], []
    for tree, copulas in enumerate(vine.pair_copulas):
        for edge, copula in enumerate(copulas):
            family = FAMILIES[copula.family.name]
            row = {"tree": tree + 1, "a": order[edge], "b": roots[tree], "given": tuple(roots[:tree])}
            row |= {"family": family.name, "tau": copula.tau, "rotation": copula.rotation}
            row |= dict(zip((each.name for each in family.parameters), copula.parameters.ravel(), strict=True))
            edges.append(row | {"log_likelihood": copula.loglik(), "status": OK})
    return edges
