"""Serialized HloProtos as the columns of `hlo_modules`, `hlo_instructions`, and the tables of their memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, hashing, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.common.layers import Place
from tfarrow.readers.hlo.analysis import Analysis, analyze
from tfarrow.readers.hlo.schedule import Schedule
from tfarrow.readers.hlo.shapes import shape_columns
from tfarrow.readers.hlo.stack_frames import source_columns
from tfarrow.readers.hlo.traits import Traits
from tfarrow.wire import Bytes, DecodeError, Rows, decode, plan_for

# The fields that become columns as they are. Damage in any other costs a program only its figures.
_INSTRUCTION_FIELDS = (
    *("name", "id", "opcode", "operand_ids", "called_computation_ids", "custom_call_target", "metadata"),
    *("shape.element_type", "shape.dimensions", "shape.tuple_shapes"),
)
_MODULE_FIELDS = (
    *("name", "entry_computation_name", "stack_frame_index", "computations.name", "computations.id"),
    *(f"computations.instructions.{field}" for field in _INSTRUCTION_FIELDS),
)
_DESCRIBED_FIELDS = tuple(f"hlo_module.{field}" for field in _MODULE_FIELDS)


def _no_rows() -> Numbers:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Programs:
    """Some programs. Where there are none, there are no columns either."""

    unreadable: int  # how many more were left out
    modules: dict[str, pa.Array] = field(default_factory=dict)
    instructions: dict[str, pa.Array] = field(default_factory=dict)
    memory: dict[str, pa.Array] = field(default_factory=dict)
    peak_buffers: dict[str, pa.Array] = field(default_factory=dict)
    work: dict[str, pa.Array] = field(default_factory=dict)  # the fields of `OpWork`
    traits: list[Traits] = field(default_factory=list)  # for each program
    schedules: list[Schedule] = field(default_factory=list)  # likewise
    first_rows: Indices = field(default_factory=_no_rows)  # likewise, among all instructions

    # The rest are by instruction.
    heaviest_rows: Indices = field(default_factory=_no_rows)  # the one that does the most work in it, or else itself
    # The same among those with an `op_name`, or the row that bears a matrix op's lost one.
    named_rows: Indices = field(default_factory=_no_rows)
    is_after_gradients: Mask = field(default_factory=_no_rows)
    inferred_places: dict[int, Place] = field(default_factory=dict)  # where its own name does not tell
    regions: Numbers = field(default_factory=_no_rows)  # as in `executions`
    times_in_region: Numbers = field(default_factory=_no_rows)  # 0 inside a fusion

    @cached_property
    def identity(self) -> tuple[tuple[int, ...], ...]:
        """Equal for traces that hold the same programs, with the same ids and in the same order."""
        return tuple(tuple(self.modules[name].to_pylist()) for name in ("program_id", "program_key") if self.modules)

    def places_of(self, program_ids: Numbers) -> Indices:
        """For each of these ids, its program's place among them all."""
        return groups.rows_of(arrays.to_numpy(self.modules["program_id"]), program_ids)

    def holding(self, rows: Indices) -> Indices:
        """For each of these instructions, its program's place among them all. -1 stays -1."""
        return self._program_of_row[rows]

    def find(self, program_id: pa.Array, module: pa.Array, name: pa.Array) -> Indices:
        """The row of each named instruction, or -1 unless there is just one.

        Its program is known by `program_id`, or where that is null, by the module's name.
        """
        if not self.modules or arrays.is_all_null(name):
            return np.full(len(name), -1)
        by_id, _ = groups.only_rows_of(self._keys_by_id, hashing.combine(program_id, name))
        by_module, _ = groups.only_rows_of(self._keys_by_module, hashing.combine(module, name))
        return np.where(arrays.is_valid(program_id), by_id, by_module)

    def find_whole(self, program_id: pa.Array, module: pa.Array) -> Indices:
        """The place of each program that is known in that way, or -1 unless there is just one."""
        if not self.modules:
            return np.full(len(module), -1)
        by_id, _ = groups.only_rows_of(hashing.combine(self.modules["program_id"]), hashing.combine(program_id))
        by_module, _ = groups.only_rows_of(hashing.combine(self.modules["hlo_module"]), hashing.combine(module))
        return np.where(arrays.is_valid(program_id), by_id, by_module)

    def texts(self, column: str, rows: Indices) -> pa.DictionaryArray:
        """A text column of these instructions, null where the row is -1."""
        if not self.modules:
            return strings.nulls(len(rows))
        return strings.encoded(arrays.take_or_null(self.instructions[column], rows))

    @cached_property
    def _program_of_row(self) -> Indices:
        counts = arrays.to_numpy(self.modules["instruction_count"]) if self.modules else np.empty(0, np.int64)
        return np.append(np.repeat(np.arange(len(counts)), counts), [-1]).astype(np.int32)

    @cached_property
    def _keys_by_id(self) -> Numbers:
        return hashing.combine(self.instructions["program_id"], self.instructions["name"])

    @cached_property
    def _keys_by_module(self) -> Numbers:
        return hashing.combine(self.instructions["hlo_module"], self.instructions["name"])


