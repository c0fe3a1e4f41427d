"""What a step's rows say of its profile: its span, its fingerprints, its busy times and what is wrong with it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, hashing, strings
from tfarrow.columns.arrays import Mask, Numbers
from tfarrow.readers.common.busy import Activity, BusyTimes
from tfarrow.readers.common.clocks import clock_column
from tfarrow.readers.output import Profiles, fingerprint_column
from tfarrow.readers.step_stats import roles
from tfarrow.readers.step_stats.executions import Executions
from tfarrow.readers.step_stats.roles import Role
from tfarrow.readers.step_stats.times import Times, spans_of

_COLLECTOR_LIMIT = 2**20  # TensorFlow records no more rows than this in one step


def summarize(
    profiles: Profiles,
    rows: Executions,
    times: Times,
    role: Numbers,
    op_names: pa.DictionaryArray,
    devices: pa.DictionaryArray,
) -> None:
    is_op = roles.is_op(role)
    spans = spans_of(rows, times, counts=is_op)
    fingerprints, start_fingerprints = _fingerprints(rows, role)
    profiles.identify(fingerprints)
    profiles.timed_rows[:] = np.diff(rows.profile_offsets)
    profiles.columns |= {
        "start_ns": arrays.from_numpy(spans.start_ns, spans.is_known),
        "duration_ns": arrays.from_numpy(spans.duration_ns, spans.is_known),
        "clock": clock_column(spans.on_epoch, spans.is_known),
        "start_fingerprint": fingerprint_column(start_fingerprints),
        "distinct_ops": _distinct_ops(rows, op_names, is_op),
    }
    _busy_times(rows, times, role, devices).add_rows(profiles)
    _warn(profiles, rows, times)


def add_work_fingerprints(profiles: Profiles, rows: Executions, work: Mapping[str, pa.Array]) -> None:
    """The steps of one model on batches of one shape have as many ops and as many flops."""
    flops = arrays.to_numpy(work["flops"]) if "flops" in work else np.zeros(len(rows.profile), np.int64)
    hashes = hashing.combine(profiles.columns["distinct_ops"], groups.sums(flops, rows.profile_offsets))
    profiles.columns["work_fingerprint"] = fingerprint_column(np.where(profiles.timed_rows > 0, hashes, 0))


def _fingerprints(rows: Executions, role: Numbers) -> tuple[Numbers, Numbers]:
    """Two hashes of each profile: of all its timings, and of just the starts that every lossy copy of it keeps."""
    # A timeline rewrites the names of a tracer's rows and of transfers, and tfprof drops those rows and `_SOURCE`.
    keeps_name = ~rows.is_traced & (role != Role.TRANSFER)
    is_in_every_copy = keeps_name & ~rows.is_source
    starts = hashing.combine(np.where(keeps_name, hashing.of_strings(rows.node_name), 0), rows.recorded_start)
    timings = hashing.combine(starts ^ hashing.of_strings(rows.device), rows.recorded_duration)
    offsets = rows.profile_offsets
    return groups.sums(timings, offsets), groups.sums(np.where(is_in_every_copy, starts, 0), offsets)


def _distinct_ops(rows: Executions, op_names: pa.DictionaryArray, is_op: Mask) -> pa.Array:
    """How many names each profile's ops have, or null if it has no ops."""
    keys = np.sort(groups.pair(rows.profile, strings.codes(op_names))[is_op])
    profile, _ = groups.unpair(keys[arrays.changes(keys)])
    return arrays.nonzero(arrays.from_numpy(np.bincount(profile, minlength=rows.profile_count)))


def _busy_times(rows: Executions, times: Times, role: Numbers, devices: pa.DictionaryArray) -> BusyTimes:
    device, device_names, is_timed = strings.codes(devices), devices.dictionary.to_pylist(), times.is_timed
    kind = np.where(roles.is_host_op(role), Role.EXECUTOR, role)  # the host's three roles are one kind
    ops = np.flatnonzero(roles.is_op(role) & ~rows.is_source)
    keys = groups.pair(rows.profile, device * len(Role) + kind)[ops]
    order = np.argsort(keys, kind="stable")
    busy = BusyTimes()
    for alike in groups.split(ops[order], keys[order]):
        first = alike[0]
        kind_name = "host" if kind[first] == Role.EXECUTOR else Role(kind[first]).name.lower()
        activity = Activity(rows.profile[first], device_names[device[first]], kind_name)
        busy.add(activity, times.start_ns[alike], times.duration_ns[alike], is_timed[alike])
    return busy


def _warn(profiles: Profiles, rows: Executions, times: Times) -> None:
    profiles.warn(
        rows.profile[~times.has_start & (times.start_ns != 0)],  # a zero is a missing start, and not a wrong one
        "absurd_time",
        "has start times that cannot be true. Their `start_ns` is null; the raw fields and durations are kept.",
    )
    profiles.warn(
        rows.profile[~times.has_duration],
        "absurd_time",
        "has durations that are negative or over 30 days. Their `duration_ns` is null; the raw fields are kept.",
    )
    executor_rows = groups.sums((~rows.is_traced).astype(np.int64), rows.profile_offsets)
    profiles.warn(
        np.flatnonzero(executor_rows >= _COLLECTOR_LIMIT),
        "incomplete",
        f"has a step of {_COLLECTOR_LIMIT:,} rows, where TensorFlow stops recording. Later ops of it may be missing.",
    )
