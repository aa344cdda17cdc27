import numpy as np
import pytest

from lspray.compile import lanes
from lspray.compile.jit import kernel
from lspray.compile.lanes import WIDTH


@kernel
def elementary(x, out):
    for i in range(0, len(x), WIDTH):
        v = lanes.load(x, i)
        lanes.store(out[0], i, lanes.exp(v))
        lanes.store(out[1], i, lanes.expm1(v))
        lanes.store(out[2], i, lanes.log(abs(v)))
        lanes.store(out[3], i, lanes.log1p(lanes.maximum(v, -0.5)))


@kernel
def partial(x, count, copy, totals):
    v = lanes.load_first(x, 1, count)
    lanes.store_first(copy, 1, count, -v)
    lanes.add_first(totals, 1, count, v * lanes.positions())
    return lanes.total(v), lanes.largest(v), lanes.bits(v > 0)


def evaluate(x):
    out = np.empty((4, len(x)), np.float32)
    elementary(x, out)
    return out


def test_elementary_functions_are_accurate_to_float32():
    size = np.geomspace(1e-15, 85, 50 * WIDTH)
    x = np.concatenate([size, -size]).astype(np.float32)
    exact = x.astype(float)
    expected = [np.exp(exact), np.expm1(exact), np.log(abs(exact)), np.log1p(np.maximum(exact, -0.5))]
    np.testing.assert_allclose(evaluate(x), expected, rtol=5e-7)


def test_limits_are_exact():
    exp, expm1, log, _ = evaluate(np.resize(np.float32([-np.inf, -1e30, -88, 0, 1]), WIDTH))
    assert exp[:4].tolist() == [0, 0, 0, 1]
    assert expm1[:4].tolist() == [-1, -1, -1, 0]
    assert log[3:5].tolist() == [-np.inf, 0]


@pytest.mark.parametrize("count", [-3, 0, 1, 7, 16, 40])
def test_partial_access_touches_only_its_lanes(count):
    x = np.random.default_rng(0).normal(size=20).astype(np.float32)
    copy, totals = np.ones(20, np.float32), np.ones(20)
    total, largest, bits = partial(x, count, copy, totals)
    lane = np.arange(20) - 1
    inside = (lane >= 0) & (lane < min(count, WIDTH))
    v = np.where(inside, x, 0)[1:17]
    np.testing.assert_array_equal(copy, np.where(inside, -x, 1))
    np.testing.assert_allclose(totals, np.where(inside, 1 + x * lane, 1), rtol=1e-6)
    assert (total, largest) == pytest.approx((v.sum(), v.max()), abs=1e-5)
    assert bits == sum(1 << j for j in range(WIDTH) if v[j] > 0)


@kernel
def zipped(halves, count, out):
    x, y = lanes.load_halves(halves, 1, count), lanes.positions()
    lanes.store(out, 0, lanes.zip_low(x, y))
    lanes.store(out, WIDTH, lanes.zip_high(x, y))


@pytest.mark.parametrize("count", [0, 5, 16, 40])
def test_halves_are_widened_and_zipped(count):
    halves, out = np.random.default_rng(0).normal(size=20).astype(np.float16), np.empty((WIDTH, 2), np.float32)
    zipped(halves.view(np.uint16), count, out)
    low, high = [0, 1, 4, 5, 8, 9, 12, 13], [2, 3, 6, 7, 10, 11, 14, 15]
    assert out.tolist() == [[float(halves[1 + j]) * (j < count), j] for j in low + high]


@kernel
def quarters(x, out):
    lanes.store(out, 0, lanes.load_quarters(x, 3, 10))


def test_quarters_come_from_four_places():
    x, out = np.arange(40, dtype=np.float32).reshape(4, 10), np.empty((4, 4), np.float32)
    quarters(x, out)
    assert out.tolist() == x[:, 3:7].tolist()


def test_aligned_zeros():
    arrays = [lanes.aligned_zeros(size, 3) for size in range(1, 9)]
    assert all(array.ctypes.data % 64 == 0 and not array.any() for array in arrays)
