import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from gpupairs.backend import Const, Scratch, inline, kernel, lane_sum, lanes, open_device


@inline
def square(x):
    return x * x


@kernel
def distances(a, b, power, rows, out):
    total = 0.0
    for bar in lanes(rows.shape[1]):
        term = 1.0
        for _ in range(power):
            term *= square(rows[a, bar] - rows[b, bar])
        total += term
    out[a, b] = lane_sum(total)


@kernel
def reverse(item, rows, offset, out, stack):
    for bar in range(len(stack)):
        stack[bar] = rows[item, bar] + offset
    for bar in range(len(stack)):
        out[item, bar] = stack[len(stack) - 1 - bar]


@kernel
def forgets_lane_sum(item, rows, out):
    total = 0.0
    for bar in lanes(rows.shape[1]):
        total += rows[item, bar]
    out[item] = total


@kernel
def narrows(item, rows, out):
    total = np.float32(0)
    total = total + rows[item, 0]
    out[item] = total


@kernel
def drops_nan(item, rows, out):
    out[item] = max(rows[item, 0], np.nan)


ROWS = np.random.default_rng(0).random((5, 77))


@pytest.mark.parametrize("power", [1, 2])
def test_axes_constants_helpers_and_lanes(device, power):
    with open_device(device) as chosen:
        out = chosen.xp.empty((3, 5))
        distances(chosen, (3, 5), Const(power), chosen.array(ROWS), out)
        assert chosen.host(out) == pytest.approx(((ROWS[:3, None] - ROWS) ** (2 * power)).sum(axis=2))


@pytest.mark.parametrize(("items", "length"), [(5, 77), (5, 1), (1, 77)])
def test_scratch_and_float64_scalars(device, items, length):
    with open_device(device) as chosen:
        out = chosen.xp.empty((items, length))
        reverse(chosen, items, chosen.array(ROWS), 0.1, out, Scratch((length,)))
        assert (chosen.host(out) == ROWS[:items, :length][:, ::-1] + 0.1).all()


@kernel
def mark_the_far_ones(item, out):
    if item >= 2**31:
        out[item] = 1


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_items_and_indices_past_32_bits(device):
    with open_device(device) as chosen:
        out = chosen.xp.zeros(2**31 + 5, np.int8)
        mark_the_far_ones(chosen, len(out), out)
        assert chosen.host(out[2**31 - 2 :]).tolist() == [0, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("faulty", "message"), [(forgets_lane_sum, "Not equal"), (drops_nan, "Not equal"), (narrows, "lose precision")]
)
def test_the_stand_in_catches_what_only_a_gpu_would_get_wrong(stand_in, faulty, message):
    with open_device("cuda") as chosen, pytest.raises(AssertionError, match=message):
        faulty(chosen, 5, chosen.array(ROWS), chosen.xp.zeros(5))


def test_the_stand_in_is_as_strict_as_cupy(stand_in):
    with open_device("cuda") as chosen:
        rows = chosen.array(ROWS)
        for mixing in lambda: rows + ROWS, lambda: ROWS + rows, lambda: np.asarray(rows):
            with pytest.raises(TypeError):
                mixing()
        with pytest.raises(AssertionError, match="lacks a keyword"):
            chosen.xp.sum(rows, initial=1)
        with pytest.raises(AssertionError, match="no NumPy integer"):
            chosen.xp.partition(rows, np.int64(1))
        with pytest.raises(AssertionError, match="NaN last"):
            chosen.array([1.0, np.nan]).argsort()
        with pytest.raises(AttributeError):
            chosen.xp.busday_count  # noqa: B018


def test_a_second_process_compiles_nothing_until_a_helper_in_another_file_changes(tmp_path):
    helper = "from gpupairs.backend import inline\n@inline\ndef value():\n    return {}\n"
    program = """
        import numpy as np
        from numba.core.event import install_recorder
        from gpupairs.backend import kernel, open_device
        from elsewhere import value

        @kernel
        def store(item, out):
            out[item] = value()

        with open_device("cpu") as cpu, install_recorder("numba:compile") as compiled:
            store(cpu, 1, out := np.zeros(1))
        print(out[0], bool(compiled.buffer))
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(value):
        (tmp_path / "elsewhere.py").write_text(helper.format(value))
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, text=True)

    assert [run(1), run(1), run(2)] == ["1.0 True\n", "1.0 False\n", "2.0 True\n"]
