"""The flops and bytes of each op, on exactly one event of each execution."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays, hashing, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.hlo import opcodes
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.ops.kinds import Kind
from tfarrow.readers.tf_costs.traces import price_traced_ops
from tfarrow.readers.xspace.ops import executions, tpu_work
from tfarrow.readers.xspace.ops.finding import Ops
from tfarrow.readers.xspace.planes import Piece, Plane
from tfarrow.tables.categories import CALLING_CATEGORIES

_COLUMNS = {"op_flops": "flops", "op_bytes_accessed": "bytes_accessed", "compute_type": "compute_type"}


class WorkFinder:
    """Prices the ops of a trace, once it has been shown every piece."""

    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        # How many events each instruction has.
        self._on_host, self._on_devices = np.zeros((2, len(programs.heaviest_rows)), np.int64)
        self._launches: dict[Plane, list[executions.Launches]] = defaultdict(list)
        self._on_accelerators: set[int] = set()  # as `_origins` gives them

    def add(self, piece: Piece, ops: Ops) -> None:
        if not ops.is_op.any():
            return
        events = self._on_host if piece.plane.is_host else self._on_devices
        events += np.bincount(ops.instruction[ops.instruction >= 0], minlength=len(events))
        if not piece.plane.is_host:
            self._on_accelerators.update(np.unique(_origins(ops)[ops.kind == Kind.KERNEL.value]).tolist())
        if piece.plane.is_gpu:
            self._launches[piece.plane].append(self._launches_in(piece, ops))

    def _launches_in(self, piece: Piece, ops: Ops) -> executions.Launches:
        # A copy can stand for an instruction, but one that a TensorFlow op makes on the side is not its work.
        rows = np.flatnonzero((ops.kind == Kind.KERNEL.value) | (ops.instruction >= 0))
        program = hashing.combine(ops.columns["program_id"], ops.columns["hlo_module"])
        op = hashing.combine(program, ops.columns["hlo_op"], ops.columns["op_name"], piece.texts("shape"))
        return executions.Launches(
            event=(rows + piece.place.start).astype(np.int32),
            op=op[rows],
            program=program[rows],
            kernel=piece.metadata_row[rows].astype(np.int32),
            is_library_call=self._is_library_call[ops.instruction[rows]],
            is_collective=strings.is_in(ops.columns["category"], ["collective"])[rows],
            correlation_id=arrays.to_numpy(piece.integers("correlation_id"))[rows],
            start_ps=piece.start_ps[rows],
            duration_ps=piece.duration_ps[rows],
        )

    @property
    def events_by_instruction(self) -> Numbers:
        """For a program that ran on an accelerator, the host's launches are left out."""
        program = self._programs.holding(np.arange(len(self._on_host)))
        return np.where(np.isin(program, program[self._on_devices > 0]), self._on_devices, self._on_host)

    def opcodes(self, ops: Ops) -> pa.DictionaryArray:
        """The opcode of each event's instruction."""
        return (
            strings.gathered(self._opcodes, ops.instruction) if self._programs.modules else strings.nulls(len(ops.kind))
        )

    @cached_property
    def _is_library_call(self) -> Mask:
        """By instruction, with a last one for none. A fusion goes by what it wraps."""
        heaviest = self._programs.texts("opcode", np.append(self._programs.heaviest_rows, [-1]))
        return strings.is_in(heaviest, sorted(opcodes.LIBRARY_CALLS))

    @cached_property
    def _opcodes(self) -> pa.DictionaryArray:
        return strings.encoded(self._programs.instructions["opcode"])

    def columns(self, piece: Piece, ops: Ops, bears_work: Mask) -> dict[str, pa.Array]:
        """Some columns of `trace_events`, or none if no op of the piece can be priced."""
        columns = self._of_instructions(ops.instruction)
        if piece.plane.is_tpu:
            columns = tpu_work.with_stated_work(piece, ops, columns)
        elif "shape" in piece.plane.stat_names:
            columns = _with_tensorflow_ops(piece, ops, columns)
        return {name: arrays.where_valid(column, bears_work) for name, column in columns.items()}

    def _of_instructions(self, rows: Indices) -> dict[str, pa.Array]:
        if (rows < 0).all():
            return {}
        rows = np.where(self._encloses_ops[rows], -1, rows)
        return {name: arrays.take_or_null(self._prices[name], rows) for name in _COLUMNS}

    @cached_property
    def _prices(self) -> dict[str, pa.Array]:
        prices = {name: self._programs.instructions[source] for name, source in _COLUMNS.items()}
        return prices | {"compute_type": strings.encoded(prices["compute_type"])}

    @cached_property
    def _encloses_ops(self) -> Mask:
        """By instruction. For the CPU, XLA compiles a small loop into one call, whose body then has no events."""
        columns = self._programs.instructions
        encloses = strings.is_in(self._opcodes, CALLING_CATEGORIES)
        ran = np.flatnonzero(self.events_by_instruction)
        calls = ran[strings.is_in(self._opcodes, ["call"])[ran]]
        if len(calls) and not self._on_accelerators:
            program_ids = arrays.to_numpy(columns["program_id"])
            computations = arrays.take(columns["computation"], ran).to_pylist()
            with_events = set(zip(program_ids[ran].tolist(), computations, strict=True))
            for row in calls.tolist():
                callees = columns["called_computations"][row].as_py()
                encloses[row] = any((int(program_ids[row]), callee) in with_events for callee in callees)
        return encloses

    def bears_work(self, piece: Piece, ops: Ops, op_self_ps: Numbers) -> Mask:
        """Which events stand for an execution each."""
        if piece.plane.is_gpu:
            bearers = self._gpu_bearers
            bears_work = np.zeros(len(piece), np.bool_)
            first, last = np.searchsorted(bearers, [piece.place.start, piece.place.stop])
            bears_work[bearers[first:last] - piece.place.start] = True
            return bears_work
        if piece.plane.is_tpu:
            is_innermost: Mask = ops.is_op & (op_self_ps == ops.duration_ps)
            return is_innermost
        is_host_op: Mask = ops.kind == Kind.HOST.value
        if self._on_accelerators:  # then the host's events for those ops only launch them
            is_host_op &= ~np.isin(_origins(ops), np.array(list(self._on_accelerators), np.uint64))
        return is_host_op

    @cached_property
    def _gpu_bearers(self) -> Indices:
        bearers = [executions.bearers(self._launches.pop(plane)) for plane in list(self._launches)]
        return np.sort(np.concatenate(bearers))


