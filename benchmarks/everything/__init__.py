"""Every function and command at four sizes: cold, warm and with peak memory, beside its peers and the hardware."""

import importlib
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import gpupairs as gp
from benchmarks.ceilings import UNITS, ceiling
from benchmarks.environments import install
from benchmarks.everything.cases import Case, cases
from benchmarks.everything.commands import commands
from benchmarks.everything.inputs import SIZES, Inputs
from benchmarks.measure import TIME_CAP, Run, print_table, seconds, timed

#: Peak memory may be this many GB for Python and the libraries, and so many copies of the table; or 8 GB on a card.
LIBRARIES, COPIES, CARD = 0.5, 10, 8
#: Time may grow this much faster than the cost table says, as a large table no longer fits in the cache.
GROWTH = 3
#: Two timings of the same library call differ by up to this share.
NOISE = 0.05
HEADER = ["Call", "Cold", "Warm", "Peak memory", "Growth", "Of ceiling", "Fastest peer", "Ratio", "Target"]


def main(run: Run) -> None:
    if run.peers:
        install("arch>=7", "bottleneck>=1.4", "hyper-corr>=0.3", "scikit-posthocs>=0.20", "simdkalman>=1.0")
    rates = ([kind, f"{ceiling(kind, run.device) / 1e9:,.1f} {unit}"] for kind, unit in UNITS.items())
    print_table("The hardware's ceilings", ["Kind", "Rate"], rates)
    usual: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in filter(run.wants_size, list(SIZES)[: 4 if run.scale else 2]):
            t = Inputs(size, Path(folder))
            title = f"{t.assets:,} assets x {t.bars:,} bars"
            t.csv, t.parquet  # noqa: B018  (written now, and not while a call is timed)
            wanted = {name: case for name, case in cases(t, run.device).items() if run.wants(name)}
            sampled = f"{title}; copulas of {len(t.copula_pairs)} pairs, and vines of {len(t.vine_groups)} groups"
            print_table(sampled, HEADER, (row(run, t, name, case, usual) for name, case in wanted.items()))
            print_table(f"Commands on {title}", ["Command", "Time", "Peak memory", "Target"], commands(run, t))
            if size == "small" and run.wants("auto"):
                print_table(f"The choice of device on {title}", ["Call", "auto", "cpu", "Target"], auto(run, t))


def row(run: Run, t: Inputs, name: str, case: Case, usual: dict[str, float]) -> list[str]:
    """`usual` collects each case's seconds for a unit of its cost at that size, which the large ones are held to."""
    command = [sys.executable, "-m", __name__, t.size, str(t.folder), run.device, name]
    cold, warm, peak, card = json.loads(subprocess.check_output(command, timeout=TIME_CAP))
    growth = share = ""
    if t.size == "usual":
        usual[name] = warm / case.cost
    elif name in usual:
        growth = run.target(f"{warm / case.cost / usual[name]:.1f}", warm / case.cost <= GROWTH * usual[name])
    if case.floor:
        share = f"{case.floor[1] / ceiling(case.floor[0], run.device) / warm:.0%} {case.floor[0]}"
    versus = ["", "", ""]
    if run.peers and case.peers:
        with warnings.catch_warnings(action="ignore"):
            peer, time = min(case.peers(importlib.import_module(f"{__name__}.recipes")), key=lambda each: each[1])
        versus = [peer, *run.ratio(warm, time, case.goal, NOISE if case.goal == 1 else 0)[2:]]
    used, most = (card, CARD) if run.on_gpu else (peak, LIBRARIES + COPIES * t.values * 8e-9)
    return [name, seconds(cold), seconds(warm), run.target(f"{used:.2f} GB", used < most), growth, share, *versus]


def auto(run: Run, t: Inputs) -> Iterator[list[str]]:
    def warm(device: str) -> float:
        return timed(partial(gp.rank_pairs, t.prices, device=device), budget=0.1)[0]

    def cold(device: str) -> float:
        table = f"gp.simulate_market({t.assets}, {t.bars}).prices"
        return replace(run, device="cpu").fresh(table, f"gp.rank_pairs(prices, device={device!r})").call

    for measure in cold, warm:
        chosen, cpu = map(min, zip(*([measure("auto"), measure("cpu")] for _ in range(5)), strict=True))
        verdict = run.target("no slower", chosen <= cpu * (1 + NOISE))
        yield [f"rank_pairs, {measure.__name__}", seconds(chosen), seconds(cpu), verdict]
