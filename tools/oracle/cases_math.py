"""Cases for operators/math."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import Array, Call, Case, Draw, Results, Tensor, generates
from .cases_fill import DTYPES

FLOATS = ["float32", "float32", "float64"]
NUMBERS = [*FLOATS, "int32", "int64"]
BITS = ["bool", "int8", "uint8", "int16", "int32", "int64"]

# Each attribute with the range that it is drawn from.
ATTRS: dict[str, dict[str, tuple[float, float]]] = {
    "brelu": {"t_min": (-2, 0), "t_max": (0.5, 2)},
    "celu": {"alpha": (0.2, 2)},
    "elu": {"alpha": (-1, 2)},
    "hard_shrink": {"threshold": (0, 2)},
    "hard_sigmoid": {"slope": (0.1, 1), "offset": (0, 1)},
    "leaky_relu": {"alpha": (-1, 2)},
    "logit": {"eps": (0.01, 0.3)},
    "mish": {"threshold": (1, 5)},
    "selu": {"scale": (1.1, 2), "alpha": (0, 2)},
    "soft_relu": {"threshold": (1, 5)},
    "softplus": {"beta": (0.5, 3), "threshold": (1, 5)},
    "softshrink": {"lambda": (0, 2)},
    "stanh": {"scale_a": (0.1, 2), "scale_b": (0.1, 2)},
    "thresholded_relu": {"threshold": (0, 2)},
}
DOMAINS = {
    "acos": (-1.1, 1.1),
    "asin": (-1.1, 1.1),
    "atanh": (-0.99, 0.99),
    "erfinv": (-0.99, 0.99),
    "logit": (0.01, 0.99),
    "tan": (-1.5, 1.5),
} | dict.fromkeys(["acosh", "log", "log2", "log10", "log1p", "sqrt", "rsqrt"], (-1.5, 20))
ON_INTEGERS = ["abs", "sign", "square", "trunc", "exp", "expm1", "log", "log2", "log10", "log1p"]
ACTIVATIONS = ["relu", "relu6", "gelu", "sigmoid", "logsigmoid", "hard_swish", "swish", "silu"]
ACTIVATIONS += ["tanh", "tanh_shrink", "softsign"]
MATHS = ["floor", "ceil", "round", "reciprocal", "erf", "lgamma", "digamma"]
MATHS += ["sin", "cos", "atan", "sinh", "cosh", "asinh"]


def keep_lod(x: Tensor) -> Callable[[Results], None]:
    """For ops that passed a LoD on in Fluid, and still do in oar, but that lose it in 2.6."""

    def amend(results: Results) -> None:
        results["Out"][0].lod = x.lod

    return amend


def nonzero(array: Array) -> Array:
    return np.where(array == 0, 3, array).astype(array.dtype)


def long_shape(draw: Draw, min_rank: int = 1) -> list[int]:
    """Now and then long enough for several tiles, blocks and threads."""
    shape = draw.shape(min_rank, 5)
    if shape and not draw.small and draw.chance(0.15):
        shape = [min(dim, 3) for dim in shape]
        shape[draw.axis(len(shape))] = draw.integer(500, 3000)
    return shape


@generates(*ATTRS)
@generates(*sorted({*ACTIVATIONS, *MATHS, *DOMAINS, *ON_INTEGERS} - set(ATTRS)), fixtures=1)
def unary(op: str, draw: Draw) -> Case:
    dtype = draw.choice(NUMBERS if op in ON_INTEGERS else FLOATS)
    shape = [3, 3] if draw.small else draw.shape(0)
    x = draw.maybe_lod(draw.floats(shape, dtype, *DOMAINS.get(op, (-7, 7))))
    attrs: dict[str, Any] = {name: draw.number(*span) for name, span in ATTRS.get(op, {}).items()}
    if op == "digamma" and not draw.paddle3:  # Paddle 2.6 gives NaN for the pole at 0.
        x.array = nonzero(x.array)
    if op == "gelu":
        attrs["approximate"] = draw.chance()
    return Case(op, {"X": x}, draw.some(attrs), amend=keep_lod(x) if op == "abs" else None)


@generates("scale", fixtures=6)
def scale(op: str, draw: Draw) -> Case:
    dtype = draw.choice([*NUMBERS, "int16", "int8"])
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.values(draw.shape(0), dtype))}
    if draw.chance(0.3):
        inputs["ScaleTensor"] = draw.floats([1], low=-4, high=4)
    attrs = {"scale": draw.number(-4, 4), "bias": draw.number(-4, 4)}
    return Case(op, inputs, draw.some(attrs | {"bias_after_scale": draw.chance()}))


@generates("increment")
def increment(op: str, draw: Draw) -> Case:
    x = draw.values(draw.choice([[], [1], [1, 1]]), draw.choice(NUMBERS))
    return Case(op, {"X": x}, draw.some({"step": draw.number(-3, 3)}))


@generates("clip", fixtures=4)
def clip(op: str, draw: Draw) -> Case:
    dtype = draw.choice(NUMBERS)
    inputs: dict[str, Any] = {"X": draw.maybe_lod(draw.values(draw.shape(0), dtype))}
    inputs |= draw.some({"Min": np.array([-1], dtype), "Max": np.array([1], dtype)})
    return Case(op, inputs, {"min": draw.number(-3, 0), "max": draw.number(0, 3)})


@generates("pow", fixtures=4)
def power(op: str, draw: Draw) -> Case:
    dtype = draw.choice(NUMBERS)
    # Paddle never returns from a negative power of an integer.
    factor = draw.choice([0.0, 1.0, 2.0, 3.0, 0.5, 2.5] + [-1.0, -0.5] * (dtype in FLOATS))
    x = draw.maybe_lod(draw.values(draw.shape(0), dtype))
    if draw.chance(0.3):
        return Case(op, {"X": x, "FactorTensor": np.array([factor], "float32")})
    return Case(op, {"X": x}, {"factor": factor})


def operand_shapes(draw: Draw, has_axis: bool) -> tuple[list[int], list[int], dict[str, int]]:
    """Two shapes that broadcast, by NumPy's rule or at an axis. Either may be the larger."""
    full = long_shape(draw, 0)
    if draw.chance(0.2):
        return full, full, {}
    first = draw.integer(0, len(full))
    attrs = {"axis": first} if has_axis and first < len(full) and draw.chance() else {}
    part = full[first : draw.integer(first + 1, len(full))] if attrs else full[first:]
    full = [1 if draw.chance(0.15) else dim for dim in full]
    part = [1 if draw.chance(0.3) else dim for dim in part]
    return (part, full, attrs) if draw.chance(0.3) else (full, part, attrs)


