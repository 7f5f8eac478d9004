"""Whole models at a fixed shape, where the peers are at their best."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tools.oracle.models_case import ModelCase

from .engines import Job, feeds_of
from .jobs import PEER_ENTRANTS, PEERS, converted, job_of, tiled
from .race import Entrant, Track, best, milliseconds, print_head, print_row, ratio

PADDLE_ENTRANTS = [Entrant("Paddle", "plain"), Entrant("Paddle", "oneDNN")]
# The sizes that these are deployed at. Other models keep the feeds of their case.
SHAPES = {
    "ppocr_v2_cls": (1, 3, 48, 192),
    "ppocr_v2_rec_en": (1, 3, 32, 320),
    "ppocr_v3_det": (1, 3, 640, 640),
    "ppocr_v4_det": (1, 3, 640, 640),
    "ppocr_v4_rec": (1, 3, 48, 320),
    "ppocr_v5_det": (1, 3, 640, 640),
    "ppocr_v5_rec": (1, 3, 48, 320),
}


def cases_of(track: Track) -> Iterator[tuple[str, ModelCase]]:
    for name in filter(track.wants, track.models):
        yield name, ModelCase.read(track.models[name])


def image_job(track: Track, name: str) -> Job:
    case = ModelCase.read(track.models[name])
    if name in SHAPES:
        case = replace(case, feeds={"x": tiled(case.feeds["x"], SHAPES[name])})
    return job_of(track, name, case)


def image_jobs(track: Track) -> Iterator[tuple[str, Job]]:
    for name, case in cases_of(track):
        if any(feed.ndim == 4 for feed in case.feeds.values()):
            yield name, converted(track, image_job(track, name))


def images(track: Track) -> None:
    peers = [*PEERS, "Paddle"]
    columns = "oar", *peers, "Against the fastest", *track.other_build_head()
    print_head("Model, ms", "Input", "Threads", *columns)
    entrants = [*track.builds(), *PEER_ENTRANTS, *PADDLE_ENTRANTS]
    for name, job in image_jobs(track):
        image = max(feeds_of(job).values(), key=np.ndim)
        for threads in track.threads:
            times = track.race(job | {"threads": threads}, entrants)
            print_row(
                f"`{name}`",
                "×".join(map(str, image.shape)),
                threads,
                *(milliseconds(best(times, engine)) for engine in ("oar", *peers)),
                ratio(best(times, *peers), best(times, "oar")),
                *track.other_build_cells(times),
            )


def batches(case: ModelCase) -> Iterator[tuple[str, ModelCase]]:
    """Sentences drawn from the words of the model's own case."""
    random = np.random.default_rng(0)
    for label, lengths in (("1 of 25 words", [25]), ("64 of 5 to 60", random.integers(5, 61, 64))):
        offsets = np.cumsum([0, *lengths]).tolist()
        words = random.choice(case.feeds["words"], offsets[-1])
        yield label, ModelCase(case.program, case.params, {"words": words}, {"words": [offsets]})


def sequences(track: Track) -> None:
    columns = "oar", "Paddle", "Ratio", *track.other_build_head()
    print_head("LoD model, ms", "Sentences", "Threads", *columns)
    for name, case in cases_of(track):
        for label, batch in batches(case) if "words" in case.lod else []:
            job = job_of(track, name, batch)
            for threads in track.threads:
                times = track.race(job | {"threads": threads}, track.builds() + PADDLE_ENTRANTS)
                ours, theirs = best(times, "oar"), best(times, "Paddle")
                cells = milliseconds(ours), milliseconds(theirs), ratio(theirs, ours)
                print_row(f"`{name}`", label, threads, *cells, *track.other_build_cells(times))
