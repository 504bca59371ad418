import importlib
import inspect
import pkgutil
import re
import sys

import numpy as np
import pytest

import gpupairs as gp
from gpupairs.backend import estimators, kernel, open_device
from gpupairs.backend.cuda import Cuda
from gpupairs.cli import doctor


def gpu_kernels():
    """Every kernel of the package, but those that their module launches on the CPU alone."""
    for found in pkgutil.walk_packages(gp.__path__, "gpupairs."):
        if not found.name.endswith("__main__"):
            module = importlib.import_module(found.name)
            for name, value in vars(module).items():
                if isinstance(value, kernel) and not re.search(rf"\b{name}\(\s*cpu,", inspect.getsource(module)):
                    yield value.function


def test_doctor_launches_every_kernel(stand_in, monkeypatch):
    """benchmarks/on_gpu.sh relies on it to show them all to compute-sanitizer."""
    launched = set()  # in place of compiling; the stand-in still runs the kernel
    monkeypatch.setattr(Cuda, "launch", lambda device, variant, *rest: launched.add(variant.function))
    for call in doctor._checks().values():
        call(doctor._prices(), device="cuda")
    kernels = set(gpu_kernels())
    assert len(kernels) > 40
    assert not [each.body for each in kernels - launched]


def test_a_sort_that_fills_the_card_says_so_and_the_hosts_memory_is_not_blamed_on_it(stand_in):
    with pytest.raises(gp.DeviceError, match="cuda:0 ran out of memory"), open_device("cuda"):
        raise MemoryError("std::bad_alloc")
    with pytest.raises(MemoryError), open_device("cuda"):
        np.empty(1 << 60, np.int8)


def test_cuml_keeps_a_neighbour_just_within_eps(stand_in, monkeypatch):
    from tests.stand_in import cuml

    monkeypatch.setattr(estimators, "_cuml", lambda: cuml)
    model = estimators.estimator(estimators.CUML, "DBSCAN", eps=0.7 + 1e-9, min_samples=2)  # float32(0.7) < 0.7
    assert model.fit_predict(np.array([[0.0], [0.7]])).tolist() == [0, 0]


def test_importing_cuml_leaves_cupy_its_allocator(stand_in, monkeypatch, tmp_path):
    import cupy

    (tmp_path / "cuml.py").write_text("import cupy\ncupy.cuda.set_allocator(None)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "cuml", None)  # so that the test ends with what it found
    del sys.modules["cuml"]
    before = cupy.cuda.get_allocator()
    assert estimators._cuml.__wrapped__().__file__ == str(tmp_path / "cuml.py")
    assert cupy.cuda.get_allocator() == before
