"""Fills, the cost of dispatching an op, and the cost of a loop."""

from pathlib import Path

import numpy as np

from .engines import RAW_LOOPS
from .race import Entrant, Track, best, figure, print_head, print_row, ratio

FILL_PEERS = ["PyTorch", "NumPy", "ONNX Runtime"]
FILL_SIZES = {
    "256 KiB": 1 << 18,
    "1 MiB": 1 << 20,
    "16 MiB": 1 << 24,
    "256 MiB": 1 << 28,
    "1 GiB": 1 << 30,
}


def op(op_type: str, inputs: dict[str, str], outputs: dict[str, str], **attrs: str) -> str:
    """One op in protobuf text. Each attribute is given as the text of its type and value."""
    slots = [
        f'{side} {{ parameter: "{slot}" arguments: "{name}" }}'
        for side, named in (("inputs", inputs), ("outputs", outputs))
        for slot, name in named.items()
    ]
    values = [f'attrs {{ name: "{name}" type: {text} }}' for name, text in attrs.items()]
    return f'ops {{ type: "{op_type}" {" ".join(slots + values)} }}'


def fill(out: str, count: int, value: float, dtype: int = 5) -> str:
    attrs = {
        "shape": f"LONGS longs: {count}",
        "value": f"FLOAT f: {value}",
        "dtype": f"INT i: {dtype}",
    }
    return op("fill_constant", {}, {"Out": out}, **attrs)


def binary(op_type: str, out: str, x: str, y: str) -> str:
    return op(op_type, {"X": x, "Y": y}, {"Out": out})


def fetch(name: str, col: int = 0) -> str:
    return op("fetch", {"X": name}, {"Out": "fetch"}, col=f"INT i: {col}")


FOUR_FLOATS = """vars {
  name: "v0" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 4 } } }
}"""


def write(path: Path, *blocks: list[str]) -> str:
    texts = [
        f"blocks {{ idx: {index} parent_idx: {0 if index else -1}\n" + "\n".join(lines) + "\n}\n"
        for index, lines in enumerate(blocks)
    ]
    path.write_text("".join(texts))
    return str(path)


def fills(track: Track) -> None:
    print_head("Fill, GB/s", "Value", "Threads", "oar", *FILL_PEERS, "Against the best", "Raw loop")
    for label, size in FILL_SIZES.items():
        for value in (1.5, 0.0):
            program = write(track.folder / "fill.pbtxt", [fill("y", size // 4, value)])
            # Unoptimised, so that no peer and no pass can compute the result ahead of the run.
            job = {
                "kind": "fill",
                "program": program,
                "count": size // 4,
                "value": value,
                "optimize": False,
            }
            entrants = [Entrant(engine) for engine in ("oar", *FILL_PEERS)]
            if label == "256 MiB":
                entrants += [Entrant("raw loop", loop) for loop in RAW_LOOPS[value != 0 :]]
            for threads in track.threads:
                times = track.race(job | {"threads": threads}, entrants)
                cells = [best(times, engine) for engine in ("oar", *FILL_PEERS, "raw loop")]
                rates = [
                    figure(size / cell / 1e9) if isinstance(cell, float) else cell for cell in cells
                ]
                gain = ratio(best(times, *FILL_PEERS), cells[0])
                print_row(label, f"{value:g}", threads, *rates[:-1], gain, rates[-1])


def dispatch(track: Track) -> None:
    count = 1000
    np.save(track.folder / "v0.npy", np.arange(4, dtype=np.float32))
    job = {
        "kind": "chain",
        "ops": count,
        "optimize": False,
        "feeds": {"v0": str(track.folder / "v0.npy")},
    }
    chain = [binary("elementwise_add", f"v{i + 1}", f"v{i}", "v0") for i in range(count)]
    program = write(track.folder / "chain.pbtxt", [FOUR_FLOATS, *chain])
    print_head("1,000 additions of 4 floats, ns each", "oar", "ONNX Runtime", "Ratio")
    for threads in track.threads:
        times = track.race(
            job | {"program": program, "threads": threads},
            [Entrant("oar"), Entrant("ONNX Runtime")],
        )
        ours, theirs = best(times, "oar"), best(times, "ONNX Runtime")
        cells = [
            figure(cell / count * 1e9) if isinstance(cell, float) else cell
            for cell in (ours, theirs)
        ]
        print_row(f"{threads} thread(s)", *cells, ratio(theirs, ours))

    start = [
        FOUR_FLOATS,
        fill("sum", 4, 0),
        fill("i", 1, 0, 3),
        fill("n", 1, count, 3),
        fill("go", 1, 1, 0),
    ]
    # The condition feeds on itself, or the unrolled program would drop all but the last test.
    body = [
        binary("elementwise_add", "sum", "sum", "v0"),
        op("increment", {"X": "i"}, {"Out": "i"}),
        binary("less_than", "below", "i", "n"),
        binary("logical_and", "go", "go", "below"),
    ]
    end = [fetch("sum"), fetch("go", 1)]
    loop = op("while", {"Condition": "go"}, {}, sub_block="BLOCK block_idx: 1")
    programs = {
        "loop": write(track.folder / "loop.pbtxt", [*start, loop, *end], body),
        "unrolled": write(track.folder / "unrolled.pbtxt", [*start, *body * count, *end]),
    }
    entrants = [Entrant("oar", name, {"program": path}) for name, path in programs.items()]
    times = track.race(job | {"threads": 1}, entrants)
    looped, unrolled = (float(times[entrant]) for entrant in entrants)
    print_head("An iteration of 4 tiny ops, ns", "In a loop", "Unrolled", "Ratio")
    print_row(
        "1 thread",
        figure(looped / count * 1e9),
        figure(unrolled / count * 1e9),
        ratio(looped, unrolled),
    )
