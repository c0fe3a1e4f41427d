"""What each op is. It is worked out once for each distinct op of a piece."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.xspace.kinds import Kind
from tfarrow.readers.xspace.ops import categories, names
from tfarrow.readers.xspace.ops.clues import Clues, Instructions, clues_of
from tfarrow.readers.xspace.ops.graph_kernels import GraphKernels
from tfarrow.readers.xspace.ops.places import PlaceFinder
from tfarrow.readers.xspace.planes import Piece, Plane
from tfarrow.readers.xspace.trace import Trace
from tfarrow.tables.categories import MATRIX_CATEGORIES

# A fusion keeps the name that XLA gave it, which is that of its last op, unless it is built around one of these.
_NAMING_CATEGORIES = (*MATRIX_CATEGORIES, "collective")


class Identities(NamedTuple):
    columns: dict[str, pa.Array]  # of `trace_events`
    instruction: Indices  # each op's row in the programs' instructions, or -1


class Identifier:
    """Identifies the ops of one trace."""

    def __init__(self, trace: Trace, programs: Programs) -> None:
        self._programs, self._places = programs, PlaceFinder(programs)
        self.graph_kernels = GraphKernels(trace, programs)

    def identify(self, piece: Piece, stats: dict[str, pa.Array], kind: Numbers) -> Identities:
        """A value for each event, which is null for one that is no op."""
        clues = clues_of(piece, stats)
        example, group = clues.distinct(kind)
        is_op = kind[example] != Kind.NONE.value
        op_of_event = np.where(is_op, np.cumsum(is_op) - 1, -1).astype(np.int32)[group]
        distinct = self._identify(clues.take(example[is_op]), kind[example[is_op]], piece.plane)

        columns = {name: spread_to(column, op_of_event) for name, column in distinct.columns.items()}
        if "hlo_op" in columns:
            columns["hlo_op"] = strings.coalesce(columns["hlo_op"], stats["hlo_op"])
        return Identities(columns, np.append(distinct.instruction, -1).astype(np.int32)[op_of_event])

    def _identify(self, clues: Clues, kind: Numbers, plane: Plane) -> Identities:
        is_input = kind == Kind.INPUT
        rows = self._programs.find(clues.program_id, clues.hlo_module, clues.hlo_op)
        is_gpu_work = np.full(len(kind), plane.is_gpu)
        rows, is_replayed, twins = self.graph_kernels.trace_back(clues, rows, is_gpu_work, kind == Kind.KERNEL)
        is_untraced = is_replayed & (rows < 0)
        columns = {}
        if is_replayed.any():  # what such an event says of its op is said of the graph or of the loop around it
            columns["hlo_op"] = arrays.where_valid(self._programs.texts("name", rows), is_replayed)
            of_graph = {name: getattr(clues, name) for name in ("tf_op", "annotation", "hlo_op", "hlo_op_name")}
            clues = clues._replace(**{name: arrays.where_valid(one, ~is_replayed) for name, one in of_graph.items()})
            clues = clues._replace(hlo_op=strings.coalesce(columns["hlo_op"], clues.hlo_op))
        instructions = Instructions(self._programs, rows, clues)

        collectives = categories.collectives(clues, instructions, is_untraced)
        is_collective = arrays.is_valid(collectives)
        by_hlo = categories.of_hlo(clues, instructions, is_collective)
        recorded, heaviest = names.recorded_ops(clues, instructions, plane.is_host), names.heaviest_ops(instructions)
        named_after = (
            heaviest.where_valid(strings.is_in(by_hlo, _NAMING_CATEGORIES)).or_else(recorded).or_else(heaviest)
        )

        keeps_own_name = is_input | np.isin(np.arange(len(kind)), list(twins))
        columns["op_name"] = strings.coalesce(
            arrays.where_valid(strings.coalesce(clues.stage_name, clues.event_name), keeps_own_name),
            names.readable_names(named_after, collectives),
            names.instruction_names(clues, instructions),
            clues.event_name,
            strings.repeated("?", len(kind)),
        )
        columns["op_type"] = op_type = strings.coalesce(
            strings.text_where("Dataset", is_input),
            collectives,
            names.true_types(named_after, is_matmul=strings.is_in(by_hlo, ["matmul"])),
            instructions.opcodes(),
            arrays.where_valid(strings.if_matching(clues.event_name, names.HOST_COPY), kind == Kind.HOST),
        )
        columns["category"] = categories.categories(clues, instructions, by_hlo, kind, op_type, is_untraced)
        placed_by = heaviest.or_else(recorded).where_valid(~is_input)
        columns |= self._places.layer_columns(placed_by, rows, is_collective, twins)
        columns |= self._places.source_columns(clues, instructions, twins)
        return Identities(columns, rows)


def spread_to(column: pa.Array, rows: Indices) -> pa.Array:
    """`column[rows]`, null where the row is -1."""
    if pa.types.is_dictionary(column.type):
        return strings.compact(strings.gathered(column, rows))
    return arrays.take_or_null(column, rows)
