"""The profiler's trace JSON, as the planes of the XSpace that it was made from.

There a plane is a process, a line is a thread, and a stat is an argument. The profiler leaves out the stats that it
calls internal: `kernel_details`, `level 0`, the links, `flops`, `bytes_accessed`, `program_id` and `symbol_id`.
"""

from __future__ import annotations

import re
from functools import partial

import numpy as np
import pyarrow as pa

from tfarrow.columns import arrays, groups, hashing, strings
from tfarrow.columns.arrays import Indices, Numbers
from tfarrow.errors import InputError
from tfarrow.readers.common import chrome_json
from tfarrow.readers.common.chrome_json import Arguments, ChromeEvents
from tfarrow.readers.common.clocks import is_epoch
from tfarrow.readers.common.json_values import PS_PER_MICRO, Times
from tfarrow.readers.xspace import layout, stats
from tfarrow.readers.xspace.layout import RawPlane, RawTrace
from tfarrow.tables.arrow import Columns
from tfarrow.wire import Bytes, Rows
from tfarrow.wire.plan import PARENT
from tfarrow.wire.rows import rows_from

_PLANE_NAME = re.compile(r"/(?:host|device):\w+(?::\d+)?(?: SparseCore \d+)?")  # within the name of a process
_FULL_NAME = "long_name"  # an event with a display name is drawn under that, and has its own name in this argument
_INSTANT_PS = 1  # what the profiler draws in place of no duration
_EVENT_CAPS = (1_000_000, 5_000_000)  # where the profiler stops, in older releases and in newer ones
_SHARE_OF_A_CAP = 0.999  # a trace that is this near to one was cut, since some events may be of sorts that are not read
_LARGEST_MICROS = 4 * 10**12  # too large to be believed, and yet it fits 64 bits as picoseconds
_NS_PER_MICRO = 1000
_PIECE_EVENTS = 2**15

# Text that reads as a number. Arrow's cast fails on an integer that overflows, so these stop a little short of that.
_NEGATIVE_INT64 = r"^(?P<v>-(?:[1-9]\d{0,17}|[1-8]\d{18}|9[01]\d{17}|92[01]\d{16}|922[0-2]\d{15}))$"
_UINT64 = r"^(?P<v>0|[1-9]\d{0,18}|1[0-7]\d{18}|18[0-3]\d{17}|184[0-3]\d{16}|1844[0-5]\d{15})$"
_DECIMAL = r"^(?P<v>-?\d{1,20}(?:\.\d+(?:e[-+]?\d{1,2})?|e[-+]\d{1,2}))$"


def take_apart(data: Bytes) -> RawTrace:
    phases = (chrome_json.COMPLETE, *chrome_json.INSTANTS)
    events = chrome_json.parse(data, phases)
    rows = np.flatnonzero(events.in_phase(*phases))
    if not (events.start.is_given & arrays.is_valid(events.name))[rows].all():
        raise InputError("has an event with no `ts` or no name.")
    rows = rows[np.lexsort((events.tid[rows], events.pid[rows], events.document[rows]))].astype(np.int32)
    process_starts = np.flatnonzero(arrays.changes(events.document[rows], events.pid[rows]))
    typed_values = _typed_values(events.arguments.values.dictionary)
    planes = [_plane(events, typed_values, of_process) for of_process in np.split(rows, process_starts)[1:]]
    complaints = [
        f"a warning: trace JSON stops at about {cap:,} events. The .xplane.pb has them all."
        for cap in _EVENT_CAPS
        if _SHARE_OF_A_CAP * cap <= len(rows) <= cap
    ]
    is_cut = bool(complaints)
    if events.process_names(rows[process_starts]).null_count:
        complaints.append("no name for one of its processes, so none of that one's events is known to be an op.")
    return RawTrace(planes, hostnames=[], complaints=complaints, is_cut=is_cut)


def _plane(events: ChromeEvents, typed_values: dict[str, Numbers], rows: Indices) -> RawPlane:
    """The plane of one process's events, which are sorted by thread."""
    process_name = events.process_names(rows[:1])[0].as_py() or ""
    named = _PLANE_NAME.search(process_name)
    stat_names = events.arguments.keys.dictionary
    event_metadata, metadata_id = _event_metadata(events, rows)
    header = {
        "": {"id": events.pid[rows[:1]], "name": arrays.texts([named[0] if named else process_name])},
        "event_metadata": event_metadata,
        "stat_metadata": {"key": np.arange(len(stat_names)), "value.name": stat_names},
    }

    origin_micros = _origin_micros(events.start.micros[rows])
    line_starts = np.flatnonzero(arrays.changes(events.tid[rows]))
    lines = {
        "id": events.tid[rows[line_starts]],
        "name": _or_empty(events.thread_names(rows[line_starts])),
        "timestamp_ns": np.full(len(line_starts), origin_micros * _NS_PER_MICRO),
    }
    pieces = [slice(first, first + _PIECE_EVENTS) for first in range(0, len(rows), _PIECE_EVENTS)]
    return RawPlane(
        header=rows_from(layout.PLANE, header),
        lines=rows_from(layout.LINE, {"": lines}),
        event_counts=np.diff(np.append(line_starts, [len(rows)])),
        pieces=[
            partial(_events, events, typed_values, rows[piece], metadata_id[piece], origin_micros) for piece in pieces
        ],
        is_from_json=True,
    )


