"""Time one case in a process of its own, under a cap on memory: the first call, a warm one, and the peak memory."""

import json
import resource
import sys
from pathlib import Path

from benchmarks.everything.cases import cases
from benchmarks.everything.inputs import Inputs
from benchmarks.measure import once, peak_memory, timed

MEMORY_CAP = 8_000_000_000
#: After a first call this long, a second would differ by too little to wait for.
LONG = 20

size, folder, device, name = sys.argv[1:]
if device == "cpu":  # CUDA reserves far more addresses than it uses
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
call = cases(Inputs(size, Path(folder)), device)[name].call
cold = once(call)[0]
peak = peak_memory()
print(json.dumps([cold, cold if cold > LONG else timed(call, budget=0.3, warm_up=False)[0], peak]))
