"""The tensors that each execution took and gave. Its label names the nodes whose outputs were its inputs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, hashing, strings
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.readers.common.op_names import PRODUCER_OF_A_RECV
from tfarrow.readers.step_stats.executions import Executions
from tfarrow.readers.tf_costs.op import Tensor, dtype_name
from tfarrow.wire import Rows

_SLOTS = 2**16  # an output past this is not looked up


class Outputs:
    """The recorded outputs, grouped by their execution. Those of one type and shape have the same `signature`."""

    def __init__(self, outputs: Rows) -> None:
        self.execution, self.offsets, self.position = outputs.parent, outputs.offsets, outputs.position
        self.slot = outputs.numbers("slot")
        tensor = outputs.within("tensor_description")
        shape = tensor.within("shape")
        dimensions = shape.child("dim")
        self._dtype, self._sizes, self._starts = tensor.numbers("dtype"), dimensions.numbers("size"), dimensions.offsets
        self._has_rank = shape.present & ~shape.numbers("unknown_rank")
        of_sizes = sequence_hashes(self._sizes, dimensions.position, self._starts)
        self.signature = hashing.combine(of_sizes + self._has_rank + 2 * self._dtype.astype(np.uint64))

    def tensor(self, output: int) -> Tensor | None:
        """None for -1, and for an output whose shape is not known in full."""
        if output < 0 or not self._has_rank[output]:
            return None
        shape = tuple(self._sizes[self._starts[output] : self._starts[output + 1]].tolist())
        return Tensor(dtype_name(int(self._dtype[output])), shape) if min(shape, default=0) >= 0 else None


def sequence_hashes(values: Numbers, position: Indices, starts: Indices) -> Numbers:
    """A hash of each group of 64-bit values, which depends on their order."""
    placed = values.view(np.uint64) + position.astype(np.uint64) * hashing.GOLDEN_GAMMA
    return groups.sums(hashing.combine(placed), starts)


@dataclass(frozen=True)
class Inputs:
    """The data inputs of some executions, grouped by execution."""

    offsets: Indices
    position: Indices
    output: Indices  # the row of `Outputs` that each one is, or -1


@dataclass(frozen=True)
class _Arguments:
    """The data inputs that each entry of the labels' dictionary names."""

    offsets: Indices
    name: pa.Array
    slot: Numbers


def inputs_of(consumers: Indices, rows: Executions, outputs: Outputs) -> Inputs:
    label = strings.codes(rows.label)[consumers]
    arguments = _arguments(rows.label.dictionary)
    owner, argument = groups.expand(arguments.offsets, label)
    consumer, names = consumers[owner], rows.node_name.dictionary
    producers = _Producers(rows, outputs)
    output = producers.find(consumer, strings.index_in(arguments.name, names)[argument], arguments.slot[argument])
    if len(missing := np.flatnonzero(output < 0)):
        received = strings.picked(arguments.name, argument[missing])
        sender = strings.index_in(strings.extract(received, PRODUCER_OF_A_RECV), names)
        sent = producers.find(consumer[missing], sender, slot=np.zeros(len(missing), np.int64))
        # The name does not say which of several outputs was sent.
        is_only_output = np.append(np.diff(outputs.offsets)[outputs.execution] == 1, False)
        output[missing] = np.where(is_only_output[sent], sent, -1)
    offsets = groups.offsets(owner, len(consumers))
    return Inputs(offsets, groups.positions(owner, offsets), output)


def _arguments(labels: pa.Array) -> _Arguments:
    """Reads `name = Op(a, b:1, ^c)`. It works on the bytes, since Arrow's searches and splits are slower."""
    label_starts, data = arrays.binary_parts(labels)
    data = data[: label_starts[-1]]
    # No node's name has any of these, and nor has what comes before the name.
    marks = np.flatnonzero((data == ord("(")) | (data == ord(",")) | (data == ord(")")) | (data == ord(":")))
    mark, label = data[marks], np.searchsorted(label_starts, marks, side="right") - 1
    # An argument runs from an opening mark to the next mark, and its slot from a colon to the next.
    opening = np.flatnonzero(((mark == ord("(")) | (mark == ord(",")))[:-1] & (label[:-1] == label[1:]))
    start, stop = marks[opening] + 1, marks[opening + 1]
    start += data[start] == ord(" ")
    is_data = (start < stop) & (data[start] != ord("^"))
    opening, start, stop = opening[is_data], start[is_data], stop[is_data]

    slot = np.zeros(len(opening), np.int64)
    has_slot = mark[opening + 1] == ord(":")
    colon = opening[has_slot] + 1
    digits = _spans(data, marks[colon] + 1, np.append(marks, [len(data)])[colon + 1])
    slot[has_slot] = arrays.to_numpy(strings.integers(digits), null=-1)
    return _Arguments(groups.offsets(label[opening], len(labels)), _spans(data, start, stop), slot)


def _spans(data: Numbers, start: Indices, stop: Indices) -> pa.Array:
    """The text from each start to its stop. The spans must be in order and apart."""
    cuts = np.concatenate([[0], np.column_stack([start, stop]).ravel()]).astype(np.int32)
    with_gaps = pa.Array.from_buffers(pa.string(), len(cuts) - 1, [None, pa.py_buffer(cuts), pa.py_buffer(data)])
    return arrays.take(with_gaps, np.arange(1, len(with_gaps), 2))


class _Producers:
    """Finds outputs by their profile, their node's name and their slot."""

    def __init__(self, rows: Executions, outputs: Outputs) -> None:
        self._rows, self._outputs = rows, outputs
        self._keys = self._key(outputs.execution, strings.codes(rows.node_name)[outputs.execution], outputs.slot)

    def find(self, consumer: Indices, name: Indices, slot: Numbers) -> Indices:
        """The output that each consumer took, or -1."""
        keys = self._key(consumer, name, slot)
        # One search serves both the outputs themselves and the consumers.
        first, found = np.split(groups.rows_of(self._keys, np.concatenate([self._keys, keys])), [len(self._keys)])
        found = np.where(keys < 0, -1, found)
        varies = np.zeros(len(first) + 1, np.bool_)
        varies[first[self._outputs.signature != self._outputs.signature[first]]] = True
        if len(unsure := np.flatnonzero(varies[found])):
            executed = np.flatnonzero(varies[first])
            start_ns = self._rows.start_ns
            latest = latest_before(
                first[executed], start_ns[self._outputs.execution[executed]], found[unsure], start_ns[consumer[unsure]]
            )
            found[unsure] = np.append(executed, [-1])[latest]
        return found

    def _key(self, execution: Indices, name: Indices, slot: Numbers) -> Numbers:
        node = self._rows.profile[execution].astype(np.int64) * len(self._rows.node_name.dictionary) + name
        return np.where((name >= 0) & (slot >= 0) & (slot < _SLOTS), node * _SLOTS + slot, -1)


def latest_before(group: Indices, time: Numbers, wanted_group: Indices, wanted_time: Numbers) -> Indices:
    """For each wanted group and time, the row of that group with the latest time that is not after it, or -1."""
    _, ranks = np.unique(np.concatenate([time, wanted_time]), return_inverse=True)  # which fit 32 bits
    keys = groups.pair(group, ranks[: len(time)])
    order = np.argsort(keys, kind="stable")
    place = np.searchsorted(keys[order], groups.pair(wanted_group, ranks[len(time) :]), side="right") - 1
    return np.where((place >= 0) & (group[order[place]] == wanted_group), order[place], -1)
