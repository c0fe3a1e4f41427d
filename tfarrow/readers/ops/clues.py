"""What an op's events and its instruction say of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, hashing, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.hlo.programs import Programs

# A TPU's op is named by its instruction, as in `%add.1 = f32[8]{0:T(8)} add(...)`.
_OPCODE_IN_INSTRUCTION = r"^%?\S+ = .*? (?P<v>[a-z][a-z0-9-]*)\("


class Clues(NamedTuple):
    """The columns that bear on what an op is. All but the first and the last are from stats."""

    event_name: pa.DictionaryArray
    tf_op: pa.DictionaryArray
    annotation: pa.DictionaryArray
    stage_name: pa.DictionaryArray  # of an input pipeline other than tf.data
    hlo_op: pa.DictionaryArray
    hlo_op_name: pa.DictionaryArray  # the `op_name` in the instruction's metadata, which some events repeat
    hlo_category: pa.DictionaryArray
    hlo_module: pa.DictionaryArray
    program_id: pa.Array
    source: pa.DictionaryArray  # `file:line`
    source_stack: pa.DictionaryArray  # a line of `file:line:column` for each frame
    replay: pa.Array  # for a kernel that a CUDA or HIP graph replayed, a key of the instructions that it may be of

    @classmethod
    def of_nothing(cls, count: int) -> Clues:
        numbers = {"program_id": arrays.nulls(count, pa.uint64()), "replay": arrays.nulls(count, pa.int64())}
        return cls(**dict.fromkeys(cls._fields, strings.nulls(count)) | numbers)

    def take(self, rows: Indices) -> Clues:
        return Clues._make(arrays.take(column, rows) for column in self)

    def distinct(self, kind: Numbers) -> tuple[Indices, Indices]:
        """Group the events that agree in every clue: an example of each group, and each event's group."""
        given = [column for column in self if not arrays.is_all_null(column)]
        codes = [strings.codes(column) if pa.types.is_dictionary(column.type) else column for column in given]
        group = strings.codes(arrays.from_numpy(hashing.combine(kind, *codes)).dictionary_encode())
        example = np.zeros(group.max() + 1, np.int64)
        example[group] = np.arange(len(group))
        return example, group


class Instructions:
    """The instructions of some ops. Each column is null where the trace does not hold the op's."""

    def __init__(self, programs: Programs, rows: Indices, clues: Clues) -> None:
        self.programs, self.rows, self._clues = programs, rows, clues
        self.is_known: Mask = rows >= 0
        self.heaviest_rows = np.append(programs.heaviest_rows, [-1])[rows]
        self.named_rows = np.append(programs.named_rows, [-1])[rows]

    def own(self, column: str) -> pa.DictionaryArray:
        return self.programs.texts(column, self.rows)

    def heaviest(self, column: str) -> pa.DictionaryArray:
        """Of the instruction that does the most work in a fusion, and else of the instruction itself."""
        return self.programs.texts(column, self.heaviest_rows)

    def heaviest_named(self, column: str) -> pa.DictionaryArray:
        """The same, among those that say which op they came from."""
        return self.programs.texts(column, self.named_rows)

    def opcodes(self) -> pa.DictionaryArray:
        """The heaviest's, or without the program, the one in a TPU event's name."""
        in_name = strings.extract(self._clues.event_name, _OPCODE_IN_INSTRUCTION)
        return strings.coalesce(
            self.heaviest("opcode"), arrays.where_valid(in_name, arrays.is_valid(self._clues.hlo_op))
        )
