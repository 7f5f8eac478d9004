"""Popular models of Paddle's toolkits, at their usual shapes, from an unpacked zoo."""

import ctypes
import json
import statistics
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tools.oracle.models_case import ModelCase

from .engines import Array, Job, feeds_of
from .jobs import PEER_ENTRANTS, PEERS, converted, job_of, tiled
from .race import Entrant, Track, best, milliseconds, print_head, print_row, ratio

RACE_SET = [
    "mobilenetv3_small",
    "pplcnet_x1_0",
    "pphgnetv2_b0",
    "resnet50_vd",
    "deit_tiny",
    "swin_tiny",
    "ppyoloe_plus_s",
    "rtdetr_r18",
    "pp_liteseg_t",
    "topformer_tiny",
    "segformer_b0",
    "svtr_tiny",
    "ernie3_nano",
    "ernie3_medium",
    "uie",
    "hifigan",
]
PPOCR_V6 = [f"ppocr_v6_{size}_{part}" for size in ("medium", "tiny") for part in ("det", "rec")]
MOSTLY_PRODUCTS = [
    "ppocr_v6_medium_rec",
    "ppocr_v6_tiny_rec",
    "svtr_tiny",
    "deit_tiny",
    "ernie3_nano",
    "ernie3_medium",
]
FLOAT_TWINS = {"ernie3_ptq_onnx": "ernie3_small_float", "mobilenetv3_ptq_onnx": "mobilenetv3_float"}
OPENVINO_WAYS = [entrant.setting for entrant in PEER_ENTRANTS if entrant.engine == "OpenVINO"]
WINOGRAD_GAIN = 2.5


def resized(array: Array, shape: list[int]) -> Array:
    """An image's pixels are drawn at random, since a pattern would give a detector tied scores."""
    is_image = array.ndim == 4
    return (
        np.random.default_rng(0).choice(array.ravel(), shape) if is_image else tiled(array, shape)
    )


def zoo_job(track: Track, name: str) -> Job:
    assert track.zoo, "this suite needs --zoo"
    folder = min(track.zoo.glob(f"{name}_p[23]*"))  # Paddle 2's file, which more peers can read.
    case = json.loads((folder / "case.json").read_text())
    feeds = {
        feed: resized(np.load(folder / file), case["usual_shapes"][feed])
        for feed, file in case["feeds"].items()
    }
    model = ModelCase(folder / case["program"], folder / case["params"], feeds)
    job = job_of(track, name, model)
    if case["quantised"]:  # Each engine may be this far from Paddle, on either side.
        job["tolerance"] = 2 * case["atol_of_largest"]
    if case["boxes"]:
        job["box_columns"] = case["expected"][0]["shape"][1]
    return job


def zoo_jobs(track: Track, names: list[str]) -> Iterator[tuple[str, Job]]:
    for name in filter(track.wants, names):
        yield name, converted(track, zoo_job(track, name))


def fma_peak(track: Track) -> float:
    """One thread's FLOP in a second."""
    loop = ctypes.CDLL(track.bridge).bench_multiply_add
    loop.restype = ctypes.c_double
    steps = 1_000_000
    return float(loop(steps)) / min(timeit.repeat(lambda: loop(steps), number=1, repeat=100))


def limit_cells(job: Job, peak: float, ours: float) -> list[str]:
    """The time of the products and convolutions at the FMA peak, and its share of oar's time."""
    record = Path(job["folder"], "flop.json")
    if not record.exists():
        return ["", ""]
    flop = json.loads(record.read_text())
    limit = (flop["winograd"] / WINOGRAD_GAIN + flop["direct"]) / peak
    return [milliseconds(limit), f"{limit / ours:.0%}"]


