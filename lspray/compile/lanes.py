"""Sixteen float32 values as one value in a kernel: an LLVM vector, which becomes AVX-512, AVX2 or NEON registers.

Lanes have + − * / and the comparisons, with each other or with a number; a comparison gives a mask for `where`.
An `index` counts elements from the start of a C-ordered array of any shape, and is not checked.
Each primitive is a NumPy function, which is what runs with the JIT off, beside the instructions that it compiles to.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from lspray.compile.linked import LINKED

WIDTH = 16
Lanes = Any
F = TypeVar("F", bound=Callable[..., Any])

inner: Callable[[F], F] = njit(**LINKED)
"""Decorates a kernel that only kernels call and that allocates nothing. It may take and return lanes."""
inlined: Callable[[F], F] = njit(**LINKED, forceinline=True, fastmath=False)
"""As `inner`, and merged into its callers."""

_ARRAYS = {"a": types.float32, "d": types.float64, "h": types.uint16}
_INT = ir.IntType(32)
_FLOATS, _DOUBLES, _INTS, _BITS = (
    ir.VectorType(element, WIDTH) for element in (ir.FloatType(), ir.DoubleType(), _INT, ir.IntType(1))
)


class _VectorType(types.Type):
    pass


_lanes, _mask = _VectorType("lanes"), _VectorType("lane_mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _BITS)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, _INTS(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _operand(context: Any, builder: Any, kind: Any, value: Any, role: str) -> Any:
    if role in _ARRAYS:
        return context.make_array(kind)(context, builder, value).data
    if role == "i":
        return context.cast(builder, value, kind, types.int64)
    if isinstance(kind, _VectorType):
        return value
    return _repeat(builder, context.cast(builder, value, kind, types.float32))


def _fits(kind: Any, role: str) -> bool:
    if role in _ARRAYS:
        return isinstance(kind, types.Array) and kind.layout == "C" and kind.dtype == _ARRAYS[role]
    if role == "v":
        return kind == _lanes or isinstance(kind, types.Integer | types.Float)
    return kind == _mask if role == "m" else isinstance(kind, types.Integer)


def _compiles_to(roles: str, result: Any, emit: Callable[..., Any], *matches: tuple[Any, ...]) -> Callable[[F], F]:
    """Roles of the arguments: a, d and h, an array of `_ARRAYS`; i, integer; m, mask; v, lanes or a number."""

    def generic(template: Any, args: Any, kws: Any) -> Any:
        fits = len(args) == len(roles) and all(map(_fits, args, roles)) and (not matches or _lanes in args)
        return result(*map(types.unliteral, args)) if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_operand(context, builder, *each) for each in zip(signature.args, values, roles, strict=True)]
        value = emit(builder, *operands)
        return context.get_dummy_value() if result == types.none else value

    def register(function: F) -> F:
        template = type(f"Lanes_{function.__name__}", (AbstractTemplate,), {"key": function, "generic": generic})
        infer_global(function, types.Function(template))
        for match in matches or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *match)(lower)
        return function

    return register


def _define_operators() -> None:
    pairs = (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            _compiles_to("vv", _lanes, getattr(ir.IRBuilder, instruction), *pairs)(function)
    for name, sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
        _compiles_to("vv", _mask, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y), *pairs)(getattr(operator, name))
    _compiles_to("v", _lanes, ir.IRBuilder.fneg, (_VectorType,))(operator.neg)
    _compiles_to("v", _lanes, lambda b, x: _call(b, "fabs.v16f32", _FLOATS, x), (_VectorType,))(abs)


_define_operators()


def _at(builder: Any, data: Any, index: Any, vector: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(WIDTH))), _repeat(builder, builder.trunc(count, _INT)))


def _whole_or_masked(builder: Any, count: Any, whole: Callable[[], Any], masked: Callable[[], Any]) -> None:
    """Without AVX, as on ARM, a masked move goes lane by lane, so only a vector that is partly used takes one."""
    if "+avx" in cpu_target.target_context.codegen().magic_tuple()[2]:
        masked()
        return
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH))) as (full, short):
        with full:
            whole()
        with short, builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            masked()


def _load_first(builder: Any, data: Any, index: Any, count: Any, vector: Any = _FLOATS) -> Any:
    name, at = f"masked.load.v16f{32 if vector is _FLOATS else 64}.p0", _at(builder, data, index, vector)
    out = cgutils.alloca_once_value(builder, vector(None))
    _whole_or_masked(
        builder,
        count,
        lambda: builder.store(builder.load(at, align=4), out),
        lambda: builder.store(_call(builder, name, vector, at, _INT(4), _first(builder, count), vector(None)), out),
    )
    return builder.load(out)


def _store_first(builder: Any, data: Any, index: Any, count: Any, x: Any) -> None:
    name, at = f"masked.store.v16f{32 if x.type == _FLOATS else 64}.p0", _at(builder, data, index, x.type)
    _whole_or_masked(
        builder,
        count,
        lambda: builder.store(x, at, align=4),
        lambda: _call(builder, name, ir.VoidType(), x, at, _INT(4), _first(builder, count)),
    )


def _add_first(builder: Any, data: Any, index: Any, count: Any, x: Any) -> None:
    sums = builder.fadd(_load_first(builder, data, index, count, _DOUBLES), builder.fpext(x, _DOUBLES))
    _store_first(builder, data, index, count, sums)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _fold(builder: Any, x: Any, combine: Callable[..., Any]) -> Any:
    for half in 8, 4, 2, 1:
        halves = (ir.VectorType(_INT, half)(list(range(first, first + half))) for first in (0, half))
        x = combine(builder, *(builder.shuffle_vector(x, x, chosen) for chosen in halves))
    return builder.extract_element(x, _INT(0))


@_compiles_to("v", _lanes, lambda b, x: x)
def splat(x: Any) -> Lanes:
    """A number in every lane."""
    return np.full(WIDTH, x, np.float32)


@_compiles_to("ai", _lanes, lambda b, data, index: b.load(_at(b, data, index), align=4))
def load(array: Any, index: int) -> Lanes:
    """array[index:index + WIDTH]."""
    return array.reshape(-1)[index + np.arange(WIDTH)]


@_compiles_to("aiv", types.none, lambda b, data, index, x: b.store(x, _at(b, data, index), align=4))
def store(array: Any, index: int, x: Lanes) -> None:
    """array[index:index + WIDTH] = x."""
    array.reshape(-1)[index + np.arange(WIDTH)] = x


@_compiles_to("ai", _lanes, lambda b, data, index: _repeat(b, b.load(b.gep(data, [index]))))
def broadcast(array: Any, index: int) -> Lanes:
    """One element in every lane."""
    return splat(array.reshape(-1)[index])


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    _call(builder, "prefetch.p0", ir.VoidType(), builder.gep(data, [index]), _INT(0), _INT(2), _INT(1))


@_compiles_to("ai", types.none, _prefetch)
def prefetch(array: Any, index: int) -> None:
    """Start fetching an element's cache line. Any index is safe."""