def _origin_micros(starts: Numbers) -> int:
    """What a plane's offsets count from: its first time since the epoch, or 0 if its times are relative."""
    largest = np.iinfo(np.int64).max // _NS_PER_MICRO
    on_epoch = starts[is_epoch(starts.clip(0, largest) * _NS_PER_MICRO)]
    return int(on_epoch.min()) if len(on_epoch) > len(starts) / 2 else 0


def _event_metadata(events: ChromeEvents, rows: Indices) -> tuple[Columns, Indices]:
    """The distinct names of these events, and each event's place among them."""
    drawn_names, full_names = strings.compact(arrays.take(events.name, rows)), events.argument(_FULL_NAME, rows)
    names = strings.coalesce(full_names, drawn_names)
    display_names = arrays.where_valid(drawn_names, arrays.is_valid(full_names))
    _, examples, metadata_id = np.unique(hashing.combine(names, drawn_names), return_index=True, return_inverse=True)
    metadata = {
        "key": np.arange(len(examples)),
        "value.name": strings.plain(arrays.take(names, examples)),
        "value.display_name": _or_empty(arrays.take(display_names, examples)),
    }
    return metadata, metadata_id.astype(np.int32)


def _or_empty(texts: pa.Array) -> pa.Array:
    """Text as the decoder gives it, with the empty string for what is not set."""
    return strings.plain(strings.coalesce(texts, strings.repeated("", len(texts))))


def _events(
    events: ChromeEvents, typed_values: dict[str, Numbers], rows: Indices, metadata_id: Indices, origin_micros: int
) -> Rows:
    """Some events as the XEvent rows that the decoder would give."""
    duration_ps = _picoseconds(events.duration.take(rows))
    one_line_of_them = {
        "": {"events": np.zeros(1)},
        "events": {
            "metadata_id": metadata_id,
            "offset_ps": _picoseconds(events.start.take(rows), origin_micros),
            "duration_ps": np.where(duration_ps == _INSTANT_PS, 0, duration_ps),
        },
        "events/stats": _stats(events.arguments, typed_values, rows),
    }
    return rows_from(layout.EVENTS, one_line_of_them).child("events")


def _picoseconds(times: Times, origin_micros: int = 0) -> Numbers:
    micros = (times.micros - origin_micros).clip(-_LARGEST_MICROS, _LARGEST_MICROS)
    picoseconds: Numbers = micros * PS_PER_MICRO + times.further_ps
    return picoseconds


def _typed_values(texts: pa.Array) -> dict[str, Numbers]:
    """XStat's columns of numbers, for each of these texts. One that reads as a number is taken for one."""
    signed = strings.extract(texts, _NEGATIVE_INT64).cast(pa.int64())
    unsigned = strings.extract(texts, _UINT64).cast(pa.uint64())
    doubles = strings.extract(texts, _DECIMAL).cast(pa.float64())
    kind = np.full(len(texts), stats.STRING, np.int8)
    kind[arrays.is_valid(signed)] = stats.INT64
    kind[arrays.is_valid(unsigned)] = stats.UINT64
    kind[arrays.is_valid(doubles)] = stats.DOUBLE
    return {
        "value": kind,
        "int64_value": arrays.to_numpy(signed),
        "uint64_value": arrays.to_numpy(unsigned),
        "double_value": arrays.to_numpy(doubles),
    }


def _stats(arguments: Arguments, typed_values: dict[str, Numbers], rows: Indices) -> Columns:
    """The XStat rows for the arguments of these events."""
    owner, places = groups.expand(arguments.offsets, rows)
    is_stat = ~strings.is_in(arrays.take(arguments.keys, places), [_FULL_NAME])
    owner, places = owner[is_stat], places[is_stat]
    values = arrays.take(arguments.values, places)
    return {
        PARENT: owner,
        "metadata_id": strings.codes(arguments.keys)[places],
        "str_value": strings.plain(values),
        **{name: column[strings.codes(values)] for name, column in typed_values.items()},
    }
