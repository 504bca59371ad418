"""From many p-values to q-values."""

import numpy as np

_CHUNK = 1 << 22


def q_values(smallest: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's (1995) q-values of the `smallest` p-values, which are sorted.

    `others` are the p-values of the remaining tests. They are sorted in place.
    """
    tests = len(smallest) + len(others)
    others.sort()
    ceiling = 1.0
    for start in range(0, len(others), _CHUNK):
        chunk = others[start : start + _CHUNK]
        ceiling = min(ceiling, tests * (chunk / (len(smallest) + start + 1 + np.arange(len(chunk)))).min())
    adjusted = np.minimum(smallest * tests / np.arange(1, len(smallest) + 1), ceiling)
    return np.minimum.accumulate(adjusted[::-1])[::-1]