@_compiles_to("aii", _lanes, _load_first)
def load_first(array: Any, index: int, count: int) -> Lanes:
    """The first `count` lanes, and zeros. Reads nothing past them. `count` may be below 0 or above WIDTH."""
    x, chosen = splat(0), np.arange(min(count, WIDTH))
    x[chosen] = array.reshape(-1)[index + chosen]
    return x


def _load_halves(builder: Any, data: Any, index: Any, count: Any) -> Any:
    """Few processors mask 16-bit moves, so only a vector that is partly used takes one."""
    words = ir.VectorType(ir.IntType(16), WIDTH)
    at, out = _at(builder, data, index, words), cgutils.alloca_once_value(builder, words(None))
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (full, short):
        with full:
            builder.store(builder.load(at, align=2), out)
        with short:
            builder.store(
                _call(builder, "masked.load.v16i16.p0", words, at, _INT(2), _first(builder, count), words(None)), out
            )
    return builder.fpext(builder.bitcast(builder.load(out), ir.VectorType(ir.HalfType(), WIDTH)), _FLOATS)


@_compiles_to("hii", _lanes, _load_halves)
def load_halves(array: Any, index: int, count: int) -> Lanes:
    """`load_first` of float16 values, which numba's arrays can hold only as the same bytes in uint16."""
    return load_first(array.view(np.float16), index, count)


