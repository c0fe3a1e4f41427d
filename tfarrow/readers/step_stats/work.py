"""The flops and bytes of each execution in a StepStats, on exactly one of its rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, hashing, strings
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.readers.step_stats.derived import Described
from tfarrow.readers.step_stats.executions import Executions
from tfarrow.readers.step_stats.operands import Inputs, Outputs, inputs_of, latest_before, sequence_hashes
from tfarrow.readers.step_stats.roles import Role
from tfarrow.readers.tf_costs.op import Op, Tensor
from tfarrow.readers.tf_costs.pricing import columns_of, needs_shapes, price
from tfarrow.wire import Rows


def work_columns(rows: Executions, described: Described, recorded_outputs: Rows) -> dict[str, pa.Array]:
    """`flops`, `bytes_accessed` and `compute_type`. A profile that records no outputs has none, and not just zeros."""
    if not len(recorded_outputs):
        return {}
    outputs = Outputs(recorded_outputs)
    types, type_code = rows.op_type.dictionary.to_pylist(), strings.codes(rows.op_type)
    has_outputs = np.diff(outputs.offsets[rows.profile_offsets]) > 0
    is_executed = (described.role <= Role.LAUNCH) & ~rows.is_traced & has_outputs[rows.profile]

    # Each row chooses a cost: first that of its type alone, and then, where shapes matter, that of its signature.
    costs = [price(Op(op_type, inputs=())) for op_type in types]
    choice = np.where(is_executed, type_code, -1)
    shaped = np.flatnonzero(np.array([*map(needs_shapes, types), False])[choice])
    if len(shaped):
        inputs = inputs_of(shaped, rows, outputs)
        signatures = arrays.from_numpy(_signatures(shaped, type_code, inputs, outputs)).dictionary_encode()
        examples = np.empty(len(signatures.dictionary), np.int64)
        examples[strings.codes(signatures)] = np.arange(len(shaped))
        choice[shaped] = len(costs) + strings.codes(signatures)
        for example, row in zip(examples.tolist(), shaped[examples].tolist(), strict=True):
            taken = inputs.output[inputs.offsets[example] : inputs.offsets[example + 1]].tolist()
            op = Op(types[type_code[row]], tuple(map(outputs.tensor, taken)), tuple(_given(row, outputs)))
            costs.append(price(op))
    _move_to_kernels(choice, rows, described)
    return columns_of(costs, choice)


def _given(row: int, outputs: Outputs) -> Iterator[Tensor | None]:
    return map(outputs.tensor, range(outputs.offsets[row], outputs.offsets[row + 1]))


def _signatures(shaped: Indices, type_code: Indices, inputs: Inputs, outputs: Outputs) -> Numbers:
    """A hash that executions share if they have the same type, and take and give tensors of the same shapes."""
    taken = np.append(outputs.signature, np.uint64(0))[inputs.output]
    of_inputs = sequence_hashes(taken, inputs.position, inputs.offsets)
    of_outputs = sequence_hashes(outputs.signature, outputs.position, outputs.offsets)[shaped]
    return hashing.combine(type_code[shaped], of_inputs, of_outputs)


def _move_to_kernels(choice: Indices, rows: Executions, described: Described) -> None:
    """Moves the cost of each launch to the longest of its kernels, where any was recorded."""
    kernels, launches = np.flatnonzero(described.role == Role.KERNEL), np.flatnonzero(described.role == Role.LAUNCH)
    if not len(kernels) or not len(launches):
        return
    name, gpu = strings.codes(described.columns["op_name"]), described.columns["device_index"]
    _, op = np.unique(hashing.combine(rows.profile, name, gpu), return_inverse=True)
    launch = _launches_of(kernels, launches, op, rows.start_ns)
    kernels, launch = kernels[launch >= 0], launch[launch >= 0]
    longest_first = np.lexsort((-rows.duration_ns[kernels], launch))
    chosen = longest_first[arrays.changes(launch[longest_first])]
    choice[kernels[chosen]] = choice[launch[chosen]]
    choice[launch[chosen]] = -1


def _launches_of(kernels: Indices, launches: Indices, op: Indices, start_ns: Numbers) -> Indices:
    """The row that launched each kernel, or -1.

    The host runs ahead of the GPU and can have another clock, so an op's kernels are shared out by counting if they
    divide evenly among its launches, and only otherwise by time.
    """
    launches = launches[np.lexsort((start_ns[launches], op[launches]))]
    in_order = np.lexsort((start_ns[kernels], op[kernels]))
    own, op_count = op[kernels], int(op.max()) + 1
    launch_offsets, kernel_offsets = groups.offsets(op[launches], op_count), groups.offsets(own, op_count)
    place = np.empty(len(kernels), np.int64)
    place[in_order] = groups.positions(own[in_order], kernel_offsets)
    launch_count = np.diff(launch_offsets)[own]
    kernels_each, left_over = np.divmod(np.diff(kernel_offsets)[own], launch_count.clip(min=1))
    by_count = launch_offsets[own] + place // kernels_each.clip(min=1)
    by_time = latest_before(op[launches], start_ns[launches], own, start_ns[kernels])
    found: Indices = np.append(launches, [-1])[np.where((launch_count > 0) & (left_over == 0), by_count, by_time)]
    return found
