"""Run a kernel's GPU source as Python, a thread for each GPU thread, and compare it with the plain body."""

import functools
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np

from gpupairs.backend.transpile import BLOCK, gpu_entry, threads_per_item


class _Jit(threading.local):
    """What the source uses of `cupyx.jit`."""

    def __init__(self, barrier, slots):
        self.barrier, self.slots = barrier, slots

    def shfl_xor_sync(self, mask, value, distance, width):
        lane = self.threadIdx.x % width
        self.slots[lane] = value
        self.barrier.wait()
        other = self.slots[lane ^ distance]
        self.barrier.wait()
        return other


def _with_cupys_builtins(function):
    """Unlike Python's and Numba's, CuPy's min and max give NaN if any argument is NaN."""
    function.__globals__["min"] = lambda *values: functools.reduce(np.minimum, values)
    function.__globals__["max"] = lambda *values: functools.reduce(np.maximum, values)
    return function


def check_last_item(variant, blocks, values):
    width, grid = threads_per_item(variant.function), values[: variant.axes]
    items = math.prod(grid)
    assert (blocks - 1) * BLOCK < items * width <= blocks * BLOCK
    plain, threaded = ([v.copy() if isinstance(v, np.ndarray) else v for v in values] for _ in range(2))

    names = dict(zip(variant.signature().split(", "), plain, strict=True))
    names |= {f"index{axis}": count - 1 for axis, count in enumerate(grid)}
    with np.errstate(all="ignore"):
        eval(variant.call("[item]"), names | {"body": variant.function, "item": items - 1})

    jit = _Jit(threading.Barrier(width, timeout=60), [None] * width)
    entry = gpu_entry(variant, np, jit, _with_cupys_builtins)

    def run(thread):
        jit.blockIdx, jit.threadIdx = (SimpleNamespace(x=part) for part in divmod(thread, BLOCK))
        with np.errstate(all="ignore"):
            entry(*threaded)

    with ThreadPoolExecutor(width) as pool:
        list(pool.map(run, range((items - 1) * width, items * width)))
    run(items * width)  # the first thread past the end must do nothing
    for expected, actual in zip(plain, threaded, strict=True):
        tolerance = 1e-3 if np.asarray(expected).dtype == np.float32 else 1e-9
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
