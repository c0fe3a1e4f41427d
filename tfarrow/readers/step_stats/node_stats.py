"""StepStats: a row for each execution, with its outputs and its memory."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.common import tensors
from tfarrow.readers.common.clocks import is_plausible_span
from tfarrow.readers.output import Output, Profiles
from tfarrow.readers.step_stats import labels, roles
from tfarrow.readers.step_stats.derived import Described, describe
from tfarrow.readers.step_stats.executions import Executions
from tfarrow.readers.step_stats.peaks import add_peaks
from tfarrow.readers.step_stats.summary import add_work_fingerprints
from tfarrow.readers.step_stats.times import from_micros
from tfarrow.readers.step_stats.work import work_columns
from tfarrow.tables import step_stats as tables
from tfarrow.wire import Rows

_TIMES = ("all_start", "op_start_rel", "op_end_rel", "all_end_rel", "scheduled")
_TIME_FIELDS = tuple(f"{time}_{unit}" for time in _TIMES for unit in ("micros", "nanos"))
_NODE_KEYS = ("run", "source_id", "profile_id", "step", "node_index", "device", "node_name")
_ALLOCATION = ("requested_bytes", "allocated_bytes", "allocator_name", "allocation_id", "has_single_reference", "ptr")


def read(step_stats: Rows, profiles: Profiles) -> None:
    """Add the rows of StepStats. `step_stats` has a row for each profile."""
    entries = step_stats.child("dev_stats")
    if not len(entries):
        return
    nodes, threads, output = entries.child("node_stats"), entries.child("thread_names"), profiles.output
    devices = strings.encoded(entries["device"])
    entry_keys = {
        **profiles.keys(entries.parent),
        "dev_stats_index": arrays.from_numpy(entries.position),
        "device": devices,
    }
    output.add(tables.DEV_STATS, entry_keys, {"node_count": np.diff(nodes.offsets)})
    if len(threads):
        named = {"thread_id": threads["key"], "thread_name": threads["value"]}
        output.add(tables.THREAD_NAMES, arrays.take_each(entry_keys, threads.parent), named)
    if len(nodes):
        _read_nodes(nodes, _executions(nodes, entries.parent, devices, len(profiles)), profiles)


def _has_nanos(nodes: Rows) -> Mask:
    """Which rows have their times in nanoseconds too. Older writers give only microseconds."""
    has_nanos: Mask = (nodes.numbers("all_start_nanos") != 0) | (nodes.numbers("all_end_rel_nanos") != 0)
    return has_nanos


def _nanoseconds(nodes: Rows, time: str, has_nanos: Mask) -> Numbers:
    nanos = nodes.numbers(f"{time}_nanos")
    return nanos if has_nanos.all() else np.where(has_nanos, nanos, from_micros(nodes.numbers(f"{time}_micros")))


def _executions(nodes: Rows, entry_profile: Indices, devices: pa.DictionaryArray, profile_count: int) -> Executions:
    has_nanos = _has_nanos(nodes)
    has_micros = (nodes.numbers("all_start_micros") != 0) | ~has_nanos

    def recorded(time: str) -> Numbers:
        """Microseconds where the row has them, since those are what its lossy copies keep."""
        return np.where(has_micros, nodes.numbers(f"{time}_micros"), nodes.numbers(f"{time}_nanos"))

    label = strings.encoded(nodes["timeline_label"])
    return Executions(
        profile_count=profile_count,
        entry_profile=entry_profile,
        entry_device=devices,
        entry=nodes.parent,
        node_name=strings.encoded(nodes["node_name"]),
        label=label,
        op_type=labels.type_in_executor_label(label),
        start_ns=_nanoseconds(nodes, "all_start", has_nanos),
        duration_ns=_nanoseconds(nodes, "all_end_rel", has_nanos),
        recorded_start=recorded("all_start"),
        recorded_duration=recorded("all_end_rel"),
    )


def _read_nodes(nodes: Rows, executions: Executions, profiles: Profiles) -> None:
    described, output = describe(executions, profiles), profiles.output
    outputs = nodes.child("output")
    work = work_columns(executions, described, outputs)
    add_work_fingerprints(profiles, executions, work)
    output.add(
        tables.NODE_STATS,
        described.columns,
        _compute_and_queue_times(nodes, described),
        work,
        nodes.pick(*_TIME_FIELDS, "thread_id"),
        {"timeline_label": executions.label},
        _memory_stats(nodes.within("memory_stats")),
    )
    keys = {name: described.columns[name] for name in _NODE_KEYS}
    if len(outputs):
        _read_outputs(outputs, keys, output)
    if len(memory := nodes.child("memory")):
        _read_memory(memory, keys, executions.profile, described.columns["host"], profiles)
    if len(referenced := nodes.child("referenced_tensor")):
        columns = {"tensor_index": referenced.position, **referenced.pick(*_ALLOCATION)}
        output.add(tables.REFERENCED_TENSORS, arrays.take_each(keys, referenced.parent), columns)


def _compute_and_queue_times(nodes: Rows, described: Described) -> dict[str, pa.Array]:
    has_nanos, times = _has_nanos(nodes), described.times
    compute_ns = _nanoseconds(nodes, "op_end_rel", has_nanos) - _nanoseconds(nodes, "op_start_rel", has_nanos)
    on_host_trace = strings.matches(described.columns["device"], "(?i)^/host:")  # such rows set neither end of the op
    scheduled_ns = _nanoseconds(nodes, "scheduled", has_nanos)
    queue_ns = times.start_ns - scheduled_ns
    was_queued = roles.is_host_op(described.role) & times.has_start & (scheduled_ns > 0)
    return {
        "compute_ns": arrays.from_numpy(compute_ns, is_plausible_span(compute_ns) & ~on_host_trace),
        "queue_ns": arrays.from_numpy(queue_ns, is_plausible_span(queue_ns) & was_queued),
    }


def _memory_stats(stats: Rows) -> dict[str, pa.Array]:
    columns = stats.pick_if_present(
        "temp_memory_size", "persistent_memory_size", "device_temp_memory_size", "device_persistent_memory_size"
    )
    for ids in ("persistent_tensor_alloc_ids", "device_persistent_tensor_alloc_ids"):
        columns[ids] = stats.child(ids).lists(valid=stats.present)
    return columns


def _read_outputs(outputs: Rows, node_keys: dict[str, pa.Array], output: Output) -> None:
    tensor = outputs.within("tensor_description")
    shape = tensors.shape_columns(tensor.within("shape"))
    output.add(
        tables.NODE_OUTPUTS,
        arrays.take_each(node_keys, outputs.parent),
        {"output_index": outputs.position, "slot": outputs["slot"]},
        {"dtype": arrays.where_valid(tensors.dtype_names(tensor["dtype"]), tensor.present)},
        shape,
        {"size_bytes": tensors.byte_sizes(tensor.numbers("dtype"), tensors.element_counts(shape["shape"]))},
        tensor.within("allocation_description").pick_if_present(*_ALLOCATION),
    )


def _read_memory(
    memory: Rows, node_keys: dict[str, pa.Array], node_profile: Indices, node_hosts: pa.Array, profiles: Profiles
) -> None:
    keys = arrays.take_each(node_keys, memory.parent) | {
        "memory_index": arrays.from_numpy(memory.position),
        "allocator_name": strings.encoded(memory["allocator_name"]),
    }
    sizes = memory.pick("total_bytes", "peak_bytes", "live_bytes", "allocator_bytes_in_use")
    profiles.output.add(tables.NODE_MEMORY, keys, sizes)
    if not len(records := memory.child("allocation_records")):
        return
    record_keys, node = arrays.take_each(keys, records.parent), memory.parent[records.parent]
    columns = {"record_index": records.position, **records.pick("alloc_micros", "alloc_bytes")}
    profiles.output.add(tables.ALLOCATIONS, record_keys, columns)
    add_peaks(
        profiles,
        profile=node_profile[node],
        hosts=arrays.take(node_hosts, node),
        allocators=record_keys["allocator_name"],
        micros=records.numbers("alloc_micros"),
        sizes=records.numbers("alloc_bytes"),
    )
