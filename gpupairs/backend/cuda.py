"""An NVIDIA GPU: CuPy for array code, and `cupyx.jit` for loop kernels."""

import importlib
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpupairs.backend.device import Array, Device
from gpupairs.backend.kernels import Scratch, Variant
from gpupairs.backend.transpile import BLOCK, WARP, gpu_kernel, threads_per_item
from gpupairs.errors import DeviceError

#: Large enough to hide the cost of launches, and small enough for Ctrl-C to feel prompt.
TILE_BYTES = 2 << 30
#: TF32 keeps 10 bits of each of a product's two factors.
TF32_ERROR = 2.0**-9 + 2.0**-20


class Cuda(Device):
    """One GPU, fed by the calling thread."""

    workers = 1
    tile_bytes = TILE_BYTES

    def __init__(self, cupy: Any, index: int, progress: bool = False, memory: int | None = None) -> None:
        super().__init__(progress)
        self.name = f"cuda:{index}"
        self.xp = cupy
        self._index = index
        with self.active():
            free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
        # The other half is for the inputs, which all tiles share, and for CuPy's own temporaries.
        self.memory = memory or free // 2

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current GPU."""
        try:
            with self.xp.cuda.Device(self._index):
                yield
        except MemoryError as error:
            # CuPy's sorts report a full card as C++ does. Any other plain MemoryError is the host's.
            if not isinstance(error, self.xp.cuda.memory.OutOfMemoryError) and "bad_alloc" not in str(error):
                raise
            raise DeviceError(
                f"{self.name} ran out of memory ({error}); free some, pass fewer assets or use device='cpu'"
            ) from error

    def launch(self, variant: Variant, grid: tuple[int, ...], arguments: list[Any]) -> None:
        """Queue one thread, or one warp, for every item."""
        items = math.prod(grid)
        values = [self._interleaved(a, items) if isinstance(a, Scratch) else a for a in arguments]
        blocks = -(-items * threads_per_item(variant.function) // BLOCK)
        self._queue(variant, blocks, (*grid, *map(_with_plain_strides, values)))

    def _queue(self, variant: Variant, blocks: int, values: tuple[Any, ...]) -> None:
        gpu_kernel(variant)((blocks,), (BLOCK,), values)

    def _interleaved(self, scratch: Scratch, items: int) -> Array:
        # Whole warps keep the loads aligned. And one item alone would be contiguous, which CuPy compiles anew.
        room = -(-items // WARP) * WARP
        return self.xp.moveaxis(self.xp.empty((*scratch.shape, room), scratch.dtype), -1, 0)

    def host(self, array: Array) -> np.ndarray:
        """A copy in main memory, once the GPU has finished the work that it depends on."""
        return self.xp.asnumpy(array)

    @property
    def special(self) -> Any:
        """CuPy's special functions."""
        return importlib.import_module("cupyx.scipy.special")

    def describe(self) -> str:
        """The card and its memory."""
        card = self.xp.cuda.runtime.getDeviceProperties(self._index)
        return f"{self.name} ({card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB)"

    @contextmanager
    def filling(self, result: np.ndarray) -> Iterator[Array]:
        """A new array, which is copied."""
        yield (out := self.xp.empty(result.shape, result.dtype))
        result[...] = self.host(out)

    def scratch_bytes(self, scratch: Scratch) -> int:
        """Every item has its own."""
        return math.prod(scratch.shape) * np.dtype(scratch.dtype).itemsize

    def release(self) -> None:
        """Empty CuPy's memory pool."""
        self.xp.get_default_memory_pool().free_all_blocks()

    def product_error(self, terms: int) -> float:
        """As on the CPU, and wider if the user has let CuPy round the factors to TF32."""
        if os.environ.get("CUPY_TF32", "0") in ("", "0"):
            return super().product_error(terms)
        return (1 + TF32_ERROR) * (1 + super().product_error(2 * terms)) - 1  # tensor cores truncate sums


def _with_plain_strides(value: Any) -> Any:
    """The same argument, with the strides that `cupyx.jit` asserts in a kernel that takes a row of it.

    An array counts as contiguous whatever the strides of its axes of length 1. A failed assertion in a kernel would
    leave the GPU unusable for the rest of the process.
    """
    if 1 in getattr(value, "shape", ()) and value.flags.c_contiguous:
        return value.ravel().reshape(value.shape)
    return value