def binary_case(op: str, x: Array, y: Array, attrs: dict[str, int], draw: Draw) -> Case:
    # Paddle also passes on a LoD that no longer fits the rows, which oar drops.
    keeps_rows = x.ndim >= max(y.ndim, 1) and (x.ndim > y.ndim or len(x) >= len(y))
    return Case(op, {"X": draw.maybe_lod(x) if keeps_rows else x, "Y": y}, attrs)


@generates(*(f"elementwise_{name}" for name in ["add", "sub", "mul", "div"]), fixtures=6)
@generates(
    *(f"elementwise_{name}" for name in ["max", "min", "pow", "mod", "floordiv"]), fixtures=3
)
@generates("elementwise_fmax", "elementwise_fmin", "elementwise_heaviside")
def elementwise(op: str, draw: Draw) -> Case:
    name = op.removeprefix("elementwise_")
    x_shape, y_shape, attrs = operand_shapes(draw, name not in ["fmax", "fmin", "heaviside"])
    dtype = draw.choice(NUMBERS)
    x, y = draw.values(x_shape, dtype), draw.values(y_shape, dtype)
    if name in ["div", "mod", "floordiv"]:
        y = nonzero(y)
    if name == "pow" and dtype not in FLOATS:
        y = np.asarray(np.abs(y))
    # Paddle swaps the operands of these when X has the lower rank, although their order matters.
    if name in ["max", "min", "heaviside"] and x.ndim < y.ndim:
        x, y = y, x
    if name in ["fmax", "fmin"] + ["max", "min"] * (not draw.paddle3) and dtype in FLOATS:
        x, y = (np.where(np.abs(each) < 0.2, np.nan, each).astype(dtype) for each in (x, y))
    return binary_case(op, x, y, attrs, draw)


