"""Runs seeded random cases of single ops through PaddlePaddle 2.6 or 3. From the project's root:

    python -m tools.oracle compare --family math --op 'reduce_*' --cases 50
    python -m tools.oracle record --family math

`compare` runs each through oar too. `record` writes Paddle's answers to a few tiny cases into
tests/operators/fixtures, which the C++ tests replay without Paddle.

The release is the one that this Python has. Paddle 3 saves each case as a JSON program, and runs
what it saved.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from .case import Case, Generator, generators
from .compare import check, describe
from .encoding import compact, encode, encode_attr
from .paddle_runner import Absent, Answer, Paddle, Refused

ROOT = Path(__file__).resolve().parents[2]
REPORTS_PER_OP = 3
FIXTURE_ATTEMPTS = 60
FIXTURE_BYTES = 2500


def needs_lod(generator: Generator, args: argparse.Namespace) -> bool:
    cases = (generator.case(index, args.seed) for index in range(args.cases))
    return all(any(tensor.lod for _, tensor in case.operands()) for case in cases)


def compare_op(paddle: Paddle, generator: Generator, args: argparse.Namespace) -> Counter[str]:
    command = [args.oar, "run", "--json", f"--place={args.place}"]
    tally: Counter[str] = Counter()
    for index in range(args.cases):
        case = paddle.draw(generator, index, seed=args.seed, ties=args.ties)
        try:
            answer = paddle.run(case)
        except Absent:
            return Counter(absent=1)
        except Refused as refusal:
            verdict, problem = "refused", f"Paddle refuses: {refusal}"
        else:
            with tempfile.TemporaryDirectory() as folder:
                problem = check(command, case, answer, Path(folder)) or ""
            verdict = "differ" if problem else "agree"
        tally[verdict] += 1
        if problem and tally[verdict] <= (REPORTS_PER_OP if verdict == "differ" else 1):
            print(f"{generator.op} #{index}: {describe(case)}\n    {problem}", flush=True)
    if tally["refused"] == args.cases:
        if paddle.is_paddle3 and needs_lod(generator, args):
            return Counter(absent=1)
        tally["untested"] += 1
    return tally


def compare(paddle: Paddle, args: argparse.Namespace) -> int:
    total: Counter[str] = Counter()
    for generator in generators(args.family):
        if not args.op or any(fnmatch(generator.op, pattern) for pattern in args.op):
            total += compare_op(paddle, generator, args)
    print(
        f"{total['agree']} cases agree and {total['differ']} differ. Paddle refused "
        f"{total['refused']}, which left {total['untested']} ops untested. "
        f"This release lacks {total['absent']} more."
    )
    return int(total["agree"] == 0 or total["differ"] > 0 or total["untested"] > 0)


def fixture_line(case: Case, answer: Answer, release: int | None) -> str:
    return compact(
        {
            "op": case.op,
            "inputs": [{"slot": slot, **encode(tensor)} for slot, tensor in case.operands()],
            "attrs": {name: encode_attr(value) for name, value in case.attrs.items()},
            "outputs": [
                {"slot": slot, **encode(tensor)}
                for slot, tensor in zip(case.outputs, answer.outputs, strict=True)
            ],
            "tolerance": case.tolerance,
        }
        | ({"release": release} if release else {})
    )


def fixture_lines(paddle: Paddle, generator: Generator) -> list[str]:
    """The first few cases that Paddle accepts and that are short."""
    lines: list[str] = []
    wanted = generator.paddle3_fixtures if paddle.is_paddle3 else generator.fixtures
    release = paddle.release if paddle.is_paddle3 else None
    obstacle = "the cases are too large"
    for index in range(FIXTURE_ATTEMPTS):
        if len(lines) == wanted:
            return lines
        case = paddle.draw(generator, index, small=True)
        try:
            line = fixture_line(case, paddle.run(case), release)
        except Refused as refusal:
            obstacle = f"Paddle refuses: {refusal}"
            continue
        if len(line) <= FIXTURE_BYTES:
            lines.append(line)
    print(f"{generator.op}: only {len(lines)} of {wanted} fixtures; {obstacle}")
    return lines


def record(paddle: Paddle, args: argparse.Namespace) -> int:
    families: dict[str, list[str]] = {}
    for generator in generators(args.family):
        families.setdefault(generator.family, []).extend(fixture_lines(paddle, generator))
    for family, lines in families.items():
        path = ROOT / "tests/operators/fixtures" / f"{family}.jsonl"
        path.parent.mkdir(exist_ok=True)
        # Each release replaces its own lines, and Paddle 3's come last.
        old = path.read_text().splitlines() if path.exists() else []
        kept = [line for line in old if ("release" in json.loads(line)) != paddle.is_paddle3]
        merged = kept + lines if paddle.is_paddle3 else lines + kept
        path.write_text("".join(f"{line}\n" for line in merged))
        print(f"{path.relative_to(ROOT)}: {len(lines)} cases, {path.stat().st_size} bytes")
    return int(not families)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.oracle",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    modes = parser.add_subparsers(required=True)
    comparing = modes.add_parser("compare", help="compare oar with Paddle")
    recording = modes.add_parser("record", help="rewrite the fixtures")
    for mode, function in ((comparing, compare), (recording, record)):
        mode.set_defaults(function=function)
        mode.add_argument("--family", nargs="+", default=[], help="default: all")
    comparing.add_argument("--op", nargs="+", help="op types, with shell wildcards")
    comparing.add_argument("--cases", type=int, default=20, help="for each op (default: 20)")
    comparing.add_argument("--seed", type=int, default=0)
    comparing.add_argument(
        "--ties",
        action="store_true",
        help="draw floats that tie with each other and with attributes",
    )
    comparing.add_argument("--oar", default=str(ROOT / "build/bin/oar"), help="the command")
    comparing.add_argument("--place", default="cpu")
    args = parser.parse_args()
    with closing(Paddle()) as paddle:
        return int(args.function(paddle, args))


if __name__ == "__main__":
    sys.exit(main())
