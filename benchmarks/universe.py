"""The search of the whole universe against the hardware's floor, and what Dask costs."""

import math
import pickle
from collections.abc import Iterator
from functools import partial

import pandas as pd

import gpupairs as gp
from benchmarks.ceilings import ceiling
from benchmarks.measure import Run, once, print_table, seconds
from gpupairs.backend import open_device

METHODS = ("traditional", "extended", "geometric", "extremal")


def main(run: Run) -> None:
    if not (run.scale or run.on_gpu):
        return
    prices, rate = gp.read_prices(run.data / "sp500_2019.csv"), ceiling("float32", run.device)
    floor = math.comb(prices.shape[1], 4) * 32 * (len(prices) - 1) / rate
    title = f"All quadruples of sp500_2019.csv; the floor is {seconds(floor)} at {rate / 1e9:,.0f} GFLOP/s"
    print_table(title, ["Method", "Time", "Of the floor", "Target", "Peak memory", "Target"], searches(run, floor))
    if not run.on_gpu:
        print_table("Dask on the same cores", ["Work", "Threads", "Dask", "Overhead", "Target"], with_dask(run, prices))


def searches(run: Run, floor: float) -> Iterator[list[str]]:
    for method in METHODS:
        search = f"gp.select_partners(prices{{}}, {method!r}, candidates=None, device={run.device!r}, progress=False)"
        table = f"gp.read_prices({str(run.data / 'sp500_2019.csv')!r}); {search.format('.iloc[:, :60]')}"  # warms up
        fresh = run.fresh(table, search.format(""))
        heavy = method == "extremal"
        goal = (1.5 if heavy else 0.5) if run.on_gpu else floor * (2 if heavy else 0.1)
        cells = [seconds(fresh.call), f"{fresh.call / floor:.3g}", run.target(seconds(goal), fresh.call <= goal)]
        yield [method, *cells, *run.memory(fresh, 2)]


def with_dask(run: Run, prices: pd.DataFrame) -> Iterator[list[str]]:
    from distributed import Client, LocalCluster

    search = partial(gp.select_partners, candidates=None, progress=False)
    with open_device("cpu") as cpu:
        cores = cpu.workers
    part = prices.iloc[:, :410]
    local, expected = once(partial(search, part, device="cpu"))
    with LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        client = Client(cluster)
        search(prices.iloc[:, :60], device=client)
        remote, found = once(partial(search, part, device=client))
        client.close()
    pd.testing.assert_frame_equal(found, expected)
    overhead = remote / local - 1
    work = f"extremal, all quadruples of 410 stocks; {len(pickle.dumps(part.to_numpy())) / 1e6:.1f} MB to each worker"
    yield [work, seconds(local), seconds(remote), f"{overhead:+.1%}", run.target("15%", overhead < 0.15)]