@generates("less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal")
def comparison(op: str, draw: Draw) -> Case:
    x_shape, y_shape, attrs = operand_shapes(draw, has_axis=False)  # 2.6 ignores Fluid's axis.
    dtype = draw.choice(FLOATS + BITS)
    values = [0, 1, 2] + [math.nan, math.inf] * (dtype in FLOATS)
    x, y = (np.asarray(draw.rng.choice(values, shape), dtype) for shape in (x_shape, y_shape))
    return binary_case(op, x, y, attrs, draw)


@generates(*(f"{kind}_{name}" for kind in ["logical", "bitwise"] for name in ["and", "or", "xor"]))
def logic(op: str, draw: Draw) -> Case:
    x_shape, y_shape, attrs = operand_shapes(draw, has_axis=False)
    dtype = draw.choice(BITS if op.startswith("bitwise") else ["bool", "bool", *NUMBERS])
    x, y = (draw.ints(shape, dtype, 0, 1 if dtype == "bool" else 3) for shape in (x_shape, y_shape))
    return binary_case(op, x, y, attrs, draw)


@generates("logical_not", "bitwise_not")
def negation(op: str, draw: Draw) -> Case:
    dtype = draw.choice(BITS if op == "bitwise_not" else ["bool", *NUMBERS])
    return Case(op, {"X": draw.maybe_lod(draw.ints(draw.shape(0), dtype, 0, 1))})


@generates("isnan", "isinf", "isnan_v2", "isinf_v2", "isfinite_v2")
def classify(op: str, draw: Draw) -> Case:
    values = [0, 1, -2.5, math.nan, math.inf, -math.inf]
    return Case(op, {"X": np.asarray(draw.rng.choice(values, draw.shape()), draw.choice(FLOATS))})


@generates("equal_all", fixtures=4)
def equal_all(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(), draw.choice(["bool", *NUMBERS]))
    return Case(op, {"X": x, "Y": draw.choice([x, x, np.roll(x, 1), x.reshape(1, -1)])})


