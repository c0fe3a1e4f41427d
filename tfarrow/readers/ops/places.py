"""Where each op stands in the user's program: its layer, its phase and its line of source."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices, Mask
from tfarrow.readers.common import layers, op_names
from tfarrow.readers.common.jax_scopes import is_differentiated
from tfarrow.readers.common.layers import Place
from tfarrow.readers.common.phases import OPTIMIZER
from tfarrow.readers.hlo.programs import Programs
from tfarrow.readers.hlo.stack_frames import is_users_file
from tfarrow.readers.ops.clues import Clues, Instructions
from tfarrow.readers.ops.names import SourceOps

_FILE_OF_FRAME = r"^(?P<v>.+?)(?::-?\d+){1,2}$"
_LINE_OF_FRAME = r"^.+?:(?P<v>\d{1,9})(?::-?\d+)?$"


def layer_columns(
    programs: Programs, source_ops: SourceOps, rows: Indices, is_collective: Mask, twins: Mapping[int, list[int]]
) -> dict[str, pa.Array]:
    """The columns `layer` and `phase`. An op with `twins` has what all of those instructions share."""
    places = _places(programs, source_ops.names.to_pylist(), source_ops.types.to_pylist(), rows)
    for op in np.flatnonzero(is_collective & arrays.is_valid(source_ops.names)).tolist():
        if len(members := op_names.members(source_ops.names[op].as_py())) > 1:
            paths = [(layers.of_op(member, None).layer or "").split("/") for member in members]
            places[op] = Place("/".join(op_names.shared_start(paths)) or None, places[op].phase)
    for op, served in twins.items():
        named = programs.named_rows[served]
        names, types = (programs.texts(column, named).to_pylist() for column in ("op_name", "op_type"))
        places[op] = layers.shared_by(_places(programs, names, types, np.array(served)))
    return layers.columns(places, np.arange(len(places)))


def _places(programs: Programs, names: list[str | None], types: list[str | None], rows: Indices) -> list[Place]:
    places = list(map(layers.of_op, names, types))
    known = np.flatnonzero(rows >= 0)
    for op, row in zip(known.tolist(), rows[known].tolist(), strict=True):
        phase = places[op].phase
        if programs.is_after_gradients[row] and (name := names[op]) and not is_differentiated(name):
            phase = OPTIMIZER
        inferred = programs.inferred_places.get(row, places[op])
        places[op] = Place(inferred.layer, phase or inferred.phase)
    return places


def source_columns(clues: Clues, instructions: Instructions, twins: Mapping[int, list[int]]) -> dict[str, pa.Array]:
    """The columns `source_file` and `source_line`: from the program, or else from a TPU's stats."""
    programs = instructions.programs
    frames = _innermost_users_frames(strings.coalesce(clues.source_stack, clues.source))
    stated_files, stated_lines = strings.extract(frames, _FILE_OF_FRAME), strings.integers(frames, _LINE_OF_FRAME)
    if not programs.modules:
        return {"source_file": strings.encoded(stated_files), "source_line": stated_lines}

    rows = _rows_with_source(programs, instructions.rows)
    for op, served in twins.items():
        own = _rows_with_source(programs, np.array(served))
        rows[op] = own[0] if _share_a_line(programs, own) else -1
    files = programs.texts("source_file", rows)
    lines = arrays.take_or_null(programs.instructions["source_line"], rows).cast(pa.int64())
    return {
        "source_file": strings.coalesce(files, stated_files),
        "source_line": pc.if_else(arrays.from_numpy(arrays.is_valid(files)), lines, stated_lines),
    }


def _rows_with_source(programs: Programs, rows: Indices) -> Indices:
    """For a fusion, the heaviest instruction in it, unless that one has no source."""
    named_rows = np.append(programs.named_rows, [-1])[rows]
    return np.where(arrays.is_valid(programs.texts("source_file", named_rows)), named_rows, rows)


def _share_a_line(programs: Programs, rows: Indices) -> bool:
    columns = programs.instructions
    return all(len(arrays.take(columns[name], rows).unique()) == 1 for name in ("source_file", "source_line"))


def _innermost_users_frames(stacks: pa.DictionaryArray) -> pa.DictionaryArray:
    """A stack has a frame to a line, from the outermost in."""
    frames = pc.split_pattern(stacks.dictionary, "\n")
    texts, owner = frames.flatten(), arrays.to_numpy(pc.list_parent_indices(frames))
    files = strings.extract(texts, _FILE_OF_FRAME)
    users = np.flatnonzero(arrays.is_valid(files) & is_users_file(files))
    innermost = np.full(len(frames), -1)
    np.maximum.at(innermost, owner[users], users)
    return strings.spread(arrays.take_or_null(texts, innermost), stacks)
