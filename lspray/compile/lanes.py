"""Sixteen float32 values as one value in a kernel: an LLVM vector, which becomes AVX-512, AVX2 or NEON registers.

Lanes have + − * / and the comparisons, with each other or with a number; a comparison gives a mask for `where`.
An `index` counts elements from the start of a C-ordered array of any shape, and is not checked.
Each primitive is a NumPy function, which is what runs with the JIT off, beside the instructions that it compiles to.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types

from lspray.compile import emit
from lspray.compile.emit import FLOATS, INTS, LANES, compiles_to
from lspray.compile.linked import LINKED

WIDTH = emit.WIDTH
MANY_REGISTERS = emit.HAS_AVX512
"""The registers of AVX-512 hold 32 vectors, and those of AVX2 and NEON 8. A product runs at half its speed or less if
its sums do not fit in them, so the products take smaller tiles unless this is true. No result changes."""

Lanes = Any
F = TypeVar("F", bound=Callable[..., Any])

inner: Callable[[F], F] = njit(**LINKED)
"""Decorates a kernel that only kernels call and that allocates nothing. It may take and return lanes."""
inlined: Callable[[F], F] = njit(**LINKED, forceinline=True, fastmath=False)
"""As `inner`, and merged into its callers."""


@compiles_to("v", LANES, lambda b, x: x)
def splat(x: Any) -> Lanes:
    """A number in every lane."""
    return np.full(WIDTH, x, np.float32)


@compiles_to("ai", LANES, lambda b, data, index: b.load(emit.pointer(b, data, index), align=4))
def load(array: Any, index: int) -> Lanes:
    """array[index:index + WIDTH]."""
    return array.reshape(-1)[index + np.arange(WIDTH)]


@compiles_to("aiv", types.none, lambda b, data, index, x: b.store(x, emit.pointer(b, data, index), align=4))
def store(array: Any, index: int, x: Lanes) -> None:
    """array[index:index + WIDTH] = x."""
    array.reshape(-1)[index + np.arange(WIDTH)] = x


@compiles_to("ai", LANES, lambda b, data, index: emit.repeat(b, b.load(b.gep(data, [index]))))
def broadcast(array: Any, index: int) -> Lanes:
    """One element in every lane."""
    return splat(array.reshape(-1)[index])


@compiles_to("ai", types.none, emit.prefetch)
def prefetch(array: Any, index: int) -> None:
    """Start fetching an element's cache line. Any index is safe."""


@compiles_to("aii", LANES, emit.load_first)
def load_first(array: Any, index: int, count: int) -> Lanes:
    """The first `count` lanes, and zeros. Reads nothing past them. `count` may be below 0 or above WIDTH."""
    x, chosen = splat(0), np.arange(min(count, WIDTH))
    x[chosen] = array.reshape(-1)[index + chosen]
    return x


@compiles_to("hii", LANES, emit.load_halves)
def load_halves(array: Any, index: int, count: int) -> Lanes:
    """`load_first` of float16 values, which numba's arrays can hold only as the same bytes in uint16."""
    return load_first(array.view(np.float16), index, count)


@compiles_to("aiiv", types.none, emit.store_first)
def store_first(array: Any, index: int, count: int, x: Lanes) -> None:
    """array[index:index + count] = x[:count]. Writes nothing past them."""
    chosen = np.arange(min(count, WIDTH))
    array.reshape(-1)[index + chosen] = x[chosen]


@compiles_to("diiv", types.none, emit.add_first)
def add_first(totals: Any, index: int, count: int, x: Lanes) -> None:
    """Add the first `count` lanes to a float64 array."""
    chosen = np.arange(min(count, WIDTH))
    totals.reshape(-1)[index + chosen] += x[chosen]