def _with_tensorflow_ops(piece: Piece, ops: Ops, compiled: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Add the work of ops that XLA did not compile, which the shapes of their inputs give."""
    is_compiled = arrays.is_valid(ops.columns["hlo_op"])
    shapes = arrays.where_valid(piece.texts("shape"), ~is_compiled)
    priced = price_traced_ops(ops.columns["op_type"], shapes, piece.texts("equation"))
    if not compiled:
        return {name: priced[source] for name, source in _COLUMNS.items()}
    return {
        "op_flops": pc.coalesce(compiled["op_flops"], priced["flops"]),
        "op_bytes_accessed": pc.coalesce(compiled["op_bytes_accessed"], priced["bytes_accessed"]),
        "compute_type": strings.coalesce(compiled["compute_type"], priced["compute_type"]),
    }


def _origins(ops: Ops) -> Numbers:
    """What a launch on the host has in common with its work on a device: its program, or else its op."""
    is_compiled = arrays.is_valid(ops.columns["hlo_op"])
    has_id = arrays.is_valid(ops.columns["program_id"])
    program = np.where(has_id, hashing.combine(ops.columns["program_id"]), hashing.combine(ops.columns["hlo_module"]))
    return np.where(is_compiled, program, hashing.combine(ops.columns["op_name"]))