def read(protos: Mapping[int, Bytes]) -> Programs:
    """Read programs, given each one's HloProto by its id. One that is malformed is left out and counted."""
    ids = list(protos)
    while ids:
        try:
            decoded = decode(plan_for("xla.HloProto", keep=_DESCRIBED_FIELDS), [protos[id_] for id_ in ids])
        except DecodeError as error:
            del ids[error.index]
            continue
        readable = {id_: protos[id_] for id_ in ids}
        return _programs(readable, decoded.within("hlo_module"), unreadable=len(protos) - len(ids))
    return Programs(unreadable=len(protos))


def _programs(protos: Mapping[int, Bytes], modules: Rows, unreadable: int) -> Programs:
    keys = {"program_id": arrays.from_python(list(protos), pa.uint64()), "hlo_module": strings.encoded(modules["name"])}
    described = _module_columns(modules, keys)
    counts = arrays.to_numpy(described["instruction_count"])
    analyses: list[Analysis] = list(map(analyze, protos.values(), counts.tolist()))
    first_rows = np.cumsum(counts) - counts

    def with_keys(parts: Sequence[Mapping[str, pa.Array]]) -> dict[str, pa.Array]:
        lengths = [len(next(iter(part.values()))) for part in parts]
        return arrays.take_each(keys, np.repeat(np.arange(len(parts)), lengths)) | _concatenated(parts)

    def among_all(parts: Sequence[Indices]) -> Indices:
        """Rows within each program as rows among all instructions."""
        return np.concatenate(
            [np.where(rows < 0, -1, first + rows) for first, rows in zip(first_rows, parts, strict=True)]
        )

    instructions = _instruction_columns(modules, keys) | _concatenated([one.instructions for one in analyses])
    makers = among_all([one.maker_rows for one in analyses])
    sources = {name: arrays.take_or_null(instructions[name], makers) for name in ("source_file", "source_line")}
    work_rows = {
        name: arrays.from_numpy(among_all([arrays.to_numpy(one.work[name]) for one in analyses]))
        for name in ("row", "part_row")
    }
    return Programs(
        modules=described | _concatenated([one.module for one in analyses]),
        instructions=instructions,
        memory=with_keys([one.memory for one in analyses]),
        peak_buffers=with_keys([one.buffers for one in analyses]) | sources,
        work=with_keys([one.work for one in analyses]) | work_rows,
        unreadable=unreadable,
        first_rows=first_rows,
        is_after_gradients=np.concatenate([one.is_after_gradients for one in analyses]),
        inferred_places={
            first + row: place
            for first, one in zip(first_rows.tolist(), analyses, strict=True)
            for row, place in one.inferred_places.items()
        },
        regions=np.concatenate([one.regions for one in analyses]),
        times_in_region=np.concatenate([one.times_in_region for one in analyses]),
        heaviest_rows=among_all([one.heaviest_rows for one in analyses]),
        named_rows=among_all([one.named_rows for one in analyses]),
        schedules=[one.schedule for one in analyses],
        traits=[one.traits for one in analyses],
    )


def _concatenated(parts: Sequence[Mapping[str, pa.Array]]) -> dict[str, pa.Array]:
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}


def _module_columns(modules: Rows, keys: dict[str, pa.Array]) -> dict[str, pa.Array]:
    computations = modules.child("computations")
    module = computations.parent[computations.child("instructions").parent]
    return keys | {
        "entry_computation": modules["entry_computation_name"],
        "instruction_count": arrays.from_numpy(np.bincount(module, minlength=len(modules))),
    }


def _instruction_columns(modules: Rows, keys: dict[str, pa.Array]) -> dict[str, pa.Array]:
    computations = modules.child("computations")
    instructions = computations.child("instructions")
    module, metadata = computations.parent[instructions.parent], instructions.within("metadata")
    return {
        **arrays.take_each(keys, module),
        **instructions.pick("name", "id", "opcode"),
        "computation": arrays.take(strings.encoded(computations["name"]), instructions.parent),
        "operands": _operand_names(instructions),
        "called_computations": _called_names(instructions, computations, module),
        "custom_call_target": strings.nonempty(instructions["custom_call_target"]),
        "op_name": strings.nonempty(metadata["op_name"]),
        "op_type": strings.nonempty(metadata["op_type"]),
        **shape_columns(instructions.within("shape")),
        **source_columns(metadata, modules.within("stack_frame_index"), module),
    }


def _operand_names(instructions: Rows) -> pa.Array:
    """Each instruction's operands, which are found by id within its computation."""
    computation, operands = instructions.parent, instructions.child("operand_ids")
    operand = groups.rows_of(
        groups.pair(computation, instructions.numbers("id")),
        groups.pair(computation[operands.parent], operands.numbers("value")),
    )
    return operands.lists(arrays.take_or_null(instructions["name"], operand))


def _called_names(instructions: Rows, computations: Rows, module: Indices) -> pa.Array:
    """The computations that each instruction calls, which are found by id within its module."""
    called = instructions.child("called_computation_ids")
    callee = groups.rows_of(
        hashing.combine(computations.parent, computations["id"]),
        hashing.combine(module[called.parent], called["value"]),
    )
    return called.lists(arrays.take_or_null(computations["name"], callee))
