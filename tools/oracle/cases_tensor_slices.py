"""Cases for operators/tensor: the bounds of a slice that Paddle's releases read differently."""

from __future__ import annotations

from .case import Case, Draw, generates


@generates("strided_slice", "set_value", fixtures=0)
def backwards_to_minus_one(op: str, draw: Draw) -> Case:
    x = draw.floats([draw.integer(2, 9), 2])
    bounds = {"axes": [0], "starts": [draw.integer(0, len(x) - 1)], "ends": [-1]}
    steps = [-draw.integer(1, 3)]
    if op == "strided_slice":
        return Case(op, {"Input": x}, bounds | {"strides": steps, "infer_flags": [1]})
    return Case(op, {"Input": x, "ValueTensor": draw.floats([1])}, bounds | {"steps": steps})