@generates("atan2")
def atan2(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(0), draw.choice(NUMBERS)
    return Case(op, {"X1": draw.values(shape, dtype), "X2": draw.values(shape, dtype)})


@generates("where")
def where(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(0), draw.choice(NUMBERS)
    x, y = draw.maybe_lod(draw.values(shape, dtype)), draw.values(shape, dtype)
    return Case(op, {"Condition": draw.values(shape, "bool"), "X": x, "Y": y})


@generates("sum", fixtures=4)
def add_all(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(0), draw.choice(NUMBERS)
    terms = [draw.maybe_lod(draw.values(shape, dtype)) for _ in range(draw.integer(1, 4))]
    return Case(op, {"X": terms})


@generates("cast", fixtures=16)
def cast(op: str, draw: Draw) -> Case:
    # uint16 stands for bfloat16.
    numbers = DTYPES | {"int8": 21, "uint8": 20, "int16": 1, "float16": 4, "uint16": 22}
    numbers |= {"complex64": 23, "complex128": 24}
    source, target = draw.choice(list(numbers)), draw.choice(list(numbers))
    # Quarters are exact in bfloat16, to which Paddle 2.6 truncates where oar rounds.
    values = draw.ints(draw.shape(0), low=0 if "uint8" in (source, target) else -20, high=20) / 4
    if source == "uint16":
        bits = np.asarray(values, np.float32).view(np.uint32) >> 16
        x = np.asarray(bits, np.uint16)
    else:
        x = np.asarray(values * (1 + 2j) if "complex" in source else values, source)
    attrs = {"in_dtype": numbers[source], "out_dtype": numbers[target]}
    return Case(op, {"X": draw.maybe_lod(x)}, attrs, tolerance=0)


def some_axes(draw: Draw, rank: int) -> list[int]:
    axes = [int(axis) for axis in draw.rng.permutation(rank) if draw.chance()]
    return [axis - rank * draw.chance() for axis in axes]


@generates("reduce_sum", "reduce_mean", "reduce_max", fixtures=5)
@generates(*(f"reduce_{name}" for name in ["min", "prod", "all", "any", "amax", "amin"]))
@generates("frobenius_norm")
def reduce(op: str, draw: Draw) -> Case:
    dtype = draw.choice(FLOATS if op == "frobenius_norm" else NUMBERS)
    if op in ["reduce_all", "reduce_any"] or (op == "reduce_sum" and draw.chance(0.2)):
        dtype = "bool"
    shape = long_shape(draw, 1 if op == "frobenius_norm" else 0)
    values = draw.values(shape, dtype)
    if op == "reduce_prod":
        values = draw.floats(shape, dtype, 0.95, 1.05) if dtype in FLOATS else nonzero(values)
    x = draw.maybe_lod(values)
    axes = some_axes(draw, len(shape))
    attrs = {"dim": axes} | draw.some({"keep_dim": draw.chance(), "reduce_all": draw.chance(0.2)})
    if op in ["reduce_all", "reduce_any", "reduce_amax", "reduce_amin"]:
        attrs.pop("reduce_all", None)  # 2.6 ignores it for these; its Python lists every axis.
    if op == "reduce_sum" and draw.chance(0.3):
        attrs |= {"in_dtype": DTYPES[dtype], "out_dtype": DTYPES[draw.choice(NUMBERS)]}
    keeps_rows = axes and not attrs.get("reduce_all") and not {0, -len(shape)} & set(axes)
    amend = keep_lod(x) if keeps_rows and op != "frobenius_norm" else None
    return Case(op, {"X": x}, attrs, tolerance=1e-4, amend=amend)


@generates("mean", "squared_l2_norm")
def reduce_whole(op: str, draw: Draw) -> Case:
    x = draw.maybe_lod(draw.floats(long_shape(draw, 0), draw.choice(FLOATS)))
    return Case(op, {"X": x}, tolerance=1e-4)


@generates("logsumexp", fixtures=3)
def logsumexp(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS), -200, 200)
    attrs = {"axis": some_axes(draw, x.ndim), "keepdim": draw.chance()}
    return Case(op, {"X": x}, draw.some(attrs | {"reduce_all": draw.chance(0.2)}))


@generates("p_norm", fixtures=8)
def p_norm(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS))
    order = draw.choice([0.0, 1.0, 2.0, 3.0, 0.5, -1.0, math.inf, -math.inf])
    attrs = {"axis": draw.axis(x.ndim), "keepdim": draw.chance(), "asvector": draw.chance(0.2)}
    return Case(op, {"X": x}, draw.some(attrs | {"porder": order}), tolerance=1e-4)


@generates("norm")
def normalize(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS))
    attrs = {"axis": draw.axis(x.ndim)} | draw.some({"epsilon": draw.number(0.01, 1)})
    return Case(op, {"X": x}, attrs, draw.choice([["Out"], ["Out", "Norm"]]))


@generates("cumsum", "cumprod", fixtures=4)
def scan(op: str, draw: Draw) -> Case:
    x = draw.values(draw.shape(), draw.choice(NUMBERS))
    if op == "cumprod":
        return Case(op, {"X": draw.maybe_lod(x)}, {"dim": draw.axis(x.ndim)})
    # Paddle copies a tensor of one element, even where an exclusive sum is 0.
    attrs = draw.some({"exclusive": draw.chance() and x.size > 1, "reverse": draw.chance()})
    if draw.chance(0.2):
        return Case(op, {"X": x}, attrs | {"flatten": True}, tolerance=1e-4)
    return Case(op, {"X": draw.maybe_lod(x)}, attrs | {"axis": draw.axis(x.ndim)}, tolerance=1e-4)


@generates("arg_max", "arg_min", fixtures=4)
def arg_extreme(op: str, draw: Draw) -> Case:
    x = draw.values(long_shape(draw), draw.choice([*NUMBERS, "uint8"]))
    attrs = {"keepdims": draw.chance(), "flatten": draw.chance(0.2), "dtype": draw.choice([2, 3])}
    return Case(op, {"X": draw.maybe_lod(x)}, draw.some(attrs) | {"axis": draw.axis(x.ndim)})


