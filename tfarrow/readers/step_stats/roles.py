"""Says what each row of a StepStats stands for, so that each piece of work can be counted once."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.common import op_types
from tfarrow.readers.devices.names import DeviceName, Track
from tfarrow.readers.step_stats.executions import Executions
from tfarrow.readers.step_stats.times import Times


class Role(IntEnum):
    """The values of the column `role`. The two functions below rest on their order."""

    EXECUTOR = 0
    LAUNCH = 1
    CALL = 2
    TRANSFER = 3
    KERNEL = 4
    COPY = 5
    DUPLICATE = 6
    SYNC = 7
    OTHER = 8


def is_host_op(role: Numbers) -> Mask:
    return role <= Role.CALL


def is_op(role: Numbers) -> Mask:
    """Which rows count as work, and so appear in the view `ops`."""
    return role < Role.DUPLICATE


_RETURN_MAX_NS = 100_000  # from the start of a body's result to the end of its call
_ROLES_OF_TRACKS = {Track.SYNC: Role.SYNC, Track.LOOSE: Role.OTHER, Track.HOST_TRACE: Role.OTHER}


def of_device(name: DeviceName) -> Role:
    """The role of a row under this device, unless the row itself says otherwise."""
    if name.track == Track.EXECUTOR:
        return Role.LAUNCH if name.is_accelerator else Role.EXECUTOR
    return _ROLES_OF_TRACKS.get(name.track, Role.KERNEL)


def find_calls(rows: Executions, types: pa.DictionaryArray, times: Times, is_executed: Mask) -> Indices:
    """The executor's rows that enclose a function body with rows of its own.

    Nothing links a body's rows to their call. But a body begins with a `_SOURCE` of its own and has `_Arg` and
    `_Retval` nodes, so a call is known by having one of those inside its span.
    """
    is_executed = is_executed & times.is_timed
    is_call_type = strings.matches(types, op_types.CALL_TYPES)
    # A function can also be called by its name, as if that were an op type.
    is_unregistered = ~strings.is_in(types, op_types.registered_types()) & strings.matches(types, ".")
    candidates = np.flatnonzero(is_executed & (is_call_type | is_unregistered))
    # Of a body's rows, tfprof drops `_SOURCE` and the types. What remains to go by is the name of its result.
    is_untyped = is_executed & rows.is_lossy & ~arrays.is_valid(types)
    is_result = is_untyped & strings.matches(rows.node_name, "_RetVal$") if is_untyped.any() else is_untyped
    untyped_calls = _ending_with(rows, times, np.flatnonzero(is_untyped & ~is_result), np.flatnonzero(is_result))
    if not len(candidates):
        return untyped_calls

    has_source = _encloses(rows, times, candidates, _sources_of_bodies(rows, is_executed))
    # The step's own feeds and fetches have these types too, under names such as `_arg_x_0_0`.
    is_argument = strings.matches(types, r"^_(Device)?(Arg|Retval)$") & ~strings.matches(
        rows.node_name, "^_(arg|retval)_"
    )
    has_argument = _encloses(rows, times, candidates, np.flatnonzero(is_executed & is_argument | is_result))
    # An op of an unknown type may be a custom one that merely ran at the same time as a call, but not every time.
    type_in_profile = groups.pair(rows.profile[candidates], strings.codes(types)[candidates])
    always_has_source = ~np.isin(type_in_profile, type_in_profile[~has_source])
    calls: Indices = candidates[np.where(is_call_type[candidates], has_source | has_argument, always_has_source)]
    return np.concatenate([calls, untyped_calls])


def _ending_with(rows: Executions, times: Times, outer: Indices, results: Indices) -> Indices:
    """Those `outer` rows whose op ends just after a body's result, each time that it runs."""
    if not len(results):
        return results
    has_result = _encloses(rows, times, outer, results, last_ns=_RETURN_MAX_NS)
    op_in_profile = groups.pair(rows.profile[outer], strings.codes(rows.node_name)[outer])
    calls: Indices = outer[~np.isin(op_in_profile, op_in_profile[~has_result])]
    return calls


def _sources_of_bodies(rows: Executions, is_executed: Mask) -> Indices:
    """Each entry's `_SOURCE` rows but its first, which is its partition's own."""
    sources = np.flatnonzero(is_executed & rows.is_source)
    sources = sources[np.lexsort((rows.start_ns[sources], rows.entry[sources]))]
    later: Indices = sources[~arrays.changes(rows.entry[sources])]
    return later


def _encloses(rows: Executions, times: Times, outer: Indices, inner: Indices, last_ns: int | None = None) -> Mask:
    """Whether any `inner` row of the same profile starts within each `outer` row, or within its last so many ns."""
    start, duration = times.start_ns, times.duration_ns[outer]
    # A lossy start is cut to a microsecond, so what seems to start at a row's very end is the next op.
    first, last = (0, duration) if last_ns is None else (np.maximum(duration - last_ns, 1), duration - 1)
    moments = np.concatenate([start[inner], start[outer] + first, start[outer] + last])
    # A time's rank fits 32 bits, so one key sorts by profile and then by time.
    _, ranks = np.unique(moments, return_inverse=True)
    keys = groups.pair(rows.profile[np.concatenate([inner, outer, outer])], ranks)
    inner_starts, outer_starts, outer_ends = np.split(keys, [len(inner), len(inner) + len(outer)])
    inner_starts.sort()
    return np.searchsorted(inner_starts, outer_ends, side="right") > np.searchsorted(inner_starts, outer_starts)
