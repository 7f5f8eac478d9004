#!/usr/bin/env python3
"""Checks and times oar on this machine's GPU, and prints one table.

This is `run` in the archive that tools/gpu-check packs. It needs NumPy. Each command's output is
kept in logs/. The exit status is 1 if anything failed or missed its target.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
BIN = HERE / "oar/bin"
ACCEPT = HERE / "shared/accept"
MODELS = HERE / "shared/models"
ZOO = HERE / "shared/zoo"
TIMED_MODELS = {"ppocr_v3_det": "1,3,640,640", "ppocr_v2_cls": "1,3,48,192"}
SANITIZED_MODELS = ["ppocr_v3_det", "ppocr_v2_rec_en", "humanseg_v1_lite", "lac_seg"]

START = time.monotonic()
CHECKS_END = START + 330
BENCHMARK_END = START + 460


class Row(NamedTuple):
    check: str
    result: str  # passed, FAILED, MISSED, measured or skipped.
    detail: str


Outcome = tuple[str, str]
Check = tuple[str, Callable[[], Outcome]]


class Failed(Exception):
    """A command ended badly. `output` is all that it printed."""

    def __init__(self, detail: str, output: str = "") -> None:
        super().__init__(detail)
        self.output = output


def gpu_name() -> str | None:
    """Asks the driver itself, so that a fault in oar cannot pass for a missing GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode()


def environment() -> dict[str, str]:
    """Adds the archive's libraries, and the cuDNN and cuBLAS that pip installs for PyTorch."""
    folders = [str(HERE / "oar/lib"), os.environ.get("LD_LIBRARY_PATH", "")]
    for entry in sys.path:
        folders += map(str, sorted(Path(entry).glob("nvidia/*/lib")))
    folders.append("/usr/local/cuda/lib64")
    inherited = {name: value for name, value in os.environ.items() if name != "OAR_TEST_DEVICE"}
    return inherited | {
        "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
        "OAR_SOURCE_DIR": str(HERE / "oar"),
        "OAR_MODELS": str(MODELS),
    }


def run(log: str, *command: str | Path, deadline: float = CHECKS_END) -> str:
    """Returns what the command prints. Past the deadline, it and its children are killed."""
    path = HERE / "logs" / f"{log}.txt"
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, cwd=HERE, env=environment(), start_new_session=True
        )
        try:
            status = process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise Failed(f"out of time; see logs/{path.name}") from None
    output = path.read_text(errors="replace")
    if status != 0:
        raise Failed(f"exit status {status}; see logs/{path.name}", output)
    return output


def measure(log: str, *command: str | Path) -> dict[str, Any]:
    """The JSON object that a command prints, among any warnings."""
    output = run(log, *command, deadline=BENCHMARK_END)
    start = re.search(r"^\{", output, re.MULTILINE)
    if not start:
        raise Failed(f"no JSON in logs/{log}.txt")
    return dict(json.JSONDecoder().raw_decode(output, start.start())[0])


def run_model(name: str, place: str) -> list[str | Path]:
    folder = MODELS / name
    case = json.loads((folder / "case.json").read_text())
    feeds = [f"{feed}={folder / file}" for feed, file in case["feeds"].items()]
    feeds += [f"{feed}.lod={json.dumps(lod)}" for feed, lod in case.get("lod", {}).items()]
    return [BIN / "oar", "run", folder, *feeds, f"--place={place}", "--repeat=3"]


def starts_on(place: str) -> Outcome:
    run(f"start_{place}", *run_model("ppocr_v2_cls", place))
    return "passed", "ran ppocr_v2_cls"


def unit_tests(program: Path) -> Outcome:
    output = run(program.name, program)
    counts = re.findall(r"^\[ +(PASSED|SKIPPED) +\] (\d+) test", output, re.MULTILINE)
    return "passed", ", ".join(f"{count} {verdict.lower()}" for verdict, count in counts)


def acceptance(suite: str) -> Outcome:
    command = [sys.executable, ACCEPT / "run.py", BIN / "oar", suite, "--place=cuda"]
    return "passed", run(f"accept_{suite}", *map(str, command)).splitlines()[-1]


def zoo(case: str) -> Outcome:
    """Runs the cases whose names contain `case`, optimised and as written."""
    command = [sys.executable, ZOO / "run.py", BIN / "oar", "-k", case, "--as-written"]
    return "passed", run(f"zoo_{case}", *map(str, command), "--place=cuda").splitlines()[-1]


