"""What the hardware can do at most, measured on every core."""

from functools import cache, partial

import numpy as np

from benchmarks.measure import timed
from gpupairs.backend import Array, kernel, map_tiles, open_device

UNITS = {"float32": "GFLOP/s", "float64": "GFLOP/s", "memory": "GB/s", "lookups": "billion a second"}


@cache
def ceiling(kind: str, device_name: str) -> float:
    """A second's operations in large matrix products, bytes read and written in a copy, or lookups in a small table."""
    rng = np.random.default_rng(0)
    with open_device(device_name) as device:
        scale, xp = (1 if device.name == "cpu" else 4), device.xp
        if kind == "memory":
            source = xp.ones((device.workers, (256 << 20) * scale // 8 // device.workers))
            target, each = source.copy(), 2 * source[0].nbytes

            def work(tile: slice) -> float:
                target[tile] = source[tile]
                return float(target[tile.start, 0])

        elif kind == "lookups":
            places, items = device.array(rng.permutation(2048), np.int32), 4096 * scale**4
            each = items * len(places)

            def work(tile: slice) -> float:
                _follow(device, items, places, out := xp.empty(items, np.int64))
                return float(out[0])

        else:
            matrix = device.array(rng.random((2048 * scale,) * 2), kind)
            each = 2 * len(matrix) ** 3

            def work(tile: slice) -> float:
                return float((matrix @ matrix)[0, 0])

        time, _ = timed(partial(map_tiles, device, work, device.workers, item_bytes=device.tile_bytes, label=""))
        return each * device.workers / time


@kernel
def _follow(item: int, places: Array, out: Array) -> None:
    total = 0
    for k in range(len(places)):
        total += places[(places[k] + item) & 2047]
    out[item] = total
