"""Loop kernels: one Python body for one item, compiled by Numba for the CPU and by CuPy for the GPU.

This module is the vocabulary that kernels are written in; `cpu` and `cuda` translate it.
docs/architecture.md lists the subset of Python that both compilers accept.
"""

import ast
import inspect
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, cast

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

#: Python 3.11 counts the depth of a parse for all threads together, and raises SystemError when two overlap.
_PARSING = threading.Lock()


@dataclass(frozen=True)
class Const:
    """An integer argument that is compiled into the kernel, so that loops over it unroll."""

    value: int


@dataclass(frozen=True)
class Scratch:
    """An argument that stands for an item's private, uninitialised working array.

    On the CPU all items reuse one array, which stays in cache. On the GPU the items' arrays are
    interleaved, so that neighbouring threads touch neighbouring addresses.
    """

    shape: tuple[int, ...]
    dtype: str = "float64"


class Inline(Generic[P, T]):
    """A function that kernels can call. Array code can call it too, where its body allows arrays."""

    def __init__(self, body: Callable[P, T]) -> None:
        self.body = cast(FunctionType, body)
        self.__doc__ = body.__doc__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run the body as plain Python."""
        return cast(T, self.body(*args, **kwargs))

    def references(self) -> dict[str, Any]:
        """The module-level names that the body uses, and their values."""
        scope = self.body.__globals__
        return {name: scope[name] for name in self.body.__code__.co_names if name in scope}

    def tree(self) -> ast.Module:
        """The function's syntax at its own line numbers, without what only Python needs."""
        lines, first = inspect.getsourcelines(self.body)
        with _PARSING:
            tree = ast.increment_lineno(ast.parse("".join(lines)), first - 1)
        definition = cast(ast.FunctionDef, tree.body[0])
        definition.decorator_list, definition.returns = [], None
        for parameter in definition.args.args:
            parameter.annotation = None
        return tree

    def walk(self) -> Iterator["Inline[..., Any]"]:
        """Yield this function, and every function that it calls however indirectly."""
        yield self
        for value in self.references().values():
            if isinstance(value, Inline):
                yield from value.walk()


@dataclass(frozen=True)
class Variant:
    """What a kernel's entry point is compiled for, apart from the types of its arguments."""

    function: Inline[..., None]
    axes: int
    arguments: tuple[Const | type[Scratch] | None, ...]

    def signature(self) -> str:
        """The entry point's parameters: the length of each axis, then all arguments but the constants."""
        counts = [f"count{axis}" for axis in range(self.axes)]
        passed = [f"arg{k}" for k, kind in enumerate(self.arguments) if not isinstance(kind, Const)]
        return ", ".join(counts + passed)

    def call(self, scratch_index: str = "") -> str:
        """The entry point's call of the body for one item."""
        indices = [f"index{axis}" for axis in range(self.axes)]
        values = [
            str(kind.value) if isinstance(kind, Const) else f"arg{k}{scratch_index if kind else ''}"
            for k, kind in enumerate(self.arguments)
        ]
        return f"body({', '.join(indices + values)})"


class Launcher(Protocol):
    """The part of a device that a kernel needs."""

    def launch(self, variant: Variant, grid: tuple[int, ...], arguments: list[Any]) -> None:
        """Run the variant for every item of the grid."""


class Kernel:
    """A loop over independent items. Call it with a device, the number of items and the body's arguments.

    The number of items may be a tuple; the body then takes one index for each axis. An array that the body
    writes must not overlap another argument.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self.function = Inline(body)
        self.__doc__ = body.__doc__

    def __call__(self, device: Launcher, items: int | tuple[int, ...], *arguments: Any) -> None:
        """Run the body once for every item, in no particular order."""
        grid = items if isinstance(items, tuple) else (items,)
        if all(grid):
            kinds = tuple(
                [each if type(each) is Const else Scratch if type(each) is Scratch else None for each in arguments]
            )
            passed = [each for each in arguments if type(each) is not Const]
            device.launch(Variant(self.function, len(grid), kinds), grid, passed)


kernel = Kernel
inline = Inline


def lanes(count: int) -> range:
    """``range(count)`` for a loop whose turns are independent, apart from sums.

    The CPU runs the loop with SIMD. The GPU gives the item a whole warp, whose 32 threads share the turns
    and so read adjacent memory. A sum over the loop is partial until it has passed through `lane_sum`.
    A turn may read what the same turn of an earlier loop wrote, and nothing else that the item wrote.
    """
    return range(count)


@inline
def lane_sum(partial: Any) -> Any:
    """Complete a sum that was accumulated over `lanes`."""
    return partial


@inline
def count_bits(word: np.uint64) -> np.uint64:
    """The number of bits that are set. On the CPU one instruction takes the place of this body."""
    pairs = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    nibbles = (pairs & np.uint64(0x3333333333333333)) + ((pairs >> np.uint64(2)) & np.uint64(0x3333333333333333))
    octets = (nibbles + (nibbles >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (octets * np.uint64(0x0101010101010101)) >> np.uint64(56)
