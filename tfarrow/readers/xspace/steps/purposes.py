"""What each call of a function, or each run of a program, is for. It is known by the ops that it led to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tfarrow.columns import groups, hashing
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.hlo.traits import Traits
from tfarrow.readers.ops.kinds import Kind
from tfarrow.readers.xspace.ops import Ops
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.steps import signs
from tfarrow.readers.xspace.steps.calls import KERAS_BATCH_LOOP
from tfarrow.readers.xspace.steps.spans import Spans

# Outside `jit`, JAX runs each op as a function.
JAX_OPS = {
    *("matmul", "dot", "dot_general", "tensordot", "einsum", "_einsum", "conv_general_dilated"),
    *("add", "subtract", "multiply", "true_divide"),
}
# Where the trace lacks its program, a function is tiny if it takes less than this share of the longest one's time.
_TINY_MAX_WORK_SHARE = 0.01
_NEVER_PS = 2**62


class Purpose(IntEnum):
    TINY = 0  # such as a metric's reset, or the split of a random key
    OTHER = 1
    UPDATE = 2  # it applies gradients to the weights
    FORWARD = 3  # it only runs the model forward
    GRADIENT = 4


class SomeOps(NamedTuple):
    event: Indices
    program: Numbers  # a hash of its XLA program's name and id, or 0
    program_row: Indices  # that program's place among the trace's, or -1
    signs: Numbers


class WorkClues:
    """The ops of a trace that marks no steps, gathered a piece at a time."""

    def __init__(self, programs: Programs) -> None:
        self.programs = programs
        self._on_host: list[SomeOps] = []
        self._on_devices: list[SomeOps] = []
        self.capture_start_ps = _NEVER_PS

    def add(self, piece: Piece, ops: Ops) -> None:
        self.capture_start_ps = int(piece.start_ps.min(where=piece.is_timed, initial=self.capture_start_ps))
        rows = np.flatnonzero(ops.is_op & (ops.kind != Kind.INPUT.value) & ops.has_duration & piece.has_start)
        if not len(rows):
            return
        own_signs, program = signs.signs_of(ops)[rows], np.zeros(len(rows), np.uint32)
        if (is_compiled := own_signs & signs.IS_COMPILED != 0).any():
            hashes = hashing.combine(ops.columns["hlo_module"], ops.columns["program_id"])
            program[is_compiled] = hashes[rows[is_compiled]].astype(np.uint32) | 1
        events = (rows + piece.place.start).astype(np.int32)
        found = SomeOps(events, program, self.programs.holding(ops.instruction[rows]), own_signs)
        (self._on_host if piece.plane.is_host else self._on_devices).append(found)

    @property
    def work(self) -> list[SomeOps]:
        """Beside an accelerator, the host's ops only launch the work."""
        return self._on_devices or self._on_host


@dataclass(frozen=True)
class Runs:
    """Calls of functions, or runs of programs, by start."""

    spans: Spans  # labelled with their functions
    work_ps: Numbers  # 0 where the trace lacks it
    work_end_ps: Numbers  # the end of the span or of its work
    run_of_event: Indices  # for each event of the trace, or -1
    program: Numbers  # what each shares with the others of its program, or 0


class Function(NamedTuple):
    """The runs of one name and one purpose. Keras has one name for its functions of training and of evaluation."""

    name: str
    purpose: Purpose
    loops_over_batches: bool
    runs: int
    usual_work_ps: float

    @property
    def work_ps(self) -> float:
        return self.runs * self.usual_work_ps


