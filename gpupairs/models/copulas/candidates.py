"""The families to try, how to fit them, and how to pick the best."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from gpupairs.errors import InputError, check_choice, listing
from gpupairs.models.copulas.families import FAMILIES, Family
from gpupairs.models.copulas.mixtures import MixedCopula

Families = str | MixedCopula | Iterable[str | MixedCopula] | None
Method = Literal["mle", "tau"]
Criterion = Literal["aic", "aicc", "sic", "bic", "hqic"]

#: What each criterion adds to -2 log-likelihood, for k parameters and n bars.
PENALTIES: dict[str, Callable[[Any, int], Any]] = {
    "aic": lambda k, n: 2 * k,
    "aicc": lambda k, n: 2 * k * n / (n - k - 1),
    "sic": lambda k, n: k * np.log(n),
    "hqic": lambda k, n: 2 * k * np.log(np.log(n)),
}


@dataclass(frozen=True)
class Candidates:
    """The user's options, checked."""

    models: tuple[Family | MixedCopula, ...]
    invert_tau: bool
    criterion: str

    @classmethod
    def of(cls, families: Families, method: Method, criterion: Criterion) -> Self:
        """From the options of `fit_copulas`."""
        check_choice("method", method, ("mle", "tau"))
        check_choice("criterion", criterion, [*PENALTIES, "bic"])
        listed = isinstance(families, Iterable) and not isinstance(families, str)
        wanted: Any = FAMILIES if families is None else families if listed else [families]
        models = tuple(map(_model, wanted))
        names = [model.name for model in models]
        if not names or len(set(names)) < len(names):
            raise InputError(f"families must name at least one family, and none twice, not [{listing(names, 12)}]")
        return cls(models, method == "tau", "sic" if criterion == "bic" else criterion)


def _model(family: Any) -> Family | MixedCopula:
    if isinstance(family, MixedCopula):
        return family
    if isinstance(family, str) and "-" in (family := family.replace("student-t", "student")):
        return MixedCopula(family)
    check_choice("family", family, [*FAMILIES, "clayton-frank-gumbel", "clayton-student-gumbel"])
    return FAMILIES[family]
