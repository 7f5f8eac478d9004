"""Draws a program's feeds and weights, runs it through Fluid, and saves it with the answers."""

from __future__ import annotations

import json
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from paddle import fluid

Variable = Any
Entry = Any  # A tensor in the JSON form of `oar run --json`.


def as_entry(tensor: Any) -> Entry:
    array = np.array(tensor)
    # A float32 prints with the fewest digits that identify it.
    data = [float(str(x)) if array.dtype.kind == "f" else x.item() for x in array.flat]
    return {"dtype": array.dtype.name, "shape": [*array.shape], "lod": tensor.lod(), "data": data}


class Builder:
    """Seeded choices, and the inputs of the program that is being built."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = np.random.RandomState(seed)
        self.feeds: dict[str, Any] = {}

    def between(self, low: int, high: int) -> int:
        """Both are included."""
        return int(self.random.randint(low, high + 1))

    def flip(self) -> bool:
        return self.between(0, 1) == 1

    def floats(self, *shape: int) -> Any:
        return self.random.uniform(-1, 1, shape).round(2).astype("float32")

    def lod(self, count: int, levels: int = 1, shortest: int = 0) -> list[list[int]]:
        """For `count` outermost sequences. Each level has one at least that is not empty."""
        lod = []
        for _ in range(levels):
            lengths = [self.between(shortest, 3) for _ in range(count)]
            lengths[self.between(0, count - 1)] += 1
            lod.append(np.cumsum([0, *lengths]).tolist())
            count = sum(lengths)
        return lod

    def feed(self, array: Any, lod: Sequence[Sequence[int]] = (), free_axis: int = 0) -> Variable:
        """An input whose dim `free_axis` is not declared."""
        name = f"in{len(self.feeds)}"
        tensor = self.feeds[name] = fluid.LoDTensor()
        tensor.set(array, fluid.CPUPlace())
        tensor.set_lod(list(lod))
        shape = [-1 if axis == free_axis else dim for axis, dim in enumerate(array.shape)]
        return fluid.data(name, shape, array.dtype.name, len(lod))

    def sequences(self, lod: Sequence[Sequence[int]], width: int = 2) -> Variable:
        return self.feed(self.floats(lod[-1][-1], width), lod)


def without_bookkeeping(model: bytes) -> bytes:
    """Drops the attributes that every op has, whose stack traces are most of a saved program."""
    desc = fluid.proto.framework_pb2.ProgramDesc.FromString(model)
    for op in (op for block in desc.blocks for op in block.ops):
        for attr in [attr for attr in op.attrs if attr.name.startswith("op_")]:
            op.attrs.remove(attr)
    return desc.SerializeToString()


def save_case(build: Callable[[Builder], Sequence[Variable]], seed: int, folder: Path) -> None:
    """Builds on Fluid's default program, so a process may call this once."""
    warnings.simplefilter("ignore")
    builder = Builder(seed)
    executor = fluid.Executor(fluid.CPUPlace())
    results = list(build(builder))
    for weight in sorted(fluid.default_main_program().all_parameters(), key=lambda w: w.name):
        tensor = fluid.global_scope().var(weight.name).get_tensor()
        tensor.set(builder.floats(*weight.shape), fluid.CPUPlace())
    fluid.io.save_inference_model(
        str(folder), list(builder.feeds), results, executor, params_filename="__params__"
    )
    model = without_bookkeeping((folder / "__model__").read_bytes())
    (folder / "__model__").write_bytes(model)

    program = fluid.Program.parse_from_string(model)
    main = program.global_block()
    fetches = [main.var(op.input("X")[0]) for op in main.ops if op.type == "fetch"]
    try:
        answers = executor.run(program, builder.feeds, fetches, return_numpy=False)
    except fluid.core.EnforceNotMet as error:
        cause = re.search(r"\w*Error: .*", str(error))
        sys.exit(f"Fluid refuses #{seed}: {cause[0] if cause else error}"[:200])
    case = {
        "feeds": {name: as_entry(tensor) for name, tensor in builder.feeds.items()},
        "outputs": [as_entry(answer) for answer in answers],
    }
    (folder / "case.json").write_text(json.dumps(case, separators=(",", ":")) + "\n")
