"""A plane with its lines and metadata, and the pieces of its events."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfarrow.columns import arrays, groups, strings
from tfarrow.columns.arrays import Mask, Numbers
from tfarrow.readers.common.clocks import LONGEST_NS, is_epoch
from tfarrow.readers.xspace.layout import EVENTS, RawPlane
from tfarrow.readers.xspace.stats import Stats
from tfarrow.readers.xspace.times import LONGEST_PS, PS_PER_NS, Clock, is_plausible_ps
from tfarrow.wire import Rows
from tfarrow.wire.rows import rows_from

# The lines of a TPU's plane.
OP_LINES = ("XLA Ops", "Sparse Core Ops")
STEP_LINES = ("Steps", "Sparse Core Steps")

# A thread pool marks each task with these two instants.
TASK_EVENTS = ("ThreadpoolListener::StartRegion", "ThreadpoolListener::StopRegion")

# A GPU's tracer keeps a tree of scopes in this plane's stats: each id is a child, and its value the parent.
_SCOPE_TREE_PLANE = "/host:__ScopeRangeCallStack__"

# XProf adds lines that draw the work of other lines again, and gives them ids from this range.
_FIRST_DERIVED_ID = np.uint32(0xDEADBEEF).view(np.int32)
_DERIVED_ID_COUNT = 390
# Trace JSON may have other ids, so there they go by their names too. A TPU records some lines that a GPU's are given.
_DERIVED_NAME = r"^((TensorFlow|Framework) (Ops|Name Scope)|Source code|Launch Stats|Host Offload Ops row)\b"
_DERIVED_NAME_ON_A_GPU = r"^(Steps|XLA (Ops|Modules))\b"
_NUM_OCCURRENCES = 5  # the member of XEvent's `data` that an aggregate has in place of an offset


class Plane:
    """The events of one host or device."""

    def __init__(self, raw: RawPlane, clock: Clock, index: int, first_line: int, first_event: int) -> None:
        self.raw, self.index, self.first_line = raw, index, first_line
        self.name: str = raw.header["name"][0].as_py()
        self.is_host = self.name.startswith("/host:")
        self.is_gpu = bool(re.match(r"/device:GPU(?!_)", self.name))
        self.is_tpu = bool(re.match(r"/device:TPU(?!_)", self.name))
        self.is_sparse_core = self.is_tpu and "SparseCore" in self.name
        self.has_named_stats = self.name != _SCOPE_TREE_PLANE
        self.has_skipped_fields = raw.header.skipped > 0

        self.stat_names, self.stats = raw.stat_names, raw.stats
        self.metadata = raw.header.child("event_metadata")  # a row for each kind of event
        self.metadata_stats = Stats(self.metadata.child("value.stats"), len(self.metadata), self.stat_names)

        # The rest are by line.
        self.lines = raw.lines
        self.line_names = strings.coalesce(strings.nonempty(self.lines["name"]), self.lines["display_name"])
        self.line_offsets = np.append([0], np.cumsum(raw.event_counts)) + first_event  # among the trace's events
        ids = self.lines.numbers("id").astype(np.int32)
        self.is_derived: Mask = (ids >= _FIRST_DERIVED_ID) & (ids < _FIRST_DERIVED_ID + _DERIVED_ID_COUNT)
        if raw.is_from_json:
            self.is_derived |= strings.matches(self.line_names, _DERIVED_NAME)
            self.is_derived |= strings.matches(self.line_names, _DERIVED_NAME_ON_A_GPU) & self.is_gpu
        timestamp_ns = self.lines.numbers("timestamp_ns")
        start_ns = np.where(is_epoch(timestamp_ns), timestamp_ns - clock.origin_ns, timestamp_ns)
        self.on_epoch: Mask = is_epoch(timestamp_ns) | clock.is_stated
        self.has_start: Mask = (start_ns >= -LONGEST_NS) & (start_ns <= LONGEST_NS)
        self.line_start_ps = np.where(self.has_start, start_ns, 0) * PS_PER_NS

    def lines_named(self, *names: str) -> Mask:
        return strings.is_in(self.line_names, names)

    def events_of(self, line: int) -> slice:
        """A line's place among the trace's events."""
        return slice(int(self.line_offsets[line]), int(self.line_offsets[line + 1]))

    def events_by_line(self) -> list[slice]:
        """`events_of` each line that has any."""
        return [self.events_of(line) for line in np.flatnonzero(self.raw.event_counts).tolist()]

    def decode_pieces(self) -> Iterator[Piece]:
        first = int(self.line_offsets[0])
        for decode in self.raw.pieces:
            if len(events := decode()):
                count_by_line = np.diff(self.line_offsets.clip(first, first + len(events)))
                yield Piece(self, events, first, count_by_line)
                first += len(events)

    def one_event_of_each_kind(self) -> Piece:
        """Made-up events on the first line: one for each row of the metadata, with no stats."""
        ids = self.metadata.numbers("key")
        events = rows_from(EVENTS, {"": {"events": np.zeros(1)}, "events": {"metadata_id": ids}}).child("events")
        count_by_line = np.zeros(len(self.lines), np.int64)
        count_by_line[0] = len(ids)
        return Piece(self, events, 0, count_by_line)


class Piece:
    """Some consecutive events of a plane, decoded. Each array has a value for each event."""

    def __init__(self, plane: Plane, events: Rows, first: int, count_by_line: Numbers) -> None:
        self.plane, self.events = plane, events
        self.place = slice(first, first + len(events))  # among the trace's events
        self.has_skipped_fields = events.skipped > 0
        self._count_by_line = count_by_line

        self.stats = Stats(events.child("stats"), len(events), plane.stat_names)
        self.metadata_row = groups.rows_of(plane.metadata.numbers("key"), events.numbers("metadata_id"))
        self.names = strings.picked(plane.metadata["value.name"], self.metadata_row)
        self.is_derived: Mask = self.of_line(plane.is_derived)
        self.on_epoch: Mask = self.of_line(plane.on_epoch)

        self.duration_ps = events.numbers("duration_ps")
        self.has_duration = is_plausible_ps(self.duration_ps)
        self.is_aggregate: Mask = events.numbers("data") == _NUM_OCCURRENCES
        offset_ps = events.numbers("offset_ps")
        # An offset is enough to place an event within its line. A start needs the line's own time too.
        self.has_offset: Mask = ~self.is_aggregate & (offset_ps >= -LONGEST_PS) & (offset_ps <= LONGEST_PS)
        self.has_start: Mask = self.has_offset & self.of_line(plane.has_start)
        self.start_ps = offset_ps * self.has_offset + self.of_line(plane.line_start_ps)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def is_timed(self) -> Mask:
        return self.has_start & self.has_duration

    @property
    def end_ps(self) -> Numbers:
        end_ps: Numbers = self.start_ps + self.duration_ps
        return end_ps

    def of_line(self, values: Numbers) -> Numbers:
        """A value for each event, given one for each line of the plane."""
        return np.repeat(values, self._count_by_line)

    def texts(self, name: str) -> pa.DictionaryArray:
        """A stat of each event, or else of its metadata, as text."""
        own, shared = self.stats.texts(name), self.plane.metadata_stats
        if not shared.has_any(name):
            return own
        return strings.coalesce(own, strings.compact(arrays.take_or_null(shared.texts(name), self.metadata_row)))

    def integers(self, name: str) -> pa.Array:
        """A stat of each event, or else of its metadata, as a number."""
        own, shared = self.stats.integers(name), self.plane.metadata_stats
        if not shared.has_any(name):
            return own
        return pc.coalesce(own, arrays.take_or_null(shared.integers(name), self.metadata_row))

    def having(self, *names: str) -> Mask:
        """Whether each event or its metadata has any of these stats."""
        own, shared = self.stats.having(*names), self.plane.metadata_stats
        if shared.has_any(*names):
            own |= np.append(shared.having(*names), False)[self.metadata_row]
        return own
