"""A model as a job for every engine: its feeds as files, and its converted copies."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tools.oracle.models_case import ModelCase

from .engines import Array, Job
from .race import ENVIRONMENT, ROOT, Entrant, Track

PEERS = ["OpenVINO", "ONNX Runtime", "MNN", "ncnn"]
PEER_ENTRANTS = [
    Entrant("OpenVINO", "from Paddle"),
    Entrant("OpenVINO", "from ONNX"),
    Entrant("ONNX Runtime"),
    Entrant("MNN", "session"),
    Entrant("MNN", "module"),
    Entrant("ncnn"),
]
CONVERSIONS = ("to_onnx", "simplify_onnx", "count_flop", "to_mnn", "to_ncnn")


def tiled(array: Array, shape: Sequence[int]) -> Array:
    repeats = [-(-want // have) for want, have in zip(shape, array.shape, strict=True)]
    return np.ascontiguousarray(np.tile(array, repeats)[tuple(slice(size) for size in shape)])


def job_of(track: Track, name: str, case: ModelCase) -> Job:
    folder = track.folder / name
    folder.mkdir(exist_ok=True)
    feeds = {}
    for index, (feed, array) in enumerate(case.feeds.items()):
        feeds[feed] = str(folder / f"{index}.npy")
        np.save(feeds[feed], array)
    # OpenVINO finds combined weights only under the names of Paddle 2.
    openvino_file = case.program.parent
    if case.params:
        openvino_file = folder / "model.pdmodel"
        for link, target in (
            (openvino_file, case.program),
            (folder / "model.pdiparams", case.params),
        ):
            link.unlink(missing_ok=True)
            link.symlink_to(target)
    return {
        "kind": "model",
        "program": str(case.program),
        "params": case.params and str(case.params),
        "feeds": feeds,
        "lod": case.lod,
        "openvino_file": str(openvino_file),
        "folder": str(folder),
    }


def converted(track: Track, job: Job, steps: Sequence[str] = CONVERSIONS) -> Job:
    """Each step is tried once. Its log stays in the job's folder; delete that to try again."""
    request = json.dumps(job | {"oar": str(track.build / "bin/oar")})
    for step in steps:
        log = Path(job["folder"], f"{step}.log")
        if not log.exists():
            python = track.python("Paddle" if step == "to_onnx" else "", job["program"])
            command = [python, "-m", "tools.bench.convert", step, request]
            done = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True)
            log.write_bytes(done.stdout + done.stderr)
    return job
