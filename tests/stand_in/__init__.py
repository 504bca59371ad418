"""A GPU for machines without one. It runs the real `Cuda` device on three substitutes:

`arrays` for CuPy's arrays, `nvrtc` for the compile step of a launch, and `warps` for the threads of one item.
"""

import numpy as np

from gpupairs.backend.cpu import Cpu
from gpupairs.backend.cuda import Cuda
from gpupairs.backend.kernels import Scratch
from tests.stand_in import arrays, nvrtc, warps

_checked = set()


class StandIn(Cuda):
    special = arrays.special

    def __init__(self, index=0, progress=False, memory=None):
        super().__init__(arrays.cupy, index, progress, memory)

    def launch(self, variant, grid, arguments):
        super().launch(variant, grid, arguments)
        on_host = [value if isinstance(value, Scratch) else arrays.unwrap(value) for value in arguments]
        Cpu().launch(variant, grid, on_host)

    def _queue(self, variant, blocks, values):
        assert all(isinstance(value, arrays.DeviceArray) or np.isscalar(value) for value in values)
        values = arrays.unwrap(values)
        for value in values:
            if isinstance(value, np.ndarray) and value.ndim > 1 and value.size and value.flags.c_contiguous:
                assert value.strides == np.empty(value.shape, value.dtype).strides, "CuPy's kernels assert this too"
        signature = variant, nvrtc.argument_types(values)
        if signature not in _checked:
            nvrtc.compile_for_sm90(*signature)
            warps.check_last_item(variant, blocks, values)
            _checked.add(signature)
