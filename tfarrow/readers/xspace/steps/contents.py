"""What ran in each step: whether it trains, how many batches it takes, and a fingerprint of its work."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfarrow.columns import arrays, groups, hashing
from tfarrow.columns.arrays import Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.output import fingerprint_column
from tfarrow.readers.xspace.ops import Ops
from tfarrow.readers.xspace.planes import Piece
from tfarrow.readers.xspace.steps import signs
from tfarrow.readers.xspace.steps.calls import KERAS_BATCH_LOOP
from tfarrow.readers.xspace.steps.finding import Steps
from tfarrow.tables.arrow import Columns


class StepContents:
    """Gathered a piece at a time. Each array has an item for each step, and a last one for the ops of no step."""

    def __init__(self, steps: Steps, programs: Programs) -> None:
        self._steps, self._programs = steps, programs
        self._trains = np.zeros(len(steps.steps) + 1, np.bool_)
        self._hash_of_other_ops = np.zeros(len(steps.steps) + 1, np.uint64)  # those of no known program
        self._steps_and_programs: set[int] = set()
        self._is_one_tf_call = np.isin(np.arange(len(steps.steps) + 1), list(steps.lone_tf_calls))
        # For each op that ran in such a step: twice the step, and one more if it is the optimizer's; and a hash of it.
        self._executions: list[Numbers] = []

    def add(self, piece: Piece, ops: Ops) -> None:
        if not len(rows := np.flatnonzero(ops.is_op)):
            return
        no_step = len(self._steps.steps)
        step = self._steps.of_event[piece.place][rows] if no_step else np.full(len(rows), -1)
        step = np.where(step >= 0, step, no_step)
        own_signs, program = signs.signs_of(ops)[rows], self._programs.holding(ops.instruction[rows])
        self._trains[step[own_signs & signs.DIFFERENTIATES != 0]] = True

        pairs = groups.pair(step, program)[program >= 0]
        self._steps_and_programs.update(np.unique(pairs[arrays.changes(pairs)]).tolist())
        # Ops outside the model, such as those that write summaries, differ from one capture of it to the next.
        has_layer = arrays.is_valid(ops.columns["layer"])[rows]
        if (is_other := (program < 0) & (has_layer | (own_signs != 0))).any():
            work = [ops.columns["op_flops"]] if "op_flops" in ops.columns else []
            hashes = hashing.combine(*(arrays.take(one, rows[is_other]) for one in [ops.columns["op_name"], *work]))
            np.add.at(self._hash_of_other_ops, step[is_other], hashes)

        updates = own_signs & signs.UPDATES_WEIGHTS != 0
        if (is_counted := self._is_one_tf_call[step] & (has_layer | updates)).any():
            rows = rows[is_counted]
            place = piece.metadata_row[rows].astype(np.int64) + (piece.plane.index << 32)
            op = hashing.combine(arrays.take(ops.columns["op_name"], rows), place) >> np.uint64(33)
            self._executions.append(groups.pair((2 * step + updates)[is_counted], op.view(np.int64)))

    def step_columns(self) -> Columns:
        """Some columns of `trace_steps`."""
        trains: Sequence[bool] = self._trains[:-1].tolist()
        if not any(trains):
            trains = [signs.is_named_as_training(step.name) for step in self._steps.steps]
        return {
            "is_training": trains,
            "batches": self._batches()[:-1],
            "work_fingerprint": fingerprint_column(self._fingerprints()[:-1]),
        }

    def profile_columns(self) -> Columns:
        return {"work_fingerprint": fingerprint_column(self._fingerprints()[-1:])}

    def _programs_run(self) -> list[tuple[int, int]]:
        """Each step with each of its programs that is not tiny."""
        pairs = [divmod(pair, 2**32) for pair in self._steps_and_programs]
        traits = {program: self._programs.traits[program] for _, program in pairs}
        tiny = {program for program, own in traits.items() if own.is_tiny_among(traits.values())}
        return [(step, program) for step, program in pairs if program not in tiny]

    def _fingerprints(self) -> Numbers:
        hashes = self._hash_of_other_ops.copy()
        distinct = {(step, self._programs.traits[program].fingerprint) for step, program in self._programs_run()}
        if distinct:
            step, fingerprint = np.array(list(distinct), np.int64).T
            np.add.at(hashes, step, fingerprint.view(np.uint64))
        return hashing.combine(hashes)  # which also gives a step with no such work one that is not 0

    def _batches(self) -> Numbers:
        batches = np.ones(len(self._trains), np.int64)
        for step, program in self._programs_run():
            batches[step] = max(batches[step], self._programs.traits[program].batches)

        # TensorFlow's loop is no part of a program, but an op outside any inner loop runs once in each of its trips.
        least = self._least_executions()
        for step, function in self._steps.lone_tf_calls.items():
            passes = least.get(2 * step, 1)
            if function == KERAS_BATCH_LOOP or least.get(2 * step + 1) == passes:
                batches[step] = passes
        return batches

    def _least_executions(self) -> dict[int, int]:
        """How often the rarest op ran, by the first of a pair in `_executions`."""
        if not self._executions:
            return {}
        pairs, self._executions = np.concatenate(self._executions), []
        pairs.sort()
        firsts = np.flatnonzero(arrays.changes(pairs))
        counts, (group, _) = np.diff(firsts, append=len(pairs)), groups.unpair(pairs[firsts])
        starts = np.flatnonzero(arrays.changes(group))
        return dict(zip(group[starts].tolist(), np.minimum.reduceat(counts, starts).tolist(), strict=True))