@_compiles_to("aiiv", types.none, _store_first)
def store_first(array: Any, index: int, count: int, x: Lanes) -> None:
    """array[index:index + count] = x[:count]. Writes nothing past them."""
    chosen = np.arange(min(count, WIDTH))
    array.reshape(-1)[index + chosen] = x[chosen]


@_compiles_to("diiv", types.none, _add_first)
def add_first(totals: Any, index: int, count: int, x: Lanes) -> None:
    """Add the first `count` lanes to a float64 array."""
    chosen = np.arange(min(count, WIDTH))
    totals.reshape(-1)[index + chosen] += x[chosen]


@_compiles_to("vvv", _lanes, lambda b, *values: _call(b, "fmuladd.v16f32", _FLOATS, *values))
def fma(x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """x·y + z."""
    return splat(x) * splat(y) + splat(z)


@_compiles_to("mvv", _lanes, ir.IRBuilder.select)
def where(mask: Any, x: Lanes, y: Lanes) -> Lanes:
    """x in the lanes of `mask`, and y in the others."""
    return np.where(mask, splat(x), splat(y))


@_compiles_to("vv", _lanes, _larger)
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """y where either is NaN."""
    return where(splat(x) > y, x, y)


@_compiles_to("vv", _lanes, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """y where either is NaN."""
    return where(splat(x) < y, x, y)


def _alternate(first: int) -> Callable[..., Any]:
    chosen = _INTS([first + lane // 2 + WIDTH * (lane % 2) for lane in range(WIDTH)])
    return lambda builder, x, y: builder.shuffle_vector(x, y, chosen)


@_compiles_to("vv", _lanes, _alternate(0))
def zip_low(x: Lanes, y: Lanes) -> Lanes:
    """x[0], y[0], x[1], y[1], …, x[7], y[7]."""
    return np.column_stack([splat(x), splat(y)]).ravel()[:WIDTH]


@_compiles_to("vv", _lanes, _alternate(WIDTH // 2))
def zip_high(x: Lanes, y: Lanes) -> Lanes:
    """x[8], y[8], …, x[15], y[15]."""
    return np.column_stack([splat(x), splat(y)]).ravel()[WIDTH:]


@_compiles_to("", _lanes, lambda b: _FLOATS([float(lane) for lane in range(WIDTH)]))
def positions() -> Lanes:
    """0, 1, …, 15."""
    return np.arange(WIDTH, dtype=np.float32)


@_compiles_to("m", types.int64, lambda b, mask: b.zext(b.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64)))
def bits(mask: Any) -> int:
    """Bit j is set if lane j is."""
    return int(mask @ (1 << np.arange(WIDTH)))


@_compiles_to("v", types.float32, lambda b, x: _fold(b, x, ir.IRBuilder.fadd))
def total(x: Lanes) -> Any:
    """Σ_j x[j]."""
    return x.sum()


@_compiles_to("v", types.float32, lambda b, x: _fold(b, x, _larger))
def largest(x: Lanes) -> Any:
    """max_j x[j]."""
    return x.max()


@_compiles_to("v", _lanes, lambda b, x: _call(b, "rint.v16f32", _FLOATS, x))
def _nearest_integer(x: Lanes) -> Lanes:
    """Halves go to the even neighbour."""
    return np.rint(x)


@_compiles_to("v", _lanes, lambda b, n: b.bitcast(b.shl(b.add(b.fptosi(n, _INTS), _INTS(127)), _INTS(23)), _FLOATS))
def _power_of_two(n: Lanes) -> Lanes:
    """2ⁿ for whole n up to 127, and 0 at −127."""
    return ((n.astype(np.int32) + 127) << 23).view(np.float32)


@_compiles_to("v", _lanes, lambda b, x: b.sitofp(b.sub(b.lshr(b.bitcast(x, _INTS), _INTS(23)), _INTS(127)), _FLOATS))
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
