"""Start-up time, peak memory, and what new and larger input sizes cost. All on one thread."""

import statistics
import time

import numpy as np

from .engines import Job, OarSession, feeds_of
from .jobs import PEERS, converted, tiled
from .models import image_job
from .race import Entrant, Track, best, figure, print_head, print_row, ratio
from .worker import status_mib
from .zoo import zoo_jobs

# Each reads a file of its own format.
STARTERS = [
    Entrant("oar"),
    Entrant("OpenVINO", "from its cache"),
    Entrant("ONNX Runtime"),
    Entrant("ONNX Runtime", "from its cache"),
    Entrant("MNN", "session"),
    Entrant("MNN", "module"),
    Entrant("ncnn"),
]
FIGURES = {
    "from library": ("ms to the first result", 1e3),
    "from model": ("the same, with the library loaded", 1e3),
    "peak": ("peak MiB", 1),
}


def has(track: Track, name: str) -> bool:
    return name in track.models and track.wants(name)


def start_up_jobs(track: Track) -> dict[str, Job]:
    names = [name for name in ("ppocr_v2_cls", "ppocr_v3_det") if has(track, name)]
    jobs = {name: converted(track, image_job(track, name)) for name in names}
    jobs.update(zoo_jobs(track, ["resnet50_vd", "ernie3_medium"] if track.zoo else []))
    return {name: converted(track, job, ["to_ort"]) for name, job in jobs.items()}


def start_up(track: Track) -> None:
    print_head("A new process", "oar", *PEERS, "Against the best")
    for name, job in start_up_jobs(track).items():
        for key, outcomes in track.cold_starts(job | {"threads": 1}, STARTERS).items():
            label, unit = FIGURES[key]
            cells = [best(outcomes, engine) for engine in ("oar", *PEERS)]
            texts = [figure(cell * unit) if isinstance(cell, float) else cell for cell in cells]
            print_row(f"`{name}`: {label}", *texts, ratio(best(outcomes, *PEERS), cells[0]))


def seconds_of(session: OarSession) -> float:
    start = time.perf_counter()
    session.run()
    return time.perf_counter() - start


def new_sizes(track: Track, name: str, job: Job, sizes: list[tuple[int, ...]]) -> None:
    """The first size is the largest."""
    session = OarSession(job | {"bridge": track.bridge, "threads": 1})
    pixels = np.random.default_rng(0).random(np.prod(sizes[0]), np.float32)
    extra: list[float] = []
    before = status_mib("VmRSS")
    for index, size in enumerate(sizes):
        session.feed("x", pixels[: np.prod(size)].reshape(size))
        first = seconds_of(session)
        if index == 0:
            after_largest = status_mib("VmRSS")
        elif index <= 100:
            extra.append(first - min(seconds_of(session), seconds_of(session)))
    growth = (status_mib("VmRSS") - after_largest) / (after_largest - before)
    print_row(f"`{name}`", len(sizes) - 1, f"{statistics.median(extra) * 1e3:.2f}", f"{growth:.1%}")


def other_sizes(track: Track) -> None:
    print_head("After the largest input", "Other sizes", "Extra ms for a new one", "Memory growth")
    sides = [(h * 32, w * 32) for h in range(1, 65) for w in range(1, 65) if h * w <= 225]
    pages = [(2, 3, 512, 512)] + [(n, 3, *side) for n in (1, 2) for side in sides]
    lines = [(1, 3, 32, width) for width in range(1100, 99, -1)]
    for name, sizes in (("ppocr_v3_det", pages), ("ppocr_v2_rec_en", lines)):
        if has(track, name):
            others = [sizes[i] for i in np.random.default_rng(0).permutation(len(sizes) - 1) + 1]
            new_sizes(track, name, image_job(track, name), [sizes[0], *others[:1000]])


def scaling(track: Track) -> None:
    if not has(track, "ppocr_v3_det"):
        return
    job = image_job(track, "ppocr_v3_det") | {"threads": 1}
    image = feeds_of(job)["x"]
    shapes = {"small": (1, 3, 320, 320), "pixels": (1, 3, 640, 1600), "batch": (10, 3, 320, 320)}
    entrants = []
    for label, shape in shapes.items():
        file = f"{job['folder']}/{label}.npy"
        np.save(file, tiled(image, shape))
        entrants.append(Entrant("oar", label, {"feeds": {"x": file}}, must_agree=False))
    figures = track.race(job, entrants), track.cold_starts(job, entrants)["peak"]
    print_head("`ppocr_v3_det`, from 1×3×320×320 to ten times the", "Time", "Peak memory")
    for large in entrants[1:]:
        print_row(large.setting, *(ratio(of[large], of[entrants[0]]) for of in figures))


def footprint(track: Track) -> None:
    start_up(track)
    other_sizes(track)
    scaling(track)
