"""Compile a kernel for an H100 without a driver. This uses CuPy's private modules, which only a test may."""

import hashlib
import importlib.metadata
from pathlib import Path
from unittest import mock

import cupy
import numpy as np
from cupy.cuda import nvrtc
from cupyx.jit import _compile, _cuda_typerules, _cuda_types

from gpupairs.backend.transpile import gpu_kernel

#: Marks of the sources that are known to compile.
_COMPILED = Path(__file__).with_name("__pycache__") / "nvrtc"
_assign = _compile._emit_assign_stmt


def argument_types(values):
    return tuple(
        _cuda_types.CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)
        if isinstance(value, np.ndarray)
        else _cuda_typerules.get_ctype_from_scalar("numpy", value)
        for value in values
    )


def _assign_without_narrowing(variable, value, env):
    """CuPy gives a variable its first type for good, where Numba would widen it."""
    if variable.code.isidentifier() and isinstance(value.ctype, _cuda_types.Scalar):
        assert np.can_cast(value.ctype.dtype, variable.ctype.dtype), f"{variable.code} would lose precision"
    return _assign(variable, value, env)


def compile_for_sm90(variant, types):
    kernel = gpu_kernel(variant)
    with (
        mock.patch.object(_compile, "_emit_assign_stmt", _assign_without_narrowing),
        mock.patch.object(cupy._core, "_full_mask", return_value=0xFFFFFFFF),  # it would ask the driver
    ):
        cuda = _compile.transpile(kernel._func, ['extern "C"', "__global__"], kernel._mode, types, _cuda_types.void)
    mark = _COMPILED / hashlib.sha256(f"{cupy.__version__}{nvrtc.getVersion()}{cuda.code}".encode()).hexdigest()
    if mark.exists():
        return
    headers = Path(cupy.__file__).parent / "_core/include"
    runtime = importlib.metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include")
    includes = [headers, *(headers / "cupy/_cccl" / name for name in ("libcudacxx", "thrust", "cub")), runtime]
    options = ["-arch=sm_90", "-ftz=true", "--device-as-default-execution-space", *cuda.options]
    preamble = "".join(f"#include <{header}>\n" for header in cupy._core.core._cupy_header_list)  # as CuPy adds
    program = nvrtc.createProgram(preamble + cuda.code, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, options + [f"-I{path}" for path in includes])
    except nvrtc.NVRTCError as error:
        raise AssertionError(nvrtc.getProgramLog(program)) from error
    assert nvrtc.getCUBIN(program)
    _COMPILED.mkdir(parents=True, exist_ok=True)
    mark.touch()
