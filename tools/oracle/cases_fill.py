"""Cases for operators/fill."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .case import Call, Case, Draw, Results, generates

# Paddle's numbers for the dtypes.
DTYPES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5, "float64": 6}
RARE_DTYPES = {"int16": 1, "float16": 4, "uint8": 20, "int8": 21, "complex64": 23}


def value_for(dtype: str, draw: Draw) -> float:
    if dtype == "bool":
        return float(draw.chance())
    # Exact values: Paddle truncates to float16 where oar rounds, and stores `value` as float32.
    if dtype in ["float16", "float64"]:
        return draw.integer(-400, 400) / 4
    return draw.number(0 if dtype == "uint8" else -100, 100)


@generates("fill_constant", fixtures=16)
def constant(op: str, draw: Draw) -> Case:
    dtype, number = draw.choice(list((DTYPES | RARE_DTYPES).items()))
    shape = draw.shape(0)
    attrs: dict[str, Any] = {"dtype": number, "shape": shape, "value": value_for(dtype, draw)}
    inputs: dict[str, Any] = {}
    if draw.chance(0.4):
        value = value_for(dtype, draw)
        attrs["str_value"] = str(int(value) if "int" in dtype else value)
        if "float" in dtype and draw.chance(0.3):
            attrs["str_value"] = draw.choice(["inf", "-inf", "nan"])
    if dtype in DTYPES and draw.chance(0.3):
        inputs["ValueTensor"] = draw.values([1], dtype)
    if shape and draw.chance(0.3):
        inputs["ShapeTensor"] = np.array(shape, draw.choice(["int32", "int64"]))
        attrs["shape"] = []
    elif shape and draw.chance(0.3):
        inputs["ShapeTensorList"] = [np.array([dim], "int32") for dim in shape]
        attrs["shape"] = [-1] * len(shape)
    return Case(op, inputs, attrs, tolerance=0)


@generates("fill_zeros_like", "fill_zeros_like2", "fill_any_like", fixtures=5)
def like(op: str, draw: Draw) -> Case:
    dtype = draw.choice(list(DTYPES))
    x = draw.maybe_lod(draw.values(draw.shape(0), dtype))
    attrs: dict[str, Any] = {}
    if op != "fill_zeros_like" and draw.chance():
        dtype = draw.choice(list(DTYPES))
        attrs["dtype"] = DTYPES[dtype]
    if op != "fill_any_like":
        return Case(op, {"X": x}, attrs, tolerance=0)

    def keep_lod(results: Results) -> None:  # Paddle lost it in 2.6.
        results["Out"][0].lod = x.lod

    attrs["value"] = value_for(dtype, draw)
    return Case(op, {"X": x}, attrs, tolerance=0, amend=keep_lod)


@generates("fill_constant_batch_size_like", fixtures=8)
def batch_size_like(op: str, draw: Draw) -> Case:
    dtype = draw.choice(list(DTYPES))
    x = draw.maybe_lod(draw.floats(draw.shape(1, 3)))
    shape = draw.shape(1, 3)
    attrs = {"shape": shape, "dtype": DTYPES[dtype], "value": value_for(dtype, draw)}
    indices = {
        "input_dim_idx": draw.integer(0, x.array.ndim - 1),
        "output_dim_idx": draw.integer(0, len(shape) - 1),
    }
    return Case(op, {"Input": x}, attrs | draw.some(indices), tolerance=0)


@generates("assign_value", fixtures=6)
def assign_value(op: str, draw: Draw) -> Case:
    dtype, name = draw.choice(
        [("bool", "bool"), ("int32", "int32"), ("int64", "int64"), ("float32", "fp32")]
    )
    shape = draw.shape()
    values = [value_for(dtype, draw) for _ in range(math.prod(shape))]
    listed = values if dtype == "float32" else [int(value) for value in values]
    attrs = {"shape": shape, "dtype": DTYPES[dtype], f"{name}_values": listed}
    call = Call("assign", [np.array(values, dtype).reshape(shape)])
    return Case(op, {}, attrs, tolerance=0, call=call)


@generates("uniform_random", "gaussian_random", fixtures=2)
def seeded(op: str, draw: Draw) -> Case:
    attrs: dict[str, Any] = {"shape": draw.shape(1), "seed": draw.integer(1, 1000)}
    low, width = draw.integer(-8, 8), draw.integer(1, 8)
    attrs["dtype"] = DTYPES[draw.choice(["float32", "float64"])]
    if op == "uniform_random":
        return Case(op, {}, attrs | {"min": float(low), "max": float(low + width)})
    return Case(op, {}, attrs | {"mean": float(low), "std": width / 4})


@generates("uniform_random_batch_size_like")
def seeded_like(op: str, draw: Draw) -> Case:
    attrs = {"shape": [-1, *draw.shape(1, 2)], "seed": draw.integer(1, 1000), "max": 3.0}
    return Case(op, {"Input": draw.floats(draw.shape())}, attrs)


@generates("empty")
def empty(op: str, draw: Draw) -> Case:
    def clear(results: Results) -> None:
        results["Out"][0].array[...] = 0

    dtype = DTYPES[draw.choice(["bool", "int64", "float32"])]
    return Case(op, {}, {"shape": draw.shape(), "dtype": dtype}, amend=clear)
