"""Timing, peak memory, targets and tables."""

import json
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gpupairs as gp

warnings.simplefilter("ignore", gp.GpupairsWarning)  # the real panels need cleaning

MEMORY_CAP, TIME_CAP = 8_000_000_000, 900

_FRESH_PROCESS = """
import json, sys, time, warnings
began = time.perf_counter()
import gpupairs as gp
warnings.simplefilter("ignore")
prices = {prices}
loaded = time.perf_counter()
{call}
ended = time.perf_counter()
from benchmarks.measure import card_memory, peak_memory
print(json.dumps([ended - loaded, ended - began, peak_memory(), card_memory({device!r})]))
"""


class Fresh(NamedTuple):
    """A call in a new process: its own seconds, those since the process began, and peak GB on host and card."""

    call: float
    whole: float
    host: float
    card: float


@dataclass
class Run:
    """What the suites share."""

    data: Path
    device: str
    peers: bool
    scale: bool = True
    only: str = ""
    sizes: Collection[str] = ()
    missed: int = 0

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    def wants(self, row: str) -> bool:
        return bool(re.search(self.only, row))

    def wants_size(self, size: str) -> bool:
        return size in self.sizes or not self.sizes

    def target(self, goal: str, met: bool) -> str:
        """The cell for a target, which is counted if it is missed."""
        self.missed += not met
        return goal if met else f"{goal}: MISSED"

    def ratio(self, ours: float, peer: float, goal: float, noise: float = 0) -> list[str]:
        """The cells for our time, the peer's, their ratio and its target."""
        ratio = peer / ours
        spelled = f"{ratio:.1f}x" if ratio < 20 else f"{float(f'{ratio:.3g}'):,.0f}x"
        return [seconds(ours), seconds(peer), spelled, self.target(f"{goal:,g}x", ratio >= goal * (1 - noise))]

    def fresh(self, prices: str, call: str) -> Fresh:
        """Run `call` on the table that the expression `prices` makes. Peak memory is read on Linux only."""
        program = _FRESH_PROCESS.format(prices=prices, call=call, device=self.device)
        return Fresh(*json.loads(subprocess.check_output([sys.executable, "-c", program])))

    def memory(self, fresh: Fresh, host_goal: float) -> list[str]:
        """The cells for peak memory and its target: as given on the host, and 8 GB on a card."""
        used, goal = (fresh.card, 8) if self.on_gpu else (fresh.host, host_goal)
        return [f"{used:.2f} GB", self.target(f"{goal:g} GB", used < goal)]


def timed(call: Callable[[], Any], *, budget: float = 2.0, warm_up: bool = True) -> tuple[float, Any]:
    """The median seconds of as many calls as fit in the budget, from 1 to 200, and the call's result."""
    result = call() if warm_up else None
    times: list[float] = []
    while sum(times) < budget and len(times) < 200:
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def once(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds and the result of a single call."""
    return timed(call, budget=1e-9, warm_up=False)


def cap_memory(device: str) -> None:
    """Make this process fail before it swaps. CUDA reserves far more addresses than it uses, so it is left alone."""
    import resource

    if device == "cpu":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def card_memory(device: str) -> float:
    """In GB: the most that CuPy's pool has held."""
    return 0 if device == "cpu" else sys.modules["cupy"].get_default_memory_pool().total_bytes() / 1e9


def peak_memory() -> float:
    """In GB, of this process. Linux only."""
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9


def seconds(value: float) -> str:
    """Three digits, in a unit that suits them."""
    for unit, size in ("h", 3600), ("min", 60), ("s", 1):
        if value >= size * (2 if size > 1 else 1):
            return f"{value / size:.3g} {unit}"
    return f"{value * 1000:.3g} ms"


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Markdown, a row at a time as each is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
