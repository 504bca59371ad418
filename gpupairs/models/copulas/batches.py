"""Fit each group on the bars on which all its members have a price."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpupairs.backend import Device
from gpupairs.data.groups import OK, renumber
from gpupairs.models.copulas.candidates import Candidates
from gpupairs.models.copulas.pairs import Columns, fit_pairs, join_columns
from gpupairs.models.copulas.sample import CONSTANT, FAILED, MIN_BARS, TOO_FEW, Sample, check_work
from gpupairs.models.copulas.vines import fit_groups


class Fitted(NamedTuple):
    """The rows of the fits; and by group the probabilities, the target's largest |tau|, and `OK` or why it has none."""

    fits: Columns
    probabilities: np.ndarray
    closest: np.ndarray
    status: np.ndarray


class _Quoted(NamedTuple):
    """Groups with the same gaps.

    Attributes
    ----------
    returns, members
        Their assets' returns, for training and then for `bars`; and each group's rows in that.
    bars
        Where each return after those for training ends.
    """

    groups: np.ndarray
    returns: np.ndarray
    members: np.ndarray
    bars: np.ndarray


def fit_quoted(
    device: Device,
    prices: np.ndarray,
    quoted: np.ndarray,
    members: np.ndarray,
    candidates: Candidates,
    *,
    train: int,
    first: int,
    progress: bool,
) -> Fitted:
    """Fit on `train` bars of `prices`, shape (assets, bars), and give P(target | partners) from the bar `first` on.

    Every return runs from the last bar on which the whole group was quoted, and only one-bar returns are fitted on.
    """
    (count, size), tables = members.shape, []
    check_work(count, size, train - 1)
    found, closest = np.full((count, prices.shape[1] - first), np.nan), np.zeros(count)
    status = np.full(count, TOO_FEW, object)
    for batch in _batches(prices, quoted, members, train, first):
        groups = np.concatenate([each.groups for each in batch])
        training = batch[0].returns.shape[1] - len(batch[0].bars)
        offsets = np.cumsum([0, *(len(each.returns) for each in batch[:-1])])
        rows = np.vstack([each.members + offset for each, offset in zip(batch, offsets, strict=True)])
        sample = Sample.of(device, np.vstack([each.returns for each in batch]), rows, training)
        status[groups] = CONSTANT
        if len(tried := groups[sample.places]):
            table, later = _fit(device, sample, candidates, training, tried, progress)
            status[tried], closest[tried] = OK, np.abs(sample.taus[:, 0]).max(axis=1)
            tables.append(table)
            for each in batch:
                own = np.isin(tried, each.groups)
                found[np.ix_(tried[own], each.bars - first)] = later[own]
    if not tables:  # the columns are still needed
        nothing = Sample.of(device, np.zeros((0, MIN_BARS)), members[:0], MIN_BARS)
        tables.append(_fit(device, nothing, candidates, MIN_BARS, np.arange(0), False)[0])
    fits = join_columns(tables)
    # A pair needs one of its rows, and a vine all of them.
    good = np.bincount(fits["group"], fits["status"] == OK, count)
    status[(status == OK) & (good < size * (size - 1) // 2)] = FAILED
    return Fitted(fits, found, closest, status)


def _batches(
    prices: np.ndarray, quoted: np.ndarray, members: np.ndarray, train: int, first: int
) -> Iterable[list[_Quoted]]:
    """The groups that have enough returns. Those with equally many are fitted together, wherever their gaps are."""
    alike, batches = defaultdict(list), defaultdict(list)
    for group, pattern in enumerate(np.bitwise_and.reduce(np.packbits(quoted, axis=1)[members], axis=1)):
        alike[pattern.tobytes()].append(group)
    for groups in map(np.array, alike.values()):
        bars = np.flatnonzero(quoted[members[groups[0]]].all(axis=0))
        ends = bars[1:]
        taught, wanted = np.flatnonzero((ends < train) & (np.diff(bars) == 1)), np.flatnonzero(ends >= first)
        if len(taught) >= MIN_BARS - 1:
            assets, own = renumber(members[groups])
            steps = np.r_[taught, wanted]
            returns = prices[np.ix_(assets, ends[steps])] / prices[np.ix_(assets, bars[steps])] - 1
            batches[len(taught), len(wanted)].append(_Quoted(groups, returns, own, ends[wanted]))
    return batches.values()


def _fit(
    device: Device, sample: Sample, candidates: Candidates, training: int, groups: np.ndarray, progress: bool
) -> tuple[Columns, np.ndarray]:
    """The fits, under the numbers in `groups`, and the probabilities after the training bars."""
    fit = fit_pairs if sample.members.shape[1] == 2 else fit_groups

    def work(cpu: Device, tile: slice, u: np.ndarray, taus: np.ndarray) -> tuple[Columns, np.ndarray]:
        table, later = fit(cpu, u, taus, candidates, training)
        return table | {"group": groups[tile][table["group"]]}, later

    tables, probabilities = zip(*sample.map(device, work, progress), strict=True)
    return join_columns(tables), np.concatenate(probabilities)
