"""What caused each event, where that is not the event around it. Steps pass along these links.

There are three sorts, and a later one here overrides an earlier:

1. On a TPU, an event belongs to the module that is running, or to the step that the device marks. A SparseCore's
   module belongs to its TensorCore's.
2. An outermost event of a thread pool belongs to the task during which it starts, and a launch on a line of
   ROCm's to what its thread was doing.
3. A consumer belongs to the producer that has the same id. A TPU's module that has none goes by its `run_id`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tfarrow.columns import arrays, hashing, strings
from tfarrow.columns.arrays import Indices, Mask, Numbers
from tfarrow.readers.xspace.nesting import (
    CLOSES_TASK,
    HAS_START,
    OPENS_TASK,
    EventTimes,
    can_nest,
    stretches,
    tied_places,
)
from tfarrow.readers.xspace.planes import STEP_LINES, Piece, Plane
from tfarrow.readers.xspace.stats import SparseIntegers
from tfarrow.readers.xspace.steps.markers import MarkedBy
from tfarrow.readers.xspace.steps.rocm_threads import link_launches_to_threads
from tfarrow.readers.xspace.trace import Trace
from tfarrow.tables import tpus

# Before events had `_p` and `_c`, and in trace JSON, these were tied by the id of the executor's step.
_RUNS = ("FunctionRun", "SessionRun", "RunGraph")
_RUN_PARTS = ("ExecutorState::Process", "ExecutorDoneCallback", "RunGraphDone")
# An id means something only within its context. The trace numbers its own contexts from 0, and these are ours.
_CORRELATION_CONTEXT, _RUN_CONTEXT, _TPU_RUN_CONTEXT = -1, -2, -3
_TENSOR_CORE = re.compile(r"/device:TPU:(\d{1,9})")
_NEVER_PS = 2**62


class _Ends(NamedTuple):
    """Some producers, or some consumers."""

    events: Indices
    keys: Numbers  # of the id and its context


class _Spans(NamedTuple):
    """Some events that own whatever starts before their end."""

    events: Indices
    end_ps: Numbers


class LinkClues:
    """What the events of a trace say of their links, gathered a piece at a time."""

    def __init__(self, marked_by: MarkedBy) -> None:
        self.producers: list[_Ends] = []
        self.consumers: list[_Ends] = []
        self.tpu_spans: dict[tuple[Plane, int], list[_Spans]] = defaultdict(list)  # by the line that has them
        self._outer_tpu_lines = STEP_LINES if marked_by is MarkedBy.DEVICES else tpus.MODULE_LINES

    def add(self, piece: Piece) -> None:
        plane, stats = piece.plane, piece.stats
        if stats.has_any("run_id") and stats.has_any("queue_id"):  # first, so that a stated link overrides it
            (self.producers if plane.is_host else self.consumers).append(_tpu_run_ends(piece))
        self.producers.append(_stated_ends(piece, id_stat="_p", context_stat="_pt"))
        self.consumers.append(_stated_ends(piece, id_stat="_c", context_stat="_ct"))

        # A launch on the host and its kernel on a GPU share a correlation id.
        correlated = _ends(piece, stats.sparse_integers("correlation_id"), _CORRELATION_CONTEXT)
        (self.producers if plane.is_host else self.consumers).append(correlated)

        if "_c" not in plane.stat_names:
            self.producers.append(_run_ends(piece, _RUNS))
            self.consumers.append(_run_ends(piece, _RUN_PARTS))

        if plane.is_tpu and (is_outer := plane.lines_named(*self._outer_tpu_lines)).any():
            line = int(is_outer.argmax())
            rows = np.flatnonzero(piece.of_line(np.arange(len(plane.lines)) == line) & can_nest(piece))
            self.tpu_spans[plane, line].append(_Spans(rows + piece.place.start, piece.end_ps[rows]))


def _ends(piece: Piece, ids: SparseIntegers, context: Numbers | int) -> _Ends:
    # Ids mostly count up, and keys that stay in order are much faster to search than hashes. So a context only moves
    # its ids far from those of the others.
    shift = np.atleast_1d(np.asarray(context, np.int64)).view(np.uint64) * hashing.GOLDEN_GAMMA
    return _Ends((ids.owners + piece.place.start).astype(np.int32), ids.values.view(np.uint64) + shift)


def _stated_ends(piece: Piece, id_stat: str, context_stat: str) -> _Ends:
    ids, contexts = piece.stats.sparse_integers(id_stat), piece.stats.sparse_integers(context_stat)
    if np.array_equal(contexts.owners, ids.owners):
        return _ends(piece, ids, contexts.values)
    return _ends(piece, ids, arrays.to_numpy(piece.stats.integers(context_stat))[ids.owners])


def _run_ends(piece: Piece, event_names: tuple[str, ...]) -> _Ends:
    owners, ids = piece.stats.sparse_integers("id")
    is_wanted = strings.is_in(piece.names, event_names)[owners]
    return _ends(piece, SparseIntegers(owners[is_wanted], ids[is_wanted]), _RUN_CONTEXT)


def _tpu_run_ends(piece: Piece) -> _Ends:
    """The host's launches of programs on a TPU, or the runs of modules there."""
    plane, stats = piece.plane, piece.stats
    if core := _TENSOR_CORE.fullmatch(plane.name):
        is_end, ordinals = piece.of_line(plane.lines_named(*tpus.MODULE_LINES)), np.full(len(piece), int(core[1]))
    else:
        is_end = strings.is_in(piece.names, [tpus.LAUNCH]) & stats.having("device_ordinal")
        ordinals = arrays.to_numpy(stats.integers("device_ordinal"))
    run_ids, queues, core_types = (
        arrays.to_numpy(stats.integers(name)) for name in ("run_id", "queue_id", "core_type")
    )
    rows = np.flatnonzero(is_end & stats.having("run_id"))
    ids = hashing.combine(ordinals, queues, run_ids % tpus.RUN_IDS, core_types)[rows]
    return _ends(piece, SparseIntegers(rows, ids), _TPU_RUN_CONTEXT)


