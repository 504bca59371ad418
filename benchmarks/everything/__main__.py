"""Time one case in a process of its own, under a cap on memory: the first call, a warm one, and the peak memory."""

import json
import os
import sys
from pathlib import Path

from benchmarks.everything.cases import cases
from benchmarks.everything.inputs import Inputs
from benchmarks.measure import cap_memory, card_memory, once, peak_memory, timed
from gpupairs.backend import cpu

#: After a first call this long, a second would differ by too little to wait for.
LONG = 30

size, folder, device, name = sys.argv[1:]
cap_memory(device)
call = cases(Inputs(size, Path(folder)), device)[name].call
cold = once(call)[0]
if (
    cold < LONG
    and any(entry.stats.cache_misses for entry in cpu._ENTRIES.values())
    and "BENCHMARK_AGAIN" not in os.environ
):
    os.execve(
        sys.executable, sys.orig_argv, os.environ | {"BENCHMARK_AGAIN": ""}
    )  # a cold call finds its kernels compiled
peaks = peak_memory(), card_memory(device) if "cupy" in sys.modules else 0
print(json.dumps([cold, cold if cold > LONG else timed(call, budget=1.5, warm_up=False)[0], *peaks]))
