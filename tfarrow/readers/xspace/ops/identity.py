"""What each op is. It is worked out once for each distinct op."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, hashing, strings
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.ops.clues import Clues
from tfarrow.readers.ops.describing import Located, describe
from tfarrow.readers.ops.kinds import Kind
from tfarrow.readers.xspace.cuda_graphs.replays import Replays
from tfarrow.readers.xspace.ops.known_ops import known_ops
from tfarrow.readers.xspace.planes import Piece

_INSTRUCTION = "instruction"


class Identities(NamedTuple):
    columns: dict[str, pa.Array]  # of `trace_events`
    instruction: Indices  # each op's row in the programs' instructions, or -1


class Identifier:
    """Identifies the ops of one trace."""

    def __init__(self, programs: Programs, replays: Replays) -> None:
        self._programs, self._replays = programs, replays

    def identify(self, piece: Piece, stats: dict[str, pa.Array], kind: Numbers) -> Identities:
        """A value for each event, which is null for one that is no op."""
        clues = _clues_of(piece, stats, self._replays.keys_of(piece))
        example, group = clues.distinct(kind)
        is_op = kind[example] != Kind.NONE.value
        op_of_event = np.where(is_op, np.cumsum(is_op) - 1, -1).astype(np.int32)[group]
        clues, kind, is_host = clues.take(example[is_op]), kind[example[is_op]], piece.plane.is_host
        distinct = known_ops((self._programs.identity, is_host)).columns_of(
            hashing.combine(kind, arrays.is_valid(clues.program_id), *clues),
            lambda new: self._identify(clues.take(new), kind[new], is_host),
        )

        instruction = arrays.to_numpy(distinct.pop(_INSTRUCTION))
        columns = {name: spread_to(column, op_of_event) for name, column in distinct.items()}
        columns["hlo_op"] = strings.coalesce(columns["hlo_op"], stats["hlo_op"])
        return Identities(columns, np.append(instruction, [-1]).astype(np.int32)[op_of_event])

    def _identify(self, clues: Clues, kind: Numbers, is_host: bool) -> dict[str, pa.Array]:
        rows = self._programs.find(clues.program_id, clues.hlo_module, clues.hlo_op)
        is_replayed, twins = arrays.is_valid(clues.replay), {}
        for op, key in zip(np.flatnonzero(is_replayed).tolist(), clues.replay.drop_null().to_pylist(), strict=True):
            served = self._replays.served[key]
            rows[op] = served.stand_in
            if len(served.rows) > 1:
                twins[op] = served.rows
        is_placed = is_replayed & ~np.isin(np.arange(len(rows)), list(twins))
        placed = arrays.where_valid(self._programs.texts("name", rows), is_placed)
        if is_replayed.any():  # what such an event says of its op is said of the graph or of the loop around it
            of_graph = {name: getattr(clues, name) for name in ("tf_op", "annotation", "hlo_op", "hlo_op_name")}
            clues = clues._replace(**{name: arrays.where_valid(one, ~is_replayed) for name, one in of_graph.items()})
            clues = clues._replace(hlo_op=strings.coalesce(placed, clues.hlo_op))
        located = Located(rows, is_untraced=is_replayed & (rows < 0), twins=twins)
        own = {"hlo_op": placed, _INSTRUCTION: arrays.from_numpy(rows.astype(np.int32))}
        return own | describe(self._programs, clues, kind, located, is_host)


def _clues_of(piece: Piece, stats: dict[str, pa.Array], replay: pa.Array) -> Clues:
    """`stats` has those that were already looked up for the columns of `trace_events`."""
    return Clues(
        event_name=piece.names,
        tf_op=stats["tf_op"],
        annotation=_outermost_annotations(piece),
        stage_name=piece.texts("_ipl_stage_name"),
        hlo_op=stats["hlo_op"],
        hlo_op_name=strings.nulls(len(piece)) if arrays.is_all_null(stats["hlo_op"]) else piece.texts("name"),
        hlo_category=piece.texts("hlo_category"),
        hlo_module=stats["hlo_module"],
        program_id=stats["program_id"],
        source=piece.texts("source"),
        source_stack=piece.texts("source_stack"),
        replay=replay,
    )


def _outermost_annotations(piece: Piece) -> pa.DictionaryArray:
    """The stat `level 0`. Trace JSON has only the stack that it is the first name of: `outer#key=value#::inner`."""
    stated = piece.texts("level 0")
    if not piece.plane.raw.is_from_json:
        return stated
    return strings.coalesce(stated, strings.extract(piece.texts("annotation"), r"^(?P<v>[^#]*?)(?:#|::|$)"))


def spread_to(column: pa.Array, rows: Indices) -> pa.Array:
    """`column[rows]`, null where the row is -1."""
    if pa.types.is_dictionary(column.type):
        return strings.compact(strings.gathered(column, rows))
    return arrays.take_or_null(column, rows)