def functions_of(runs: Runs, clues: WorkClues) -> tuple[list[Function], Indices]:
    """The functions, and each run's place among them."""
    labels = runs.spans.label
    _, examples, program = np.unique(groups.pair(labels, runs.program), return_index=True, return_inverse=True)
    names = [runs.spans.label_of(run) or "" for run in examples.tolist()]
    program_signs, traits = _evidence(runs.run_of_event, program, len(examples), clues)
    usual_work_ps = _usual_work_ps(program, runs.work_ps, len(examples))
    purposes = _purposes(names, program_signs.tolist(), traits, usual_work_ps.tolist())

    # A call whose work the trace lacks is taken for one of the function's most telling program.
    most_telling: dict[str, tuple[Purpose, bool]] = {}
    sorts = []
    for name, purpose, own in zip(names, purposes, traits, strict=True):
        sorts.append((purpose, name == KERAS_BATCH_LOOP or bool(own and own.batches > 1)))
        most_telling[name] = max(sorts[-1], most_telling.get(name, sorts[-1]))
    places: dict[tuple[str, Purpose, bool], int] = {}
    function_of_program = [
        places.setdefault((name, *(sort if work_ps else most_telling[name])), len(places))
        for name, sort, work_ps in zip(names, sorts, usual_work_ps.tolist(), strict=True)
    ]
    function = np.array(function_of_program, np.int32)[program]
    figures = zip(np.bincount(function).tolist(), _usual_work_ps(function, runs.work_ps, len(places)), strict=True)
    functions = [
        Function(_told_apart(name, purpose, most_telling[name][0]), purpose, loops, count, float(work_ps))
        for (name, purpose, loops), (count, work_ps) in zip(places, figures, strict=True)
    ]
    return functions, function


def _told_apart(name: str, purpose: Purpose, most_telling: Purpose) -> str:
    return f"{name} (no gradients)" if purpose < most_telling == Purpose.GRADIENT else name


def _evidence(
    run_of_event: Indices, program_of_run: Indices, count: int, clues: WorkClues
) -> tuple[Numbers, list[Traits | None]]:
    """For each program, the signs of all its ops, and its traits if the trace holds it."""
    program_of_run = np.append(program_of_run, [count])  # for the ops of no run
    joined_signs, rows = np.zeros(count + 1, np.uint8), np.full(count + 1, -1, np.int32)
    for some in clues.work:
        program = program_of_run[run_of_event[some.event]]
        np.bitwise_or.at(joined_signs, program, some.signs)
        np.maximum.at(rows, program, some.program_row)
    return joined_signs[:-1], [clues.programs.traits[row] if row >= 0 else None for row in rows[:-1].tolist()]


def _usual_work_ps(group: Indices, work_ps: Numbers, count: int) -> Numbers:
    """For each group, the median work of a run. A first run can hold a compile, so it takes the lower of two."""
    has_work: Mask = work_ps > 0
    group, work_ps = group[has_work], work_ps[has_work]
    counts = np.bincount(group, minlength=count)
    middles = np.cumsum(counts) - counts + (counts - 1) // 2
    medians = np.zeros(count)
    medians[counts > 0] = work_ps[np.lexsort((work_ps, group))][middles[counts > 0]]
    return medians


def _purposes(
    names: Sequence[str], all_signs: Sequence[int], traits: Sequence[Traits | None], work_ps: Sequence[float]
) -> list[Purpose]:
    """Each argument has an item for each program."""
    trains = [bool(own & signs.DIFFERENTIATES) for own in all_signs]
    if not any(trains):
        trains = list(map(signs.is_named_as_training, names))
    known = list(filter(None, traits))
    gradients = [own for own, is_training in zip(traits, trains, strict=True) if own and is_training]
    least_work_ps = _TINY_MAX_WORK_SHARE * max(work_ps)

    def purpose(place: int) -> Purpose:
        own, own_signs = traits[place], all_signs[place]
        has_no_other_sign = not trains[place] and own_signs in (0, signs.IS_COMPILED)
        if own.is_tiny_among(known) if own else has_no_other_sign and work_ps[place] < least_work_ps:
            return Purpose.TINY
        if names[place] in JAX_OPS:
            return Purpose.OTHER
        if trains[place]:
            return Purpose.GRADIENT
        # Without its program, a compiled function that multiplies no matrices may well be an update.
        may_apply_gradients = any(map(own.can_apply, gradients)) if own else own_signs == signs.IS_COMPILED
        if own_signs & signs.UPDATES_WEIGHTS or may_apply_gradients:
            return Purpose.UPDATE
        return Purpose.FORWARD if own_signs & signs.MULTIPLIES_MATRICES else Purpose.OTHER

    return list(map(purpose, range(len(names))))
