"""Teaches numba the types of `lanes`, and emits the LLVM instructions that its primitives compile to."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

WIDTH = 16
HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]

F = TypeVar("F", bound=Callable[..., Any])

_ARRAYS = {"a": types.float32, "d": types.float64, "h": types.uint16}
_INT = ir.IntType(32)
FLOATS, _DOUBLES, INTS, _BITS = (
    ir.VectorType(element, WIDTH) for element in (ir.FloatType(), ir.DoubleType(), _INT, ir.IntType(1))
)


class _VectorType(types.Type):
    pass


LANES, MASK = _VectorType("lanes"), _VectorType("lane_mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS if kind == LANES else _BITS)


def repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, INTS(None))


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _operand(context: Any, builder: Any, kind: Any, value: Any, role: str) -> Any:
    if role in _ARRAYS:
        return context.make_array(kind)(context, builder, value).data
    if role == "i":
        return context.cast(builder, value, kind, types.int64)
    if isinstance(kind, _VectorType):
        return value
    return repeat(builder, context.cast(builder, value, kind, types.float32))


def _fits(kind: Any, role: str) -> bool:
    if role in _ARRAYS:
        return isinstance(kind, types.Array) and kind.layout == "C" and kind.dtype == _ARRAYS[role]
    if role == "v":
        return kind == LANES or isinstance(kind, types.Integer | types.Float)
    return kind == MASK if role == "m" else isinstance(kind, types.Integer)


def compiles_to(
    roles: str, result: Any, instructions: Callable[..., Any], *matches: tuple[Any, ...]
) -> Callable[[F], F]:
    """Roles of the arguments: a, d and h, an array of `_ARRAYS`; i, integer; m, mask; v, lanes or a number."""

    def generic(template: Any, args: Any, kws: Any) -> Any:
        fits = len(args) == len(roles) and all(map(_fits, args, roles)) and (not matches or LANES in args)
        return result(*map(types.unliteral, args)) if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_operand(context, builder, *each) for each in zip(signature.args, values, roles, strict=True)]
        value = instructions(builder, *operands)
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
            compiles_to("vv", LANES, getattr(ir.IRBuilder, instruction), *pairs)(function)
    for name, sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
        compiles_to("vv", MASK, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y), *pairs)(getattr(operator, name))
    compiles_to("v", LANES, ir.IRBuilder.fneg, (_VectorType,))(operator.neg)
    compiles_to("v", LANES, lambda b, x: call(b, "fabs.v16f32", FLOATS, x), (_VectorType,))(abs)


_define_operators()


def pointer(builder: Any, data: Any, index: Any, vector: Any = FLOATS) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", INTS(list(range(WIDTH))), repeat(builder, builder.trunc(count, _INT)))


def _whole_or_masked(builder: Any, count: Any, whole: Callable[[], Any], masked: Callable[[], Any]) -> None:
    """Masked moves are slow without AVX-512, so there only a vector that is partly used takes one."""
    if HAS_AVX512:
        masked()
        return
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (full, short):
        with full:
            whole()
        with short, builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            masked()


def load_first(builder: Any, data: Any, index: Any, count: Any, vector: Any = FLOATS) -> Any:
    name, at = f"masked.load.v16f{32 if vector is FLOATS else 64}.p0", pointer(builder, data, index, vector)
    out = cgutils.alloca_once_value(builder, vector(None))
    _whole_or_masked(
        builder,
        count,
        lambda: builder.store(builder.load(at, align=4), out),
        lambda: builder.store(call(builder, name, vector, at, _INT(4), _first(builder, count), vector(None)), out),
    )
    return builder.load(out)


def store_first(builder: Any, data: Any, index: Any, count: Any, x: Any) -> None:
    name, at = f"masked.store.v16f{32 if x.type == FLOATS else 64}.p0", pointer(builder, data, index, x.type)
    _whole_or_masked(
        builder,
        count,
        lambda: builder.store(x, at, align=4),
        lambda: call(builder, name, ir.VoidType(), x, at, _INT(4), _first(builder, count)),
    )


def add_first(builder: Any, data: Any, index: Any, count: Any, x: Any) -> None:
    sums = builder.fadd(load_first(builder, data, index, count, _DOUBLES), builder.fpext(x, _DOUBLES))
    store_first(builder, data, index, count, sums)


def larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def fold(builder: Any, x: Any, combine: Callable[..., Any]) -> Any:
    for half in 8, 4, 2, 1:
        halves = (ir.VectorType(_INT, half)(list(range(first, first + half))) for first in (0, half))
        x = combine(builder, *(builder.shuffle_vector(x, x, chosen) for chosen in halves))
    return builder.extract_element(x, _INT(0))


def prefetch(builder: Any, data: Any, index: Any) -> None:
    call(builder, "prefetch.p0", ir.VoidType(), builder.gep(data, [index]), _INT(0), _INT(2), _INT(1))


def load_halves(builder: Any, data: Any, index: Any, count: Any) -> Any:
    """Few processors mask 16-bit moves, so only a vector that is partly used takes one."""
    words = ir.VectorType(ir.IntType(16), WIDTH)
    at, out = pointer(builder, data, index, words), cgutils.alloca_once_value(builder, words(None))
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (full, short):
        with full:
            builder.store(builder.load(at, align=2), out)
        with short:
            builder.store(
                call(builder, "masked.load.v16i16.p0", words, at, _INT(2), _first(builder, count), words(None)), out
            )
    return builder.fpext(builder.bitcast(builder.load(out), ir.VectorType(ir.HalfType(), WIDTH)), FLOATS)


def load_quarters(builder: Any, data: Any, index: Any, step: Any) -> Any:
    quarter = ir.VectorType(ir.FloatType(), 4)
    places = (builder.add(index, builder.mul(step, step.type(j))) for j in range(4))
    a, b, c, d = (builder.load(pointer(builder, data, place, quarter), align=4) for place in places)
    halves = (builder.shuffle_vector(*pair, ir.VectorType(_INT, 8)(list(range(8)))) for pair in ((a, b), (c, d)))
    return builder.shuffle_vector(*halves, INTS(list(range(WIDTH))))
