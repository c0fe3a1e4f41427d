"""All that is worked out from one program, as columns. Each distinct program is worked out once."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf import message
from xxhash import xxh3_128_digest

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices
from tfarrow.readers.hlo import (
    collectives,
    custom_calls,
    displaced_names,
    graph,
    heaviest,
    holders,
    matrices,
    memory,
    opcodes,
    pricing,
    traits,
    work,
)
from tfarrow.readers.hlo.graph import MALFORMED, Instruction, Module
from tfarrow.readers.hlo.work import Work
from tfarrow.tables import Table, arrow
from tfarrow.tables.hlo import HLO_MEMORY, HLO_PEAK_BUFFERS
from tfarrow.wire import Bytes, DecodeError, schema

# Every host and every capture of a run holds the same programs. A result takes some 70 bytes an instruction.
_REMEMBERED_PROGRAMS = 256
_STORED_WORK = ("flops", "bytes_accessed", "matrix_flops")


@dataclass(frozen=True)
class Analysis:
    """Rows count from the program's first instruction."""

    module: dict[str, pa.Array]  # columns of `hlo_modules`, with one row
    instructions: dict[str, pa.Array]  # columns of `hlo_instructions`
    memory: dict[str, pa.Array]  # columns of `hlo_memory`
    buffers: dict[str, pa.Array]  # columns of `hlo_peak_buffers`
    maker_rows: Indices  # for each buffer, the instruction whose source line it has, or -1
    heaviest_rows: Indices
    named_rows: Indices
    traits: traits.Traits


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    analysis: Analysis | None = None


@lru_cache(maxsize=_REMEMBERED_PROGRAMS)
def _slot_for(_digest: bytes) -> _Slot:
    """The key is a digest, so that the cache does not keep the trace that a program is a part of."""
    return _Slot()


def analyze(hlo_proto: Bytes, instruction_count: int) -> Analysis:
    """If the program is malformed, its columns are null, and each instruction stands for itself."""
    slot = _slot_for(xxh3_128_digest(hlo_proto))
    with slot.lock:
        if slot.analysis is None:
            slot.analysis = _analyze(hlo_proto, instruction_count)
        return slot.analysis


def _analyze(hlo_proto: Bytes, count: int) -> Analysis:
    try:
        parsed = schema.message_class("xla.HloProto").FromString(bytes(hlo_proto))
        module = graph.link(hlo_proto, parsed.hlo_module)
    except (message.DecodeError, DecodeError, ValueError):
        return Analysis(
            module=_module_columns(None, is_optimized=None),
            instructions=_instruction_columns([None] * count, {}, {}),
            memory=_record_columns(HLO_MEMORY, memory.Space, []),
            buffers=_record_columns(HLO_PEAK_BUFFERS, holders.Holder, []),
            maker_rows=np.empty(0, np.int64),
            heaviest_rows=np.arange(count),
            named_rows=np.arange(count),
            traits=traits.Traits(),
        )
    prices = pricing.price(module)
    weighing = heaviest.Weighing(module, prices.instructions)
    working = [op for op in module.instructions if op.opcode not in opcodes.BOOKKEEPING]
    named_rows = _named_rows(module, weighing, working)
    spaces, buffers = memory.plan_of(parsed.buffer_assignment)
    described, maker_rows = holders.describe(module, buffers, named_rows.tolist())
    return Analysis(
        module=_module_columns(prices, parsed.HasField("buffer_assignment") or parsed.hlo_module.HasField("schedule")),
        instructions=_instruction_columns(
            prices.instructions, _compute_types(module, weighing), _collectives(module, weighing)
        ),
        memory=_record_columns(HLO_MEMORY, memory.Space, spaces),
        buffers=_record_columns(HLO_PEAK_BUFFERS, holders.Holder, described),
        maker_rows=np.array(maker_rows, np.int64),
        heaviest_rows=_rows(count, _of_wrappers(module, weighing.heaviest(working))),
        named_rows=named_rows,
        traits=traits.of_module(module, prices.instructions),
    )


def _named_rows(module: Module, weighing: heaviest.Weighing, working: Sequence[Instruction]) -> Indices:
    bearers, count = displaced_names.find(module), len(module.instructions)
    named = weighing.heaviest(op for op in working if op.op_name or op.row in bearers)
    return _rows(count, bearers)[_rows(count, _of_wrappers(module, named))]


