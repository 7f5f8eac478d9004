"""Runs seeded random programs, built with Fluid's layers, through Fluid 1.8. From the root:

    python -m tools.oracle.fluid compare --program 'dynamic_*' --cases 50
    python -m tools.oracle.fluid record

`compare` runs each through oar too, optimised and as written. `record` saves a few, with Fluid's
answers, in tests/operators/fixtures/fluid, which the C++ tests replay without Paddle.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from .builder import Entry, save_case
from .programs import FIXTURES, PROGRAMS

ROOT = Path(__file__).resolve().parents[3]
SECONDS_PER_CASE = 60
TOLERANCE = 1e-4


def ask_fluid(name: str, seed: int, folder: Path) -> bool:
    """Whether Fluid ran the case. It gets a process of its own, since some cases crash it."""
    worker = multiprocessing.Process(target=save_case, args=(PROGRAMS[name], seed, folder))
    worker.start()
    worker.join(SECONDS_PER_CASE)
    worker.kill()
    return worker.exitcode == 0


def mismatch(ours: Entry, theirs: Entry) -> str | None:
    for key in ("dtype", "shape", "lod"):
        if (ours.get(key) or []) != theirs[key]:
            return f"the {key} is {ours.get(key)}, but Fluid's is {theirs[key]}"
    if np.allclose(np.array(ours["data"], float), theirs["data"], TOLERANCE, TOLERANCE):
        return None
    return f"the elements are {ours['data']}, but Fluid's are {theirs['data']}"


def ask_oar(command: list[str], folder: Path) -> str | None:
    """What is wrong, if anything. A warning counts."""
    case = json.loads((folder / "case.json").read_text())
    feeds = [f"{name}={json.dumps(feed)}" for name, feed in case["feeds"].items()]
    run = subprocess.run([*command, str(folder), *feeds], capture_output=True, text=True)
    if run.returncode != 0 or run.stderr:
        return f"status {run.returncode}: {run.stderr.strip()}"
    for i, output in enumerate(json.loads(run.stdout)["outputs"]):
        problem = mismatch(output, case["outputs"][i])
        if problem:
            return f"result {i}: {problem}"
    return None


def compare(args: argparse.Namespace) -> int:
    command = [args.oar, "run", "--json", f"--place={args.place}"]
    failed = False
    for name in PROGRAMS:
        if not any(fnmatch(name, pattern) for pattern in args.program):
            continue
        tally: Counter[str] = Counter()
        for seed in range(args.seed, args.seed + args.cases):
            with tempfile.TemporaryDirectory() as scratch:
                if not ask_fluid(name, seed, Path(scratch)):
                    tally["refused by Fluid"] += 1
                    continue
                problem = ask_oar(command, Path(scratch))
                problem = problem or ask_oar([*command, "--optimize=false"], Path(scratch))
            tally["differ" if problem else "agree"] += 1
            if problem:
                print(f"{name} #{seed}: {problem}")
        print(f"{name}:", ", ".join(f"{n} {verdict}" for verdict, n in tally.items()), flush=True)
        failed = failed or tally["differ"] > 0 or tally["agree"] == 0
    return int(failed)


def record() -> int:
    fixtures = ROOT / "tests/operators/fixtures/fluid"
    shutil.rmtree(fixtures, ignore_errors=True)
    for name, seed in FIXTURES:
        if not ask_fluid(name, seed, fixtures / f"{name}_{seed}"):
            return 1
    print(f"{fixtures.relative_to(ROOT)}: {len(FIXTURES)} cases")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m tools.oracle.fluid", None, __doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=["compare", "record"])
    parser.add_argument("--program", nargs="+", default=["*"], help="names, with shell wildcards")
    parser.add_argument("--cases", type=int, default=20, help="for each program (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="that of the first case")
    parser.add_argument("--oar", default=str(ROOT / "build/bin/oar"), help="the command")
    parser.add_argument("--place", default="cpu")
    args = parser.parse_args()
    return compare(args) if args.mode == "compare" else record()


if __name__ == "__main__":
    sys.exit(main())