def sanitize(model: str) -> Outcome:
    tool = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not tool:
        return "skipped", "there is no compute-sanitizer"
    # cuDNN probes for kernels with calls that are meant to fail, and oar checks its own calls.
    options = ["--error-exitcode=1", "--report-api-errors=no"]
    try:
        run(f"sanitize_{model}", tool, *options, *run_model(model, "cuda"))
    except Failed as failure:
        if re.search("Device not supported|Failed to initialize", failure.output):
            return "skipped", "it cannot attach to this GPU"
        raise
    return "passed", "no bad access"


def checks() -> Iterator[Check]:
    for suite in sorted(ACCEPT.glob("cases/*.py")):
        yield f"acceptance: {suite.stem}", partial(acceptance, suite.stem)
    for program in sorted(BIN.glob("*_test")):
        yield f"tests: {program.name.removesuffix('_test')}", partial(unit_tests, program)
    yield "zoo: one-op programs", partial(zoo, "op_")
    for archive in sorted(ZOO.glob("cases/*.tar.xz")):
        case = archive.name.removesuffix(".tar.xz")
        if not case.startswith("op_"):
            yield f"zoo: {case}", partial(zoo, case)
    for model in SANITIZED_MODELS:
        yield f"compute-sanitizer: {model}", partial(sanitize, model)


def fill_beside_memset() -> Outcome:
    times = measure("fill", BIN / "gpu_fill_benchmark")
    share = times["memset_ms"] / times["oar_ms"]
    detail = f"{times['oar_ms']:.3f} ms, {share:.0%} of its speed; the target is 95%"
    return "passed" if share >= 0.95 else "MISSED", detail


def fill_beside_torch() -> Outcome:
    torch = measure("torch_full", sys.executable, HERE / "peers.py", "torch_full")
    if "skipped" in torch:
        return "skipped", torch["skipped"]
    ours, theirs = measure("fill_again", BIN / "gpu_fill_benchmark")["oar_ms"], torch["median_ms"]
    return "passed" if ours <= theirs else "MISSED", f"{ours:.4f} ms against {theirs:.4f} ms"


def time_oar(model: str, place: str) -> Outcome:
    options = [f"--shape=x:{TIMED_MODELS[model]}", f"--place={place}", "--json"]
    times = measure(f"{model}_{place}", BIN / "oar", "bench", MODELS / model, *options)
    return "measured", f"{times['median_ms']:.3f} ms"


def time_onnxruntime(model: str) -> Outcome:
    arguments = ["onnxruntime", f"onnx/{model}.onnx", TIMED_MODELS[model]]
    times = measure(f"{model}_onnxruntime", sys.executable, HERE / "peers.py", *arguments)
    if "skipped" in times:
        return "skipped", times["skipped"]
    return "measured", f"{times['median_ms']:.3f} ms"


def benchmarks() -> Iterator[Check]:
    yield "1 GiB fill beside cudaMemsetAsync", fill_beside_memset
    yield "1 GiB fill beside torch.full", fill_beside_torch
    for model, shape in TIMED_MODELS.items():
        for place in ("cuda", "cpu"):
            yield f"{model} {shape}: oar on {place}", partial(time_oar, model, place)
        yield f"{model} {shape}: ONNX Runtime on CUDA", partial(time_onnxruntime, model)


def attempt(check: Check) -> Row:
    name, function = check
    try:
        return Row(name, *function())
    except Failed as failure:
        return Row(name, "FAILED", str(failure))


def all_rows(has_gpu: bool) -> list[Row]:
    rows = [attempt(("oar starts on the CPU", partial(starts_on, "cpu")))]
    if has_gpu:
        rows.append(attempt(("oar starts on the GPU", partial(starts_on, "cuda"))))
    # Where oar cannot open the GPU, its tests would pass on the test device instead.
    if not has_gpu or rows[-1].result != "passed":
        reason = "oar did not start" if has_gpu else "there is no GPU"
        return rows + [Row(name, "skipped", reason) for name, _ in (*checks(), *benchmarks())]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 12)) as pool:
        rows += pool.map(attempt, checks())
    return rows + [attempt(benchmark) for benchmark in benchmarks()]


def main() -> int:
    gpu = gpu_name()
    print(f"GPU: {gpu or 'none'}. CPUs: {len(os.sched_getaffinity(0))}.\n", flush=True)
    rows = all_rows(gpu is not None)
    table = [Row("Check", "Result", "Detail"), Row("---", "---", "---"), *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(f"\nThis took {time.monotonic() - START:.0f} s.")
    return int(any(row.result in ("FAILED", "MISSED") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
