"""Cases for operators/nn: windows over volumes, and the less common products."""

from __future__ import annotations

from typing import Any

import numpy as np

from .case import Array, Case, Draw, generates
from .cases_nn import several

EQUATIONS = """ij,jk->ik bqhd,bkhd->bhqk ...ij,...kj->...ik ij->ji ijk->j ii->i i,j->ij ij,ij->
    bhwc,hkc->bhwk ij,k->i"""


@generates("einsum", fixtures=8)
def einsum(op: str, draw: Draw) -> Case:
    equation = draw.choice(EQUATIONS.split())
    sizes = {letter: [draw.integer(1, 2 if draw.small else 6)] for letter in "bcdhijkqw"}
    sizes["."] = draw.shape(0, 2)
    terms = equation.split("->")[0].replace("...", ".").split(",")
    operands = [draw.floats([dim for letter in term for dim in sizes[letter]]) for term in terms]
    return Case(op, {"Operands": operands}, {"equation": equation}, tolerance=1e-4)


@generates("mv", "addmm")
def small_product(op: str, draw: Draw) -> Case:
    m, n, k = (draw.integer(1, 3 if draw.small else 20) for _ in range(3))
    x = draw.floats([m, k])
    if op == "mv":
        return Case(op, {"X": x, "Vec": draw.floats([k])}, tolerance=1e-4)
    addend = draw.floats(draw.choice([[m, n], [1, n], [m, 1], [n]]))
    attrs = {"Alpha": draw.number(-2, 2), "Beta": draw.number(-2, 2)}
    return Case(op, {"Input": addend, "X": x, "Y": draw.floats([k, n])}, attrs, tolerance=1e-4)


def volumes(draw: Draw, channels: int, layout: str) -> Array:
    size = several(draw, 3, 2, 3) if draw.small else several(draw, 3, 5, 8)
    batch = 1 if draw.small else draw.integer(1, 2)
    return draw.floats([batch, channels, *size] if layout == "NCDHW" else [batch, *size, channels])


@generates("conv3d", fixtures=4)
def conv3d(op: str, draw: Draw) -> Case:
    layout = draw.choice(["NCDHW", "NDHWC"])
    groups, inputs, outputs = several(draw, 3, 1, 2 if draw.small else 3)
    taps = several(draw, 3, 1, 2 if draw.small else 3)
    attrs = {
        "strides": several(draw, 3, 1, 2),
        "paddings": several(draw, draw.choice([3, 6]), 0, 1),
        "dilations": several(draw, 3, 1, 1 if draw.small else 2),
        "padding_algorithm": draw.choice(["EXPLICIT", "EXPLICIT", "SAME", "VALID"]),
        "groups": groups,
        "data_format": layout,
    }
    x, weights = (
        volumes(draw, groups * inputs, layout),
        draw.floats([groups * outputs, inputs, *taps]),
    )
    return Case(op, {"Input": x, "Filter": weights}, attrs, ["Output"], 1e-4)


@generates("conv3d_transpose", fixtures=5)
def conv3d_transpose(op: str, draw: Draw) -> Case:
    layout = draw.choice(["NCHW", "NHWC"])  # As Paddle spells them for this op.
    groups, inputs, outputs = several(draw, 3, 1, 2 if draw.small else 3)
    taps = several(draw, 3, 1, 2) if draw.small else several(draw, 3, 2, 3)
    attrs: dict[str, Any] = {
        "strides": several(draw, 3, 1, 2),
        "paddings": several(draw, draw.choice([3, 6]), 0, 0 if draw.small else 1),
        "dilations": several(draw, 3, 1, 1 if draw.small else 2),
        "padding_algorithm": draw.choice(["EXPLICIT", "EXPLICIT", "SAME", "VALID"]),
        "groups": groups,
        "data_format": layout,
    }
    x = volumes(draw, groups * inputs, "NCDHW" if layout == "NCHW" else "NDHWC")
    extra = [draw.integer(0, stride - 1) for stride in attrs["strides"]]
    if draw.chance(0.3):
        attrs["output_padding"] = extra
    elif attrs["padding_algorithm"] == "VALID":
        sizes = np.array(x.shape[2:] if layout == "NCHW" else x.shape[1:4])
        least = (sizes - 1) * attrs["strides"] + (np.array(taps) - 1) * attrs["dilations"] + 1
        attrs["output_size"] = (least + extra).tolist()
    weights = draw.floats([groups * inputs, outputs, *taps])
    return Case(op, {"Input": x, "Filter": weights}, attrs, ["Output"], 1e-4)


@generates("pool3d", fixtures=4)
def pool3d(op: str, draw: Draw) -> Case:
    layout = draw.choice(["NCDHW", "NDHWC"])
    attrs = {
        "pooling_type": draw.choice(["max", "avg"]),
        "ksize": several(draw, 3, 2, 2 if draw.small else 3),
        "strides": several(draw, 3, 1, 2),
        "paddings": several(draw, 3, 0, 1),
        "exclusive": draw.chance(),
        "data_format": layout,
        draw.choice(["ceil_mode", "ceil_mode", "adaptive", "global_pooling"]): draw.chance(),
    }
    if attrs.get("adaptive"):
        attrs["pooling_type"] = "avg"  # For an adaptive maximum, Paddle's API writes another op.
    return Case(op, {"X": volumes(draw, 2, layout)}, attrs)


@generates("unfold")
def unfold(op: str, draw: Draw) -> Case:
    attrs = {
        "kernel_sizes": several(draw, 2, 1, 2),
        "strides": several(draw, 2, 1, 2),
        "paddings": several(draw, 4, 0, 1),
        "dilations": several(draw, 2, 1, 2),
    }
    x = draw.floats([2, draw.integer(1, 2), *several(draw, 2, 3, 3 if draw.small else 9)])
    return Case(op, {"X": x}, attrs, ["Y"])


@generates("fold", fixtures=3)
def fold(op: str, draw: Draw) -> Case:
    names = ["kernel_sizes", "strides", "dilations"]
    taps, strides, dilations = (np.array(several(draw, 2, 1, 2)) for _ in names)
    paddings, sizes = several(draw, 4, 0, 1), several(draw, 2, 3, 3 if draw.small else 9)
    room = np.add(paddings[:2], paddings[2:]) + sizes - (taps - 1) * dilations - 1
    x = draw.floats([2, draw.integer(1, 2) * taps.prod(), (room // strides + 1).prod()])
    attrs = {
        name: each.tolist() for name, each in zip(names, [taps, strides, dilations], strict=True)
    }
    return Case(op, {"X": x}, attrs | {"paddings": paddings, "output_sizes": sizes}, ["Y"])
