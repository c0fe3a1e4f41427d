"""How often each device ran each program in each step.

Not every kernel says which instruction it is, so the runs of each region of a program are counted by one witness: an
instruction of that region whose events are known.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.ops.kinds import Kind
from tfarrow.readers.output import Output
from tfarrow.readers.xspace.ops.finding import Ops
from tfarrow.readers.xspace.planes import Piece
from tfarrow.tables.arrow import Columns
from tfarrow.tables.categories import CALLING_CATEGORIES
from tfarrow.tables.trace_steps import TRACE_PROGRAM_RUNS


class ProgramRuns:
    """`events` has how many events each instruction has, and `twins` those whose kernel also serves others."""

    def __init__(self, programs: Programs, events: Numbers, twins: Collection[int]) -> None:
        self._programs, self._events, self._twins = programs, events, twins
        self._executions: Counter[tuple[int | None, str, str, int]] = Counter()  # by step, device, kind and witness

    def add(self, piece: Piece, ops: Ops, step_numbers: pa.Array) -> None:
        rows = np.flatnonzero(self._is_witness[ops.instruction] & ops.bears_work)
        if not len(rows):
            return
        kind = Kind.HOST if piece.plane.is_host else Kind.KERNEL
        planes = strings.repeated(piece.plane.name, len(piece))
        devices = arrays.take(strings.coalesce(ops.columns.get("device", planes), planes), rows)
        steps = arrays.take(step_numbers, rows)
        keys = np.stack([arrays.is_valid(steps), arrays.to_numpy(steps), strings.codes(devices), ops.instruction[rows]])
        distinct, counts = np.unique(keys, axis=1, return_counts=True)
        names = devices.dictionary.to_pylist()
        for (has_step, step, device, witness), count in zip(distinct.T.tolist(), counts.tolist(), strict=True):
            self._executions[step if has_step else None, names[device], kind.label, witness] += count

    def add_rows(self, keys: Callable[[int], Columns], output: Output) -> None:
        if not self._executions:
            return
        steps, devices, kinds, witnesses = map(list, zip(*self._executions, strict=True))
        rows: Indices = np.array(witnesses)
        output.add(
            TRACE_PROGRAM_RUNS,
            keys(len(rows)),
            {
                "step": steps,
                "device": devices,
                "kind": kinds,
                "program_id": arrays.take(self._programs.instructions["program_id"], rows),
                "region": self._programs.regions[rows],
                "runs": np.array(list(self._executions.values())) / self._programs.times_in_region[rows],
            },
        )

    @cached_property
    def _is_witness(self) -> Mask:
        """By instruction, with a last one for none.

        Among a region's least nested instructions, the witness has the median number of events. One with more is
        several kernels. One with fewer lost some, or has a name only until its kernel is replayed from a graph.
        """
        programs = self._programs
        is_witness = np.zeros(len(self._events) + 1, np.bool_)
        seen = np.flatnonzero((self._events > 0) & (programs.times_in_region > 0))
        if not len(seen):
            return is_witness
        encloses = strings.is_in(programs.texts("opcode", seen), CALLING_CATEGORIES)
        flaws = np.stack([encloses, np.isin(seen, list(self._twins)), programs.times_in_region[seen]])
        region = groups.pair(programs.holding(seen), programs.regions[seen])
        order = np.lexsort((self._events[seen], *flaws[::-1], region))
        alike = np.flatnonzero(arrays.changes(region[order], *flaws[:, order]))
        is_best = arrays.changes(region[order][alike])
        middles = (alike + np.append(alike[1:], [len(order)]) - 1) // 2
        is_witness[seen[order[middles[is_best]]]] = True
        return is_witness
