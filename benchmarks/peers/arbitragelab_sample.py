"""ArbitrageLab's seconds for one quadruple by each method, on a table of any length."""

import itertools
import json
import sys
import timeit
import warnings

import numpy as np
import pandas as pd
from arbitragelab_modules import load

warnings.simplefilter("ignore", DeprecationWarning)
utils = load("vine_copula_partner_selection_utils")
ranks = pd.DataFrame(np.load(sys.argv[1])[:, :51]).pct_change()[1:].rank(pct=True)
correlations = ranks.corr()
groups = np.array([(0, *others) for others in itertools.combinations(range(1, ranks.shape[1]), 3)])
few = groups[: 2_000_000 // len(ranks)]  # all of them at once would not fit in memory

calls = {
    "traditional": (lambda: utils.get_sum_correlations_vectorized(correlations, groups), len(groups)),
    "extended": (lambda: utils.multivariate_rho_vectorized(ranks, few), len(few)),
    "geometric": (lambda: utils.diagonal_measure_vectorized(ranks, few), len(few)),
    "extremal": (lambda: utils.extremal_measure(ranks[[0, 1, 2, 3]], np.eye(16)), 1),
}
print(json.dumps({name: min(timeit.repeat(call, number=1, repeat=3)) / count for name, (call, count) in calls.items()}))
