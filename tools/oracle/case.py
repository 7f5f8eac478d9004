"""What a module of cases needs: tensors, cases, and seeded random choices.

A module named cases_FAMILY.py or cases_FAMILY_TOPIC.py is found by its name. It holds functions:

    @generates("relu", "tanh")
    def activation(op: str, draw: Draw) -> Case:
        return Case(op, {"X": draw.maybe_lod(draw.floats(draw.shape()))})
"""

from __future__ import annotations

import importlib
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]


@dataclass
class Tensor:
    """An array with a LoD, as offsets. As in Paddle, uint16 stands for the bits of bfloat16."""

    array: Array
    lod: list[list[int]] = field(default_factory=list)


Operand = Array | Tensor
Results = dict[str, list[Tensor]]


@dataclass
class Call:
    """A function under `paddle`, which is given a case's operands in order, then the rest."""

    function: str  # As in "nn.functional.interpolate" or "_C_ops.swiglu".
    args: Sequence[Any] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Case:
    """One op with its operands. A list fills a slot that takes several variables."""

    op: str
    inputs: Mapping[str, Operand | Sequence[Operand]] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    # The slots to compare; repeat one to give it a list. Others that Paddle needs are supplied.
    outputs: Sequence[str] = ("Out",)
    tolerance: float = 1e-5  # Both absolute and relative. Integers are always exact.
    # Edits Paddle's results, by slot, where oar departs from it on purpose.
    amend: Callable[[Results], None] | None = None
    # How Paddle 3 comes by an op that it cannot translate from a legacy one, as it does the rest.
    call: Call | None = None

    def operands(self) -> list[tuple[str, Tensor]]:
        """Each input with its slot, in order."""
        return [
            (slot, operand if isinstance(operand, Tensor) else Tensor(np.asarray(operand)))
            for slot, given in self.inputs.items()
            for operand in (given if isinstance(given, Sequence) else [given])
        ]


class Draw:
    """Seeded random choices. Numbers have few digits, which keeps fixtures short."""

    def __init__(
        self, seed: Sequence[int], small: bool, ties: bool = False, paddle3: bool = False
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.small = small  # Whether the case is for a fixture, and so should be tiny.
        self.ties = ties  # Whether floats are multiples of 1/4, so that they meet each other.
        self.paddle3 = paddle3  # Whether it is for Paddle 3, where other things may differ.

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, high + 1))

    def number(self, low: float, high: float) -> float:
        return round(float(self.rng.uniform(low, high)), 2)

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def some(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Most of `attrs`, so that the defaults of the rest get their turn."""
        return {name: value for name, value in attrs.items() if self.chance(0.7)}

    def axis(self, rank: int) -> int:
        """An axis counted from either end."""
        return self.integer(-rank, rank - 1)

    def shape(self, min_rank: int = 1, max_rank: int = 4) -> list[int]:
        """Small dims; outside fixtures, one of them is often longer than a vector."""
        shape = [self.integer(1, 3 if self.small else 5) for _ in range(min_rank, max_rank)]
        shape = shape[: self.integer(0, len(shape))]
        shape += [self.integer(1, 3 if self.small else 5) for _ in range(min_rank)]
        if shape and not self.small and self.chance():
            shape[self.axis(len(shape))] = self.integer(6, 70)
        return shape

    def floats(
        self, shape: Sequence[int], dtype: str = "float32", low: float = -2, high: float = 2
    ) -> Array:
        values = self.rng.uniform(low, high, shape)
        if self.ties:
            return np.asarray(np.clip(np.round(values * 4) / 4 + 0.0, low, high), dtype)
        return np.asarray(np.round(values, 2), dtype)

    def ints(
        self, shape: Sequence[int], dtype: str = "int64", low: int = -9, high: int = 9
    ) -> Array:
        """From `low` to `high`, both included."""
        return np.asarray(self.rng.integers(low, high + 1, shape), dtype)

    def values(self, shape: Sequence[int], dtype: str = "float32") -> Array:
        """Values that suit any dtype."""
        kind = np.dtype(dtype).kind
        if kind == "f":
            return self.floats(shape, dtype)
        if kind == "c":
            return np.asarray(self.floats(shape) + 1j * self.floats(shape), dtype)
        return self.ints(shape, dtype, -9 if kind == "i" else 0, 1 if kind == "b" else 9)

    def distinct(self, shape: Sequence[int], dtype: str = "float32") -> Array:
        """Values without ties."""
        count = math.prod(shape)
        values = self.rng.permutation(count).reshape(shape) - count // 2
        return np.asarray(values / 4 if np.dtype(dtype).kind == "f" else values, dtype)

    def offsets(self, rows: int, sequences: int | None = None) -> list[int]:
        """One level of a LoD over `rows` rows. Sequences may be empty."""
        count = self.integer(1, 3) if sequences is None else sequences
        return [0, *sorted(self.integer(0, rows) for _ in range(count - 1)), rows]

    def maybe_lod(self, array: Array) -> Tensor:
        """`array`, half of the time with one or two levels of LoD."""
        if array.ndim == 0 or self.chance():
            return Tensor(array)
        lod = [self.offsets(len(array))]
        if self.chance(0.3):
            lod.insert(0, self.offsets(len(lod[0]) - 1))
        return Tensor(array, lod)


def _plant_attributes(case: Case, draw: Draw) -> None:
    """Makes some scores, or elements of the first input, equal to decimal attributes."""
    operands = case.operands()
    targets = [tensor.array for slot, tensor in operands if slot in ("Scores", operands[0][0])]
    if not targets:
        return
    x = targets[-1]
    if x.dtype.kind != "f" or len(np.unique(x)) <= 2:  # A mask or a one-hot row stays one.
        return
    numbers = [value for value in case.attrs.values() if isinstance(value, float)]
    for value in [sign * number for number in numbers for sign in (1, -1)]:
        if x.min() < value < x.max():  # Anything else might be outside the op's domain.
            x.flat[draw.integer(0, x.size - 1)] = value


@dataclass
class Generator:
    """The cases of one op from one function."""

    family: str
    op: str
    function: Callable[[str, Draw], Case]
    fixtures: int
    paddle3_fixtures: int = 0

    def case(
        self,
        index: int,
        seed: int = 0,
        small: bool = False,
        ties: bool = False,
        paddle3: bool = False,
    ) -> Case:
        """Depends on nothing but its arguments, the op and the function."""
        name = zlib.crc32(f"{self.op} {self.function.__name__}".encode())
        draw = Draw([seed, name, index], small, ties, paddle3)
        case = self.function(self.op, draw)
        if ties:
            _plant_attributes(case, draw)
        return case


_GENERATORS: list[Generator] = []


def generates(
    *ops: str, fixtures: int = 2, paddle3_fixtures: int = 0
) -> Callable[[Callable[[str, Draw], Case]], Callable[[str, Draw], Case]]:
    """Marks a function that draws a case for any of `ops`.

    Each op gets `fixtures` recorded from Paddle 2.6. One that Paddle 3 has changed or added needs
    `paddle3_fixtures` as well.
    """

    def register(function: Callable[[str, Draw], Case]) -> Callable[[str, Draw], Case]:
        family = function.__module__.rpartition(".")[2].split("_")[1]
        _GENERATORS.extend(
            Generator(family, op, function, fixtures, paddle3_fixtures) for op in ops
        )
        return function

    return register


def generators(families: Sequence[str]) -> Iterator[Generator]:
    """Those of the given families, or of all."""
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        if not families or path.stem.split("_")[1] in families:
            importlib.import_module(f"{__package__}.{path.stem}")
    return (each for each in _GENERATORS if not families or each.family in families)
