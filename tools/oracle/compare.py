"""Runs a case through the oar command, and says how its results differ from Paddle's."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

import numpy as np

from .case import Case, Tensor
from .encoding import compact, decode, dtype_name, encode, numbers
from .paddle_runner import Answer


def difference(actual: Tensor, expected: Tensor, tolerance: float) -> str | None:
    for what, ours, theirs in (
        ("dtype", dtype_name(actual.array), dtype_name(expected.array)),
        ("shape", actual.array.shape, expected.array.shape),
        ("LoD", actual.lod, expected.lod),
    ):
        if ours != theirs:
            return f"the {what} is {ours}, but Paddle's is {theirs}"
    got, wanted = numbers(actual.array).ravel(), numbers(expected.array).ravel()
    if wanted.dtype.kind in "fc":
        wrong = ~np.isclose(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        wrong = got != wanted
    if not wrong.any():
        return None
    at = wrong.argmax()
    return f"{wrong.sum()} of {wrong.size} differ; [{at}] is {got[at]}, but Paddle's {wanted[at]}"


def check(command: list[str], case: Case, answer: Answer, folder: Path) -> str | None:
    """What is wrong, if anything. The program and its feeds are left in `folder`."""
    program = folder / ("case.json" if answer.is_json else "case.pdmodel")
    program.write_bytes(answer.program)
    feeds = []
    for i, (_, tensor) in enumerate(case.operands()):
        path = folder / f"in{i}.json"
        path.write_text(compact(encode(tensor)))
        feeds.append(f"in{i}={path}")
    run = subprocess.run(
        [*command, str(program), *feeds], capture_output=True, text=True, check=False, timeout=120
    )
    # A warning counts too: it means an attribute that Paddle writes and oar does not know.
    if run.returncode != 0 or run.stderr:
        return f"oar ended with status {run.returncode}: {run.stderr.strip()}"
    outputs = json.loads(run.stdout)["outputs"]
    for slot, output, expected in zip(case.outputs, outputs, answer.outputs, strict=True):
        actual = decode(output)
        if answer.is_json:
            actual.lod = []
        if problem := difference(actual, expected, case.tolerance):
            return f"{slot}: {problem}"
    return None


def describe(case: Case) -> str:
    operands = [
        f"{slot}={dtype_name(tensor.array)}{list(tensor.array.shape)}"
        + (f" lod {tensor.lod}" if tensor.lod else "")
        for slot, tensor in case.operands()
    ]
    return f"{', '.join(operands)} {dict(case.attrs)}"