def race_set(track: Track) -> None:
    columns = "oar", *PEERS, "Against the fastest", "Limit", "Share of it"
    peak = fma_peak(track)
    print(f"\nThe limits are at {peak / 1e9:.0f} GFLOP/s for each thread, its FMA peak.")
    print_head("Race set, ms", "Threads", *columns, *track.other_build_head())
    gains: dict[int, dict[str, float]] = {threads: {} for threads in track.threads}
    for name, job in zoo_jobs(track, RACE_SET):
        for threads in track.threads:
            times = track.race(job | {"threads": threads}, [*track.builds(), *PEER_ENTRANTS])
            ours, theirs = float(best(times, "oar")), best(times, *PEERS)
            if isinstance(theirs, float):
                gains[threads][name] = theirs / ours
            print_row(
                f"`{name}`",
                threads,
                *(milliseconds(best(times, engine)) for engine in ("oar", *PEERS)),
                ratio(theirs, ours),
                *limit_cells(job, peak * threads, ours),
                *track.other_build_cells(times),
            )

    print_head("Against the fastest", "Models", "Geometric mean", "Lowest")
    for threads, gain in gains.items():
        if gain:
            lowest = min(gain, key=gain.__getitem__)
            mean = statistics.geometric_mean(gain.values())
            print_row(
                f"{threads} thread(s)",
                len(gain),
                f"{mean:.2f}×",
                f"{gain[lowest]:.2f}×, `{lowest}`",
            )


def ppocr_v6(track: Track) -> None:
    columns = "oar", *PEERS, "Against the fastest"
    print_head("PP-OCRv6, ms", "Input", "Threads", *columns, *track.other_build_head())
    for name, job in zoo_jobs(track, PPOCR_V6):
        for threads in track.threads:
            times = track.race(job | {"threads": threads}, [*track.builds(), *PEER_ENTRANTS])
            print_row(
                f"`{name}`",
                "×".join(map(str, feeds_of(job)["x"].shape)),
                threads,
                *(milliseconds(best(times, engine)) for engine in ("oar", *PEERS)),
                ratio(best(times, *PEERS), best(times, "oar")),
                *track.other_build_cells(times),
            )


def error_cell(track: Track, job: Job, entrant: Entrant, exact: Entrant) -> str:
    got, want = (np.load(track.job_for(each, job)["result"]) for each in (entrant, exact))
    return f"{np.abs(got - want).max() / np.abs(want).max():.2%}"


def fast_precision(track: Track) -> None:
    """OpenVINO chooses its own precision here, which is bfloat16 on a CPU that has it.

    It is timed however far that moves its result. An error is the largest difference from oar's
    float32 result, as a part of that result's largest value.
    """
    exact = Entrant("oar")
    fast = Entrant("oar, fast", "", {"engine": "oar", "precision": "fast"})
    peers = [Entrant("OpenVINO", way, {"precision": "its own"}, False) for way in OPENVINO_WAYS]
    columns = "float32", "Fast", "Against float32", "OpenVINO", "Against that"
    print_head("Fast precision, ms", "Threads", *columns, "Fast's error", "OpenVINO's error")
    for name, job in zoo_jobs(track, MOSTLY_PRODUCTS):
        for threads in track.threads:
            job |= {"threads": threads, "tolerance": 0.05}
            times = track.race(job, [exact, fast, *peers])
            theirs = best(times, "OpenVINO")
            fastest = next(peer for peer in peers if times[peer] == theirs)
            print_row(
                f"`{name}`",
                threads,
                milliseconds(times[exact]),
                milliseconds(times[fast]),
                ratio(times[exact], times[fast]),
                milliseconds(theirs),
                ratio(theirs, times[fast]),
                *(
                    error_cell(track, job, each, exact) if isinstance(times[each], float) else ""
                    for each in (fast, fastest)
                ),
            )


def quantized(track: Track) -> None:
    columns = "oar", *PEERS, "Against the fastest", "oar, float twin", "Against that"
    print_head("Quantised, ms", "Threads", *columns)
    for name, job in zoo_jobs(track, list(FLOAT_TWINS)):
        twin = Entrant(
            "float twin", "", zoo_job(track, FLOAT_TWINS[name]) | {"engine": "oar"}, False
        )
        for threads in track.threads:
            times = track.race(job | {"threads": threads}, [Entrant("oar"), twin, *PEER_ENTRANTS])
            ours = best(times, "oar")
            print_row(
                f"`{name}`",
                threads,
                *(milliseconds(best(times, engine)) for engine in ("oar", *PEERS)),
                ratio(best(times, *PEERS), ours),
                milliseconds(times[twin]),
                ratio(times[twin], ours),
            )