@compiles_to("vvv", LANES, lambda b, *values: emit.call(b, "fmuladd.v16f32", FLOATS, *values))
def fma(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """x·y + z."""
    return splat(x) * splat(y) + splat(z)


@compiles_to("mvv", LANES, ir.IRBuilder.select)
def where(mask: Any, x: Lanes, y: Lanes) -> Lanes:
    """x in the lanes of `mask`, and y in the others."""
    return np.where(mask, splat(x), splat(y))


@compiles_to("vv", LANES, emit.larger)
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """y where either is NaN."""
    return where(splat(x) > y, x, y)


@compiles_to("vv", LANES, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """y where either is NaN."""
    return where(splat(x) < y, x, y)


@compiles_to("aii", LANES, emit.load_quarters)
def load_quarters(array: Any, index: int, step: int) -> Lanes:
    """Four elements from each of four places, `step` apart."""
    return array.reshape(-1)[index + (step * np.arange(4)[:, None] + np.arange(4)).ravel()]


def _zipped(first: int) -> list[int]:
    """Where the lanes of a zip lie in x and y laid end to end. None leaves its quarter, which makes a zip cheap."""
    return [quarter + first + place for quarter in range(0, WIDTH, 4) for place in (0, WIDTH, 1, WIDTH + 1)]


@compiles_to("vv", LANES, lambda b, x, y: b.shuffle_vector(x, y, INTS(_zipped(0))))
def zip_low(x: Lanes, y: Lanes) -> Lanes:
    """x[0], y[0], x[1], y[1], and the same of each other quarter."""
    return np.append(splat(x), splat(y))[_zipped(0)]


@compiles_to("vv", LANES, lambda b, x, y: b.shuffle_vector(x, y, INTS(_zipped(2))))
def zip_high(x: Lanes, y: Lanes) -> Lanes:
    """x[2], y[2], x[3], y[3], and the same of each other quarter."""
    return np.append(splat(x), splat(y))[_zipped(2)]


@compiles_to("", LANES, lambda b: FLOATS([float(lane) for lane in range(WIDTH)]))
def positions() -> Lanes:
    """0, 1, …, 15."""
    return np.arange(WIDTH, dtype=np.float32)


@compiles_to("m", types.int64, lambda b, mask: b.zext(b.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64)))
def bits(mask: Any) -> int:
    """Bit j is set if lane j is."""
    return int(mask @ (1 << np.arange(WIDTH)))


@compiles_to("v", types.float32, lambda b, x: emit.fold(b, x, ir.IRBuilder.fadd))
def total(x: Lanes) -> Any:
    """Σ_j x[j]."""
    return x.sum()


@compiles_to("v", types.float32, lambda b, x: emit.fold(b, x, emit.larger))
def largest(x: Lanes) -> Any:
    """max_j x[j]."""
    return x.max()


@compiles_to("v", LANES, lambda b, x: emit.call(b, "rint.v16f32", FLOATS, x))
def _nearest_integer(x: Lanes) -> Lanes:
    """Halves go to the even neighbour."""
    return np.rint(x)


@compiles_to("v", LANES, lambda b, n: b.bitcast(b.shl(b.add(b.fptosi(n, INTS), INTS(127)), INTS(23)), FLOATS))
def _power_of_two(n: Lanes) -> Lanes:
    """2ⁿ for whole n up to 127, and 0 at −127."""
    return ((n.astype(np.int32) + 127) << 23).view(np.float32)


@compiles_to("v", LANES, lambda b, x: b.sitofp(b.sub(b.lshr(b.bitcast(x, INTS), INTS(23)), INTS(127)), FLOATS))
def _exponent(x: Lanes) -> Lanes:
    """⌊log₂ x⌋, for x above 0 and not denormal."""
    return ((x.view(np.int32) >> 23) - 127).astype(np.float32)


@inlined
def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """2ⁿ and expm1(r), where x = n·log 2 + r. log 2 is split so that n times its first part is exact."""
    x = maximum(-88.0, x)
    n = _nearest_integer(x * 1.4426950408889634)
    r = fma(n, 2.1219444005469057e-4, fma(n, -0.693359375, x))
    series = fma(fma(fma(fma(fma(r, 1 / 5040, 1 / 720), r, 1 / 120), r, 1 / 24), r, 1 / 6), r, 0.5)
    return _power_of_two(n), fma(series * r, r, r)


@inlined
def exp(x: Lanes) -> Lanes:
    """For x up to 88. Exactly 0 from −88 down, −inf included."""
    scale, rest = _exp_parts(x)
    return fma(scale, rest, scale)


@inlined
def expm1(x: Lanes) -> Lanes:
    """For x up to 88."""
    scale, rest = _exp_parts(x)
    return fma(scale, rest, scale - 1.0)


@inlined
def _log_near_one(x: Lanes) -> Lanes:
    """log(1 + x) = 2·atanh(x / (2 + x)), for 1 + x between √½ and √2."""
    f = x / (x + 2.0)
    g = f * f
    return f * fma(fma(fma(fma(g, 2 / 9, 2 / 7), g, 2 / 5), g, 2 / 3), g, 2.0)


@inlined
def log(x: Lanes) -> Lanes:
    """For x from 1e-37 to 1e37, and −inf at 0."""
    n = _exponent(x * 1.4142135623730951)
    return where(x == 0.0, -np.inf, fma(n, 0.6931471805599453, _log_near_one(fma(x, _power_of_two(-n), -1.0))))


@inlined
def log1p(x: Lanes) -> Lanes:
    """log(1 + x), accurate near 0."""
    return where(abs(x) < 0.29, _log_near_one(x), log(x + 1.0))


def padded(count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(*shape: int) -> Any:
    """A float32 array that starts on a cache line, so that no whole-lane load of it straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH, np.float32)
    first = -spare.ctypes.data % (4 * WIDTH) // 4
    return spare[first : first + size].reshape(shape)


def widened(matrix: Any, fill: float = 0.0) -> Any:
    """An aligned float32 copy of a matrix, with `fill` added to each row up to whole vectors."""
    out = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    out[:, : matrix.shape[1]], out[:, matrix.shape[1] :] = matrix, fill
    return out
