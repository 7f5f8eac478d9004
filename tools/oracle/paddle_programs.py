"""Writes a case as a program of the installed Paddle. Its inputs are in0, in1, ..."""

from __future__ import annotations

import json
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .case import Call, Case


def has_op(op: str) -> bool:
    import paddle

    return op in paddle.base.framework.OpProtoHolder.instance().op_proto_map


def legacy_program(case: Case) -> Any:
    """With every attribute that Paddle fills in. Its results are out0, out1, ..."""
    import paddle

    program = paddle.static.Program()
    block = program.global_block()
    kinds = paddle.base.core.VarDesc.VarType
    feed = block.create_var(name="feed", type=kinds.FEED_MINIBATCH, persistable=True)
    fetch = block.create_var(name="fetch", type=kinds.FETCH_LIST, persistable=True)

    inputs: dict[str, list[Any]] = {}
    for i, (slot, tensor) in enumerate(case.operands()):
        array = tensor.array
        variable = block.create_var(
            name=f"in{i}", shape=array.shape, dtype=array.dtype, lod_level=len(tensor.lod)
        )
        block.append_op(
            type="feed", inputs={"X": feed}, outputs={"Out": variable}, attrs={"col": i}
        )
        inputs.setdefault(slot, []).append(variable)

    outputs: dict[str, list[Any]] = {}
    for i, slot in enumerate(case.outputs):
        outputs.setdefault(slot, []).append(block.create_var(name=f"out{i}", dtype="float32"))
    for output in paddle.base.framework.OpProtoHolder.instance().get_op_proto(case.op).outputs:
        needed = not output.dispensable or output.name in ("ReserveSpace", "DropoutState")
        if needed and output.name not in outputs:
            # Paddle insists that MeanOut and its like are the inputs that they update.
            updated = inputs.get(output.name.removesuffix("Out")) if "Out" in output.name else None
            outputs[output.name] = updated or [block.create_var(name=output.name, dtype="float32")]

    block.append_op(type=case.op, inputs=inputs, outputs=outputs, attrs=dict(case.attrs))
    for i in range(len(case.outputs)):
        result = block.var(f"out{i}")
        block.append_op(
            type="fetch", inputs={"X": result}, outputs={"Out": fetch}, attrs={"col": i}
        )
    return program


def _restore_decimals(document: str, case: Case) -> str:
    """A legacy op holds 1.3 as a float32. Where Paddle 3 has a double, its API writes 1.3."""
    decimals = {
        float(np.float32(number)): number
        for value in case.attrs.values()
        for number in (value if isinstance(value, list) else [value])
        if isinstance(number, float)
    }

    def restore(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("#") == "0.a_f64" and "D" in entry:
            entry["D"] = decimals.get(entry["D"], entry["D"])
        return entry

    return json.dumps(json.loads(document, object_hook=restore))


def _called(case: Case, call: Call) -> Any:
    import paddle

    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        operands = [
            paddle.static.data(f"in{i}", tensor.array.shape, tensor.array.dtype)
            for i, (_, tensor) in enumerate(case.operands())
        ]
        results = attrgetter(call.function)(paddle)(*operands, *call.args, **call.keywords)
        results = results if isinstance(results, (list, tuple)) else [results]
        for i in range(len(case.outputs)):
            paddle._C_ops.fetch(results[i], f"out{i}", i)
    return program


def _translated(case: Case) -> Any:
    import paddle

    with paddle.pir_utils.OldIrGuard():
        program = legacy_program(case)
    return paddle.pir.translate_to_pir(program.desc)


def json_program(case: Case) -> tuple[bytes, Any]:
    """Paddle 3's file, and the program that Paddle reads back from it."""
    import paddle

    with TemporaryDirectory() as folder:
        path = Path(folder, "case.json")
        written = _called(case, case.call) if case.call else _translated(case)
        version = [1] if paddle.__version__.startswith("3.0.") else []  # Later ones know their own.
        paddle.base.core.serialize_pir_program(written, str(path), *version)
        if not case.call:
            path.write_text(_restore_decimals(path.read_text(), case))
        program = paddle.static.Program()
        paddle.base.core.deserialize_pir_program(str(path), program, *version)
        return path.read_bytes(), program
