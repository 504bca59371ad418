"""The strategy that trades a target against its partners on the mispricing index."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from gpupairs.data.tape import QUOTED
from gpupairs.errors import check_count
from gpupairs.models.copulas.batches import fit_quoted
from gpupairs.models.copulas.candidates import Candidates, Criterion, Families, Method
from gpupairs.models.copulas.families import Family
from gpupairs.models.copulas.index import cumulative_index
from gpupairs.models.copulas.sample import MIN_BARS
from gpupairs.models.legs import Legs
from gpupairs.trading.protocol import require
from gpupairs.trading.strategies.bands import Banded, Scores


@dataclass(frozen=True, kw_only=True)
class Copula(Banded):
    """Bands on the index of `mispricing`. Half the money is in the target, and half against it in its partners.

    Attributes
    ----------
    window
        The score is the index less its mean over this many bars, in its standard deviations over them: Bollinger's
        bands. With None it is the index itself, which starts from zero with the first signal.
    families, method, criterion
        As in `fit_copulas`. Larger groups than pairs get the vine of `fit_vines`.
    """

    entry: float = 1.0
    window: int | None = 20
    families: Families = None
    method: Method = "mle"
    criterion: Criterion = "aic"
    effort: ClassVar[int] = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None:
            check_count("window", self.window, 3)
        models = Candidates.of(self.families, self.method, self.criterion).models
        if self.families is not None:  # frozen in earnest, even if given a list or an iterator
            names = tuple(model.name if isinstance(model, Family) else model for model in models)
            object.__setattr__(self, "families", names)

    @property
    def idle_reason(self) -> str:
        """Why a run may make no trade."""
        window = f"window={self.window} may be too long for the bars, " if self.window else ""
        return (
            f"no signal could be traded; {window}the thresholds may be too wide, the groups may be twins, whose "
            "returns rank alike, or their fits may have failed: mispricing(...).copulas gives each tau and status"
        )

    def scores(self, legs: Legs) -> Scores:
        """See `Banded`."""
        require(legs, self, MIN_BARS)
        probabilities = self._probabilities(legs)
        if self.window is None:
            probabilities[:, : legs.start] = np.nan
        scores = cumulative_index(probabilities)
        if self.window is not None:
            recent = pd.DataFrame(scores.T).rolling(self.window)
            deviations = recent.std().to_numpy().T
            scores = (scores - recent.mean().to_numpy().T) / np.where(deviations > 1e-6, deviations, np.nan)
        return Scores(legs.device.array(np.where(np.isnan(probabilities), np.nan, scores)))

    def _probabilities(self, legs: Legs) -> np.ndarray:
        """The target's, given its partners, at every bar. Shape (groups, bars), on the host."""
        device, (groups, size, bars) = legs.device, legs.shape
        candidates = Candidates.of(self.families, self.method, self.criterion)
        rows = legs.members.ravel()
        prices, states = (device.host(each[rows]) for each in (legs.quotes.prices, legs.quotes.states))
        # A group is fitted on the training bars since its last listing or long gap.
        firsts = (np.isnan(prices[:, : legs.train]) * np.arange(1, legs.train + 1)).max(axis=1, keepdims=True)
        quoted, members = (states == QUOTED) & (np.arange(bars) >= firsts), np.arange(groups * size).reshape(-1, size)
        fitted = fit_quoted(device, prices, quoted, members, candidates, train=legs.train, first=0, progress=False)
        fitted.probabilities[fitted.closest > 1 - 1e-12] = np.nan  # twins: nothing to trade but rounding
        return fitted.probabilities