def find_links(trace: Trace, times: EventTimes, parent: Indices, clues: LinkClues) -> Indices:
    """For each event, the one that caused it, or -1. To save memory, this empties `clues.producers`."""
    link = np.full(trace.event_count, -1, np.int32)
    spans = {plane.name: _by_start(parts, times) for (plane, _), parts in clues.tpu_spans.items()}
    for plane, outer_line in clues.tpu_spans:
        served = spans.get(plane.name.partition(" SparseCore")[0]) if plane.is_sparse_core else None
        for line in plane.events_by_line():
            if owners := served if line == plane.events_of(outer_line) else spans[plane.name]:
                for part in stretches(line):
                    _link_to_spans(link, times, owners, part, can_link=times.flags[part] & HAS_START != 0)
    for plane in trace.planes:
        link_launches_to_threads(link, times, parent, plane)
        for line in plane.events_by_line():
            _link_to_tasks(link, times, parent, line)
    producers = _drain_sorted(clues.producers, times.start_ps)
    if len(producers.events):
        for consumers in clues.consumers:
            _link_to_producers(link, times.start_ps, producers, consumers)
    return link


def _by_start(parts: list[_Spans], times: EventTimes) -> _Spans:
    events, end_ps = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(times.start_ps[events], kind="stable")
    return _Spans(events[order], end_ps[order])


def _link_to_tasks(link: Indices, times: EventTimes, parent: Indices, line: slice) -> None:
    opens, closes = times.flagged(line, OPENS_TASK), times.flagged(line, CLOSES_TASK)
    if not (len(opens) and len(closes)):
        return
    opens = opens[np.argsort(times.start_ps[opens], kind="stable")]
    close_ps = np.sort(times.start_ps[closes])
    # The trace can end during the last task.
    tasks = _Spans(opens, np.append(close_ps, [_NEVER_PS])[np.searchsorted(close_ps, times.start_ps[opens])])
    for part in stretches(line):
        is_work = times.flags[part] & (HAS_START | OPENS_TASK) == HAS_START
        _link_to_spans(link, times, tasks, part, can_link=is_work & (parent[part] < 0))


def _link_to_spans(link: Indices, times: EventTimes, spans: _Spans, events: slice, can_link: Mask) -> None:
    """Link events to the latest of the spans to start before them, unless that has ended. Spans are sorted by start."""
    if not len(spans.events):
        return
    rows = np.flatnonzero(can_link) + events.start
    start_ps = times.start_ps[rows]
    span = np.searchsorted(times.start_ps[spans.events], start_ps, side="right") - 1
    is_inside = (span >= 0) & (start_ps <= spans.end_ps[span])
    link[rows[is_inside]] = spans.events[span[is_inside]]


def _drain_sorted(parts: list[_Ends], start_ps: Numbers) -> _Ends:
    """Move all the parts into one, sorted by key, and by start within a key."""
    events, keys = (np.concatenate(column) for column in zip(*parts, strict=True))
    parts.clear()
    order = np.argsort(keys, kind="stable")
    events, keys = events[order], keys[order]
    del order
    if len(keys):
        reused = tied_places(keys[1:] == keys[:-1])
        events[reused] = events[reused[np.lexsort((start_ps[events[reused]], keys[reused]))]]
    return _Ends(events, keys)


def _link_to_producers(link: Indices, start_ps: Numbers, producers: _Ends, consumers: _Ends) -> None:
    """Link each consumer to its producer. Where an id was used again, that is the latest to start before it."""
    keys, last = producers.keys, len(producers.keys) - 1
    # The producers from `low` up to `high` have the consumer's key. Few keys have several, so only those are searched.
    low = np.searchsorted(keys, consumers.keys).clip(max=last)
    has_producer, high = keys[low] == consumers.keys, low + 1
    is_reused = has_producer & (keys[high.clip(max=last)] == consumers.keys)
    high[is_reused] = np.searchsorted(keys, consumers.keys[is_reused], side="right")
    # A binary search by start, in all those ranges at once.
    while len(unsettled := np.flatnonzero(high - low > 1)):
        middle = (low[unsettled] + high[unsettled]) // 2
        is_earlier = start_ps[producers.events[middle]] <= start_ps[consumers.events[unsettled]]
        low[unsettled[is_earlier]] = middle[is_earlier]
        high[unsettled[~is_earlier]] = middle[~is_earlier]
    link[consumers.events[has_producer]] = producers.events[low[has_producer]]
