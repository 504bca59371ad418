"""Estimators with scikit-learn's interface: from cuML on a GPU that has it, and otherwise from scikit-learn."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

import numpy as np

from gpupairs.backend.device import Device
from gpupairs.errors import warn

CUML, CUPY, SKLEARN = "cuml", "cupy", "scikit-learn"

_SKLEARN_MODULES = {"DBSCAN": "cluster", "HDBSCAN": "cluster", "KMeans": "cluster", "TSNE": "manifold"}


def engine_of(device: Device) -> str:
    """The best library that the device has: `CUML`, `CUPY` or `SKLEARN`."""
    return SKLEARN if device.name == "cpu" else CUPY if _cuml() is None else CUML


def estimator(engine: str, name: str, **parameters: Any) -> Any:
    """The estimator of that name, from scikit-learn's parameters. It takes and gives host arrays."""
    cuml = _cuml() if engine == CUML else None
    if cuml is None:
        parameters |= {"copy": True} if name == "HDBSCAN" else {}
        return getattr(importlib.import_module(f"sklearn.{_SKLEARN_MODULES[name]}"), name)(**parameters)
    if name == "DBSCAN":  # cuML rounds eps to float32, which must not lose a neighbour that lies just within it
        parameters["eps"] = float(np.nextafter(np.float32(min(parameters["eps"], 1e38)), np.inf))
    if name == "HDBSCAN":
        parameters["min_samples"] = max(parameters["min_samples"] - 1, 1)  # cuML does not count the point itself
    if name == "TSNE":  # scikit-learn derives these two; cuML's own rule would override the perplexity
        parameters |= {"n_neighbors": int(3 * parameters["perplexity"]), "learning_rate_method": "none"}
    return getattr(cuml, name)(output_type="numpy", **parameters)


@functools.cache
def _cuml() -> ModuleType | None:
    if importlib.util.find_spec("cuml") is None:
        return None
    import cupy

    allocator = cupy.cuda.get_allocator()
    try:
        return importlib.import_module("cuml")
    except Exception as error:  # it loads a dozen shared libraries, each of which can fail in its own way
        warn(f"cuML is installed but cannot be imported ({error}); using CuPy and scikit-learn")
        return None
    finally:
        cupy.cuda.set_allocator(allocator)  # the import puts one without a pool in its place, for the whole process
