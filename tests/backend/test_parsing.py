"""Threads that meet their first kernel together all get its syntax."""

import ast
import gc
import time
from concurrent.futures import ThreadPoolExecutor

from gpupairs.backend.kernels import Inline


def test_threads_parse_a_function_at_once():
    function = Inline(ast.dump)
    expected = ast.dump(function.tree())

    def parse(depth):
        return parse(depth - 1) if depth else ast.dump(function.tree())

    def switch_threads(phase, info):
        time.sleep(1e-5)

    gc.callbacks.append(switch_threads)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert set(pool.map(parse, range(90))) == {expected}
    finally:
        gc.callbacks.remove(switch_threads)