def _of_wrappers(module: Module, inside: Mapping[int, int]) -> dict[int, int]:
    """Leaves out loops, calls and conditionals, since a trace shows what runs in those as ops of their own."""
    return {row: inner for row, inner in inside.items() if module.instructions[row].opcode in opcodes.WRAPPERS}


def _rows(count: int, inside: Mapping[int, int]) -> Indices:
    rows = np.arange(count)
    rows[list(inside)] = list(inside.values())
    return rows


def _compute_types(module: Module, weighing: heaviest.Weighing) -> dict[int, str | None]:
    own = {op.row: _compute_type(module, op) for op in module.instructions if heaviest.is_matrix_op(op)}
    inside = weighing.heaviest(module.instructions[row] for row in own)
    return own | {row: own[inner] for row, inner in inside.items()}


def _compute_type(module: Module, op: Instruction) -> str | None:
    try:
        if op.opcode == "custom-call":
            precisions, algorithm = custom_calls.precision_of(op, module.backend_config(op))
        else:
            precisions, algorithm = matrices.precision_of(op.proto)
        return matrices.compute_type([operand.shape for operand in op.operands[:2]], precisions, algorithm)
    except MALFORMED:
        return None


def _collectives(module: Module, weighing: heaviest.Weighing) -> dict[int, collectives.Collective]:
    own = collectives.find(module)
    inside = _of_wrappers(module, weighing.heaviest(filter(heaviest.is_collective, module.instructions)))
    return own | {row: own[inner] for row, inner in inside.items()}


def _record_columns(table: Table, type_: type[NamedTuple], records: Sequence[NamedTuple]) -> dict[str, pa.Array]:
    """Records whose fields are named as some of the table's columns."""
    return {
        name: arrays.from_python([record[place] for record in records], arrow.schema(table).field(name).type)
        for place, name in enumerate(type_._fields)
    }


def _module_columns(prices: pricing.Prices | None, is_optimized: bool | None) -> dict[str, pa.Array]:
    return _work_columns([prices.program if prices else None]) | {
        "unpriced_instructions": arrays.from_python([prices.unpriced_instructions if prices else None], pa.int64()),
        "loops_counted_once": arrays.from_python([prices.loops_counted_once if prices else None], pa.int64()),
        "is_optimized": arrays.from_python([is_optimized], pa.bool_()),
    }


def _instruction_columns(
    prices: Sequence[Work | None], types: Mapping[int, str | None], found: Mapping[int, collectives.Collective]
) -> dict[str, pa.Array]:
    def of_collectives(name: str, type_: pa.DataType) -> pa.Array:
        return _sparse_column(len(prices), {row: getattr(one, name) for row, one in found.items()}, type_)

    return _work_columns(prices) | {
        "compute_type": _sparse_column(len(prices), types, pa.string()),
        "collective": of_collectives("collective", pa.string()),
        "message_bytes": of_collectives("message_bytes", pa.int64()),
        "group_size": of_collectives("group_size", pa.int64()),
        "replica_groups": of_collectives("replica_groups", pa.string()),
    }


def _work_columns(prices: Sequence[Work | None]) -> dict[str, pa.Array]:
    is_priced = np.array([one is not None for one in prices], np.bool_)
    flat = np.fromiter(chain.from_iterable(one or work.NONE for one in prices), np.int64)
    amounts = flat.reshape(len(prices), len(Work._fields))
    return {name: arrays.from_numpy(amounts[:, Work._fields.index(name)], is_priced) for name in _STORED_WORK}


def _sparse_column(count: int, by_row: Mapping[int, Any], type_: pa.DataType) -> pa.Array:
    """A column that is null outside these rows. Each distinct value is converted once."""
    known = {row: value for row, value in by_row.items() if value is not None}
    code_of = {value: code for code, value in enumerate(dict.fromkeys(known.values()))}
    codes = np.full(count, -1)
    codes[list(known)] = [code_of[value] for value in known.values()]
    distinct = arrays.from_python(list(code_of), type_)
    return arrays.take_or_null(strings.encoded(distinct) if type_ == pa.string() else distinct, codes)