@generates("top_k", "top_k_v2", "argsort", "kthvalue", fixtures=3)
def sort(op: str, draw: Draw) -> Case:
    # Paddle leaves the order of equal values to chance.
    x = draw.distinct(long_shape(draw), draw.choice(FLOATS if op == "top_k" else NUMBERS))
    axis = -1 if op == "top_k" else draw.axis(x.ndim)
    k = draw.integer(1, draw.choice([min(x.shape[axis], 5), x.shape[axis]]))
    attrs = {
        "top_k": {"k": k},
        "top_k_v2": {"k": k, "axis": axis, "largest": draw.chance()},
        "argsort": {"axis": axis, "descending": draw.chance()},
        "kthvalue": {"k": k, "axis": axis, "keepdim": draw.chance()},
    }[op]
    inputs: dict[str, Any] = {"X": draw.maybe_lod(x) if axis % x.ndim else x}
    if op.startswith("top_k") and draw.chance(0.3):
        inputs["K"] = np.array([attrs.pop("k")], "int32")
    return Case(op, inputs, attrs, ["Out", "Indices"], tolerance=0)


@generates("scale")
def scale_of_halves(op: str, draw: Draw) -> Case:
    # As uint16, these are the bits of bfloat16. Paddle has no CPU kernel for float16.
    bits = (draw.ints(draw.shape(), "float32").view("uint32") >> 16).astype("uint16")
    return Case(
        op, {"X": bits}, {"scale": draw.choice([1.0, 0.5]), "bias": draw.choice([0.0, 2.0])}
    )


@generates("i0", "i0e", "i1", "i1e", fixtures=1)
def bessel(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS), -40, 40)
    return Case(op, {"x": x}, outputs=["out"], tolerance=1e-5 if x.dtype == "float32" else 1e-13)


@generates("trunc_divide", "copysign", fixtures=0, paddle3_fixtures=3)
def new_elementwise(op: str, draw: Draw) -> Case:
    x_shape, y_shape, _ = operand_shapes(draw, has_axis=False)
    dtype = draw.choice(NUMBERS)
    inputs = {"X": draw.values(x_shape, dtype), "Y": nonzero(draw.values(y_shape, dtype))}
    return Case(op, inputs, call=Call(f"_C_ops.{op}"))


@generates("bitwise_left_shift", "bitwise_right_shift", fixtures=0, paddle3_fixtures=3)
def shift(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(BITS[1:])
    x = draw.values(shape, dtype)
    counts = draw.ints(shape, dtype, 0 if dtype == "uint8" else -1, 8 * x.itemsize + 1)
    attrs = {"is_arithmetic": draw.chance()}
    return Case(op, {"X": x, "Y": counts}, attrs, call=Call(op, keywords=attrs))


@generates("nextafter")
def nextafter(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    inputs = {slot: nonzero(draw.floats(shape, dtype)) for slot in "xy"}
    return Case(op, inputs, outputs=["out"], tolerance=0)


@generates("lerp")
def lerp(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    shapes = {slot: [draw.choice([dim, 1]) for dim in shape] for slot in ("X", "Y", "Weight")}
    return Case(op, {slot: draw.floats(dims, dtype) for slot, dims in shapes.items()})


@generates("isclose", "allclose", fixtures=3)
def close(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS))
    y = x + draw.floats(x.shape, x.dtype.name, -0.1, 0.1) * draw.choice([0, 1])
    x[x > 1.5] = y[y > 1.5] = np.nan
    attrs = {"rtol": "0.0312", "atol": "0.0567", "equal_nan": draw.chance()}
    return Case(op, {"Input": x, "Other": y}, draw.some(attrs))


@generates("logcumsumexp", fixtures=3)
def logcumsumexp(op: str, draw: Draw) -> Case:
    x = draw.floats(draw.shape(), draw.choice(FLOATS), -200, 200)
    # Paddle copies a tensor of one element, even for an exclusive sum.
    attrs: dict[str, Any] = {"exclusive": draw.chance() and x.size > 1, "reverse": draw.chance()}
    attrs |= draw.choice([{"flatten": True}, {"axis": draw.axis(x.ndim)}])
    return Case(op, {"X": x}, attrs)


@generates("partial_sum", "partial_concat")
def partial(op: str, draw: Draw) -> Case:
    shape, dtype = draw.shape(2, 2), draw.choice(NUMBERS)
    start = draw.integer(0, shape[1] - 1)
    length = draw.choice([-1, draw.integer(1, shape[1] - start)])
    start -= shape[1] * (op == "partial_concat" and draw.chance())
    matrices = [draw.values(shape, dtype) for _ in range(draw.integer(1, 3))]
    return Case(op, {"X": matrices}, {"start_index": start, "length": length})
